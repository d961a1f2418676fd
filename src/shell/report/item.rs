//! One item: its row in a listing, and all that `show` says about it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::notices::some_of;
use super::times::Spent;
use super::{LogRecord, Time, UsageView};
use crate::core::agent::AgentKind;
use crate::core::feedback::followed::{Followed, Notice};
use crate::core::feedback::message::{Body, Progress};
use crate::core::feedback::pull::{OpenPull, Standing};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::activity::Doing;
use crate::core::item::issue::{PullRequest, PullSize, PullState};
use crate::core::item::lifecycle::{Mode, Slot, State, Verb};
use crate::core::item::outlook::{Need, Outlook};
use crate::core::item::prospect::Prospect;
use crate::core::item::reconcile::Exit;
use crate::core::item::request::Request;
use crate::core::policy::{Policy, RepoPolicy};
use crate::core::safety::blocker::{self, Blocked, Check};
use crate::core::text::counted;
use crate::shell::adapters::store::{Closed, ItemRow, LogFilter, LogRow, MessageRow, RepoRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::ops::prospect;
use crate::shell::session::census::Machine;
use crate::shell::session::{followed, observe, reconcile, requests, said};
use crate::shell::worktree::blockers::{self, Rechecked};
use crate::shell::worktree::discard;

const HISTORY: u32 = 50;

#[derive(Clone, Debug, Serialize)]
pub struct ItemView {
    pub id: ItemId,
    pub repo: RepoName,
    pub issue: u32,
    pub title: String,
    pub state: State,
    pub state_since: Time,
    pub agent: AgentKind,
    /// That of the cluster on which its session runs.
    pub node: Option<String>,
    pub simulated: bool,
    pub kept: bool,
    pub held: bool,
    /// It is `interrupted` because the user cancelled it.
    pub cancelled: bool,
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    /// Null without an open session, like the next two.
    pub activity: Option<&'static str>,
    pub activity_since: Option<Time>,
    pub activity_detail: Option<String>,
    /// Its open one, or else its newest.
    pub pull_request: Option<PullView>,
    pub feedback: FeedbackView,
    pub usage: UsageView,
    /// What its session needed of the user when it was released for that.
    pub asked_for: Option<String>,
    /// Only while it is `failed`.
    pub failure: Option<String>,
    #[serde(skip)]
    pub doing: Option<Doing>,
    #[serde(skip)]
    pub verbs: Vec<Verb>,
    /// Its group in the report. None once it is abandoned.
    #[serde(skip)]
    pub outlook: Option<Outlook>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PullView {
    pub number: u32,
    pub state: PullState,
    pub url: String,
    /// Null unless it is open.
    pub standing: Option<Standing>,
    #[serde(skip)]
    pub size: Option<PullSize>,
}

#[derive(Clone, Debug, Serialize)]
pub struct FeedbackView {
    pub rounds: u32,
    /// Pieces that have not been sent.
    pub waiting: usize,
    /// Remarks that are not passed on.
    pub untrusted: usize,
    /// Whose those are.
    pub untrusted_logins: BTreeSet<String>,
    /// The user's own messages that have not arrived.
    pub messages: Vec<String>,
    /// What will not be sent again, or at all, unless the user steps in.
    pub left_to_you: Vec<String>,
    /// The daemon holds its round or nudge back until the machine's budget lifts.
    #[serde(skip)]
    pub over_budget: bool,
    /// Its item is finished, so only a `reset` would bring a session to hear the messages.
    #[serde(skip)]
    pub is_over: bool,
}

impl PullView {
    /// Oldest first.
    fn all(tx: &Tx, item: ItemId, pulls: &[PullRequest]) -> Result<Vec<Self>> {
        let view = |pull: &PullRequest| {
            let read = (pull.state == PullState::Open).then(|| tx.open_pull(item)).transpose()?;
            let standing = |read: Option<OpenPull>| {
                read.filter(|read| read.number == pull.number).map_or(Standing::Unknown, |read| read.standing(tx.now))
            };
            Ok(Self {
                number: pull.number,
                state: pull.state,
                url: pull.url.clone(),
                standing: read.map(standing),
                size: pull.size,
            })
        };
        pulls.iter().map(view).collect()
    }

    /// The item's open one, or else its newest.
    pub(super) fn foremost(tx: &Tx, item: ItemId, pulls: &[PullRequest]) -> Result<Option<Self>> {
        Ok(Self::all(tx, item, pulls)?.into_iter().max_by_key(|pull| pull.state == PullState::Open))
    }

    /// Its standing while it is open, and its state afterwards.
    pub fn word(&self) -> &'static str {
        self.standing.map_or(self.state.name(), Into::into)
    }
}

/// The user's own words that have not arrived: those of a waiting relaunch, and what the item was told.
pub(super) fn unheard(item: &ItemRow, messages: Vec<MessageRow>) -> Vec<String> {
    let told = |row: MessageRow| match (row.body, row.progress) {
        (Body::Tell(text), Progress::Waiting | Progress::Handed(_)) => Some(text),
        _ => None,
    };
    let with_relaunch = item.relaunch.as_ref().and_then(|relaunch| relaunch.message.clone());
    with_relaunch.into_iter().chain(messages.into_iter().filter_map(told)).collect()
}

impl FeedbackView {
    fn of(followed: &Followed, messages: Vec<String>, policy: &Policy, repo: &RepoPolicy, now: Timestamp) -> Self {
        let untrusted = || followed.pieces.iter().filter(|piece| !piece.is_trusted(policy));
        Self {
            rounds: followed.outbox.rounds,
            waiting: followed.waiting(policy, repo).count(),
            untrusted: untrusted().count(),
            untrusted_logins: untrusted()
                .flat_map(|piece| &piece.writers)
                .filter(|login| !policy.trusts(login))
                .cloned()
                .collect(),
            messages,
            left_to_you: followed.left_to_user(policy, repo, now).iter().map(ToString::to_string).collect(),
            over_budget: !followed.state.is_terminal() && followed.memory.announced.contains(&Notice::OverBudget),
            is_over: followed.state.is_terminal(),
        }
    }

    /// All that there is to say of it, a sentence each.
    pub fn lines(&self) -> Vec<String> {
        let logins = self.untrusted_logins.iter().map(String::as_str).collect::<Vec<_>>();
        let lines = [
            (self.rounds > 0).then(|| format!("{} sent", counted(self.rounds as usize, "round"))),
            (self.waiting > 0).then(|| format!("{} not sent yet", counted(self.waiting, "piece"))),
            (self.untrusted > 0).then(|| {
                let (count, logins) = (counted(self.untrusted, "comment"), some_of(&logins));
                format!("{count} by {logins} not passed on; `trust` under [feedback] says whose are")
            }),
            self.over_budget.then(|| Notice::OverBudget.to_string()),
        ];
        let fate = if self.is_over { "was not sent" } else { "waits" };
        let messages = self.messages.iter().map(|text| format!("your message {fate}: {text}"));
        lines.into_iter().flatten().chain(self.left_to_you.iter().cloned()).chain(messages).collect()
    }
}

impl ItemView {
    pub fn of(tx: &Tx, in_force: &InForce, machine: &Machine, item: &ItemRow) -> Result<Self> {
        let policy = &in_force.policy;
        let (seen, repo) = (machine.session_of(item.id), policy.for_repo(&item.repo));
        let (pulls, messages) = (tx.pull_requests(item.id)?, tx.messages(item.id)?);
        let followed =
            seen.map_or_else(|| followed::gather(tx, item, &pulls, &messages), |seen| Ok(seen.followed.clone()))?;
        let activity = followed.activity(&repo, tx.now);
        let slot = seen.map(|seen| seen.session.slot());
        let verbs = prospect::at_a_glance(in_force, item, item.situation(slot)).offers();
        let preparing = seen.filter(|_| slot == Some(Slot::Preparing) && item.prepared_at.is_none());
        let step = preparing.map(|seen| tx.last_step(&seen.session)).transpose()?.flatten();
        let pull_request = PullView::foremost(tx, item.id, &pulls)?;
        let standing = pull_request.as_ref().and_then(|pull| pull.standing);
        let row = (item.state == State::AwaitingReview).then(|| tx.repo(&item.repo)).transpose()?;
        let stall = row.and_then(|row| observe::repo(&row, in_force, &Rechecked::new()).stall(&followed, &repo));
        Ok(Self {
            id: item.id,
            repo: item.repo.clone(),
            issue: item.issue,
            title: item.title.clone(),
            state: item.state,
            state_since: Time(item.state_since),
            agent: seen.map_or_else(|| item.next_agent(policy), |seen| seen.session.agent),
            node: seen.and_then(|seen| seen.node.clone()),
            simulated: item.simulated,
            kept: item.kept,
            held: item.held_since.is_some(),
            cancelled: item.state == State::Interrupted && item.follow_up.cancelled,
            branch: item.branch.clone(),
            worktree: item.worktree.clone(),
            activity: activity.as_ref().map(|activity| activity.doing.name()),
            activity_since: activity.as_ref().map(|activity| Time(activity.since)),
            doing: activity.as_ref().map(|activity| activity.doing),
            activity_detail: activity.and_then(|activity| activity.detail).or(step),
            pull_request,
            feedback: FeedbackView::of(&followed, unheard(item, messages), policy, &repo, tx.now),
            usage: UsageView(item.usage),
            asked_for: item.follow_up.asked_for.clone().filter(|_| item.state == State::Interrupted),
            failure: item.failure.clone().filter(|_| item.state == State::Failed),
            verbs,
            outlook: Outlook::of(&followed, standing, stall, policy, &repo, tx.now),
        })
    }

    /// `owner/name#N`.
    pub fn name(&self) -> String {
        format!("{}#{}", self.repo, self.issue)
    }

    /// Why it waits for the user, if it does.
    pub fn need(&self) -> Option<&Need> {
        self.outlook.as_ref()?.need()
    }

    /// Whether its live session waits for the user.
    pub fn is_asking(&self) -> bool {
        matches!(self.need(), Some(Need::Session(_)))
    }

    pub fn actions(&self) -> Vec<&'static str> {
        self.verbs.iter().map(|verb| verb.name()).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct Show {
    pub item: ItemView,
    pub failure: Option<String>,
    pub blocked: Option<Blocked>,
    pub actions: Vec<&'static str>,
    /// The other verbs that its state allows, each with why it would be refused.
    #[serde(skip)]
    pub vetoes: Vec<(Verb, String)>,
    pub last_message: Option<String>,
    /// What its session waits for, and what it asks for besides.
    pub request: Option<Request>,
    pub other_requests: Vec<Request>,
    #[serde(flatten)]
    pub spent: Spent,
    pub sessions: Vec<SessionView>,
    pub pull_requests: Vec<PullView>,
    /// What its worktree and branch hold that is nowhere else, as far as can be told offline.
    pub work: Vec<String>,
    /// Its latest log records, oldest first.
    pub history: Vec<LogRecord>,
}

#[derive(Debug, Serialize)]
pub struct SessionView {
    /// The agent's id for the conversation.
    pub session: String,
    pub mode: Mode,
    pub pid: Option<u32>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// How it ended.
    pub outcome: Option<String>,
}

impl From<SessionRow> for SessionView {
    fn from(session: SessionRow) -> Self {
        let outcome = session.closed.as_ref().and_then(|Closed { exit, failure, .. }| {
            let ending = session.ending.filter(|_| !exit.is_some_and(Exit::proves_no_death));
            failure.clone().or(ending.map(|ending| ending.to_string())).or(exit.map(|exit| exit.to_string()))
        });
        Self {
            pid: session.agent_process().map(|process| process.pid),
            session: session.conversation,
            mode: session.mode,
            started_at: Time(session.claimed_at),
            ended_at: session.closed.map(|closed| Time(closed.at)),
            outcome,
        }
    }
}

impl Show {
    pub fn requests(&self) -> impl Iterator<Item = &Request> {
        self.request.iter().chain(&self.other_requests)
    }

    /// Read-only and offline.
    pub fn gather(app: &App, id: ItemId) -> Result<Self> {
        let in_force = app.in_force()?;
        reconcile::preview(app, &in_force, |tx, machine| Stored::read(tx, &in_force, &machine, id))?
            .checked(app, &in_force)
    }

    /// Why it failed, and what blocks it now, each with its name. A failure that is over blocks nothing.
    pub fn troubles(&self) -> Vec<(&'static str, &str)> {
        let blocked = self.blocked.as_ref().map(|blocked| blocked.text.as_str());
        let named = match self.item.failure.as_deref() {
            Some(failure) => [Some(("failure", failure)), blocked.map(|text| ("blocked", text))],
            None => [blocked.map(|text| ("last failure", text)), None],
        };
        named.into_iter().flatten().collect()
    }
}

/// The part of `Show` that comes from one transaction.
pub struct Stored {
    pub item: ItemView,
    last_message: Option<String>,
    row: ItemRow,
    repo: RepoRow,
    prospect: Prospect,
    pull_requests: Vec<PullView>,
    sessions: Vec<SessionRow>,
    history: Vec<LogRow>,
}

impl Stored {
    pub fn read(tx: &Tx, in_force: &InForce, machine: &Machine, id: ItemId) -> Result<Self> {
        let row = tx.item(id)?;
        let repo = tx.repo(&row.repo)?;
        Ok(Self {
            item: ItemView::of(tx, in_force, machine, &row)?,
            last_message: said::last_message(in_force, machine, &row),
            prospect: prospect::in_full(in_force, machine, &repo, &row),
            repo,
            pull_requests: PullView::all(tx, id, &tx.pull_requests(id)?)?,
            sessions: tx.sessions_of(id)?,
            history: tx.newest_records(&LogFilter { item: Some(id), ..LogFilter::default() }, HISTORY)?,
            row,
        })
    }

    /// Runs git and may wait, so it is called outside any transaction.
    pub fn checked(self, app: &App, in_force: &InForce) -> Result<Show> {
        let Self { mut item, mut prospect, last_message, row, repo, pull_requests, sessions, history } = self;
        let may_launch = prospect.situation.verbs().into_iter().any(Verb::launches);
        let mode = if prospect.situation.allows(Verb::Resume) { Mode::Resume } else { Mode::Dispatch };
        let check =
            if may_launch { blockers::check_item(app, in_force, mode, &repo, &row, false) } else { Check::Clear };
        prospect.barred = prospect::barrier(app, in_force, &check).or(prospect.barred);
        item.verbs = prospect.offers();
        let blocked = blocker::blocked(row.state, row.failure.as_deref(), row.failed_on.as_ref(), || check);
        let work = discard::Losses::offline(app, &repo, &row)
            .map_or_else(|error| vec![format!("unknown: {error}")], |losses| losses.phrases());
        let waits = item.doing == Some(Doing::NeedsYou);
        let mut requests =
            if waits { requests::pending(app, in_force, item.id, None)? } else { Vec::new() }.into_iter();
        Ok(Show {
            request: requests.next(),
            other_requests: requests.collect(),
            actions: item.actions(),
            vetoes: prospect.vetoes(),
            item,
            last_message,
            failure: row.failure,
            blocked,
            spent: app.store.read(|tx| Spent::of(tx, row.id, app.state.watched_until(tx.now)))?,
            sessions: sessions.into_iter().map(SessionView::from).collect(),
            pull_requests,
            work,
            history: history.into_iter().rev().map(LogRecord::from).collect(),
        })
    }
}
