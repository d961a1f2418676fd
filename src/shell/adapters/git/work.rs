//! Finds all that a worktree and its branch hold and nothing else does. It changes nothing and judges nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::changes::{Entry, GITLINK};
use super::program::{path_of, text};
use super::registration::{Condition, Registration, Survey};
use super::{Git, Result, cannot};
use crate::core::safety::cleanup::WorkFacts;

impl Git {
    /// The worktree or the branch may be gone. A directory that is no worktree of this clone is an error.
    pub fn work_in(&self, worktree: &Path, branch: &str) -> Result<WorkFacts> {
        self.work_at(&self.survey(worktree)?, branch)
    }

    /// For a branch whose worktree has been removed.
    pub fn work_on(&self, branch: &str) -> Result<WorkFacts> {
        let mut facts = WorkFacts { branch_head: self.branch_head(branch)?, ..WorkFacts::default() };
        if let Some(head) = &facts.branch_head {
            let unpushed = self.git(&["rev-list", "--single-worktree", "--count", head, "--not", "--remotes", "--"]);
            facts.unpushed_commits = unpushed.number()?;
        }
        Ok(facts)
    }

    pub(super) fn work_at(&self, survey: &Survey, branch: &str) -> Result<WorkFacts> {
        let mut facts = self.work_on(branch)?;
        facts.locked = survey.registration.as_ref().is_some_and(Registration::locked_by_user);
        // The record outlives the directory, and so do the HEAD, the index and the submodules that it holds.
        let record = survey.registration.as_ref().filter(|record| record.is_readable());
        if let Some(record) = record {
            facts.operation = self.operation_in(&record.dir)?;
            facts.detached_commits = self.detached_commits(&record.dir)?;
        }
        let mut changed = BTreeSet::new();
        if survey.condition == Condition::Whole {
            let changes = self.changes_in(&survey.path)?;
            changed.extend(changes.modified.into_iter().chain(changes.untracked));
        } else if let Some(record) = record {
            changed.extend(self.staged(&record.dir)?);
        }
        if survey.condition == Condition::HalfMade {
            changed.extend(self.not_from_checkout(&survey.path, facts.branch_head.as_deref())?);
        }
        facts.changed = changed.into_iter().collect();
        facts.submodule_work = self.nested_work(survey)?;
        Ok(facts)
    }

    fn detached_commits(&self, git_dir: &Path) -> Result<u32> {
        // A branch that has no commit yet leaves HEAD missing.
        let only_head =
            ["rev-list", "--count", "--ignore-missing", "HEAD", "--not", "--branches", "--remotes", "--tags"];
        self.git_at(git_dir, &only_head).arg("--").number()
    }

    fn staged(&self, git_dir: &Path) -> Result<Vec<String>> {
        if !git_dir.join("index").exists() {
            return Ok(Vec::new());
        }
        // With its branch deleted there is nothing to compare the index with.
        let Some(head) = self.git_at(git_dir, &["rev-parse", "--quiet", "--verify", "HEAD"]).optional_line()? else {
            return Ok(Vec::new());
        };
        let diff = self.git_at(git_dir, &["diff-index", "--cached", "-z", "--name-only", "--diff-filter=d", &head]);
        Ok(diff.records()?.iter().map(|path| text(path)).collect())
    }

    /// The files in `dir`, ignored ones included, that an interrupted checkout of `commit` cannot have written.
    fn not_from_checkout(&self, dir: &Path, commit: Option<&str>) -> Result<Vec<String>> {
        let mut files = BTreeSet::new();
        walk(dir, &mut |path, is_dir| {
            if !is_dir && path != Path::new(".git") {
                files.insert(path.to_owned());
            }
            true
        })?;
        if let Some(commit) = commit.filter(|_| !files.is_empty()) {
            let common = self.common_dir()?;
            let git = |args: &[&str]| self.git_in(dir, args).with_git_dir(&common);
            let mut written = Entry::of_tree(git(&["ls-tree", "-r", "-z", commit]))?;
            written.retain(|entry| entry.mode != GITLINK && files.remove(path_of(&entry.path)));
            for path in self.differing(git, &written)? {
                let (path, mut object) = (path_of(&path), OsString::from(format!("{commit}:")));
                object.push(path);
                let whole = git(&["cat-file", "--filters"]).arg(object).bytes()?;
                let file = dir.join(path);
                let cut_short = |part: Vec<u8>| part.len() < whole.len() && whole.starts_with(&part);
                if !(file.symlink_metadata().is_ok_and(|found| found.is_file()) && fs::read(file).is_ok_and(cut_short))
                {
                    files.insert(path.to_owned());
                }
            }
        }
        Ok(files.iter().map(|path| text(path.as_os_str().as_bytes())).collect())
    }

    /// The repositories that would go with the worktree and hold work: submodules at any depth, checked out or not,
    /// and clones that somebody made inside it, ignored or not.
    fn nested_work(&self, survey: &Survey) -> Result<Vec<String>> {
        let modules = survey.registration.as_ref().map(|record| record.dir.join("modules"));
        let (mut with_work, mut seen) = (BTreeSet::new(), BTreeSet::new());
        let checkouts = if survey.condition == Condition::Whole { nested_checkouts(&survey.path)? } else { Vec::new() };
        for name in checkouts {
            let dir = survey.path.join(&name);
            let Some(git_dir) = self.git_in(&dir, &["rev-parse", "--git-dir"]).path_if_repository()? else { continue };
            let changes = self.changes_in(&dir)?;
            // The refs of a repository kept elsewhere survive.
            let goes_too = git_dir.starts_with(&survey.path) || modules.iter().any(|dir| git_dir.starts_with(dir));
            if !(changes.modified.is_empty() && changes.untracked.is_empty())
                || self.operation_in(&git_dir)?.is_some()
                || if goes_too { self.has_unpushed(&git_dir)? } else { self.detached_commits(&git_dir)? > 0 }
            {
                with_work.insert(name);
            }
            seen.insert(git_dir);
        }
        if let Some(modules) = modules.filter(|modules| modules.is_dir()) {
            for name in git_dirs_under(&modules)? {
                if !seen.contains(&modules.join(&name)) && self.has_unpushed(&modules.join(&name))? {
                    with_work.insert(name);
                }
            }
        }
        Ok(with_work.iter().map(|name| name.display().to_string()).collect())
    }

    /// Looks at HEAD, every branch and the stash. Tags are left out: nothing tells a fetched one from a local one.
    fn has_unpushed(&self, git_dir: &Path) -> Result<bool> {
        let first = ["rev-list", "--max-count=1", "--exclude=refs/tags/*", "--all", "--not", "--remotes"];
        Ok(!self.git_at(git_dir, &first).line()?.is_empty())
    }
}

/// The directories below `top` that have a `.git`.
fn nested_checkouts(top: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    walk(top, &mut |path, _| {
        let is_git = path.ends_with(".git");
        found.extend(path.parent().filter(|dir| is_git && dir.file_name().is_some()).map(Path::to_owned));
        !is_git
    })?;
    Ok(found)
}

fn git_dirs_under(top: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    walk(top, &mut |path, is_dir| {
        if is_dir && top.join(path).join("HEAD").is_file() && top.join(path).join("objects").is_dir() {
            found.push(path.to_owned());
        }
        true
    })?;
    Ok(found)
}

/// Shows `visit` each entry's relative path and whether it is a directory, which is entered if `visit` says so.
/// Links are not followed.
fn walk(top: &Path, visit: &mut impl FnMut(&Path, bool) -> bool) -> Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        let full = top.join(&dir);
        for entry in fs::read_dir(&full).map_err(cannot("read", &full))? {
            let entry = entry.map_err(cannot("read", &full))?;
            let is_dir = entry.file_type().map_err(cannot("read", &full))?.is_dir();
            let path = dir.join(entry.file_name());
            if visit(&path, is_dir) && is_dir {
                pending.push(path);
            }
        }
    }
    Ok(())
}
