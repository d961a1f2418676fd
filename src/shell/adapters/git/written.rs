//! Where a commit and a push in a worktree write, for a sandbox that must allow just that.

use std::path::{Path, PathBuf};

use super::registration::link_in;
use super::{Git, Result, cannot};

/// Of a repository. Its hooks and its configuration are not among them.
const WRITTEN: [&str; 6] = ["objects", "refs", "logs", "reftable", "lfs", "rr-cache"];

impl Git {
    /// Those that exist: the worktree's own, the clone's, and the push remote's if that is a folder on this machine.
    pub fn folders_written_from(&self, worktree: &Path) -> Result<Vec<PathBuf>> {
        // git would make it at the first commit. Its mere presence turns the feature on.
        if self.git(&["config", "--type=bool", "--default=false", "rerere.enabled"]).line()? == "true" {
            let cache = self.common_dir()?.join("rr-cache");
            std::fs::create_dir_all(&cache).map_err(cannot("create", &cache))?;
        }
        let url = self.git(&["remote", "get-url", "--push", "--"]).arg(&self.remotes.push.0).line()?;
        let remote = self.clone.join(url.strip_prefix("file://").unwrap_or(&url));
        let repositories = [self.common_dir()?, remote.join(".git"), remote];
        let shared = repositories.iter().flat_map(|repository| WRITTEN.map(|name| repository.join(name)));
        Ok(link_in(worktree).into_iter().chain(shared).filter_map(|folder| folder.canonicalize().ok()).collect())
    }
}
