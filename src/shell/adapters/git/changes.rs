//! How a working tree differs from what is committed, seen past every setting that hides a difference.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use super::program::{Call, path_of, text};
use super::{Git, GitError, Result, cannot};

pub(super) const TREE: i32 = 0o040000;
pub(super) const SYMLINK: i32 = 0o120000;
pub(super) const GITLINK: i32 = 0o160000;

/// The files in a git directory that betray an unfinished operation. `sequencer` is all there is between two picks.
const OPERATION_FILES: [(&str, &str); 6] = [
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "git am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("BISECT_LOG", "bisect"),
    ("sequencer", "cherry-pick or revert"),
];
/// A reftable keeps these out of sight, so git is asked for them.
const OPERATION_REFS: [(&str, &str); 2] = [("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")];

/// One line of a tree or an index.
pub(super) struct Entry {
    pub mode: i32,
    pub id: String,
    pub path: Vec<u8>,
}

impl Entry {
    /// The output of `ls-tree -z`.
    pub fn of_tree(listing: Call) -> Result<Vec<Self>> {
        listing.records()?.iter().map(|record| Self::parse(record, 0)).collect()
    }

    /// `ls-tree` and `ls-files -v --stage` both give the id third, and differ in the column of the mode.
    fn parse(record: &[u8], mode_column: usize) -> Result<Self> {
        let parsed = || {
            let mut halves = record.splitn(2, |&byte| byte == b'\t');
            let columns: Vec<&str> = str::from_utf8(halves.next()?).ok()?.split(' ').collect();
            let mode = i32::from_str_radix(columns.get(mode_column)?, 8).ok()?;
            Some(Self { mode, id: (*columns.get(2)?).to_owned(), path: halves.next()?.to_vec() })
        };
        parsed().ok_or_else(|| GitError::failed(format!("git listed {:?}, which is not a file entry", text(record))))
    }
}

#[derive(Default)]
pub(super) struct Changes {
    pub modified: Vec<String>,
    pub untracked: Vec<String>,
}

/// The paths in the worktree's index.
pub fn tracked_files(worktree: &Path) -> Result<BTreeSet<String>> {
    Ok(Call::new(worktree, &["ls-files", "-z"]).records()?.iter().map(|path| text(path)).collect())
}

impl Git {
    pub(super) fn changes_in(&self, dir: &Path) -> Result<Changes> {
        let mut changes = Changes::default();
        // Status passes over files marked assume-unchanged or skip-worktree, and over a submodule's directory while
        // no repository is in it.
        let mut unwatched = Vec::new();
        for record in self.git_in(dir, &["ls-files", "-z", "-v", "--stage"]).records()? {
            let entry = Entry::parse(&record, 1)?;
            let file = dir.join(path_of(&entry.path));
            if entry.mode == GITLINK {
                if !file.join(".git").exists() && fs::read_dir(&file).is_ok_and(|mut dir| dir.next().is_some()) {
                    changes.modified.push(text(&entry.path));
                }
            } else if matches!(record[0], b'S' | b'a'..=b'z') && file.symlink_metadata().is_ok() {
                unwatched.push(entry);
            }
        }
        let edited = self.differing(|args| self.git_in(dir, args), &unwatched)?;
        changes.modified.extend(edited.iter().map(|path| text(path)));
        let status = self.git_in(dir, &["status", "--porcelain", "-z", "-uall", "--no-renames"]);
        for record in status.arg("--ignore-submodules=none").setting("core.untrackedCache=false").records()? {
            let list = if record.starts_with(b"??") { &mut changes.untracked } else { &mut changes.modified };
            list.push(text(record.get(3..).unwrap_or(&record)));
        }
        changes.modified.sort();
        changes.modified.dedup();
        Ok(changes)
    }

    /// Those entries whose file is there with other content. A scratch index makes git read each one, through its
    /// filters, and leaves the real index alone.
    pub(super) fn differing(&self, git: impl Fn(&[&str]) -> Call, entries: &[Entry]) -> Result<Vec<Vec<u8>>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::tempdir().map_err(cannot("create a directory in", &env::temp_dir()))?;
        let git = |args: &[&str]| {
            let settings = ["core.ignoreStat=false", "core.sparseCheckout=false", "core.splitIndex=false"];
            settings.into_iter().fold(git(args), Call::setting).env("GIT_INDEX_FILE", scratch.path().join("index"))
        };
        let line = |entry: &Entry| [format!("{:o} {}\t", entry.mode, entry.id).as_bytes(), &entry.path, b"\0"].concat();
        git(&["update-index", "-z", "--index-info"]).input(entries.iter().flat_map(line).collect()).run()?;
        git(&["update-index", "-q", "--refresh"]).run()?;
        git(&["diff-files", "-z", "--name-only", "--diff-filter=d"]).records()
    }

    /// The operation under way in the working tree that `git_dir` belongs to.
    pub(super) fn operation_in(&self, git_dir: &Path) -> Result<Option<String>> {
        if let Some((_, operation)) = OPERATION_FILES.iter().find(|(file, _)| git_dir.join(file).exists()) {
            return Ok(Some((*operation).to_owned()));
        }
        // git keeps the message of a pick or a revert until that is over. Its ref stays for longer where git cannot lock
        // `packed-refs`, as in a sandbox.
        if !git_dir.join("MERGE_MSG").exists() {
            return Ok(None);
        }
        for (reference, operation) in OPERATION_REFS {
            if self.git_at(git_dir, &["rev-parse", "--quiet", "--verify", reference]).optional_line()?.is_some() {
                return Ok(Some(operation.to_owned()));
            }
        }
        Ok(None)
    }

    /// For reading the refs of a git directory whose working tree may be gone.
    pub(super) fn git_at(&self, git_dir: &Path, args: &[&str]) -> Call {
        self.git_in(git_dir, args).with_git_dir(git_dir)
    }
}
