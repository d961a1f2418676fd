//! A session that runs as a job on a cluster: what proves that it is over, and how it ended.

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::reconcile::Exit;

/// Where a session's agent runs. Its pane is always on this machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Place {
    #[default]
    Local,
    Slurm,
}

/// What the cluster says of a job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JobState {
    /// For this reason, in the cluster's words.
    Waiting(String),
    Running,
    /// It will soon say how.
    Ending,
    Ended(JobEnd),
    /// It has no such job, or none any longer.
    Forgotten,
    /// It did not answer.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobEnd {
    ByItself,
    /// It was cancelled.
    Stopped,
    Preempted,
    /// One of its processes was killed for that, though perhaps only one of a build.
    OutOfMemory,
    TimeLimit,
    /// Its node failed, or does not answer.
    NodeLost,
}

/// How a job that has begun on a node ended, or None while it may be alive and more may be learned.
///
/// `recorded` is the agent's exit as the node wrote it down. The exit of the program that submitted the job is not
/// asked for, since that is 0 when a node dies.
pub fn exit_of(recorded: Option<Exit>, state: &JobState) -> Option<Exit> {
    const SIGTERM: i32 = 15;
    match (recorded, state) {
        (_, JobState::Ending) => None,
        (_, JobState::Ended(JobEnd::TimeLimit)) => Some(Exit::TimeLimit),
        (_, JobState::Ended(JobEnd::Preempted)) => Some(Exit::Preempted),
        (None | Some(Exit::Signal(_) | Exit::Code(1..)), JobState::Ended(JobEnd::OutOfMemory)) => {
            Some(Exit::OutOfMemory)
        }
        // An agent may take that signal for a request to leave, and exit with 0.
        (Some(_), JobState::Ended(JobEnd::Stopped)) => Some(Exit::Signal(SIGTERM)),
        (Some(exit), _) => Some(exit),
        (None, JobState::Ended(JobEnd::NodeLost)) => Some(Exit::NodeLost),
        (None, JobState::Ended(JobEnd::ByItself | JobEnd::Stopped)) => Some(Exit::Unrecorded),
        (None, JobState::Forgotten) => Some(Exit::JobForgotten),
        (None, JobState::Waiting(_) | JobState::Running | JobState::Unknown) => None,
    }
}
