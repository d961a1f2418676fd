//! Removes an item's worktree and branch, for `cleanup`, `reset` and `purge-simulated`.
//!
//! Every removal is one turn at the clone: the remotes are asked, the files are looked at, the caller's own check is
//! made again, and only then does anything go. Nothing waits for a lock or the network in between.

use std::path::Path;

use serde_json::json;

use super::ownership;
use super::steps::discount_placed;
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::safety::cleanup::{Work, WorkFacts, branch_work, worktree_work};
use crate::shell::adapters::git::{Git, Proof, Turn};
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::ItemLock;
use crate::shell::adapters::store::{ItemRow, RepoRow, Tx};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};

pub fn busy(item: ItemId) -> Error {
    Error::refused(format!("another robot-army command is working on item {item}")).with_hint("try again in a moment")
}

/// Refuses if the item has come into use, or a session has been opened in its worktree.
pub type StillFree<'a> = &'a dyn Fn(&Tx, &ItemRow) -> Result<()>;

/// An item's worktree and branch, with the item claimed so that nothing starts in them meanwhile.
pub struct Remains {
    pub item: ItemRow,
    repo: RepoRow,
    _lock: ItemLock,
}

/// What removing each would lose.
#[derive(Default)]
pub struct Losses {
    worktree: Vec<Work>,
    branch: Option<Work>,
    branch_head: Option<String>,
}

impl Losses {
    fn of(facts: WorkFacts) -> Self {
        Self { worktree: worktree_work(&facts), branch: branch_work(&facts), branch_head: facts.branch_head }
    }

    /// As far as can be told with no lock and no network.
    pub fn offline(app: &App, repo: &RepoRow, item: &ItemRow) -> Result<Self> {
        let Some(branch) = &item.branch else { return Ok(Self::default()) };
        work(app, &app.git(repo), item, branch, &Proof::offline(&merged_pulls(app, item)?)).map(Self::of)
    }

    pub fn all(&self) -> impl Iterator<Item = &Work> {
        self.worktree.iter().chain(&self.branch)
    }

    pub fn phrases(&self) -> Vec<String> {
        self.all().map(ToString::to_string).collect()
    }

    /// None if nothing would be lost.
    fn sentence(&self) -> Option<String> {
        Some(self.phrases()).filter(|all| !all.is_empty()).map(|all| all.join(" and "))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Removal {
    Real,
    /// Every check is made, and nothing goes.
    DryRun,
}

/// How a reset's removal ended.
pub enum Discarded {
    All,
    /// For this reason.
    BranchStays(Error),
    /// Nothing was removed, since it holds this work.
    WouldLose(String),
}

impl Remains {
    pub fn claim(tx: &Tx, app: &App, item: ItemRow) -> Result<Self> {
        let lock = app.state.lock_item(item.id)?.ok_or_else(|| busy(item.id))?;
        Ok(Self { repo: tx.repo(&item.repo)?, item, _lock: lock })
    }

    /// Removes the worktree and the branch, or neither if that would lose work and `force` is not given.
    pub fn discard(&mut self, app: &App, force: bool, still_free: StillFree) -> Result<Discarded> {
        let Some(branch) = self.item.branch.clone() else { return Ok(Discarded::All) };
        let git = app.git(&self.repo);
        let turn = self.take_turn(app, &git)?;
        let losses = if force {
            Losses { branch_head: git.branch_head(&branch)?, ..Losses::default() }
        } else {
            self.losses(app, &git, &turn, &branch)?
        };
        if let Some(work) = losses.sentence() {
            return Ok(Discarded::WouldLose(work));
        }
        self.remove_worktree(app, &turn, still_free)?;
        Ok(self.delete_branch(app, &turn, &losses).map_or_else(Discarded::BranchStays, |()| Discarded::All))
    }

    /// Removes as much as is not the only copy of anything.
    pub fn tidy(mut self, app: &App, removal: Removal, still_free: StillFree) -> Result<Tidied> {
        let mut tidied = Tidied::untouched(&self.item);
        let (worktree, Some(branch)) = (self.item.worktree.clone(), self.item.branch.clone()) else {
            return Ok(tidied);
        };
        let git = app.git(&self.repo);
        let turn = self.take_turn(app, &git)?;
        let losses = self.losses(app, &git, &turn, &branch)?;
        if !losses.worktree.is_empty() {
            let kept = worktree.zip(losses.sentence());
            tidied.kept =
                kept.map(|(path, work)| format!("the worktree {} and its branch: it has {work}", path.display()));
            return Ok(tidied);
        }
        if removal == Removal::Real {
            self.remove_worktree(app, &turn, still_free)?;
        }
        let refusal = match (&losses.branch, removal) {
            (Some(work), _) => Some(format!("it has {work}")),
            (None, Removal::Real) => self.delete_branch(app, &turn, &losses).err().map(|error| error.to_string()),
            (None, Removal::DryRun) => {
                let elsewhere = git.is_checked_out_beside(&branch, worktree.as_deref())?;
                elsewhere.then(|| "it is checked out (see `git worktree list`)".to_owned())
            }
        };
        let is_gone = refusal.is_none() || self.item.branch.is_none();
        tidied.kept = refusal.map(|why| format!("the branch {branch}: {why}"));
        Ok(Tidied { removed_worktree: worktree, removed_branch: is_gone.then_some(branch), ..tidied })
    }

    fn take_turn<'a>(&self, app: &App, git: &'a Git) -> Result<Turn<'a>> {
        let turn = git.write_turn()?;
        if let Some(blocker) = ownership::blocker(app, git, &self.repo, &self.item)? {
            return Err(Error::refused(blocker));
        }
        self.item.worktree.iter().try_for_each(|worktree| turn.relink(worktree))?;
        Ok(turn)
    }

    fn losses(&self, app: &App, git: &Git, turn: &Turn, branch: &str) -> Result<Losses> {
        let (base, merged) = (app.base_branch(&self.repo), merged_pulls(app, &self.item)?);
        let proof = turn.ask_remotes(self.item.worktree.as_deref(), branch, &base, &merged)?;
        work(app, git, &self.item, branch, &proof).map(Losses::of)
    }

    fn remove_worktree(&mut self, app: &App, turn: &Turn, still_free: StillFree) -> Result<()> {
        app.store.read(|tx| still_free(tx, &tx.item(self.item.id)?))?;
        let Some(worktree) = self.item.worktree.clone() else { return Ok(()) };
        crash::point("discard.before_worktree");
        turn.remove_worktree(&worktree)?;
        crash::point("discard.after_worktree");
        self.note(app, "git.remove_worktree", json!({"path": worktree.to_string_lossy()}), |item| {
            (item.worktree, item.prepared_at) = (None, None);
        })
    }

    /// Only if it is still where `losses` saw it. The log keeps that commit, from which it can be made again.
    fn delete_branch(&mut self, app: &App, turn: &Turn, losses: &Losses) -> Result<()> {
        let Some(branch) = self.item.branch.clone() else { return Ok(()) };
        crash::point("discard.before_branch");
        if let Some(head) = &losses.branch_head {
            turn.delete_branch(&branch, head)?;
        }
        crash::point("discard.after_branch");
        self.note(app, "git.delete_branch", json!({"branch": branch, "at": losses.branch_head}), |item| {
            (item.branch, item.generation) = (None, item.generation + 1);
        })?;
        Ok(ownership::publish(app, turn, &self.item)?)
    }

    fn note(&mut self, app: &App, action: &str, detail: serde_json::Value, change: fn(&mut ItemRow)) -> Result<()> {
        self.item = app.store.write(|tx| {
            let mut item = tx.item(self.item.id)?;
            change(&mut item);
            tx.forget_placed(item.id)?;
            tx.log(action, item.about(), detail)?;
            tx.save(&item).map(|()| item)
        })?;
        Ok(())
    }
}

fn merged_pulls(app: &App, item: &ItemRow) -> Result<Vec<PullRequest>> {
    let pulls = app.store.read(|tx| tx.pull_requests(item.id))?;
    Ok(pulls.into_iter().filter(|pull| pull.state == PullState::Merged).collect())
}

/// What is in an item's worktree and on its branch, less what robot-army itself put there.
fn work(app: &App, git: &Git, item: &ItemRow, branch: &str, proof: &Proof) -> Result<WorkFacts> {
    let look = || git.work_in(item.worktree.as_deref(), branch, proof);
    let Some(worktree) = &item.worktree else { return Ok(look()?) };
    let mut facts = discount_placed(worktree, &app.store.read(|tx| tx.placed(item.id))?, look)?;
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
    pub repo: RepoName,
    pub issue: u32,
    pub removed_worktree: Option<std::path::PathBuf>,
    pub removed_branch: Option<String>,
    /// What stays, and why.
    pub kept: Option<String>,
}

impl Tidied {
    pub fn untouched(item: &ItemRow) -> Self {
        Self {
            id: item.id,
            repo: item.repo.clone(),
            issue: item.issue,
            removed_worktree: None,
            removed_branch: None,
            kept: None,
        }
    }
}
