//! What is sent, when and to whom, and which sessions are ended. Any doubt means not yet.

use jiff::Timestamp;

use super::followed::{Followed, Notice};
use super::piece::PieceId;
use crate::core::agent::PerAgent;
use crate::core::ids::ItemId;
use crate::core::item::activity::{Doing, ErrorKind, Watched};
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::State;
use crate::core::item::reconcile::Ending;
use crate::core::policy::{Policy, RepoPolicy};
use crate::core::snapshot::{Repo, Snapshot};

/// A message that was queued behind a turn starts the next one within this many seconds.
const SECONDS_BETWEEN_TURNS: u32 = 2;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// To its live session.
    Send(Parcel),
    /// Queue it as a waiting relaunch. What it is told is settled when that starts.
    Relaunch,
    /// What it was queued for is no longer to be sent.
    Withdraw,
    End(Ending),
    Announce(Notice),
    /// What was announced is over, so it is news if it comes again.
    Forget(Notice),
}

impl Step {
    /// Whether it waits for a newer read of the pull requests than the one that began at `read_from`. A turn may have
    /// pushed, or opened a pull request, and what was read before it ended says nothing of that.
    pub fn awaits_a_read(&self, session: Option<&Watched>, read_from: Option<Timestamp>, now: Timestamp) -> bool {
        let rests_on_the_forge = match self {
            Self::Send(parcel) => parcel.nudge || !parcel.round.is_empty(),
            other => *other != Self::End(Ending::Retire),
        };
        // A time in the future is from before the clock was set back.
        let turn_ended = session.and_then(|session| session.report.as_ref()?.since).filter(|&since| since <= now);
        rests_on_the_forge && (read_from.is_none() || read_from < turn_ended)
    }
}

/// All that goes to a session as one text.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Parcel {
    /// The user's waiting messages.
    pub tells: bool,
    pub round: Vec<PieceId>,
    pub nudge: bool,
}

impl Parcel {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The steps that are due, for every item whose work has begun.
#[must_use]
pub fn follow(snapshot: &Snapshot) -> Vec<(ItemId, Step)> {
    let (mut steps, over_budget) = (Vec::new(), PerAgent::from_fn(|agent| !snapshot.overspends(agent).is_empty()));
    for repo in &snapshot.repos {
        for item in &repo.followed {
            steps.extend(
                Follower::of(snapshot, repo, item, over_budget[item.agent]).steps().map(|step| (item.item, step)),
            );
        }
    }
    steps
}

impl Followed {
    /// What goes with a launch of it, whoever asked for that.
    pub fn parcel(&self, policy: &Policy, repo: &RepoPolicy, now: Timestamp) -> Parcel {
        Parcel { tells: self.outbox.tells > 0, round: self.round(policy, repo, now), nudge: self.outbox.nudge_waits }
    }
}

/// One item in its surroundings.
struct Follower<'a> {
    snapshot: &'a Snapshot,
    item: &'a Followed,
    settings: RepoPolicy<'a>,
    /// A pause, a hold, the usage limit or a budget. They stop rounds and nudges, and never the user's own words.
    braked: bool,
    /// The machine's budget or the item's own. Unlike the other brakes, neither holds a relaunch in the queue.
    unaffordable: bool,
    /// A launch would fail, or its session could not work.
    obstructed: bool,
}

impl<'a> Follower<'a> {
    fn of(snapshot: &'a Snapshot, repo: &'a Repo, item: &'a Followed, over_budget: bool) -> Self {
        let brakes = snapshot.brakes(repo, item.item, item.agent, item.held_since);
        let settings = snapshot.policy.for_repo(&repo.name);
        let unaffordable = over_budget || item.spent_budget(&settings).is_some();
        Self {
            snapshot,
            item,
            settings,
            unaffordable,
            braked: unaffordable || brakes.pause().or_else(|| brakes.hold()).or_else(|| brakes.usage_limit()).is_some(),
            obstructed: snapshot.accounts[item.agent].signed_out_since.is_some()
                || (item.session.is_none() && repo.blocker_of(item, &settings).is_some()),
        }
    }

    fn steps(self) -> impl Iterator<Item = Step> {
        let (item, Snapshot { policy, now, .. }) = (self.item, self.snapshot);
        let step = self.step();
        let at_rest = item.unanswered.is_none()
            && !matches!(item.state, State::Ready | State::Dispatching | State::Done)
            && !matches!(step, Some(Step::Send(_) | Step::Relaunch))
            && item
                .session
                .as_ref()
                .is_none_or(|session| session.is_idle() && session.limit.is_none() && session.died_of().is_none());
        let ready = item.ready_head.clone().filter(|_| at_rest).map(|head| Notice::Ready { head });
        let notices = item.left_to_user(policy, &self.settings, *now).into_iter().chain(ready);
        let notices = notices.chain(self.waits_for_the_budget(step.as_ref()).then_some(Notice::OverBudget));
        let was_told = |notice: &Notice| item.memory.announced.contains(notice);
        let lifted = Some(Notice::OverBudget).filter(|notice| !self.unaffordable && was_told(notice));
        notices.filter(move |notice| !was_told(notice)).map(Step::Announce).chain(lifted.map(Step::Forget)).chain(step)
    }

    /// Whether it would be sent a round or a nudge, but for the machine's budget. Its own has a notice of its own.
    fn waits_for_the_budget(&self, step: Option<&Step>) -> bool {
        if !self.unaffordable || self.item.spent_budget(&self.settings).is_some() || step == Some(&Step::Relaunch) {
            return false;
        }
        match (Self { braked: false, ..*self }).step() {
            Some(Step::Send(parcel)) => parcel.nudge || !parcel.round.is_empty(),
            other => other == Some(Step::Relaunch),
        }
    }

    fn step(&self) -> Option<Step> {
        self.item.session.as_ref().map_or_else(|| self.without_session(), |session| self.with_session(session))
    }

    fn parcel(&self) -> Parcel {
        self.item.parcel(&self.snapshot.policy, &self.settings, self.snapshot.now)
    }

    /// The user may have stopped an `interrupted` or `failed` item, so nothing here starts one.
    fn without_session(&self) -> Option<Step> {
        let (item, parcel) = (self.item, self.parcel());
        let wanted = parcel.tells || !(parcel.is_empty() || self.obstructed);
        match item.state {
            State::AwaitingReview if wanted && !item.memory.halted && (parcel.tells || !self.braked) => {
                Some(Step::Relaunch)
            }
            State::Ready if item.queued_for_messages && !wanted && !item.unread => Some(Step::Withdraw),
            State::Ready if item.queued_for_messages && self.unaffordable && !parcel.tells => Some(Step::Withdraw),
            _ => None,
        }
    }

    fn with_session(&self, session: &Watched) -> Option<Step> {
        if session.limit.is_some_and(|limit| self.snapshot.now < limit.until()) {
            return None;
        }
        let parcel = self.sendable(session).filter(|parcel| !parcel.is_empty());
        parcel.map(Step::Send).or_else(|| self.ending(session).filter(|_| session.limit.is_none()).map(Step::End))
    }

    fn sendable(&self, session: &Watched) -> Option<Parcel> {
        let (item, now, mut parcel) = (self.item, self.snapshot.now, self.parcel());
        let in_doubt = item.unanswered.is_some_and(|unanswered| !unanswered.seen);
        if item.state != State::Active || !session.is_between_turns() || in_doubt {
            return None;
        }
        let cannot_work =
            session.worktree_gone || session.died_of().is_some_and(|error| error.kind != ErrorKind::Passing);
        if self.braked || self.obstructed || cannot_work || session.attached || item.unanswered.is_some() {
            return Some(Parcel { tells: parcel.tells, ..Parcel::default() });
        }
        parcel.nudge |=
            parcel.is_empty() && item.is_due_a_nudge(&self.settings, now) && !self.may_have_delivered(session);
        Some(parcel)
    }

    /// It seems to have stopped short, but its pull requests could not be listed.
    fn may_have_delivered(&self, session: &Watched) -> bool {
        self.item.unread && self.item.pulls.is_empty() && session.is_idle() && session.died_of().is_none()
    }

    fn ending(&self, session: &Watched) -> Option<Ending> {
        let (item, settings, Snapshot { policy, now, .. }) = (self.item, &self.settings, self.snapshot);
        let has_idled = |seconds| session.has_idled(seconds, *now);
        let lost = item.unanswered.is_some_and(|sent| sent.by_inbox && !sent.seen && *now >= sent.deadline);
        let finished = !item.pulls.is_empty()
            && item.unanswered.is_none()
            && session.died_of().is_none()
            && !session.worktree_gone;
        let is_stuck = |seconds: u32| {
            let needs_you = item.activity(settings, *now).filter(|activity| activity.doing == Doing::NeedsYou);
            needs_you.is_some_and(|activity| now.duration_since(activity.since).as_secs() >= seconds.into())
        };
        let merged = item.pulls.contains(&PullState::Merged) && session.is_idle();
        match item.state {
            _ if item.kept || session.attached => None,
            State::Done if merged || has_idled(policy.retire_idle_seconds) => Some(Ending::Retire),
            State::Active if lost && has_idled(SECONDS_BETWEEN_TURNS) => Some(Ending::Resend),
            State::Active if finished && settings.release_idle_seconds.is_some_and(has_idled) => Some(Ending::Release),
            State::Active if self.may_have_delivered(session) => None,
            _ => settings.release_stuck_seconds.is_some_and(is_stuck).then_some(Ending::Stuck),
        }
    }
}
