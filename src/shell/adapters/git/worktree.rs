//! Making an item's worktree, also where an earlier attempt was killed on the way.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use super::refs::branch_ref;
use super::registration::{Condition, Survey};
use super::{Git, GitError, Result, cannot};
use crate::core::safety::cleanup::worktree_work;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ensured {
    Reused,
    Created,
}

impl Git {
    /// Makes a worktree on a new branch at the commit `start`. The caller has checked that neither exists.
    pub fn add_worktree(&self, path: &Path, branch: &str, start: &str) -> Result<()> {
        branch_ref(branch)?;
        let _turn = self.write_turn()?;
        let survey = self.survey(path)?;
        if survey.condition == Condition::Absent && survey.registration.is_some() {
            self.clear_remains(&survey, branch)?;
        }
        self.check_out(&survey.path, branch, Some(start))
    }

    /// Reuses, repairs or makes the worktree. The caller recorded earlier that this path and branch are the item's.
    pub fn ensure_worktree(&self, path: &Path, branch: &str, start: &str) -> Result<Ensured> {
        let _turn = self.write_turn()?;
        let survey = self.survey(path)?;
        if survey.condition == Condition::Whole {
            return Ok(Ensured::Reused);
        }
        self.clear_remains(&survey, branch)?;
        // With no worktree on the branch, only a git that was killed can have left this.
        let lock = self.common_dir()?.join(format!("{}.lock", branch_ref(branch)?));
        match fs::remove_file(&lock) {
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Err(cannot("remove", &lock)(error));
            }
            _ => {}
        }
        self.check_out(&survey.path, branch, (!self.branch_exists(branch)?).then_some(start))?;
        Ok(Ensured::Created)
    }

    /// Removes a half-made worktree or a stale record, provided that it holds nobody's work.
    fn clear_remains(&self, survey: &Survey, branch: &str) -> Result<()> {
        let work: Vec<String> = worktree_work(&self.work_at(survey, branch)?).iter().map(ToString::to_string).collect();
        if work.is_empty() {
            return self.discard(survey);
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
    fn check_out(&self, path: &Path, branch: &str, start: Option<&str>) -> Result<()> {
        let add = match start {
            Some(_) => self.git(&["worktree", "add", "--quiet", "--no-track", "-b", branch, "--"]),
            None => self.git(&["worktree", "add", "--quiet", "--"]),
        };
        // One worker for each core.
        add.setting("checkout.workers=0").arg(path).arg(start.unwrap_or(branch)).run()
    }
}
