//! Whether the user's own clone may be advanced to the fetched head. Any doubt leaves it alone.

use std::fmt;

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

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Skip {
    NoRemote,
    NotFetched { base: String },
    Operation(String),
    BaseNotCheckedOut { base: String, checked_out: Option<String> },
    OwnCommits { base: String, count: u32 },
    Modified(Vec<String>),
    Untracked(Vec<String>),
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

impl fmt::Display for Skip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoRemote => f.write_str("the clone has no remote named origin"),
            Self::NotFetched { base } => write!(f, "origin/{base} has not been fetched"),
            Self::Operation(operation) => write!(f, "a {operation} is in progress"),
            Self::BaseNotCheckedOut { base, checked_out: Some(other) } => {
                write!(f, "the clone is on {}, not on {base}", one_line(other))
            }
            Self::BaseNotCheckedOut { base, checked_out: None } => {
                write!(f, "the clone is on a detached HEAD, not on {base}")
            }
            Self::OwnCommits { base, count } => {
                write!(f, "{base} has {} that origin/{base} lacks", counted(*count as usize, "commit"))
            }
            Self::Modified(paths) => write!(f, "the clone has {}", some_of(paths, "modified file")),
            Self::Untracked(paths) => write!(f, "the clone has {}", some_of(paths, "untracked file")),
            Self::WouldOverwriteIgnored(paths) => write!(f, "{} would be overwritten", some_of(paths, "ignored file")),
        }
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
