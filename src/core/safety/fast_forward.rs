//! Whether the user's clone, or an item's worktree, may be advanced to a fetched commit. Any doubt leaves it alone.

use std::fmt;

use super::cleanup::some_of;
use super::remotes::Remote;
use crate::core::text::{counted, one_line};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CloneFacts {
    pub base: String,
    /// Where the commits come from.
    pub remote: Remote,
    pub has_remote: bool,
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
    NoRemote(Remote),
    Operation(String),
    BaseNotCheckedOut {
        base: String,
        checked_out: Option<String>,
    },
    OwnCommits {
        remote: Remote,
        base: String,
        count: u32,
    },
    Modified(Vec<String>),
    Untracked(Vec<String>),
    WouldOverwriteIgnored(Vec<String>),
    /// The incoming commits change files that run code unasked.
    ChangesSettings(Vec<String>),
    /// git's own last check failed, in these words.
    Refused(String),
}

impl Skip {
    /// `place` is "the clone" or "the worktree".
    pub fn said_of(&self, place: &str) -> String {
        match self {
            Self::NoRemote(remote) => format!("{place} has no remote named {remote}"),
            Self::Operation(operation) => format!("a {operation} is in progress"),
            Self::BaseNotCheckedOut { base, checked_out } => {
                format!(
                    "{place} is on {}, not on {base}",
                    checked_out.as_deref().map_or("a detached HEAD".into(), one_line)
                )
            }
            Self::OwnCommits { remote, base, count } => {
                format!("{base} has {} that {remote}/{base} lacks", counted(*count as usize, "commit"))
            }
            Self::Modified(files) => format!("{place} has {}", some_of(files, "modified file")),
            Self::Untracked(files) => format!("{place} has {}", some_of(files, "untracked file")),
            Self::WouldOverwriteIgnored(files) => format!("{} would be overwritten", some_of(files, "ignored file")),
            Self::ChangesSettings(files) => {
                format!("that would change {}, which can run code unasked", files.join(" and "))
            }
            Self::Refused(words) => one_line(words),
        }
    }
}

/// The remote has commits on an item's branch that its worktree lacks, and the worktree was left as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Divergence {
    pub remote: Remote,
    pub branch: String,
    pub behind: u32,
    pub why: Skip,
}

impl fmt::Display for Divergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { remote, branch, behind, why } = self;
        let (commits, why) = (counted(*behind as usize, "commit"), why.said_of("the worktree"));
        write!(
            f,
            "{remote}/{branch} has {commits} that your branch lacks, and it was not fast-forwarded because {why}."
        )
    }
}

/// Nobody has approved what others pushed to an item's branch, so it may bring no `changed_settings`.
pub fn judge_catch_up(facts: &CloneFacts, changed_settings: Vec<String>) -> Result<(), Skip> {
    judge(facts)?;
    if changed_settings.is_empty() { Ok(()) } else { Err(Skip::ChangesSettings(changed_settings)) }
}

pub fn judge(facts: &CloneFacts) -> Result<(), Skip> {
    let (remote, base) = (facts.remote.clone(), facts.base.clone());
    if !facts.has_remote {
        Err(Skip::NoRemote(remote))
    } else if let Some(operation) = &facts.operation {
        // Before the branch: a rebase or bisect detaches HEAD, and is the better explanation.
        Err(Skip::Operation(operation.clone()))
    } else if facts.checked_out.as_ref() != Some(&base) {
        Err(Skip::BaseNotCheckedOut { base, checked_out: facts.checked_out.clone() })
    } else if facts.own_commits > 0 {
        Err(Skip::OwnCommits { remote, base, count: facts.own_commits })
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
            assert_eq!(judge(&facts).unwrap_err().said_of("the clone"), reason);
            mend(&mut facts);
        };
        refused("the clone has no remote named origin", |facts| facts.has_remote = true);
        refused("a rebase is in progress", |facts| facts.operation = None);
        refused("the clone is on a detached HEAD, not on main", |facts| facts.checked_out = Some("Main".into()));
        refused("the clone is on Main, not on main", |facts| facts.checked_out = Some("main".into()));
        refused("main has 2 commits that origin/main lacks", |facts| facts.own_commits = 1);
        refused("main has 1 commit that origin/main lacks", |facts| facts.own_commits = 0);
        refused("the clone has 1 modified file (a)", |facts| facts.modified.clear());
        refused("the clone has 2 untracked files (b, c)", |facts| facts.untracked.clear());
        refused("1 ignored file (.env) would be overwritten", |facts| facts.ignored_in_the_way.clear());
        assert_eq!(judge(&facts), Ok(()));
        assert_eq!(judge_catch_up(&facts, Vec::new()), Ok(()));
        let why = judge_catch_up(&facts, vec![".mcp.json".into()]).unwrap_err();
        assert_eq!(
            Divergence { remote: Remote::default(), branch: "b".into(), behind: 2, why }.to_string(),
            "origin/b has 2 commits that your branch lacks, and it was not fast-forwarded because that would change \
             .mcp.json, which can run code unasked."
        );
    }
}
