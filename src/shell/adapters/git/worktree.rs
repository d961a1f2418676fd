//! Making an item's worktree, also where an earlier attempt was killed on the way.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::program::{Call, Trouble};
use super::refs::branch_ref;
use super::registration::{Condition, Survey};
use super::{GitError, Result, Turn, cannot};
use crate::core::safety::cleanup::worktree_work;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ensured {
    Reused,
    Created,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Added {
    Made,
    /// Something that takes no turns has made the branch since the check.
    Overtaken,
}

impl Turn<'_> {
    /// Makes a worktree on a new branch at the commit `start`. The caller has checked that neither exists.
    pub fn add_worktree(&self, path: &Path, branch: &str, start: &str) -> Result<Added> {
        branch_ref(branch)?;
        let survey = self.git.survey(path)?;
        if survey.condition == Condition::Absent && survey.registration.is_some() {
            self.clear_remains(&survey, branch)?;
        }
        match self.check_out(&survey.path, branch, Some(start)).outcome()? {
            Ok(_) => Ok(Added::Made),
            Err(refusal) if refusal.cause == Trouble::AlreadyExists => Ok(Added::Overtaken),
            Err(refusal) => Err(refusal.into()),
        }
    }

    /// Reuses, repairs or makes the worktree. The caller recorded earlier that this path and branch are the item's.
    pub fn ensure_worktree(&self, path: &Path, branch: &str, start: &str) -> Result<Ensured> {
        self.relink(path)?;
        let survey = self.git.survey(path)?;
        if survey.condition == Condition::Whole {
            return Ok(Ensured::Reused);
        }
        self.clear_remains(&survey, branch)?;
        // With no worktree on the branch, only a git that was killed can have left this.
        let lock = self.git.common_dir()?.join(format!("{}.lock", branch_ref(branch)?));
        match fs::remove_file(&lock) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Err(cannot("remove", &lock)(error));
            }
            _ => {}
        }
        self.check_out(&survey.path, branch, (!self.git.branch_exists(branch)?).then_some(start)).run()?;
        Ok(Ensured::Created)
    }

    /// Removes a half-made worktree or a stale record, provided that it holds nobody's work.
    fn clear_remains(&self, survey: &Survey, branch: &str) -> Result<()> {
        let mut facts =
            self.git.work_at(survey, branch, &self.ask_remotes(Some(&survey.path), branch, branch, &[])?)?;
        // The branch stays, and so does its own reflog.
        facts.left_in_reflog.retain(|commit| !facts.dropped_from_branch.contains(commit));
        let work: Vec<String> = worktree_work(&facts).iter().map(ToString::to_string).collect();
        if work.is_empty() {
            return self.git.discard(survey);
        }
        Err(GitError::failed(format!(
            "the worktree {} is {}, and was not made again because what is left of it holds {}; save what you need, \
             then reset the item with --force",
            survey.path.display(),
            if survey.condition == Condition::Absent { "gone" } else { "incomplete" },
            work.join(", ")
        )))
    }

    /// With a `start`, the branch is a new one.
    fn check_out(&self, path: &Path, branch: &str, start: Option<&str>) -> Call {
        let add = match start {
            Some(_) => self.git.git(&["worktree", "add", "--quiet", "--no-track", "-b", branch, "--"]),
            None => self.git.git(&["worktree", "add", "--quiet", "--"]),
        };
        // One worker for each core.
        add.setting("checkout.workers=0").arg(path).arg(start.unwrap_or(branch))
    }
}
