//! Removing a worktree or a branch that the caller has judged dispensable. Each step can be repeated after a crash.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::refs::branch_ref;
use super::registration::{Condition, Survey};
use super::{Git, GitError, Result, Turn, cannot};

/// Where a working tree notes the branch that it will return to, while its HEAD is detached.
const RETURN_NOTES: [&str; 3] = ["rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START"];

impl Turn<'_> {
    /// Removes the worktree with all that is in it. Refuses a directory that is no worktree of this clone.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        self.git.discard(&self.git.survey(path)?)
    }

    /// Deletes the branch if it is still at `expected_head` and no working tree uses it.
    pub fn delete_branch(&self, branch: &str, expected_head: &str) -> Result<()> {
        let reference = branch_ref(branch)?;
        let Some(head) = self.git.branch_head(branch)? else { return Ok(()) };
        if head != expected_head {
            return Err(GitError::failed(format!("{branch} was kept: it has moved from {expected_head} to {head}")));
        }
        if self.git.is_checked_out(branch, &reference)? {
            return Err(GitError::failed(format!("{branch} was kept: it is checked out (see `git worktree list`)")));
        }
        // Unlike `git branch -D`, this compares and deletes in one step.
        self.git.git(&["update-ref", "--no-deref", "-d", &reference, expected_head]).run()?;
        // Only a branch that was given an upstream has a section, and one left over does no harm.
        let _ = self.git.git(&["config", "--local", "--remove-section", &format!("branch.{branch}")]).run();
        Ok(())
    }
}

impl Git {
    /// Whether a worktree other than `own` is on the branch.
    pub fn is_checked_out_beside(&self, branch: &str, own: Option<&Path>) -> Result<bool> {
        let holder = self.git(&["for-each-ref", "--format=%(worktreepath)", &branch_ref(branch)?]).line()?;
        let real = |path: &Path| path.canonicalize().ok();
        Ok(!holder.is_empty() && real(Path::new(&holder)) != own.and_then(real))
    }

    fn is_checked_out(&self, branch: &str, reference: &str) -> Result<bool> {
        let listing = self.git(&["worktree", "list", "--porcelain"]).line()?;
        let names_it =
            |note: PathBuf| fs::read_to_string(note).is_ok_and(|name| [branch, reference].contains(&name.trim()));
        Ok(listing.lines().any(|line| line.strip_prefix("branch ") == Some(reference))
            || self.git_dirs()?.iter().any(|dir| RETURN_NOTES.iter().any(|note| names_it(dir.join(note)))))
    }

    /// The directory and the record each leave their name in one step, since half of either would pass for somebody's
    /// deletions or for a broken worktree.
    pub(super) fn discard(&self, survey: &Survey) -> Result<()> {
        let mut name = OsString::from(".");
        name.extend([survey.path.file_name().unwrap_or_default(), ".robot-army-removing".as_ref()]);
        let tree_aside = survey.path.with_file_name(name);
        let record_aside = self.common_dir()?.join("robot-army-removing");
        let delete =
            || [&record_aside, &tree_aside].iter().try_for_each(|dir| erase(dir).map_err(cannot("remove", dir)));
        delete()?;
        if survey.condition != Condition::Absent {
            fs::rename(&survey.path, &tree_aside).map_err(cannot("move", &survey.path))?;
        }
        if let Some(record) = &survey.registration {
            fs::rename(&record.dir, &record_aside).map_err(cannot("move", &record.dir))?;
        }
        delete()
    }
}

/// Neither the removal nor the opening up follows a link.
fn erase(dir: &Path) -> io::Result<()> {
    match fs::remove_dir_all(dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        // Go's module cache, for one, is made of read-only directories.
        Err(error) if error.kind() == ErrorKind::PermissionDenied => {
            open_up(dir).and_then(|()| fs::remove_dir_all(dir))
        }
        outcome => outcome,
    }
}

fn open_up(dir: &Path) -> io::Result<()> {
    if !dir.symlink_metadata()?.is_dir() {
        return Ok(());
    }
    fs::set_permissions(dir, Permissions::from_mode(0o700))?;
    fs::read_dir(dir)?.try_for_each(|entry| open_up(&entry?.path()))
}
