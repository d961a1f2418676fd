//! Sessions run for hours with nothing changing. A tick then asks whether anything has, in place of taking a turn.
//!
//! It only ever saves work: every heartbeat still has its turn, and any doubt means that the daemon is not idle.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use crate::core::snapshot::{Census, Presence};
use crate::shell::adapters::os::watch::ChangeWatch;
use crate::shell::app::{App, InForce};
use crate::shell::session::census::{Machine, Seen};

/// A change may have an aftermath that is not watched, such as a transcript that is written after the registry.
const AFTERMATH: Duration = Duration::from_secs(2);

pub struct IdleWatch {
    /// None where the system has none to give.
    changes: Option<ChangeWatch>,
    disturbed: Instant,
}

/// The processes whose end would matter, if nothing else about the sessions can change unseen.
pub fn steady_processes(machine: &Machine, in_force: &InForce) -> Option<Vec<u32>> {
    let watched = in_force.policy.agents();
    let steady = |seen: &Seen| {
        matches!(seen.watched.presence, Presence::Registered | Presence::Simulated)
            && watched.contains(&seen.session.agent) && (seen.watched.limit.is_none() && seen.session.ending.is_none())
            // Transcripts are not watched.
&& seen.followed.unanswered.is_none_or(|message| message.seen)
    };
    let panes = machine.sessions.iter().filter_map(|seen| Some(&seen.session.hosted()?.pane));
    (matches!(machine.census, Census::Registry { .. }) && machine.sessions.iter().all(steady))
        .then(|| machine.processes().chain(panes).map(|process| process.pid).collect())
}

impl IdleWatch {
    pub fn new() -> Self {
        Self { changes: ChangeWatch::new().ok(), disturbed: Instant::now() }
    }

    /// Call it before each turn, so that whatever the turn does not see counts as a change.
    pub fn reset(&mut self, app: &App, in_force: &InForce) {
        // A session that is in no registry has a pane that wakes the daemon.
        let registries = in_force.policy.agents().into_iter().filter_map(|agent| in_force.agents[agent].registry());
        let database = app.state.database();
        let paths: Vec<PathBuf> = registries.chain([database.with_extension("db-wal"), database]).collect();
        if self.changes.as_mut().is_none_or(|watch| watch.has_changed() | watch.reset(&paths).is_err()) {
            self.disturbed = Instant::now();
        }
    }

    /// Says whether the daemon is idle, which it stays only while these processes live.
    pub fn begin(&mut self, processes: &[u32]) -> bool {
        self.disturbed.elapsed() >= AFTERMATH
            && self.changes.as_mut().is_some_and(|watch| processes.iter().all(|&pid| watch.follow(pid).is_ok()))
    }

    pub fn is_over(&self) -> bool {
        self.changes.as_ref().is_none_or(ChangeWatch::has_changed)
    }
}
