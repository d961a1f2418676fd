//! A launch's worktree: claimed, made or reused in one turn at the clone, and then prepared by the steps.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::json;

use super::{Attempt, Launcher};
use crate::core::item::backoff::Fault;
use crate::core::item::naming;
use crate::core::item::stop::Stop;
use crate::shell::adapters::git::{Added, Ensured, Git, Turn};
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{ItemRow, RepoRow};
use crate::shell::worktree::ownership;
use crate::shell::worktree::steps::{Site, run_step};

fn not_ours(item: &ItemRow, what: &str, fix: &str) -> Stop {
    Stop::Failed(format!("{what} exists and is not this item's; {fix} it, then run `robot-army retry {}`", item.id))
}

/// The first generation whose branch the remote does not have, and that branch.
fn new_branch(git: &Git, item: &ItemRow) -> Result<(u32, String), Stop> {
    let on_remote = git.fetched_branches(&naming::branch_prefix(item.issue, item.simulated))?;
    let mut generation = item.generation;
    loop {
        let branch = naming::branch(item.issue, &item.title, generation, item.simulated);
        // A local one is not stepped around, since somebody on this machine may be at work on the issue.
        if git.branch_exists(&branch)? {
            return Err(not_ours(item, &format!("the branch {branch}"), "rename"));
        }
        if !naming::is_taken(&branch, &on_remote) {
            return Ok((generation, branch));
        }
        generation += 1;
    }
}

impl Launcher<'_> {
    pub(super) fn make_worktree(
        self,
        attempt: &mut Attempt,
        repo: &RepoRow,
        git: &Git,
        head: &str,
    ) -> Result<(PathBuf, String), Stop> {
        let turn = git.write_turn()?;
        if let Some(blocker) = ownership::blocker(self.app, git, repo, &attempt.item)? {
            return Err(Stop::Blocked(blocker));
        }
        let ItemRow { worktree: Some(worktree), branch: Some(branch), .. } = attempt.item.clone() else {
            return self.add_worktree(attempt, git, &turn, head);
        };
        ownership::publish(self.app, &turn, &attempt.item)?;
        // Forgotten first: after a crash, a worktree made anew would pass for the prepared one.
        if !worktree.join(".git").exists() {
            self.forget_steps(attempt)?;
        }
        if turn.ensure_worktree(&worktree, &branch, head)? == Ensured::Created {
            self.forget_steps(attempt)?;
        }
        Ok((worktree, branch))
    }

    fn forget_steps(self, attempt: &mut Attempt) -> Result<(), Stop> {
        attempt.item = self.while_claimed(attempt, |tx, item| {
            let item = ItemRow { prepared_at: None, ..item };
            tx.forget_placed(item.id)?;
            tx.save(&item).map(|()| item)
        })?;
        Ok(())
    }

    fn add_worktree(
        self,
        attempt: &mut Attempt,
        git: &Git,
        turn: &Turn,
        head: &str,
    ) -> Result<(PathBuf, String), Stop> {
        let ItemRow { ref repo, issue, simulated, .. } = attempt.item;
        let worktree = self.app.config.paths.worktree_root.join(naming::worktree(repo, issue, simulated));
        if worktree.symlink_metadata().is_ok() {
            return Err(not_ours(&attempt.item, &worktree.display().to_string(), "move"));
        }
        let (generation, branch) = new_branch(git, &attempt.item)?;
        attempt.item = self.while_claimed(attempt, |tx, item| {
            let item = ItemRow { worktree: Some(worktree.clone()), branch: Some(branch.clone()), generation, ..item };
            let detail = json!({"path": worktree.to_string_lossy(), "branch": branch, "at": head});
            tx.log("git.worktree", item.about(), detail)?;
            // A reset that was cut short leaves those of the branch before.
            tx.set_pull_requests(item.id, &[])?;
            tx.save(&item).map(|()| item)
        })?;
        ownership::publish(self.app, turn, &attempt.item)?;
        crash::point("launch.before_worktree");
        if turn.add_worktree(&worktree, &branch, head)? == Added::Made {
            return Ok((worktree, branch));
        }
        attempt.item = self.app.store.write(|tx| {
            let item = ItemRow { worktree: None, branch: None, ..tx.item(attempt.item.id)? };
            tx.save(&item).map(|()| item)
        })?;
        ownership::publish(self.app, turn, &attempt.item)?;
        Err(not_ours(&attempt.item, &format!("the branch {branch}"), "rename"))
    }

    /// Says whether there were any to run.
    pub(super) fn run_steps(self, attempt: &mut Attempt, repo: &RepoRow, worktree: &Path) -> Result<bool, Stop> {
        let (settings, id) = (self.app.config.repo(&repo.name), attempt.item.id);
        if attempt.item.prepared_at.is_some() || settings.post_create.is_empty() {
            return Ok(false);
        }
        let (issue, token) = (attempt.item.name(), attempt.session.attempt.clone());
        let branch = &attempt.item.branch.clone().unwrap_or_default();
        let site = Site { clone: &repo.clone, worktree, env: &settings.env, attempt: &token, issue: &issue, branch };
        for (step, number) in settings.post_create.iter().zip(1..) {
            let doing = format!("post_create step {number} of {}: {step}", settings.post_create.len());
            self.while_claimed(attempt, |tx, item| tx.begin_step(&item, &doing))?;
            crash::point("launch.before_step");
            let placed = run_step(step, &site).map_err(|why| Stop::Fault(Fault::Preparation, why))?;
            crash::point("launch.after_step");
            // Not through `while_claimed`: a pause that came meanwhile must not make us forget what was done.
            self.app.store.add_placed(id, placed)?;
        }
        self.app.store.write(|tx| tx.save(&ItemRow { prepared_at: Some(Timestamp::now()), ..tx.item(id)? }))?;
        Ok(true)
    }
}
