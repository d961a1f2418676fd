//! Advancing a checked-out branch: the base branch in the user's clone, or an item's branch in its worktree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::program::path_of;
use super::refs::tracking_ref;
use super::remote::network_limit;
use super::{Git, GitError, Result};
use crate::core::safety::blocker::changed_files;
use crate::core::safety::fast_forward::{CloneFacts, Divergence, Skip, judge, judge_catch_up};
use crate::core::safety::remotes::Remote;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FastForward {
    /// Where the local base branch stood.
    pub from: Option<String>,
    /// Why the branch was left where it stood.
    pub skipped: Option<String>,
}

impl Git {
    /// Advances `base` to the commit `to` if the core finds that safe. Any error is a reason to skip.
    pub fn fast_forward(&self, base: &str, to: &str) -> FastForward {
        let mut outcome = FastForward::default();
        if let Err(error) = self.try_fast_forward(base, to, &mut outcome) {
            outcome.skipped = Some(error.to_string());
        }
        outcome
    }

    fn try_fast_forward(&self, base: &str, to: &str, outcome: &mut FastForward) -> Result<()> {
        let _turn = self.write_turn()?;
        outcome.from = self.branch_head(base)?;
        let facts = self.checkout_facts(&self.clone, &self.remotes.fetch, base, outcome.from.as_deref(), to)?;
        outcome.skipped = judge(&facts).err().map(|skip| skip.said_of("the clone"));
        if outcome.skipped.is_none() && outcome.from.as_deref() != Some(to) {
            self.advance(&self.clone, to)?;
        }
        Ok(())
    }

    /// Fetches an item's branch, and advances its worktree if the core finds that safe. None if the worktree now
    /// lacks nothing that the remote has on that branch.
    pub fn catch_up(&self, worktree: &Path, branch: &str, guarded: &[&str]) -> Result<Option<Divergence>> {
        let (turn, remote) = (self.write_turn()?, &self.remotes.push);
        if self.fetch_from(remote, Some(branch), None, network_limit()?)?.is_err() {
            return Ok(None);
        }
        let Some(to) = self.target_of(&tracking_ref(remote, branch)?)? else { return Ok(None) };
        turn.relink(worktree)?;
        let worktree = &self.survey(worktree)?.path;
        let from = match self.branch_head(branch)? {
            Some(head) => head,
            None => self.git_in(worktree, &["rev-parse", "--verify", "HEAD"]).line()?,
        };
        let behind = self.git(&["rev-list", "--count", &to, "--not", &from, "--"]).number()?;
        if behind == 0 {
            return Ok(None);
        }
        let settings = changed_files(&self.fingerprint(&from, guarded)?, &self.fingerprint(&to, guarded)?);
        let why = match judge_catch_up(&self.checkout_facts(worktree, remote, branch, Some(&from), &to)?, settings) {
            Err(skip) => skip,
            Ok(()) => match self.advance(worktree, &to) {
                Err(GitError::Failed(failure)) => Skip::Refused(failure.to_string()),
                outcome => return outcome.map(|()| None),
            },
        };
        Ok(Some(Divergence { remote: remote.clone(), branch: branch.to_owned(), behind, why }))
    }

    /// git checks again, in case the user has done something since. The flags outrank their merge options.
    fn advance(&self, dir: &Path, to: &str) -> Result<()> {
        let merge = ["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", to];
        self.git_in(dir, &merge).run()
    }

    fn checkout_facts(
        &self,
        dir: &Path,
        remote: &Remote,
        base: &str,
        from: Option<&str>,
        to: &str,
    ) -> Result<CloneFacts> {
        let head = self.git_in(dir, &["symbolic-ref", "--quiet", "HEAD"]).optional_line()?;
        let changes = self.changes_in(dir)?;
        let mut facts = CloneFacts {
            base: base.to_owned(),
            remote: remote.clone(),
            has_remote: self.remote_urls()?.is_some_and(|urls| urls.contains_key(remote)),
            checked_out: head.map(|head| head.strip_prefix("refs/heads/").unwrap_or(&head).to_owned()),
            operation: self.operation_in(&self.git_in(dir, &["rev-parse", "--git-dir"]).path()?)?,
            modified: changes.modified,
            untracked: changes.untracked,
            ..CloneFacts::default()
        };
        if let Some(from) = from.filter(|&from| from != to) {
            facts.own_commits = self.git(&["rev-list", "--count", from, "--not", to, "--"]).number()?;
            facts.ignored_in_the_way = self.in_the_way(dir, from, to)?;
        }
        Ok(facts)
    }

    /// The files that lie where `to` adds a file or needs a directory. In a clean tree, they can only be ignored ones.
    fn in_the_way(&self, dir: &Path, from: &str, to: &str) -> Result<Vec<String>> {
        let paths = |filter| -> Result<BTreeSet<PathBuf>> {
            let diff = self.git(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", filter, from, to]);
            Ok(diff.records()?.iter().map(|path| path_of(path).to_owned()).collect())
        };
        let (added, deleted) = (paths("--diff-filter=A")?, paths("--diff-filter=D")?);
        let is_file = |path: &&Path| dir.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        let obstacles = added
            .iter()
            .filter_map(|path| path.ancestors().filter(|part| part.file_name().is_some()).filter(is_file).last());
        let obstacles: BTreeSet<&Path> = obstacles.filter(|path| !deleted.contains(*path)).collect();
        Ok(obstacles.iter().map(|path| path.display().to_string()).collect())
    }
}
