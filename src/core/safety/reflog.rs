//! Which commits in a reflog are work of their own, and which are only earlier drafts of a later commit.

/// What moved the ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// A new commit on top of the one before.
    Commit,
    /// A new commit in place of the one before: an amendment, or a step of a rebase.
    Rewrite,
    RebaseStart,
    /// All that a branch's own reflog shows of a rebase.
    RebaseEnd,
    RebaseAbort,
    Reset,
    /// To a commit that was there already.
    Visit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub by: Move,
    pub commit: String,
    pub tree: String,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Trail<'a> {
    /// The commits that were made here.
    pub made: Vec<&'a str>,
    /// Those that a later one stands for, together with their ancestors.
    pub drafts: Vec<&'a str>,
}

/// `entries` are oldest first.
pub fn trail(entries: &[Entry]) -> Trail<'_> {
    let is_made = |entry: &&Entry| matches!(entry.by, Move::Commit | Move::Rewrite | Move::RebaseEnd);
    let made = entries.iter().filter(is_made).map(|entry| entry.commit.as_str()).collect();
    let mut drafts = Vec::new();
    for (at, (before, entry)) in entries.iter().zip(entries.iter().skip(1)).enumerate() {
        let is_made_again = || entries[at + 1..].iter().filter(is_made).any(|next| next.tree == before.tree);
        let replaced = match entry.by {
            Move::Commit | Move::Visit => false,
            Move::Rewrite | Move::RebaseAbort => true,
            // A rebase may skip or drop a commit. Unless it ends in the same files, each commit needs a copy.
            Move::RebaseStart | Move::RebaseEnd => is_made_again(),
            // A squash by hand: the very same files are committed again.
            Move::Reset => before.tree != entry.tree && is_made_again(),
        };
        if replaced && before.commit != entry.commit {
            drafts.push(before.commit.as_str());
        }
    }
    Trail { made, drafts }
}

#[cfg(test)]
mod tests {
    use super::Move::*;
    use super::*;

    /// A commit's tree is its name in lower case.
    fn drafts(moves: &[(Move, &str)]) -> String {
        let entry = |&(by, commit): &(Move, &str)| Entry { by, commit: commit.into(), tree: commit.to_lowercase() };
        let entries: Vec<Entry> = [(Visit, "o"), (Commit, "a")].iter().chain(moves).map(entry).collect();
        trail(&entries).drafts.join(" ")
    }

    #[test]
    fn a_commit_is_a_draft_only_if_another_took_its_place() {
        assert_eq!(drafts(&[(Rewrite, "b")]), "a");
        assert_eq!(drafts(&[(RebaseStart, "n"), (Rewrite, "A"), (RebaseEnd, "A")]), "a n");
        assert_eq!(drafts(&[(RebaseStart, "n"), (RebaseEnd, "n")]), "", "it was skipped");
        assert_eq!(drafts(&[(RebaseEnd, "b")]), "");
        assert_eq!(drafts(&[(RebaseStart, "n"), (Rewrite, "b"), (RebaseAbort, "a")]), "n b");
        assert_eq!(drafts(&[(Reset, "o"), (Commit, "A")]), "a");
        assert_eq!(drafts(&[(Reset, "o"), (Commit, "b")]), "");
        assert_eq!(drafts(&[(Commit, "A"), (Reset, "a"), (Commit, "A")]), "", "an empty commit has its parent's tree");
        assert_eq!(drafts(&[(Visit, "o"), (Commit, "A")]), "");
    }
}
