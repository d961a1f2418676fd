//! How a worker ended, as its pane recorded it.
//!
//! It is a file, not a row, so that neither a locked database nor one that has been upgraded since can lose it.

use serde::{Deserialize, Serialize};

use crate::core::reconcile::Exit;
use crate::shell::error::{Context, Result};
use crate::shell::state::{Nudge, StateDir, replace_file};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ExitRecord {
    pub exit: Exit,
    /// Whether the worker had been in the registry.
    pub registered: bool,
    pub conversation: Option<String>,
    pub last_lines: String,
}

impl ExitRecord {
    pub fn read(state: &StateDir, attempt: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(state.exit_record(attempt)).ok()?).ok()
    }

    pub(super) fn write(&self, state: &StateDir, attempt: &str) -> Result<()> {
        let failed = "cannot record the exit";
        let file = replace_file(&state.exit_record(attempt), &serde_json::to_vec(self).context(failed)?)?;
        // The slot is handed on before the disk is waited for.
        state.nudge(Nudge::Look);
        file.sync_all().context(failed)
    }
}
