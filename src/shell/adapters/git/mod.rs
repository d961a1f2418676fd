//! The user's clone and the worktrees cut from it. Nothing here discards what it cannot prove to be dispensable,
//! unless the caller has judged it so.
//!
//! git2 only reads refs, configuration and objects, and gives way to the `git` program wherever it cannot. The program
//! does all that writes, uses the network or reads an index or a working tree, so that SSH settings, filters, hooks,
//! sparse checkouts and reftables behave as they do for the user.

mod changes;
mod claims;
mod committed;
mod fast_forward;
mod head;
mod inventory;
mod nested;
mod program;
mod proof;
mod reflog;
mod refs;
mod registration;
mod relink;
mod remote;
mod removal;
#[cfg(test)]
pub mod tests;
mod work;
mod worktree;
mod written;

use std::cell::OnceCell;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use self::changes::tracked_files;
pub use self::claims::Claim;
use self::program::Call;
pub use self::program::REDIRECTING_VARIABLES;
pub use self::proof::Proof;
pub use self::registration::is_linked;
pub use self::worktree::{Added, Ensured};
use crate::core::item::backoff::Failure;
use crate::core::safety::remotes::Remotes;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GitError {
    /// Worth trying again later: the remote is out of reach, or another git holds a lock.
    #[error("{0}")]
    Passing(String),
    #[error("{0}")]
    Failed(Failure),
}

impl GitError {
    fn failed(what: String) -> Self {
        Self::Failed(Failure::new(what, ""))
    }
}

type Result<T, E = GitError> = std::result::Result<T, E>;

/// For `map_err`: names the file that an operation failed on.
fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> GitError {
    move |cause| GitError::Failed(Failure::new(format!("cannot {verb} {}", path.display()), cause))
}

/// The installed git's version, such as `2.47.3`.
pub fn version() -> Result<String> {
    let line = Call::new(Path::new("/"), &["version"]).line()?;
    Ok(line.trim_start_matches("git version ").to_owned())
}

/// The main working tree of the repository that `dir` is in.
pub fn enclosing_clone(dir: &Path) -> Option<PathBuf> {
    let ask = |dir: &Path, what| Call::new(dir, &["rev-parse", what]).searching_upwards().path().ok();
    let (top, common) = (ask(dir, "--show-toplevel")?, ask(dir, "--git-common-dir")?);
    if ask(dir, "--git-dir")? == common {
        Some(top)
    } else if common.ends_with(".git") {
        common.parent().map(Path::to_owned)
    } else {
        // A submodule's repository knows its working tree. A bare one has only linked ones.
        ask(&common, "--show-toplevel").or(Some(top))
    }
}

/// One user's clone, for the length of one piece of work.
pub struct Git {
    clone: PathBuf,
    /// Opened at the first question, since a launch asks over a dozen. It reads refs and configuration anew each time.
    library: OnceCell<Option<git2::Repository>>,
    remotes: Remotes,
    attempt: Option<String>,
}

impl Git {
    pub fn new(clone: &Path) -> Self {
        Self { clone: clone.to_owned(), library: OnceCell::new(), remotes: Remotes::default(), attempt: None }
    }

    pub fn with_remotes(self, remotes: Remotes) -> Self {
        Self { remotes, ..self }
    }

    pub fn remotes(&self) -> &Remotes {
        &self.remotes
    }

    /// Marks every git that it runs as part of this launch attempt.
    pub fn for_attempt(self, attempt: &str) -> Self {
        Self { attempt: Some(attempt.to_owned()), ..self }
    }

    fn git(&self, args: &[&str]) -> Call {
        self.git_in(&self.clone, args)
    }

    fn git_in(&self, dir: &Path, args: &[&str]) -> Call {
        Call::new(dir, args).for_attempt(self.attempt.as_deref())
    }

    /// Waits until no other robot-army writes to this clone, whatever its state directory.
    /// The wait is bounded, since all that a holder runs has a deadline.
    pub fn write_turn(&self) -> Result<Turn<'_>> {
        let dir = self.own_dir()?;
        let path = dir.join("turn");
        fs::create_dir_all(&dir).map_err(cannot("create", &dir))?;
        let lock = File::options().create(true).append(true).open(&path).map_err(cannot("open", &path))?;
        lock.lock().map_err(cannot("lock", &path))?;
        Ok(Turn { git: self, _lock: lock })
    }

    /// Where robot-army keeps what its state directories share.
    fn own_dir(&self) -> Result<PathBuf> {
        Ok(self.common_dir()?.join("robot-army"))
    }
}

/// The clone's lock, so that a check and the write that it permits have no other writer between them.
pub struct Turn<'a> {
    git: &'a Git,
    _lock: File,
}
