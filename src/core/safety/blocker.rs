//! What on this machine stops any launch in a repository, in the one wording that launches, verbs and `show` share.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::remotes::Remote;
use crate::core::agent::AgentKind;
use crate::core::ids::RepoName;
use crate::core::item::lifecycle::State;

/// The digest of each committed file that makes an agent run code unasked.
pub type Fingerprint = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocker {
    pub repo: RepoName,
    pub obstacle: Obstacle,
}

/// In the order in which they are checked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(rename_all = "snake_case")]
#[strum_discriminants(name(ObstacleKind), derive(Serialize, Deserialize), serde(rename_all = "snake_case"))]
pub enum Obstacle {
    Offboarded,
    CloneMissing {
        approved: String,
    },
    CloneElsewhere {
        approved: String,
        configured: String,
    },
    OtherOrigin {
        clone: String,
        #[serde(default, skip_serializing_if = "Remote::is_origin")]
        remote: Remote,
        origin: String,
        /// Whether the configuration names that remote.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        configured: bool,
    },
    NoPushRemote {
        clone: String,
        remote: Remote,
    },
    /// The agent is missing, signed out or set up wrongly. `problem` has the fix.
    AgentUnready {
        problem: String,
    },
    Untrusted {
        #[serde(default, skip_serializing_if = "AgentKind::is_default")]
        agent: AgentKind,
        clone: String,
    },
    SettingsChanged {
        #[serde(default, skip_serializing_if = "Remote::is_origin")]
        remote: Remote,
        base: String,
        files: Vec<String>,
    },
    /// Another state directory has made a worktree or a branch for the same issue in this clone.
    ClaimedElsewhere {
        issue: u32,
        state_dir: String,
    },
    /// What stands at the item's path is no worktree of the clone, and cannot be made one again.
    ForeignWorktree {
        worktree: String,
        clone: String,
    },
}

/// The obstacle that failed an item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum FailedOn {
    Exactly(Obstacle),
    /// All that is known of a failure that database format 1 recorded.
    Kind(ObstacleKind),
}

impl Obstacle {
    fn is(&self, recorded: &FailedOn) -> bool {
        match recorded {
            FailedOn::Exactly(obstacle) => self == obstacle,
            FailedOn::Kind(kind) => ObstacleKind::from(self) == *kind,
        }
    }

    /// Such an obstacle holds back no other item of the repository.
    pub fn concerns_one_item(&self) -> bool {
        matches!(self, Self::ClaimedElsewhere { .. } | Self::ForeignWorktree { .. })
    }

    pub fn is_a_moved_clone(&self) -> bool {
        matches!(self, Self::CloneMissing { .. } | Self::CloneElsewhere { .. } | Self::OtherOrigin { .. })
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let repo = &self.repo;
        let onboard = format!("`robot-army onboard {repo}`");
        match &self.obstacle {
            Obstacle::Offboarded => write!(f, "{repo} is not onboarded; run {onboard}"),
            Obstacle::CloneMissing { approved } => {
                write!(
                    f,
                    "the clone of {repo} is no longer at {approved}; put it back, or run {onboard} in its new place"
                )
            }
            Obstacle::CloneElsewhere { approved, configured } => write!(
                f,
                "the clone of {repo} was approved at {approved}, but `path` now says {configured}; approve it with {onboard}"
            ),
            Obstacle::OtherOrigin { clone, remote, origin, configured: true } => write!(
                f,
                "the remote {remote} of {clone} is {origin}, and should lead to {repo}; correct `remote` under [repos.\"{repo}\"]"
            ),
            Obstacle::OtherOrigin { clone, remote, origin, configured: false } => {
                write!(
                    f,
                    "{clone} is no longer a clone of {repo}: its {remote} is {origin}; set it back, or run {onboard}"
                )
            }
            Obstacle::NoPushRemote { clone, remote } => write!(
                f,
                "{clone} has no remote named {remote} to push to; add it, or set `push_remote` under [repos.\"{repo}\"]"
            ),
            Obstacle::AgentUnready { problem } => f.write_str(problem),
            Obstacle::Untrusted { agent, clone } => {
                write!(
                    f,
                    "{agent} does not trust {clone}; run `{}` there once and accept its trust dialog",
                    agent.key()
                )
            }
            Obstacle::SettingsChanged { remote, base, files } => write!(
                f,
                "{} changed on {remote}/{base} since {repo} was approved, and can run code unasked; review it, then run {onboard}",
                files.join(" and ")
            ),
            Obstacle::ClaimedElsewhere { issue, state_dir } => write!(
                f,
                "the worktree and branch of {repo}#{issue} belong to the state directory {state_dir}; go on there, or abandon the item there and clean it up"
            ),
            Obstacle::ForeignWorktree { worktree, clone } => write!(
                f,
                "{worktree} is not a worktree of {clone} and was left untouched; move it away, or run `git worktree repair` on it in that clone"
            ),
        }
    }
}

/// The files that were added, removed or edited since approval.
pub fn changed_files(approved: &Fingerprint, found: &Fingerprint) -> Vec<String> {
    let names: BTreeSet<&String> = approved.keys().chain(found.keys()).collect();
    names.into_iter().filter(|&name| approved.get(name) != found.get(name)).cloned().collect()
}

/// The outcome of checking a repository's blockers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Check {
    Clear,
    Blocked(Blocker),
    /// The check could not be made, for this cause.
    Unknown(String),
}

pub fn unchecked(cause: &str) -> String {
    format!("could not be checked now: {cause}")
}

/// Why an item is blocked, as `show` says it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Blocked {
    pub verdict: &'static str,
    pub text: String,
}

/// Only a failed item is checked; in any other state a stored sentence is marked as history.
pub fn blocked(
    state: State,
    failure: Option<&str>,
    failed_on: Option<&FailedOn>,
    check: impl FnOnce() -> Check,
) -> Option<Blocked> {
    let failure = failure?;
    let (verdict, text) = match (state == State::Failed).then(check) {
        None => ("recorded", format!("{failure} (recorded, not re-checked)")),
        Some(Check::Clear) => ("clear", "nothing on this machine blocks it now".to_owned()),
        Some(Check::Unknown(cause)) => ("unknown", unchecked(&cause)),
        Some(Check::Blocked(blocker)) if failed_on.is_some_and(|recorded| blocker.obstacle.is(recorded)) => {
            ("same", format!("{blocker} (checked now)"))
        }
        Some(Check::Blocked(blocker)) => {
            ("different", format!("{blocker} (checked now; not the reason recorded when it failed)"))
        }
    };
    Some(Blocked { verdict, text })
}
