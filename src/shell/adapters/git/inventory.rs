//! Lists, for a person to read, what a worktree and a branch hold. Nothing is judged by it.

use std::path::Path;

use super::program::text;
use super::refs::branch_ref;
use super::{Git, Result, is_linked};

impl Git {
    /// A directory that is ignored whole is one entry.
    pub fn ignored_in(&self, worktree: &Path) -> Result<Vec<String>> {
        if !is_linked(worktree) {
            return Ok(Vec::new());
        }
        let listing = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        Ok(self.git_in(worktree, &listing).records()?.iter().map(|path| text(path)).collect())
    }

    /// The short id and the subject of each commit that the fetched base branch lacks, newest first.
    pub fn commits_on(&self, branch: &str, base: &str) -> Result<Vec<String>> {
        let Some(base) = self.fetched_head(base)? else { return Ok(Vec::new()) };
        if !self.branch_exists(branch)? {
            return Ok(Vec::new());
        }
        let range = format!("{base}..{}", branch_ref(branch)?);
        self.git(&["log", "--no-show-signature", "--format=%h %s", &range, "--"]).lines()
    }
}
