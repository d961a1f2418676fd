//! How a worker ended, as its pane recorded it.
//!
//! It is a file, not a row, so that neither a locked database nor one that has been upgraded since can lose it.

use serde::{Deserialize, Serialize};

use crate::core::item::reconcile::Exit;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::state::{StateDir, Wake};
use crate::shell::error::{Context, Result};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExitRecord {
    pub exit: Exit,
    /// Whether the worker had been in the registry.
    pub registered: bool,
    pub conversation: Option<String>,
    pub last_lines: String,
}

impl ExitRecord {
    /// Of a worker that is not known to have registered.
    pub fn bare(exit: Exit, last_lines: String) -> Self {
        Self { exit, registered: false, conversation: None, last_lines }
    }

    pub fn read(state: &StateDir, attempt: &str) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(state.exit_record(attempt)).ok()?).ok()
    }

    pub fn write(&self, state: &StateDir, attempt: &str) -> Result<()> {
        let failed = "cannot record the exit";
        let file = replace_file(&state.exit_record(attempt), &serde_json::to_vec(self).context(failed)?)?;
        // The slot is handed on before the disk is waited for.
        state.wake(Wake::Look);
        file.sync_all().context(failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As the first release writes it. A pane that it started may outlive any number of upgrades.
    const FAILED: &str = r#"{"exit":{"code":3},"registered":true,"conversation":null,"last_lines":"boom"}"#;

    fn read(bytes: &[u8]) -> Option<ExitRecord> {
        let directory = tempfile::tempdir().unwrap();
        let state = StateDir::open(directory.path()).unwrap();
        std::fs::write(state.exit_record("attempt"), bytes).unwrap();
        ExitRecord::read(&state, "attempt")
    }

    #[test]
    fn a_record_that_a_power_cut_left_short_is_no_record() {
        assert_eq!(read(FAILED.as_bytes()).unwrap().exit, Exit::Code(3));
        assert!((0..FAILED.len()).all(|written| read(&FAILED.as_bytes()[..written]).is_none()));
    }
}
