//! An item whose work has begun, as a snapshot holds it, and what it is owed.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::message::{Kept, Outbox, Trace};
use super::piece::{Piece, PieceId};
use crate::core::agent::AgentKind;
use crate::core::budget::Usd;
use crate::core::ids::ItemId;
use crate::core::item::activity::{Activity, Doing, Report, Task, Watched};
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::State;
use crate::core::item::reconcile::Exit;
use crate::core::policy::{Policy, RepoPolicy};

/// Until the user's next `tell`, `resume` or `restart`.
pub const MOST_NUDGES: u32 = 2;
/// How long after its round was answered a failure or a conflict may still stand before the user is told.
const TIME_TO_MEND: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Followed {
    pub item: ItemId,
    pub issue: u32,
    pub title: String,
    pub state: State,
    /// That of its session, or else of its last conversation.
    #[serde(default, skip_serializing_if = "AgentKind::is_default")]
    pub agent: AgentKind,
    pub kept: bool,
    pub held_since: Option<Timestamp>,
    /// Its issue was closed as not planned.
    pub unwanted: bool,
    /// It waits in the queue only to be given its messages.
    pub queued_for_messages: bool,
    pub session: Option<Watched>,
    pub pulls: Vec<PullState>,
    /// The head of its open pull request, while the standing of that is `ready`.
    pub ready_head: Option<String>,
    /// The last read of its pull requests failed, so `pulls` and `pieces` may lack some.
    #[serde(default)]
    pub unread: bool,
    pub pieces: Vec<Piece>,
    pub outbox: Outbox,
    /// The newest delivery to its session, until that is answered.
    pub unanswered: Option<Unanswered>,
    /// Of all its sessions, if the agent has given a figure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost: Option<Usd>,
    pub memory: Memory,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unanswered {
    pub sent_at: Timestamp,
    /// By when it should be in the transcript.
    pub deadline: Timestamp,
    pub by_inbox: bool,
    pub seen: bool,
}

impl Unanswered {
    /// How far it has come, by the transcript and by what its session is doing.
    pub fn trace(self, in_transcript: Trace, session: &Watched, now: Timestamp) -> Trace {
        // Taking the rest before the message for the one after it would release a session in the middle of a turn.
        let is_outdated = |report: &Report| report.since < Some(self.sent_at) && now < self.deadline;
        let may_lag = session.relayed && session.report.as_ref().is_some_and(is_outdated);
        match in_transcript {
            Trace::Answered if session.is_between_turns() && !may_lag => Trace::Answered,
            Trace::Answered | Trace::Seen => Trace::Seen,
            Trace::Absent if self.seen => Trace::Seen,
            // The prompt of a launch cannot go astray, so this session keeps no transcript that we can read.
            Trace::Absent if !self.by_inbox && session.is_idle() && now >= self.deadline => Trace::Answered,
            Trace::Absent => Trace::Absent,
        }
    }
}

/// What is remembered of an item apart from its messages.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Memory {
    /// A relaunch failed or was withdrawn, so no message starts another until the user steps in.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub halted: bool,
    /// If it is `interrupted`, that is because the user cancelled it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cancelled: bool,
    /// Its last session was not seen to end, so only a forced relaunch starts another.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_alive: bool,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub announced: BTreeSet<Notice>,
    /// What its last session needed of the user when it was ended for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asked_for: Option<String>,
    /// How the cluster ended its last session, which another may meet again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_off: Option<Exit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kept: Option<Kept>,
    /// Until then robot-army and this item's sessions did not mark what they posted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unmarked_until: Option<Timestamp>,
}

/// What the user is told, once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Notice {
    #[error("its pull request is ready")]
    Ready { head: String },
    #[error("its rounds of feedback are spent, and more waits")]
    RoundsSpent,
    #[error("{} was not mended", if let PieceId::Check { name, .. } = .0 { format!("the failed check {name:?}") } else { "the conflict".into() })]
    NotMended(PieceId),
    #[error("it has cost the {0} that `item_usd` allows, and more feedback waits")]
    ItemBudgetSpent(Usd),
    #[error("its next round or nudge waits until the budget allows it")]
    OverBudget,
}

/// Sessions that hold a slot only because a setting is off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IdleSlots {
    pub delivered: u32,
    pub stopped_short: u32,
    pub stuck: u32,
}

impl Followed {
    pub fn activity(&self, repo: &RepoPolicy, now: Timestamp) -> Option<Activity> {
        let task = Task {
            agent: self.agent,
            delivered: self.state == State::Done || self.pulls.iter().any(|&pull| pull != PullState::Closed),
            unwanted: self.unwanted,
            has_a_nudge_left: repo.nudge_idle_seconds.is_some() && self.may_be_nudged(),
            unanswered_since: self.unanswered.map(|unanswered| unanswered.sent_at),
        };
        let activity = self.session.as_ref()?.activity(task, now);
        let stranded = activity.doing == Doing::Idle && self.unanswered.is_none() && self.is_due_a_nudge(repo, now);
        Some(match self.spent_budget(repo).filter(|_| stranded) {
            Some(limit) => {
                let detail = Some(format!("it has stopped short, and has cost the {limit} that `item_usd` allows"));
                Activity { doing: Doing::NeedsYou, detail, ..activity }
            }
            None => activity,
        })
    }

    /// Its `item_usd`, if its cost has reached that.
    pub fn spent_budget(&self, repo: &RepoPolicy) -> Option<Usd> {
        repo.item_usd.filter(|&limit| self.cost >= Some(limit))
    }

    pub(super) fn is_due_a_nudge(&self, repo: &RepoPolicy, now: Timestamp) -> bool {
        let idle = self.session.as_ref().zip(repo.nudge_idle_seconds);
        self.may_be_nudged() && idle.is_some_and(|(session, seconds)| session.has_idled(seconds, now))
    }

    /// Whether it has stopped short, and has a nudge left.
    fn may_be_nudged(&self) -> bool {
        let died = self.session.as_ref().is_some_and(|session| session.died_of().is_some());
        self.state == State::Active && self.outbox.nudges < MOST_NUDGES && (self.pulls.is_empty() || died)
    }

    /// The trusted pieces, of the kinds that are delivered, that have not been sent.
    pub fn waiting<'a>(&'a self, policy: &'a Policy, repo: &'a RepoPolicy) -> impl Iterator<Item = &'a Piece> {
        let sent: BTreeSet<&PieceId> = self.outbox.sent.iter().map(|(piece, _)| piece).collect();
        self.pieces.iter().filter(move |piece| {
            repo.feedback.contains(&piece.id.kind()) && piece.is_trusted(policy) && !sent.contains(&piece.id)
        })
    }

    /// What a round would hold now. Empty once the rounds are spent.
    pub fn round(&self, policy: &Policy, repo: &RepoPolicy, now: Timestamp) -> Vec<PieceId> {
        let ripe = self.waiting(policy, repo).filter(|piece| piece.ripe_at <= Some(now));
        ripe.filter(|_| self.outbox.rounds < policy.feedback.max_rounds).map(|piece| piece.id.clone()).collect()
    }

    /// What stands in its pull request's way and will not be sent again.
    pub fn left_to_user(&self, policy: &Policy, repo: &RepoPolicy, now: Timestamp) -> Vec<Notice> {
        if self.unanswered.is_some() || self.state.is_terminal() {
            return Vec::new();
        }
        let spent = self.outbox.rounds >= policy.feedback.max_rounds && self.waiting(policy, repo).next().is_some();
        let not_mended = self.outbox.sent.iter().filter(|(sent, answered)| {
            answered.is_some_and(|answered| now.duration_since(answered) >= TIME_TO_MEND)
                && self.pieces.iter().any(|piece| piece.id == *sent && piece.writers.is_empty())
        });
        let not_mended = not_mended.map(|(piece, _)| Notice::NotMended(piece.clone()));
        let too_dear = self.spent_budget(repo).filter(|_| !self.round(policy, repo, now).is_empty());
        let spent = spent.then_some(Notice::RoundsSpent).or(too_dear.map(Notice::ItemBudgetSpent));
        spent.into_iter().chain(not_mended).collect()
    }
}

impl IdleSlots {
    pub fn with(mut self, item: &Followed, repo: &RepoPolicy, now: Timestamp) -> Self {
        let Some(session) = item.session.as_ref().filter(|session| session.limit.is_none()) else { return self };
        if item.kept || item.state != State::Active {
            return self;
        }
        let needs_you = item.activity(repo, now).is_some_and(|activity| activity.doing == Doing::NeedsYou);
        let idle = session.is_idle() && session.died_of().is_none();
        match (idle, item.pulls.is_empty()) {
            (true, false) => self.delivered += u32::from(repo.release_idle_seconds.is_none()),
            (true, true) => self.stopped_short += u32::from(repo.nudge_idle_seconds.is_none()),
            (false, _) => {}
        }
        self.stuck += u32::from(needs_you && repo.release_stuck_seconds.is_none());
        self
    }
}
