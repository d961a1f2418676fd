//! What a session is doing, and whether it needs the user.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::core::agent::AgentKind;
use crate::core::snapshot::Presence;
use crate::core::text::{instant, one_line};

/// How long a session may sit on its slot in silence before the user is told.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);
/// How long a busy session may write nothing. The agent gives up on a command or a request well before that.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_hours(1);
/// How long a usage limit is taken to last when it announces no reset.
const UNANNOUNCED_LIMIT: SignedDuration = SignedDuration::from_mins(15);

/// A session's own word on what it is doing, from the registry.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub status: Status,
    pub since: Option<Timestamp>,
    /// A new session is briefly idle before its first prompt.
    pub prompted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Busy,
    /// Its turn is over and a background command lives.
    Shell,
    Idle,
    Waiting(Option<String>),
    /// Absent, or a value that this release does not know.
    Other,
}

/// A session's last request was refused because the subscription is spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    pub hit_at: Timestamp,
    pub resets_at: Option<Timestamp>,
}

impl Limit {
    pub fn until(self) -> Timestamp {
        self.resets_at.unwrap_or_else(|| self.hit_at.checked_add(UNANNOUNCED_LIMIT).unwrap_or(Timestamp::MAX))
    }
}

/// A request of a session's that ended its turn with an error, other than the usage limit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TurnError {
    pub at: Timestamp,
    pub kind: ErrorKind,
    /// The agent's own word for it.
    pub name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    SignedOut,
    /// Asking again may well work.
    Passing,
    Lasting,
}

/// How the model has responded lately, as the end of a transcript tells.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Responses {
    /// The last that was an answer or a limit.
    pub last: Option<Response>,
    /// An error that came after that.
    pub error: Option<TurnError>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Answered(Option<Timestamp>),
    Limited(Limit),
}

/// A resumed conversation may end in what stopped an earlier session, so only what came after `resumed_at` counts.
impl Responses {
    pub fn limit(&self, known: Option<Limit>, resumed_at: Option<Timestamp>) -> Option<Limit> {
        match self.last {
            Some(Response::Limited(limit)) => Some(limit).filter(|limit| Some(limit.hit_at) >= resumed_at),
            Some(Response::Answered(_)) => None,
            None => known,
        }
    }

    pub fn error(&self, resumed_at: Option<Timestamp>) -> Option<TurnError> {
        self.error.clone().filter(|error| Some(error.at) >= resumed_at)
    }
}

/// Whether the agent is signed in. It is not from a refusal on, until a later answer or the user's `unpause`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignIn {
    refused_at: Option<Timestamp>,
    lifted_at: Option<Timestamp>,
}

impl SignIn {
    pub fn is_untried(&self) -> bool {
        self.refused_at.is_none()
    }

    pub fn lost_since(self) -> Option<Timestamp> {
        self.refused_at.filter(|_| self.refused_at > self.lifted_at)
    }

    /// With what one session's transcript says.
    pub fn after(mut self, session: &Watched) -> Self {
        let refusal = session.error.as_ref().filter(|error| error.kind == ErrorKind::SignedOut);
        self.refused_at = self.refused_at.max(refusal.map(|error| error.at));
        if session.answered_at > self.refused_at {
            self.lift();
        }
        self
    }

    /// A refusal that has been seen holds nothing again, though its session may go on showing it.
    pub fn lift(&mut self) {
        self.lifted_at = self.refused_at;
    }
}

/// Until when new work is held, once a session's limit has gone from `earlier` to `now`.
///
/// Each limit arms the hold once, so `unpause` lasts until the next. An answer shows that the subscription works again.
pub fn hold_after(hold: Option<Timestamp>, earlier: Option<Limit>, now: Option<Limit>) -> Option<Timestamp> {
    if earlier == now { hold } else { now.and_then(|limit| hold.max(Some(limit.until()))) }
}

/// What can be seen of one of our open sessions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Watched {
    pub presence: Presence,
    /// When the launch reached its present phase.
    pub phase_since: Timestamp,
    pub report: Option<Report>,
    /// Whether that comes by way of its pane, and so may lag behind its transcript.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub relayed: bool,
    pub limit: Option<Limit>,
    pub error: Option<TurnError>,
    /// When the model last answered it, if that was looked for.
    pub answered_at: Option<Timestamp>,
    /// When its transcript last grew, if it is busy.
    pub wrote_at: Option<Timestamp>,
    /// Why its job waits for a node, in the cluster's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_for: Option<String>,
    pub worktree_gone: bool,
    /// Only tmux knows, so a snapshot supposes not, and whoever acts on one asks first.
    pub attached: bool,
}

/// What a session is there for, which decides whether its idleness is a problem.
#[derive(Clone, Copy, Debug, Default)]
pub struct Task {
    pub agent: AgentKind,
    /// It has a pull request that is open or merged, or its item is done.
    pub delivered: bool,
    /// Its issue was closed as not planned.
    pub unwanted: bool,
    /// If it stops short, it will be told to carry on.
    pub has_a_nudge_left: bool,
    /// When it was sent a message that it has not answered.
    pub unanswered_since: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Doing {
    /// First, because listings are sorted by this.
    NeedsYou,
    Limited,
    Working,
    Starting,
    Pending,
    Idle,
    Unknown,
}

impl Doing {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Activity {
    pub doing: Doing,
    pub since: Timestamp,
    /// What it needs, or when its limit resets.
    pub detail: Option<String>,
}

impl Watched {
    /// Its report, if it has had its first prompt and is in one of these statuses.
    fn report_if(&self, statuses: &[Status]) -> Option<&Report> {
        self.report.as_ref().filter(|report| report.prompted && statuses.contains(&report.status))
    }

    pub fn is_idle(&self) -> bool {
        self.report_if(&[Status::Idle]).is_some()
    }

    /// A background command may still run.
    pub fn is_between_turns(&self) -> bool {
        self.report_if(&[Status::Idle, Status::Shell]).is_some()
    }

    /// Any doubt means not.
    pub fn has_idled(&self, seconds: u32, now: Timestamp) -> bool {
        let since = self.report_if(&[Status::Idle]).and_then(|report| report.since);
        since.is_some_and(|since| now.duration_since(since).as_secs() >= seconds.into())
    }

    /// The error that its last turn died of. While it is busy, it is trying again.
    pub fn died_of(&self) -> Option<&TurnError> {
        self.error.as_ref().filter(|_| self.is_between_turns())
    }

    pub fn activity(&self, task: Task, now: Timestamp) -> Activity {
        let overdue = |since| now.duration_since(since) >= PATIENCE;
        if let Some(limit) = self.limit {
            let (doing, tense) =
                if overdue(limit.until()) { (Doing::NeedsYou, "should have ended") } else { (Doing::Limited, "ends") };
            let detail = Some(format!("its usage limit {tense} at {}", instant(limit.until())));
            return Activity { doing, since: limit.hit_at, detail };
        }
        let since = self.report.as_ref().and_then(|report| report.since).unwrap_or(self.phase_since);
        let plain = |doing| Activity { doing, since, detail: None };
        let needs = |what: &str| Activity { doing: Doing::NeedsYou, since, detail: Some(one_line(what)) };
        let report = match (self.presence, &self.report) {
            (Presence::Stuck, _) => return needs("stuck at a dialog before starting"),
            (Presence::Starting, _) => return plain(Doing::Starting),
            (Presence::Pending, _) => {
                return Activity { detail: self.pending_for.as_deref().map(one_line), ..plain(Doing::Pending) };
            }
            _ if self.worktree_gone => return needs("its worktree has been deleted, or its clone has moved"),
            (_, None) => return plain(Doing::Unknown),
            (_, Some(report)) => report,
        };
        if let Some(TurnError { kind, name, .. }) = self.died_of() {
            let died = needs(&format!("its turn died of an API error ({name})"));
            return match kind {
                ErrorKind::SignedOut => {
                    needs(&format!("it is signed out, or its login has expired; {}", task.agent.words().sign_in_again))
                }
                ErrorKind::Passing if task.has_a_nudge_left && self.is_idle() => {
                    Activity { doing: Doing::Idle, ..died }
                }
                ErrorKind::Passing | ErrorKind::Lasting => died,
            };
        }
        let silent_from = self.wrote_at.and_then(|wrote| wrote.max(since).checked_add(LONGEST_SILENCE).ok());
        match (&report.status, silent_from) {
            (Status::Waiting(what), _) => needs(what.as_deref().unwrap_or("waiting for you")),
            (Status::Busy | Status::Shell, _) if task.unwanted => {
                needs("it is still at work, and its issue was closed as not planned")
            }
            (Status::Busy, Some(since)) if since <= now => {
                Activity { since, ..needs("it is busy, and has written nothing for over an hour") }
            }
            (Status::Shell, _) if overdue(since) => needs("its turn is over and a background command is still running"),
            (Status::Busy | Status::Shell, _) => plain(Doing::Working),
            (Status::Idle, _) if task.unanswered_since.is_some_and(|sent| overdue(sent.max(since))) => {
                needs("it has not answered a message")
            }
            (Status::Idle, _) if !(task.delivered || task.has_a_nudge_left && report.prompted) && overdue(since) => {
                needs("idle with no pull request")
            }
            (Status::Idle, _) => plain(if report.prompted { Doing::Idle } else { Doing::Starting }),
            (Status::Other, _) => plain(Doing::Unknown),
        }
    }
}
