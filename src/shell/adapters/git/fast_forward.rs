//! Advancing the user's own base branch: the one write that robot-army makes to their working tree.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::program::path_of;
use super::{Git, Origin, Result};
use crate::core::safety::fast_forward::{CloneFacts, judge};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FastForward {
    /// Where the local base branch stood.
    pub from: Option<String>,
    /// The fetched head.
    pub to: Option<String>,
    /// Why the branch was left where it stood.
    pub skipped: Option<String>,
}

impl Git {
    /// Advances `base` to the fetched head if the core finds that safe. Any error is a reason to skip.
    pub fn fast_forward(&self, base: &str) -> FastForward {
        let mut outcome = FastForward::default();
        if let Err(error) = self.try_fast_forward(base, &mut outcome) {
            outcome.skipped = Some(error.to_string());
        }
        outcome
    }

    fn try_fast_forward(&self, base: &str, outcome: &mut FastForward) -> Result<()> {
        let _turn = self.write_turn()?;
        outcome.from = self.branch_head(base)?;
        outcome.to = self.fetched_head(base)?;
        let facts = self.clone_facts(base, outcome.from.as_deref(), outcome.to.as_deref())?;
        outcome.skipped = judge(&facts).err().map(|skip| skip.to_string());
        match &outcome.to {
            // git checks again, in case the user has done something since. The flags outrank their merge options.
            Some(to) if outcome.skipped.is_none() && outcome.from != outcome.to => self
                .git(&["merge", "--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-squash", to])
                .run(),
            _ => Ok(()),
        }
    }

    fn clone_facts(&self, base: &str, from: Option<&str>, to: Option<&str>) -> Result<CloneFacts> {
        let head = self.git(&["symbolic-ref", "--quiet", "HEAD"]).optional_line()?;
        let changes = self.changes_in(&self.clone)?;
        let mut facts = CloneFacts {
            base: base.to_owned(),
            has_remote: matches!(self.origin_url()?, Origin::Url(_)),
            fetched: to.is_some(),
            checked_out: head.map(|head| head.strip_prefix("refs/heads/").unwrap_or(&head).to_owned()),
            operation: self.operation_in(&self.git(&["rev-parse", "--git-dir"]).path()?)?,
            modified: changes.modified,
            untracked: changes.untracked,
            ..CloneFacts::default()
        };
        if let (Some(from), Some(to)) = (from, to)
            && from != to
        {
            facts.own_commits = self.git(&["rev-list", "--count", from, "--not", to, "--"]).number()?;
            facts.ignored_in_the_way = self.in_the_way(from, to)?;
        }
        Ok(facts)
    }

    /// The files that lie where `to` adds a file or needs a directory. In a clean tree, they can only be ignored ones.
    fn in_the_way(&self, from: &str, to: &str) -> Result<Vec<String>> {
        let paths = |filter| -> Result<BTreeSet<PathBuf>> {
            let diff = self.git(&["diff-tree", "-r", "-z", "--name-only", "--no-renames", filter, from, to]);
            Ok(diff.records()?.iter().map(|path| path_of(path).to_owned()).collect())
        };
        let (added, deleted) = (paths("--diff-filter=A")?, paths("--diff-filter=D")?);
        let is_file = |path: &&Path| self.clone.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        let obstacles = added
            .iter()
            .filter_map(|path| path.ancestors().filter(|part| part.file_name().is_some()).filter(is_file).last());
        let obstacles: BTreeSet<&Path> = obstacles.filter(|path| !deleted.contains(*path)).collect();
        Ok(obstacles.iter().map(|path| path.display().to_string()).collect())
    }
}
