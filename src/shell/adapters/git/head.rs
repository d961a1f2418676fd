//! Which branch an agent has left its worktree on.

use std::path::Path;

use git2::Repository;

use super::refs::branch_ref;
use super::{Git, Result};

impl Git {
    /// None if the worktree is gone, or on no branch.
    pub fn checked_out(&self, worktree: &Path) -> Option<String> {
        let by_library =
            || Some(Repository::open(worktree).ok()?.find_reference("HEAD").ok()?.symbolic_target_bytes()?.to_vec());
        let by_program = || self.git_in(worktree, &["symbolic-ref", "--quiet", "HEAD"]).optional_line().ok()?;
        if !worktree.join(".git").is_file() {
            return None;
        }
        let head = by_library().and_then(|name| String::from_utf8(name).ok()).or_else(by_program)?;
        head.strip_prefix("refs/heads/").map(str::to_owned)
    }

    /// Whether `branch` is the very branch that was called `former`. A reflog moves with its branch, and records that.
    pub fn was_renamed(&self, former: &str, branch: &str) -> Result<bool> {
        if self.branch_exists(former)? {
            return Ok(false);
        }
        let entry = format!("renamed {} to ", branch_ref(former)?);
        let reflog = self.git(&["reflog", "show", "--format=%gs", &branch_ref(branch)?, "--"]).bytes()?;
        Ok(String::from_utf8_lossy(&reflog).lines().any(|line| line.contains(&entry)))
    }
}
