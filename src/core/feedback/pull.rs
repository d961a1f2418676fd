//! Where an open pull request stands, from what the forge has said of it over time.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

/// How long checks may take to appear on a new head, in a pull request that has had some.
const CHECKS_EXPECTED: SignedDuration = SignedDuration::from_mins(10);

/// One complete read of an open pull request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reading {
    pub head: String,
    /// The name of the branch that it would be merged into.
    pub base: String,
    pub draft: bool,
    /// None until the forge has worked it out.
    pub mergeable: Option<bool>,
    pub changes_requested: bool,
    /// The latest run of each check and status on the head. None if the token may read none of them.
    pub checks: Option<Vec<Check>>,
    /// `checks` holds the statuses, and the token may not read the rest.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub only_statuses: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// No other check on the head has it, and a run again keeps it.
    pub name: String,
    pub state: CheckState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckState {
    Running,
    /// Also cancelled, skipped or neutral.
    Passed,
    Failed(Box<CheckFailure>),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CheckFailure {
    pub url: Option<String>,
    pub summary: String,
    /// Each as `path:line: message`.
    pub annotations: Vec<String>,
    pub log: Log,
    /// None if the base branch does not run it, or that could not be read.
    pub fails_on_base: Option<bool>,
    /// Its log or its details met a passing fault, and the next poll asks for them again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub asks_again: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Log {
    /// The forge holds none, or nobody has asked for it.
    #[default]
    None,
    /// It could not be had, for this cause.
    Unavailable(String),
    /// Its end, without colours and time stamps.
    End(String),
}

/// The first that applies, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Conflicting,
    ChecksFailed,
    ChangesRequested,
    Draft,
    ChecksPending,
    Unknown,
    Ready,
}

/// An item's open pull request: the last complete read, and what is remembered of those before it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenPull {
    pub number: u32,
    pub reading: Reading,
    /// Why the latest read failed. `reading` is then older, and nothing is concluded from it.
    pub failure: Option<String>,
    head_since: Timestamp,
    had_checks: bool,
    /// When a check on this head was first seen to fail.
    pub failing_since: Option<Timestamp>,
    /// When this head was first seen to conflict, since the last clean reading.
    pub conflicting_since: Option<Timestamp>,
}

impl Reading {
    pub fn failures(&self) -> impl Iterator<Item = (&str, &CheckFailure)> {
        self.checks.iter().flatten().filter_map(|check| match &check.state {
            CheckState::Failed(failure) => Some((check.name.as_str(), &**failure)),
            CheckState::Running | CheckState::Passed => None,
        })
    }

    pub fn is_running(&self) -> bool {
        self.checks.iter().flatten().any(|check| check.state == CheckState::Running)
    }

    /// Whether a check could fail unseen.
    pub fn hides_checks(&self) -> bool {
        self.checks.is_none() || self.only_statuses
    }

    fn has_checks(&self) -> bool {
        self.checks.as_ref().is_some_and(|checks| !checks.is_empty())
    }
}

impl OpenPull {
    /// What is known after a complete read.
    pub fn after(earlier: Option<&Self>, number: u32, reading: Reading, now: Timestamp) -> Self {
        let earlier = earlier.filter(|earlier| earlier.number == number);
        let same_head = earlier.filter(|earlier| earlier.reading.head == reading.head);
        let conflicted = same_head.and_then(|earlier| earlier.conflicting_since);
        let is_failing = reading.failures().next().is_some();
        Self {
            number,
            failure: None,
            head_since: same_head.map_or(now, |earlier| earlier.head_since),
            had_checks: reading.has_checks() || earlier.is_some_and(|earlier| earlier.had_checks),
            failing_since: is_failing.then(|| same_head.and_then(|earlier| earlier.failing_since).unwrap_or(now)),
            conflicting_since: match reading.mergeable {
                Some(true) => None,
                Some(false) => conflicted.or(Some(now)),
                None => conflicted,
            },
            reading,
        }
    }

    pub fn standing(&self, now: Timestamp) -> Standing {
        let Reading { draft, mergeable, changes_requested, checks, .. } = &self.reading;
        let is_new = now.duration_since(self.head_since).abs() < CHECKS_EXPECTED;
        let expects_checks = self.had_checks && is_new && checks.as_ref().is_some_and(Vec::is_empty);
        let standings = [
            (self.failure.is_some(), Standing::Unknown),
            (*mergeable == Some(false), Standing::Conflicting),
            (self.reading.failures().next().is_some(), Standing::ChecksFailed),
            (*changes_requested, Standing::ChangesRequested),
            (*draft, Standing::Draft),
            (self.reading.is_running() || expects_checks, Standing::ChecksPending),
            (mergeable.is_none() || self.reading.hides_checks(), Standing::Unknown),
        ];
        standings.into_iter().find_map(|(applies, standing)| applies.then_some(standing)).unwrap_or(Standing::Ready)
    }
}
