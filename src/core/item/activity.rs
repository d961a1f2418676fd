//! What a session is doing, whether it needs the user, and whether it may be ended.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::lifecycle::State;
use super::reconcile::Ending;
use crate::core::snapshot::Presence;
use crate::core::text::{instant, one_line};

/// How long a session may sit on its slot in silence before the user is told.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);
/// How long a usage limit is taken to last when it announces no reset.
const UNANNOUNCED_LIMIT: SignedDuration = SignedDuration::from_mins(15);

/// A session's own word on what it is doing, from the registry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Report {
    pub status: Status,
    pub since: Option<Timestamp>,
    /// A new session is briefly idle before its first prompt.
    pub prompted: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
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

/// How the model last responded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Response {
    Answered,
    Limited(Limit),
}

impl Response {
    /// The limit that it leaves standing. A resumed conversation may end in one that stopped an earlier session.
    pub fn limit(self, resumed_at: Option<Timestamp>) -> Option<Limit> {
        match self {
            Self::Limited(limit) if resumed_at.is_none_or(|resumed| limit.hit_at >= resumed) => Some(limit),
            Self::Limited(_) | Self::Answered => None,
        }
    }
}

/// Until when new work is held, once a session's limit has gone from `earlier` to `now`.
///
/// Each limit arms the hold once, so `unpause` lasts until the next. An answer shows that the subscription works again.
pub fn hold_after(hold: Option<Timestamp>, earlier: Option<Limit>, now: Option<Limit>) -> Option<Timestamp> {
    if earlier == now { hold } else { now.and_then(|limit| hold.max(Some(limit.until()))) }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Watched {
    pub presence: Presence,
    /// When the launch reached its present phase.
    pub phase_since: Timestamp,
    pub report: Option<Report>,
    pub limit: Option<Limit>,
    pub state: State,
    pub kept: bool,
    pub open_pull: bool,
    pub merged_pull: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Doing {
    /// First, because listings are sorted by this.
    NeedsYou,
    Limited,
    Working,
    Starting,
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
    pub fn activity(&self, now: Timestamp) -> Activity {
        let overdue = |since| now.duration_since(since) >= PATIENCE;
        if let Some(limit) = self.limit {
            let (doing, tense) =
                if overdue(limit.until()) { (Doing::NeedsYou, "should have ended") } else { (Doing::Limited, "ends") };
            let detail = Some(format!("its usage limit {tense} at {}", instant(limit.until())));
            return Activity { doing, since: limit.hit_at, detail };
        }
        let since = self.report.as_ref().and_then(|report| report.since).unwrap_or(self.phase_since);
        let needs = |what: &str| (Doing::NeedsYou, Some(one_line(what)));
        // A finished item's session has nothing left to deliver.
        let undelivered = !(self.open_pull || self.merged_pull || self.state == State::Done);
        let (doing, detail) = match (self.presence, &self.report) {
            (Presence::Stuck, _) => needs("stuck at a dialog before starting"),
            (Presence::Starting, _) => (Doing::Starting, None),
            (_, None) => (Doing::Unknown, None),
            (_, Some(report)) => match &report.status {
                Status::Waiting(what) => needs(what.as_deref().unwrap_or("waiting for you")),
                Status::Shell if overdue(since) => needs("its turn is over and a background command is still running"),
                Status::Busy | Status::Shell => (Doing::Working, None),
                Status::Idle if undelivered && overdue(since) => needs("idle with no pull request"),
                Status::Idle if report.prompted => (Doing::Idle, None),
                Status::Idle => (Doing::Starting, None),
                Status::Other => (Doing::Unknown, None),
            },
        };
        Activity { doing, since, detail }
    }

    /// Whether to end the session now, provided that nobody is attached. Any doubt means not yet.
    pub fn ending(
        &self,
        now: Timestamp,
        retire_idle_seconds: u32,
        release_idle_seconds: Option<u32>,
    ) -> Option<Ending> {
        let report = self.report.as_ref().filter(|report| report.status == Status::Idle && report.prompted)?;
        if self.kept || self.limit.is_some() {
            return None;
        }
        let idle_for =
            |seconds: u32| report.since.is_some_and(|since| now.duration_since(since).as_secs() >= seconds.into());
        match self.state {
            State::Done if self.merged_pull || idle_for(retire_idle_seconds) => Some(Ending::Retire),
            State::Active if self.open_pull && release_idle_seconds.is_some_and(idle_for) => Some(Ending::Release),
            _ => None,
        }
    }
}
