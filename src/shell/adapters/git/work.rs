//! Finds all that a worktree and its branch hold and nothing else does. It changes nothing and judges nothing.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::{fs, slice};

use super::changes::{Entry, GITLINK};
use super::nested::{Nested, walk};
use super::program::{Call, path_of, text};
use super::proof::{Answer, Proof};
use super::reflog::left_behind;
use super::refs::branch_ref;
use super::registration::{Condition, Registration, Survey, registrations};
use super::{Git, Result};
use crate::core::safety::cleanup::{WorkFacts, worktree_work};

/// The refs that outlive a worktree. The item's branch is among them, and is judged by itself.
const LASTING_REFS: &[&str] = &["--branches", "--tags"];
/// As git-worktree(1) lists them.
const OWN_REFS: [&str; 3] = ["refs/worktree", "refs/bisect", "refs/rewritten"];

impl Git {
    /// The worktree or the branch may be gone. A directory that is no worktree of this clone is an error.
    pub fn work_in(&self, worktree: Option<&Path>, branch: &str, proof: &Proof) -> Result<WorkFacts> {
        match worktree {
            Some(worktree) => self.work_at(&self.survey(worktree)?, branch, proof),
            None => self.work_on(branch, proof.about(&self.common_dir()?)),
        }
    }

    fn work_on(&self, branch: &str, answer: &Answer) -> Result<WorkFacts> {
        let mut facts = WorkFacts { branch_head: self.branch_head(branch)?, ..WorkFacts::default() };
        let Some(head) = &facts.branch_head else { return Ok(facts) };
        let git = |args: &[&str]| self.git(args);
        let unproved = |holders| answer.unproved(&git, slice::from_ref(head), holders, &[]).map(|all| count(&all));
        facts.unpushed_commits = unproved(&[])?;
        if facts.unpushed_commits > 0 && answer.failure.is_some() {
            facts.unverified.clone_from(&answer.failure);
            facts.unpushed_commits = unproved(&["--remotes"])?;
        }
        facts.dropped_from_branch = left_behind(&git, &branch_ref(branch)?, head, answer, LASTING_REFS)?;
        Ok(facts)
    }

    /// The files come last, since they are what changes unannounced.
    pub(super) fn work_at(&self, survey: &Survey, branch: &str, proof: &Proof) -> Result<WorkFacts> {
        let answer = proof.about(&self.common_dir()?);
        let mut facts = self.work_on(branch, answer)?;
        // The record outlives the directory, and so do the HEAD, the index and the submodules that it holds.
        let record = survey.registration.as_ref().filter(|record| record.is_readable());
        let head = record.map(|record| self.head_of(&record.dir)).transpose()?;
        if let Some(record) = record {
            self.work_in_record(&record.dir, answer, &mut facts)?;
        }
        self.nested_work(survey, proof, &mut facts)?;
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
        // A commit made during the look hides its files from the end of it, and itself from the beginning.
        if head != record.map(|record| self.head_of(&record.dir)).transpose()? {
            facts.operation.get_or_insert_with(|| "commit or checkout".to_owned());
        }
        facts.changed = changed.into_iter().collect();
        facts.locked = survey.registration.as_ref().is_some_and(Registration::locked_by_user);
        Ok(facts)
    }

    /// What a linked worktree's own git directory holds: an operation, its HEAD, its refs and its reflog.
    fn work_in_record(&self, git_dir: &Path, answer: &Answer, facts: &mut WorkFacts) -> Result<()> {
        let git = |args: &[&str]| self.git_at(git_dir, args);
        let unproved = |id: &str| answer.unproved(&git, &[id.to_owned()], LASTING_REFS, &[]);
        facts.operation = self.operation_in(git_dir)?;
        if let Some(head) = self.head_of(git_dir)? {
            facts.detached_commits = count(&unproved(&head)?);
            facts.left_in_reflog = left_behind(&git, "HEAD", &head, answer, LASTING_REFS)?;
        }
        let listing = git(&["for-each-ref", "--format=%(objectname) %(refname)"]);
        for line in OWN_REFS.into_iter().fold(listing, Call::arg).lines()? {
            if let Some((id, name)) = line.split_once(' ')
                && !unproved(id)?.is_empty()
            {
                facts.own_refs.push(name.to_owned());
            }
        }
        Ok(())
    }

    fn nested_work(&self, survey: &Survey, proof: &Proof, facts: &mut WorkFacts) -> Result<()> {
        let found = self.nested_in(survey)?;
        let mut with_work = BTreeSet::from_iter(found.orphans);
        for nested in found.repositories {
            let answer = proof.about(&nested.common_dir);
            let unproved = self.has_unproved(&nested, answer)?;
            if self.is_in_use(&nested, survey)? || (unproved && answer.failure.is_none()) {
                with_work.insert(nested.name);
            } else if unproved {
                facts.unverified_submodules.push(nested.name.display().to_string());
            }
        }
        facts.submodule_work = with_work.iter().map(|name| name.display().to_string()).collect();
        Ok(())
    }

    fn has_unproved(&self, nested: &Nested, answer: &Answer) -> Result<bool> {
        if !nested.goes_too {
            let mut own = WorkFacts::default();
            self.work_in_record(&nested.git_dir, answer, &mut own)?;
            return Ok(!worktree_work(&own).is_empty());
        }
        let git = |args: &[&str]| self.git_at(&nested.git_dir, args);
        // Without the remote's answer, nothing tells a fetched tag from a local one.
        if !answer.unproved(&git, &self.tips_of(nested, !answer.presumed)?, &[], &[])?.is_empty() {
            return Ok(true);
        }
        // An annotated tag has a message of its own, even on a commit that the remote has.
        let tags = git(&["for-each-ref", "--format=%(objecttype) %(objectname)", "refs/tags"]).lines()?;
        let mut annotated = tags.iter().filter_map(|line| line.strip_prefix("tag "));
        if !answer.presumed && annotated.any(|id| !answer.tips.contains(id)) {
            return Ok(true);
        }
        let Some(head) = self.head_of(&nested.git_dir)? else { return Ok(false) };
        Ok(!left_behind(&git, "HEAD", &head, answer, &[])?.is_empty())
    }

    /// Whether it is locked, has changes or an operation, or is the repository of a worktree that stays.
    fn is_in_use(&self, nested: &Nested, survey: &Survey) -> Result<bool> {
        let stays = |record: &Registration| {
            record.locked_by_user() || record.worktree().is_some_and(|dir| dir.exists() && !survey.takes_along(&dir))
        };
        if nested.git_dir.join("locked").exists()
            || (nested.goes_too && registrations(&nested.common_dir.join("worktrees"))?.iter().any(stays))
        {
            return Ok(true);
        }
        let Some(checkout) = &nested.checkout else { return Ok(false) };
        let changes = self.changes_in(checkout)?;
        Ok(!(changes.modified.is_empty() && changes.untracked.is_empty())
            || self.operation_in(&nested.git_dir)?.is_some())
    }

    fn staged(&self, git_dir: &Path) -> Result<Vec<String>> {
        if !git_dir.join("index").exists() {
            return Ok(Vec::new());
        }
        // With its branch deleted there is nothing to compare the index with.
        let Some(head) = self.head_of(git_dir)? else {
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
}

fn count(commits: &[String]) -> u32 {
    u32::try_from(commits.len()).unwrap_or(u32::MAX)
}
