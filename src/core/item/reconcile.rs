//! What has become of an open session, and what that means for its item.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::activity::{Doing, Status, Watched};
use super::lifecycle::{Event, State};
use crate::core::snapshot::Presence;

/// One process for all time: a pid alone is reused, and so is a start time after a reboot.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// When it started, in the system's own unit. On Linux that is clock ticks since boot.
    pub started: u64,
    pub boot: String,
}

/// What a look at the process table showed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Alive,
    Dead,
    /// The table could not be read. Nothing is concluded from that.
    Unknown,
}

/// How far a launch has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The slot is taken and the launcher is preparing.
    Claimed,
    /// Called off before it started. No pane can start it now, and its leftovers are being ended.
    Revoked,
    /// The pane has committed to starting the worker.
    Started,
    /// The worker has been seen in the registry.
    Confirmed,
    Simulated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Exit {
    #[error("exited with code {0}")]
    Code(i32),
    #[error("was killed by signal {0}")]
    Signal(i32),
    /// Gone with no record, as after a reboot.
    #[error("is gone and left no record of its exit")]
    Unrecorded,
    /// This and the rest are of a job on a cluster.
    #[error("was not run on any node")]
    NeverRan,
    #[error("was ended at its job's time limit (TIMEOUT)")]
    TimeLimit,
    #[error("was ended to make room for another job (PREEMPTED)")]
    Preempted,
    #[error("was killed for want of memory in its job (OUT_OF_MEMORY)")]
    OutOfMemory,
    #[error("was lost with its node (NODE_FAIL), and may still be alive")]
    NodeLost,
    #[error("has a job that the cluster no longer knows, and may still be alive")]
    JobForgotten,
}

impl Exit {
    pub fn is_by_the_cluster(self) -> bool {
        matches!(self, Self::TimeLimit | Self::Preempted | Self::OutOfMemory)
    }

    pub fn proves_no_death(self) -> bool {
        matches!(self, Self::NodeLost | Self::JobForgotten)
    }
}

/// Why robot-army itself is ending a session. It is stored before the signal is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    #[error("cancelled")]
    Cancel,
    /// Its item is done.
    #[error("retired, since its item is done")]
    Retire,
    /// It is idle, and has opened its pull request.
    #[error("released, since it was idle with a pull request open")]
    Release,
    #[error("released, since it had waited too long for you")]
    Stuck,
    #[error("ended to be resumed, since a message did not reach it")]
    Resend,
}

impl Ending {
    /// Whether the session has gone on since it was to be ended for this.
    pub fn is_outdated_by(self, session: &Watched, doing: Doing) -> bool {
        match self {
            Self::Cancel => false,
            Self::Stuck => matches!(doing, Doing::Working | Doing::Idle),
            Self::Retire | Self::Release | Self::Resend => {
                session.report.as_ref().is_some_and(|report| !matches!(report.status, Status::Idle | Status::Other))
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SessionFacts {
    pub phase: Phase,
    pub phase_since: Timestamp,
    /// Whether somebody holds its item's lock, as a launcher does for as long as it lives.
    pub launcher_lives: bool,
    pub state: State,
    /// Alive if the pane or the worker is.
    pub host: Life,
    /// Of the process that registered; `Dead` when none has.
    pub registered: Life,
    /// Of the worker, where that is another process than the one that registered; otherwise `Dead`.
    pub wrapper: Life,
    /// Whether it has a live entry in the registry now.
    pub listed: bool,
    /// As its pane recorded it.
    pub exit: Option<Exit>,
    /// Whether it runs as a job, which may outlive every process here.
    pub has_a_job: bool,
    /// Whether that waits for a node.
    pub pending: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finding {
    Unchanged,
    /// Its launcher is gone and it never started: revoke it, end its leftovers and requeue its item.
    Orphaned,
    Registered,
    /// Its wrapper has started the agent again, as another process.
    Restarted,
    /// Its agent is gone and its wrapper lives on. If that lasts for `WRAPPER_PATIENCE`, the session is over.
    AgentGone,
    /// Nothing here watches over its job any longer, so that has to be ended and asked about.
    JobUnattended,
    Ended(Exit),
}

/// How long a wrapper has, once its agent is gone, to exit or to start another.
pub const WRAPPER_PATIENCE: SignedDuration = SignedDuration::from_secs(6);

impl SessionFacts {
    /// Only its process, never a missing registry entry, proves a session dead.
    pub fn finding(&self) -> Finding {
        match (self.phase, self.exit) {
            (Phase::Simulated, _) => Finding::Unchanged,
            // Nothing can come of preparing for an issue that has been closed, however long its steps would take.
            (Phase::Claimed, _) if self.launcher_lives && !self.state.is_terminal() => Finding::Unchanged,
            (Phase::Claimed | Phase::Revoked, _) => Finding::Orphaned,
            (Phase::Started, _) if self.listed => Finding::Registered,
            // A shim may exit and leave the real worker running.
            _ if self.registered == Life::Alive => Finding::Unchanged,
            _ if self.listed && self.registered == Life::Dead => Finding::Restarted,
            (_, Some(exit)) => Finding::Ended(exit),
            (_, None) if (self.host, self.registered) == (Life::Dead, Life::Dead) => {
                if self.has_a_job {
                    Finding::JobUnattended
                } else {
                    Finding::Ended(Exit::Unrecorded)
                }
            }
            (Phase::Confirmed, None) if (self.wrapper, self.registered) == (Life::Alive, Life::Dead) => {
                Finding::AgentGone
            }
            (_, None) => Finding::Unchanged,
        }
    }

    pub fn presence(&self, now: Timestamp, confirm_timeout: SignedDuration) -> Presence {
        // Either way, or a clock that was set back would hide a stuck worker until it had caught up.
        let overdue = now.duration_since(self.phase_since).abs() >= confirm_timeout;
        match self.phase {
            Phase::Simulated => Presence::Simulated,
            _ if self.listed => Presence::Registered,
            Phase::Started if self.pending => Presence::Pending,
            Phase::Started if overdue && self.host == Life::Alive && self.exit.is_none() => Presence::Stuck,
            Phase::Claimed | Phase::Revoked | Phase::Started => Presence::Starting,
            Phase::Confirmed => Presence::Unlisted,
        }
    }
}

/// What a session's end does to its item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aftermath {
    Event(Event),
    /// The worker exited before it registered, so this is a launch that failed.
    FailedLaunch,
}

pub fn aftermath(state: State, exit: Exit, ending: Option<Ending>) -> Aftermath {
    Aftermath::Event(match (ending, exit) {
        (_, Exit::NodeLost | Exit::JobForgotten) | (Some(Ending::Cancel | Ending::Stuck), _) => Event::Interrupted,
        _ if state == State::Dispatching => return Aftermath::FailedLaunch,
        (Some(Ending::Retire | Ending::Release | Ending::Resend), _) | (None, Exit::Code(0)) => Event::Finished,
        // A shell, and an agent itself, reports signal N as 128 + N.
        (
            None,
            Exit::Signal(_)
            | Exit::Unrecorded
            | Exit::NeverRan
            | Exit::TimeLimit
            | Exit::Preempted
            | Exit::OutOfMemory
            | Exit::Code(129..=192),
        ) => Event::Interrupted,
        (None, Exit::Code(_)) => Event::Failed,
    })
}
