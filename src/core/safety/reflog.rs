//! Which commits in a reflog are work of their own, and which are only earlier drafts of a later commit.

/// What moved the ref.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// A new commit on top of the one before.
    Commit,
    /// A new commit in place of the one before: an amendment, or a step of a rebase.
    Rewrite,
    RebaseStart,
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
    let is_made = |entry: &&Entry| matches!(entry.by, Move::Commit | Move::Rewrite);
    let made = entries.iter().filter(is_made).map(|entry| entry.commit.as_str()).collect();
    let mut drafts = Vec::new();
    for (at, (before, entry)) in entries.iter().zip(entries.iter().skip(1)).enumerate() {
        let later = &entries[at + 2..];
        let replaced = match entry.by {
            Move::Commit | Move::Visit => false,
            Move::Rewrite | Move::RebaseAbort => true,
            Move::RebaseStart => {
                let next = later.iter().find(|next| matches!(next.by, Move::RebaseStart | Move::RebaseAbort));
                next.is_none_or(|next| next.by != Move::RebaseAbort)
            }
            // A squash by hand: the very same files are committed again.
            Move::Reset => {
                before.tree != entry.tree && later.iter().filter(is_made).any(|next| next.tree == before.tree)
            }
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
        assert_eq!(drafts(&[(RebaseStart, "n"), (Rewrite, "b"), (Rewrite, "b")]), "a n");
        assert_eq!(drafts(&[(RebaseStart, "n"), (Rewrite, "b"), (RebaseAbort, "a")]), "n b");
        assert_eq!(drafts(&[(Reset, "o"), (Commit, "A")]), "a");
        assert_eq!(drafts(&[(Reset, "o"), (Commit, "b")]), "");
        assert_eq!(drafts(&[(Commit, "A"), (Reset, "a"), (Commit, "A")]), "", "an empty commit has its parent's tree");
        assert_eq!(drafts(&[(Visit, "o"), (Commit, "A")]), "");
    }
}
