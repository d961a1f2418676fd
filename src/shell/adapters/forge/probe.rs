//! What a poll asks about an item at every round, and what it is told.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::ApiError;
use crate::core::feedback::pull::{Check, CheckFailure, CheckState, Reading};
use crate::core::feedback::remark::Remark;
use crate::core::feedback::watch::Found;
use crate::core::ids::RepoName;

pub struct Probe {
    pub repo: RepoName,
    pub repo_id: i64,
    /// Of the repository that its branches are in: a fork, or else the repository itself.
    pub head_repo_id: i64,
    pub issue: u32,
    pub branches: Vec<String>,
    /// The pull request that is believed to be open.
    pub open: Option<u32>,
    /// The head at which that one was last read, and whether it could then be merged.
    pub mergeable: Option<(String, bool)>,
    /// When work on the item began. A forge that cannot search by branch looks for no pull request from long before.
    pub since: Timestamp,
}

pub struct Probed {
    /// From those branches, and from no other repository's of the same name.
    pub pulls: Result<Vec<Found>, ApiError>,
    pub issue_closed: bool,
    pub rest: Result<Glance, ApiError>,
}

/// The issue and the open pull request.
#[derive(Default)]
pub struct Glance {
    /// Without its checks.
    pub reading: Option<Reading>,
    /// None if the token may not read them.
    pub runs: Option<Vec<Run>>,
    /// Where there are remarks to read.
    pub sources: Vec<Source>,
    /// The remarks, oldest first, if the probe had to read them to see a change.
    pub(super) remarks: Vec<Remark>,
    /// Changes with the remarks, unless it is by an edit or a deletion inside a thread, or far back in a long list.
    pub digest: String,
}

/// One list of remarks.
#[derive(Clone, Debug)]
pub enum Source {
    Issue(u32),
    PullRequest(u32),
    Reviews(u32),
    Thread(String),
}

impl Probe {
    /// Fails if the repository that answered under its name is another.
    pub(super) fn check_repo(&self, id: i64) -> Result<(), ApiError> {
        if id == self.repo_id {
            return Ok(());
        }
        Err(ApiError::Refused(format!("the name {} now belongs to another repository; offboard it", self.repo)))
    }
}

/// One run of a check, or one status. A failure holds only what came with the list.
#[derive(Clone, Debug)]
pub struct Run {
    pub check: Check,
    /// Differs from that of any other run of the check.
    pub id: String,
    /// The name without the event, under which the base branch runs it too.
    pub(super) title: String,
    /// A later run has a higher one.
    pub(super) serial: i64,
    /// The check run's, where the token may read it.
    pub(super) node: Option<String>,
    /// Whether it is a job of GitHub Actions, whose id is `serial`.
    pub(super) has_log: bool,
}

impl Run {
    /// `outcome` is a conclusion or a status's state, in any API's spelling.
    pub(super) fn new(title: String, id: String, outcome: Option<&str>, failure: CheckFailure) -> Self {
        let state = match outcome.map(str::to_ascii_uppercase).as_deref() {
            Some("FAILURE" | "ERROR" | "TIMED_OUT" | "ACTION_REQUIRED" | "STARTUP_FAILURE") => {
                CheckState::Failed(Box::new(failure))
            }
            Some("SUCCESS" | "SKIPPED" | "NEUTRAL" | "CANCELLED" | "WARNING") => CheckState::Passed,
            _ => CheckState::Running,
        };
        Self { check: Check { name: title.clone(), state }, id, title, serial: 0, node: None, has_log: false }
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.check.state, CheckState::Failed(_))
    }
}

pub(super) fn linked(url: Option<&str>, summary: Option<&str>) -> CheckFailure {
    let summary = summary.unwrap_or_default().to_owned();
    CheckFailure { url: url.map(str::to_owned), summary, ..CheckFailure::default() }
}

/// The last run of each check.
pub(super) fn latest(mut runs: Vec<Run>) -> Vec<Run> {
    runs.sort_by_key(|run| run.serial);
    let by_name: BTreeMap<_, _> = runs.into_iter().map(|run| (run.check.name.clone(), run)).collect();
    by_name.into_values().collect()
}

/// Whether the check with this title has failed. None if no run of it has ended.
pub(super) fn fails_among(runs: &[Run], title: &str) -> Option<bool> {
    let same = || runs.iter().filter(|run| run.title == title && run.check.state != CheckState::Running);
    same().next().map(|_| same().any(Run::has_failed))
}
