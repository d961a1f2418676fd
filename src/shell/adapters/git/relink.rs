//! Tying a worktree to its clone again, after the clone has moved.
//!
//! `git worktree repair` would also redirect every other worktree on record, and leaves submodules broken.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::claims::replace;
use super::nested::repositories_under;
use super::registration::link_in;
use super::{Git, Result, Turn, cannot};

impl Git {
    /// Whether something stands at `path` that neither is a worktree of this clone nor can be made one again.
    pub fn is_foreign(&self, path: &Path) -> Result<bool> {
        Ok(self.try_survey(path)?.is_none() && self.record_cut_off_from(path)?.is_none())
    }

    /// The clone's record of `path`, if the worktree still looks for it in a place that is gone.
    fn record_cut_off_from(&self, path: &Path) -> Result<Option<PathBuf>> {
        let Some(lost) = link_in(path).filter(|lost| !lost.exists() && !path.is_symlink()) else { return Ok(None) };
        Ok(self.registration_of(path)?.map(|record| record.dir).filter(|dir| dir.file_name() == lost.file_name()))
    }
}

impl Turn<'_> {
    /// Does nothing to a worktree that is whole, absent or somebody else's.
    pub fn relink(&self, path: &Path) -> Result<()> {
        let Some(record) = self.git.record_cut_off_from(path)? else { return Ok(()) };
        let modules = Path::new(record.file_name().unwrap_or_default()).join("modules");
        for checkout in repositories_under(path)?.checkouts.iter().map(|name| path.join(name)) {
            let Some(lost) = link_in(&checkout).filter(|lost| !lost.exists()) else { continue };
            let name = lost.ancestors().find(|dir| dir.ends_with(&modules)).and_then(|dir| lost.strip_prefix(dir).ok());
            if let Some(git_dir) = name.map(|name| record.join("modules").join(name)).filter(|dir| dir.exists()) {
                self.git
                    .git(&["config", "--file"])
                    .arg(git_dir.join("config"))
                    .arg("core.worktree")
                    .arg(&checkout)
                    .run()?;
                link(&checkout, &git_dir)?;
            }
        }
        // Last, so that a crash leaves all of it to be done again.
        link(path, &record)
    }
}

fn link(checkout: &Path, git_dir: &Path) -> Result<()> {
    let file = checkout.join(".git");
    replace(&file, &[b"gitdir: ", git_dir.as_os_str().as_bytes(), b"\n"].concat()).map_err(cannot("write", &file))
}
