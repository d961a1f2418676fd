//! Whose move it is on an item, and which move: the groups of the report, and each row's next step.

use jiff::Timestamp;

use super::activity::Doing;
use super::issue::PullState;
use super::lifecycle::{State, Verb};
use super::reconcile::Exit;
use super::request::{Asks, Request};
use crate::core::feedback::followed::{Followed, Notice};
use crate::core::feedback::pull::Standing;
use crate::core::policy::{Feedback, Policy, RepoPolicy};
use crate::core::reason::Reason;

/// An item's group in the report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outlook {
    NeedsYou(Need),
    Ready,
    InProgress,
    Failed,
    Landed,
}

/// Why nothing more happens to an item until the user steps in.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Need {
    /// Its live session's, in the words of its activity.
    #[error("{0}")]
    Session(String),
    #[error("it was ended while it waited for you: {0}")]
    Unanswered(String),
    #[error("you cancelled it")]
    Cancelled,
    #[error("its session was interrupted")]
    Interrupted,
    #[error("its session {0}")]
    CutOff(Exit),
    #[error("its session was lost with its node or its job, and may still be alive")]
    MayBeAlive,
    #[error("{0}")]
    Left(Notice),
    #[error("its session ended without a pull request")]
    NoPull,
    #[error("its pull request was closed without being merged")]
    PullClosed,
    #[error("its pull request is merged, and its issue is still open")]
    IssueOpen,
    #[error("its pull request {0}, and nothing is going to mend that")]
    Fault(Fault),
    /// A session would be told of the fault, but for this reason.
    #[error("its pull request {0}, and no session can mend that yet: {1}")]
    Stalled(Fault, Reason),
}

/// What keeps a pull request from being merged, and does not pass by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("conflicts")]
    Conflict,
    #[error("has a failed check")]
    FailedCheck,
    #[error("has changes requested")]
    ChangesRequested,
    #[error("is a draft")]
    Draft,
}

/// What the user would do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Next {
    Verb(Verb),
    /// It names no request, so that the whole of it is shown first.
    Allow,
    /// Answer the question with this id.
    Reply(String),
    Tell,
    /// Ask why it waits in the queue.
    Why,
    Show,
    /// On the forge, like the next.
    Merge,
    CloseIssue,
}

impl Fault {
    fn of(standing: Standing) -> Option<Self> {
        match standing {
            Standing::Conflicting => Some(Self::Conflict),
            Standing::ChecksFailed => Some(Self::FailedCheck),
            Standing::ChangesRequested => Some(Self::ChangesRequested),
            Standing::Draft => Some(Self::Draft),
            Standing::ChecksPending | Standing::Unknown | Standing::Ready => None,
        }
    }

    /// Whether a round that holds such feedback tells a session of it.
    fn is_told_by(self, feedback: Feedback) -> bool {
        match self {
            Self::Conflict => feedback == Feedback::Conflicts,
            Self::FailedCheck => feedback == Feedback::Checks,
            Self::ChangesRequested | Self::Draft => feedback == Feedback::Reviews,
        }
    }
}

impl Outlook {
    /// `standing` is that of its open pull request, and `stall` is `Repo::stall`. None for an item that was abandoned.
    pub fn of(
        item: &Followed,
        standing: Option<Standing>,
        stall: Option<Reason>,
        policy: &Policy,
        repo: &RepoPolicy,
        now: Timestamp,
    ) -> Option<Self> {
        if let Some(activity) = item.activity(repo, now).filter(|activity| activity.doing == Doing::NeedsYou) {
            return Some(Self::NeedsYou(Need::Session(activity.detail.unwrap_or_default())));
        }
        let left = || item.left_to_user(policy, repo, now).into_iter().next().map(Need::Left);
        let need = match item.state {
            State::Abandoned => return None,
            State::Done => return Some(Self::Landed),
            State::Failed => return Some(Self::Failed),
            State::Interrupted if item.memory.may_be_alive => Some(Need::MayBeAlive),
            State::Interrupted if item.memory.cancelled => Some(Need::Cancelled),
            State::Interrupted if let Some(exit) = item.memory.cut_off => Some(Need::CutOff(exit)),
            State::Interrupted => Some(item.memory.asked_for.clone().map_or(Need::Interrupted, Need::Unanswered)),
            State::AwaitingReview => left().or_else(|| Need::in_review(item, standing, stall, policy, repo)),
            State::Active => left(),
            State::Ready | State::Dispatching => None,
        };
        Some(match need {
            Some(need) => Self::NeedsYou(need),
            None if standing == Some(Standing::Ready) => Self::Ready,
            None => Self::InProgress,
        })
    }

    pub fn need(&self) -> Option<&Need> {
        if let Self::NeedsYou(need) = self { Some(need) } else { None }
    }

    /// It names a verb only from among `verbs`, the legal ones. `request` is what its session asks.
    pub fn next(&self, state: State, verbs: &[Verb], request: Option<&Request>) -> Option<Next> {
        let first_of =
            |wanted: &[Verb]| wanted.iter().copied().find(|verb| verbs.contains(verb)).map_or(Next::Show, Next::Verb);
        Some(match self {
            Self::NeedsYou(Need::Session(_)) => match request.filter(|request| request.answerable) {
                Some(Request { asks: Asks::Permission(_), .. }) => Next::Allow,
                Some(Request { asks: Asks::Questions(_), id, .. }) => Next::Reply(id.clone()),
                None => first_of(&[Verb::Attach]),
            },
            Self::NeedsYou(Need::Cancelled | Need::Interrupted | Need::CutOff(_) | Need::NoPull) => {
                first_of(&[Verb::Resume, Verb::Restart])
            }
            Self::NeedsYou(Need::Unanswered(_) | Need::Left(_) | Need::Fault(_) | Need::PullClosed) => Next::Tell,
            Self::NeedsYou(Need::MayBeAlive | Need::Stalled(..)) => Next::Show,
            Self::NeedsYou(Need::IssueOpen) => Next::CloseIssue,
            Self::Ready => Next::Merge,
            Self::InProgress if state == State::Ready => Next::Why,
            Self::InProgress => first_of(&[Verb::Attach]),
            Self::Failed => first_of(&[Verb::Retry]),
            Self::Landed => return None,
        })
    }
}

impl Need {
    /// Of an item whose session has finished.
    fn in_review(
        item: &Followed,
        standing: Option<Standing>,
        stall: Option<Reason>,
        policy: &Policy,
        repo: &RepoPolicy,
    ) -> Option<Self> {
        let Some(standing) = standing else {
            return Some(match item.pulls[..] {
                [] => Self::NoPull,
                _ if item.pulls.contains(&PullState::Merged) => Self::IssueOpen,
                _ => Self::PullClosed,
            });
        };
        let fault = Fault::of(standing)?;
        let is_owed =
            item.outbox.tells > 0 || item.waiting(policy, repo).any(|piece| fault.is_told_by(piece.id.kind()));
        if item.memory.halted || !is_owed { Some(Self::Fault(fault)) } else { Some(Self::Stalled(fault, stall?)) }
    }
}
