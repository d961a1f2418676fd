//! Removes an item's worktree and branch, for `cleanup`, `reset` and `purge-simulated`.

use std::path::Path;

use serde_json::json;

use super::steps::discount_placed;
use crate::core::ids::ItemId;
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::safety::cleanup::{Work, WorkFacts, branch_work, worktree_work};
use crate::shell::adapters::git::Git;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::ItemLock;
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};

pub fn busy(item: ItemId) -> Error {
    Error::refused(format!("another robot-army command is working on item {item}")).with_hint("try again in a moment")
}

/// An item's worktree and branch, with the item claimed so that nothing starts in them meanwhile.
pub struct Remains {
    pub item: ItemRow,
    git: Git,
    base: String,
    merged_heads: Vec<String>,
    _lock: ItemLock,
}

/// What removing each would lose.
#[derive(Default)]
pub struct Losses {
    pub worktree: Vec<Work>,
    pub branch: Option<Work>,
    branch_head: Option<String>,
}

impl Losses {
    /// None if nothing would be lost.
    pub fn sentence(&self) -> Option<String> {
        let all: Vec<String> = self.worktree.iter().chain(&self.branch).map(ToString::to_string).collect();
        (!all.is_empty()).then(|| all.join(" and "))
    }
}

impl Remains {
    pub fn claim(tx: &Tx, app: &App, item: ItemRow) -> Result<Self> {
        let lock = app.state.lock_item(item.id)?.ok_or_else(|| busy(item.id))?;
        let merged_heads = merged_heads(&tx.pull_requests(item.id)?);
        let repo = tx.repo(&item.repo)?;
        Ok(Self { git: app.git(&repo.clone), base: app.base_branch(&repo), item, merged_heads, _lock: lock })
    }

    /// It asks the remote first, since a stale remote-tracking ref proves nothing.
    pub fn losses(&self) -> Result<Losses> {
        let Some(branch) = &self.item.branch else { return Ok(Losses::default()) };
        let asked = self.git.commits_not_on_remote(branch, &self.base);

        let mut facts = work(&self.git, &self.item, branch)?;
        match asked {
            Ok((head, count)) if head == facts.branch_head => facts.unpushed_commits = count,
            Ok(_) => facts.unverified = Some("the branch moved while it was being checked".to_owned()),
            Err(error) => facts.unverified = Some(error.to_string()),
        }
        let branch = branch_work(&facts, &self.merged_heads);
        Ok(Losses { worktree: worktree_work(&facts), branch, branch_head: facts.branch_head })
    }

    pub fn remove_worktree(&mut self, app: &App) -> Result<()> {
        let Some(worktree) = self.item.worktree.clone() else { return Ok(()) };
        crash::point("discard.before_worktree");
        self.git.remove_worktree(&worktree)?;
        crash::point("discard.after_worktree");
        self.note(app, "git.remove_worktree", json!({"path": worktree.to_string_lossy()}), |item| {
            (item.worktree, item.prepared_at, item.placed) = (None, None, None);
        })
    }

    /// Only if it is still where `losses` saw it. The log keeps that commit, from which it can be made again.
    pub fn delete_branch(&mut self, app: &App, losses: &Losses) -> Result<()> {
        let Some(branch) = self.item.branch.clone() else { return Ok(()) };
        crash::point("discard.before_branch");
        if let Some(head) = &losses.branch_head {
            self.git.delete_branch(&branch, head)?;
        }
        crash::point("discard.after_branch");
        self.note(app, "git.delete_branch", json!({"branch": branch, "at": losses.branch_head}), |item| {
            (item.branch, item.generation) = (None, item.generation + 1);
        })
    }

    fn note(&mut self, app: &App, action: &str, detail: serde_json::Value, change: fn(&mut ItemRow)) -> Result<()> {
        self.item = app.store.write(|tx| {
            let mut item = tx.item(self.item.id)?;
            change(&mut item);
            tx.log(action, item.about(), detail)?;
            tx.save(&item).map(|()| item)
        })?;
        Ok(())
    }
}

pub fn merged_heads(pulls: &[PullRequest]) -> Vec<String> {
    pulls.iter().filter(|pull| pull.state == PullState::Merged).map(|pull| pull.head_sha.clone()).collect()
}

/// What is in an item's worktree and on its branch, less what robot-army itself put there. It works offline.
pub fn work(git: &Git, item: &ItemRow, branch: &str) -> Result<WorkFacts> {
    let Some(worktree) = &item.worktree else { return Ok(git.work_on(branch)?) };
    let mut facts = git.work_in(worktree, branch)?;
    discount_placed(&mut facts, worktree, item.placed.as_deref().unwrap_or_default());
    // No worker ever ran in a rehearsal's worktree, so what its steps left there is nobody's work.
    if let Some(prepared) = item.prepared_at.filter(|_| item.simulated) {
        facts.changed.retain(|path| modified(&worktree.join(path)).is_none_or(|time| time > prepared));
    }
    Ok(facts)
}

fn modified(path: &Path) -> Option<jiff::Timestamp> {
    path.symlink_metadata().ok()?.modified().ok()?.try_into().ok()
}

/// What became of one item's worktree and branch.
#[derive(Debug, serde::Serialize)]
pub struct Tidied {
    pub id: ItemId,
    pub removed_worktree: Option<std::path::PathBuf>,
    pub removed_branch: Option<String>,
    /// What stays, and why.
    pub kept: Option<String>,
}

pub fn tidy(app: &App, mut remains: Remains) -> Result<Tidied> {
    let (before, losses) = (remains.item.clone(), remains.losses()?);
    let mut kept = None;
    if losses.worktree.is_empty() {
        remains.remove_worktree(app)?;
        let refusal = match &losses.branch {
            Some(work) => Some(format!("it has {work}")),
            None => remains.delete_branch(app, &losses).err().map(|error| error.to_string()),
        };
        kept = refusal.zip(before.branch.as_ref()).map(|(why, branch)| format!("the branch {branch}: {why}"));
    } else if let Some((worktree, work)) = before.worktree.as_ref().zip(losses.sentence()) {
        kept = Some(format!("the worktree {} and its branch: it has {work}", worktree.display()));
    }
    Ok(Tidied {
        id: before.id,
        removed_worktree: before.worktree.filter(|_| remains.item.worktree.is_none()),
        removed_branch: before.branch.filter(|_| remains.item.branch.is_none()),
        kept,
    })
}
