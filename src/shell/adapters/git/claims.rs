//! Which state directory an issue's worktree and branch belong to. The note is in the clone, where all of them see it.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, Result, Turn, cannot};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub state_dir: PathBuf,
    pub worktree: Option<PathBuf>,
    pub branch: String,
}

impl Git {
    /// The other state directory that holds `name`. A claim lapses once that directory, or all that it made, is gone.
    pub fn rival(&self, name: &str, ours: &Path) -> Result<Option<PathBuf>> {
        let Some(Claim { state_dir, worktree, branch }) = self.claim_on(name)? else { return Ok(None) };
        let stands = state_dir.canonicalize().is_ok_and(|theirs| theirs != ours)
            && (worktree.is_some_and(|worktree| worktree.exists()) || self.branch_exists(&branch)?);
        Ok(stands.then_some(state_dir))
    }

    fn claim_on(&self, name: &str) -> Result<Option<Claim>> {
        let file = self.own_dir()?.join(name);
        match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            // Only a power cut spoils the note, and then the database's record is all there is.
            read => Ok(serde_json::from_slice(&read.map_err(cannot("read", &file))?).ok()),
        }
    }
}

impl Turn<'_> {
    /// The caller has found no rival in this turn.
    pub fn claim(&self, name: &str, claim: &Claim) -> Result<()> {
        if self.git.claim_on(name)?.as_ref() == Some(claim) {
            return Ok(());
        }
        let file = self.git.own_dir()?.join(name);
        let note = serde_json::to_vec(claim).map_err(io::Error::other);
        note.and_then(|note| replace(&file, &note)).map_err(cannot("write", &file))
    }

    pub fn give_up_claim(&self, name: &str) -> Result<()> {
        let file = self.git.own_dir()?.join(name);
        match fs::remove_file(&file) {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(cannot("remove", &file)(error)),
            _ => Ok(()),
        }
    }
}

/// Nobody ever reads half of it.
pub(super) fn replace(file: &Path, content: &[u8]) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(content)?;
    draft.persist(file).map(drop).map_err(|failure| failure.error)
}
