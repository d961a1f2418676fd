//! All that the keeping of sessions asks of the machine's processes, so that a test can put another machine there.

use std::path::Path;
use std::time::Duration;

use super::census::{self, Found};
use super::claude::ClaudeHome;
use super::claude::registry::Entry;
use super::host::process::{self, Process};
use super::subprocess::ATTEMPT_VARIABLE;
use crate::core::reconcile::Life;

pub trait Processes: Send + Sync {
    /// Every live session, whoever started it, or why they cannot be counted.
    fn sessions(&self, claude: &ClaudeHome, worker: &Path) -> Result<Found, String>;
    /// The registry's entry under this pid, which may have outlived its process.
    fn entry(&self, claude: &ClaudeHome, pid: u32) -> Option<Entry>;
    fn life(&self, process: &Process) -> Life;
    /// How many generations `pid` is below `root`.
    fn distance(&self, root: &Process, pid: u32) -> Option<usize>;
    /// Ends the programs that were run to prepare an attempt.
    fn end_leftovers(&self, attempt: &str);
}

pub struct ThisMachine;

impl Processes for ThisMachine {
    fn sessions(&self, claude: &ClaudeHome, worker: &Path) -> Result<Found, String> {
        census::live_sessions(claude, worker)
    }

    fn entry(&self, claude: &ClaudeHome, pid: u32) -> Option<Entry> {
        claude.entry(pid)
    }

    fn life(&self, process: &Process) -> Life {
        process.life()
    }

    fn distance(&self, root: &Process, pid: u32) -> Option<usize> {
        root.distance_to(pid)
    }

    fn end_leftovers(&self, attempt: &str) {
        // A script that is ended may have started its next program a moment before.
        for _ in 0..10 {
            let leftovers = process::marked(ATTEMPT_VARIABLE, attempt);
            if leftovers.is_empty() {
                break;
            }
            process::end(&leftovers, Duration::from_millis(500));
        }
    }
}
