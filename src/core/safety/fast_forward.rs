//! Whether the user's own clone may be advanced to the fetched head. Any doubt leaves it alone.

use super::cleanup::some_of;
use crate::core::text::{counted, one_line};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CloneFacts {
    pub base: String,
    pub has_remote: bool,
    /// Whether `origin/<base>` is known.
    pub fetched: bool,
    /// `None` on a detached HEAD.
    pub checked_out: Option<String>,
    /// Commits on the local base branch that the fetched head lacks.
    pub own_commits: u32,
    pub operation: Option<String>,
    pub modified: Vec<String>,
    pub untracked: Vec<String>,
    /// Ignored files that lie where the incoming commits put one.
    pub ignored_in_the_way: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Skip {
    #[error("the clone has no remote named origin")]
    NoRemote,
    #[error("origin/{base} has not been fetched")]
    NotFetched { base: String },
    #[error("a {0} is in progress")]
    Operation(String),
    #[error("the clone is on {}, not on {base}", checked_out.as_deref().map_or("a detached HEAD".into(), one_line))]
    BaseNotCheckedOut { base: String, checked_out: Option<String> },
    #[error("{base} has {} that origin/{base} lacks", counted(*count as usize, "commit"))]
    OwnCommits { base: String, count: u32 },
    #[error("the clone has {}", some_of(.0, "modified file"))]
    Modified(Vec<String>),
    #[error("the clone has {}", some_of(.0, "untracked file"))]
    Untracked(Vec<String>),
    #[error("{} would be overwritten", some_of(.0, "ignored file"))]
    WouldOverwriteIgnored(Vec<String>),
}

pub fn judge(facts: &CloneFacts) -> Result<(), Skip> {
    let base = facts.base.clone();
    if !facts.has_remote {
        Err(Skip::NoRemote)
    } else if !facts.fetched {
        Err(Skip::NotFetched { base })
    } else if let Some(operation) = &facts.operation {
        // Before the branch: a rebase or bisect detaches HEAD, and is the better explanation.
        Err(Skip::Operation(operation.clone()))
    } else if facts.checked_out.as_ref() != Some(&base) {
        Err(Skip::BaseNotCheckedOut { base, checked_out: facts.checked_out.clone() })
    } else if facts.own_commits > 0 {
        Err(Skip::OwnCommits { base, count: facts.own_commits })
    } else if !facts.modified.is_empty() {
        Err(Skip::Modified(facts.modified.clone()))
    } else if !facts.untracked.is_empty() {
        Err(Skip::Untracked(facts.untracked.clone()))
    } else if !facts.ignored_in_the_way.is_empty() {
        Err(Skip::WouldOverwriteIgnored(facts.ignored_in_the_way.clone()))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_obstacle_is_named_in_turn_until_none_is_left() {
        let mut facts = CloneFacts {
            base: "main".into(),
            own_commits: 2,
            operation: Some("rebase".into()),
            modified: vec!["a".into()],
            untracked: vec!["b".into(), "c".into()],
            ignored_in_the_way: vec![".env".into()],
            ..CloneFacts::default()
        };
        let mut refused = |reason: &str, mend: fn(&mut CloneFacts)| {
            assert_eq!(judge(&facts).unwrap_err().to_string(), reason);
            mend(&mut facts);
        };
        refused("the clone has no remote named origin", |facts| facts.has_remote = true);
        refused("origin/main has not been fetched", |facts| facts.fetched = true);
        refused("a rebase is in progress", |facts| facts.operation = None);
        refused("the clone is on a detached HEAD, not on main", |facts| facts.checked_out = Some("Main".into()));
        refused("the clone is on Main, not on main", |facts| facts.checked_out = Some("main".into()));
        refused("main has 2 commits that origin/main lacks", |facts| facts.own_commits = 1);
        refused("main has 1 commit that origin/main lacks", |facts| facts.own_commits = 0);
        refused("the clone has 1 modified file (a)", |facts| facts.modified.clear());
        refused("the clone has 2 untracked files (b, c)", |facts| facts.untracked.clear());
        refused("1 ignored file (.env) would be overwritten", |facts| facts.ignored_in_the_way.clear());
        assert_eq!(judge(&facts), Ok(()));
    }
}
