//! When an item's worktree and branch may be removed, and what would be lost with them.

use serde::{Deserialize, Serialize};

use crate::core::item::lifecycle::{Situation, State};
use crate::core::text::{counted, one_line};

/// Whether an item that has just entered this state has something for the daemon to clean up.
pub fn is_owed(state: State, has_branch: bool) -> bool {
    state == State::Done && has_branch
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owed {
    Now,
    Later,
    Never,
}

/// When the daemon does a cleanup that is owed. It leaves the items of another effect level to a daemon at that level.
pub fn when_owed(item: Situation, at_own_level: bool, on_issue_close: bool) -> Owed {
    match (at_own_level, on_issue_close) {
        (true, false) => Owed::Never,
        (true, true) if in_use(item).is_none() => Owed::Now,
        _ => Owed::Later,
    }
}

/// Why an item is not cleaned up, whatever its worktree holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InUse {
    Unfinished(State),
    Session,
    Kept,
}

pub fn in_use(item: Situation) -> Option<InUse> {
    let uses = [
        (!item.state.is_terminal(), InUse::Unfinished(item.state)),
        (item.slot.is_some(), InUse::Session),
        (item.kept, InUse::Kept),
    ];
    uses.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
}

/// One file or link that `copy` or `link` put into a worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Placed {
    /// Relative to the worktree.
    pub path: String,
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WorkFacts {
    /// Every modified, staged or untracked file, relative to the worktree.
    pub changed: Vec<String>,
    /// A rebase, merge or the like that is under way.
    pub operation: Option<String>,
    /// Commits that only the worktree's HEAD holds.
    pub detached_commits: u32,
    /// The worktree's own refs, such as `refs/worktree/x`, that hold a commit which nothing else does.
    pub own_refs: Vec<String>,
    /// Commits that were made in the worktree, and that only its reflog still holds.
    pub left_in_reflog: Vec<String>,
    /// Submodules and other nested repositories that hold something found nowhere else.
    pub submodule_work: Vec<String>,
    /// Those whose remote could not be asked.
    pub unverified_submodules: Vec<String>,
    /// Commits that only the branch's reflog still holds.
    pub dropped_from_branch: Vec<String>,
    /// Commits on the item's branch that the remote lacks.
    pub unpushed_commits: u32,
    /// Why the remote could not be asked about a branch that no merge vouches for.
    pub unverified: Option<String>,
    /// `None` if the branch is gone.
    pub branch_head: Option<String>,
    /// The user ran `git worktree lock`.
    pub locked: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Work {
    #[error("{}", some_of(.0, "uncommitted file"))]
    Uncommitted(Vec<String>),
    #[error("a {0} in progress")]
    Operation(String),
    #[error("{} on a detached HEAD", counted(*.0 as usize, "commit"))]
    DetachedCommits(u32),
    #[error("unpushed work in {}", some_of(.0, "submodule"))]
    Submodules(Vec<String>),
    #[error("{} whose remote could not be asked", some_of(.0, "submodule"))]
    UnverifiedSubmodules(Vec<String>),
    #[error("unpushed commits under {}", some_of(.0, "worktree ref"))]
    OwnRefs(Vec<String>),
    #[error("{} that only the reflog holds", some_of(.0, "commit"))]
    Reflog(Vec<String>),
    #[error("a lock (git worktree lock)")]
    Locked,
    #[error("{}", counted(*.0 as usize, "unpushed commit"))]
    UnpushedCommits(u32),
    #[error("commits that could not be proved to be on the remote ({0})")]
    Unverified(String),
}

/// What removing the worktree would lose. Commits on a branch outlive it, so they are not listed.
pub fn worktree_work(facts: &WorkFacts) -> Vec<Work> {
    let WorkFacts {
        changed,
        operation,
        detached_commits,
        own_refs,
        left_in_reflog,
        submodule_work,
        unverified_submodules,
        locked,
        dropped_from_branch: _,
        unpushed_commits: _,
        unverified: _,
        branch_head: _,
    } = facts;
    let found = [
        (!changed.is_empty()).then(|| Work::Uncommitted(changed.clone())),
        operation.clone().map(Work::Operation),
        (*detached_commits > 0).then_some(Work::DetachedCommits(*detached_commits)),
        (!submodule_work.is_empty()).then(|| Work::Submodules(submodule_work.clone())),
        (!unverified_submodules.is_empty()).then(|| Work::UnverifiedSubmodules(unverified_submodules.clone())),
        (!own_refs.is_empty()).then(|| Work::OwnRefs(own_refs.clone())),
        (!left_in_reflog.is_empty()).then(|| Work::Reflog(left_in_reflog.clone())),
        locked.then_some(Work::Locked),
    ];
    found.into_iter().flatten().collect()
}

/// What deleting the branch would lose, beyond what goes with the worktree.
pub fn branch_work(facts: &WorkFacts) -> Option<Work> {
    let mut dropped = facts.dropped_from_branch.clone();
    dropped.retain(|commit| !facts.left_in_reflog.contains(commit));
    (facts.unpushed_commits > 0)
        .then_some(Work::UnpushedCommits(facts.unpushed_commits))
        .or_else(|| facts.unverified.clone().map(Work::Unverified))
        .or_else(|| (!dropped.is_empty()).then_some(Work::Reflog(dropped)))
}

/// `5 files (a, b, c, …)`.
pub(super) fn some_of(paths: &[String], noun: &str) -> String {
    const NAMED: usize = 3;
    let named: Vec<String> = paths.iter().take(NAMED).map(|path| one_line(path)).collect();
    format!("{} ({}{})", counted(paths.len(), noun), named.join(", "), if paths.len() > NAMED { ", …" } else { "" })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Vec<String> {
        text.split(' ').map(str::to_owned).collect()
    }

    fn lost(facts: WorkFacts) -> String {
        worktree_work(&facts).iter().map(Work::to_string).collect::<Vec<_>>().join("; ")
    }

    fn branch(unpushed_commits: u32) -> WorkFacts {
        WorkFacts { unpushed_commits, branch_head: Some("abc".into()), ..WorkFacts::default() }
    }

    #[test]
    fn a_clean_worktree_loses_nothing_whatever_its_branch_holds() {
        assert_eq!(worktree_work(&branch(2)), []);
    }

    #[test]
    fn each_kind_of_work_is_enough() {
        assert_eq!(lost(WorkFacts { changed: names("a b c"), ..branch(0) }), "3 uncommitted files (a, b, c)");
        assert_eq!(lost(WorkFacts { operation: Some("merge".into()), ..branch(0) }), "a merge in progress");
        assert_eq!(lost(WorkFacts { detached_commits: 1, ..branch(0) }), "1 commit on a detached HEAD");
        assert_eq!(lost(WorkFacts { submodule_work: names("lib"), ..branch(0) }), "unpushed work in 1 submodule (lib)");
        let unasked = WorkFacts { unverified_submodules: names("lib"), ..branch(0) };
        assert_eq!(lost(unasked), "1 submodule (lib) whose remote could not be asked");
        assert_eq!(lost(WorkFacts { own_refs: names("r"), ..branch(0) }), "unpushed commits under 1 worktree ref (r)");
        let left = WorkFacts { left_in_reflog: names("abc"), ..branch(0) };
        assert_eq!(lost(left), "1 commit (abc) that only the reflog holds");
        assert_eq!(lost(WorkFacts { locked: true, ..branch(0) }), "a lock (git worktree lock)");
    }

    #[test]
    fn all_work_is_listed_and_file_names_stay_short_and_printable() {
        let facts = WorkFacts { changed: names("a\u{1b}\nz b c d"), detached_commits: 2, ..branch(0) };
        assert_eq!(lost(facts), "4 uncommitted files (a z, b, c, …); 2 commits on a detached HEAD");
    }

    #[test]
    fn a_remote_that_cannot_be_asked_proves_nothing() {
        let offline = WorkFacts { unverified: Some("offline".into()), ..branch(0) };
        let work = branch_work(&offline).unwrap().to_string();
        assert_eq!(work, "commits that could not be proved to be on the remote (offline)");
    }

    #[test]
    fn a_branch_needs_its_commits_on_the_remote_and_those_that_were_dropped_from_it() {
        assert_eq!(branch_work(&branch(0)), None);
        assert_eq!(branch_work(&branch(1)).unwrap().to_string(), "1 unpushed commit");
        let dropped = WorkFacts { dropped_from_branch: names("a b"), left_in_reflog: names("a"), ..branch(0) };
        assert_eq!(branch_work(&dropped), Some(Work::Reflog(names("b"))));
    }
}
