//! What a pane sees of its session, where the census cannot see that for itself. It is rewritten at each change.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{StateDir, Wake};
use crate::shell::adapters::agent::Live;
use crate::shell::adapters::os::files::replace_file;

/// A pane outlives upgrades, so a field that is added here must be optional.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    /// On a node, its process is the one here that submitted the job.
    pub live: Option<Live>,
    /// Why its job waits for a node.
    pub pending_for: Option<String>,
    /// The node that its job runs on, and since when.
    pub node: Option<(String, Timestamp)>,
}

impl Sighting {
    fn file(state: &StateDir, attempt: &str) -> PathBuf {
        state.session_files(attempt).with_added_extension("seen")
    }

    pub fn read(state: &StateDir, attempt: &str) -> Self {
        fs::read(Self::file(state, attempt))
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// Unless it is the `last` one. If it cannot be written, that one is removed: it might call a working session idle.
    pub fn publish(self, state: &StateDir, attempt: &str, last: &mut Option<Self>) {
        if last.as_ref() == Some(&self) {
            return;
        }
        let file = Self::file(state, attempt);
        let written = serde_json::to_vec(&self).is_ok_and(|bytes| replace_file(&file, &bytes).is_ok());
        if written || fs::remove_file(file).is_ok() {
            state.wake(Wake::Look);
        }
        *last = written.then_some(self);
    }
}
