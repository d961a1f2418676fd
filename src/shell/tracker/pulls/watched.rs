//! Which items a round reads, and under which branch names it looks for their pull requests.

use std::collections::BTreeSet;

use crate::core::feedback::pull::OpenPull;
use crate::core::feedback::watch::{Proof, Watch, open_among};
use crate::core::item::lifecycle::State;
use crate::shell::adapters::forge::Probe;
use crate::shell::adapters::git::Git;
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::App;
use crate::shell::error::Result;

/// What is stored about an item when the round begins.
pub struct Watched {
    pub item: ItemRow,
    pub watch: Watch,
    pub earlier: Option<OpenPull>,
    pub probe: Probe,
    /// Its branch's new name.
    pub renamed: Option<String>,
    pub git: Git,
    /// The base branch, the default branch, and the branches of the repository's items.
    taken: BTreeSet<String>,
}

fn proof(tx: &Tx, item: &ItemRow) -> Result<Proof> {
    if item.state != State::Done || item.branch.is_none() || item.simulated || !item.dispatched {
        return Ok(Proof::Settled);
    }
    Ok(Proof::of(&tx.watch(item)?, &tx.pull_requests(item.id)?, tx.now.duration_since(item.state_since)))
}

/// Whether the automatic cleanup of a `done` item should wait for a read of its pull requests.
pub fn awaits_proof(tx: &Tx, item: &ItemRow) -> Result<bool> {
    Ok(proof(tx, item)? == Proof::Unread)
}

/// It also forgets the watch of each item that is over.
pub fn load(tx: &Tx, app: &App) -> Result<Vec<Watched>> {
    let (items, mut watched) = (tx.items_to_watch()?, Vec::new());
    for item in &items {
        let mut sessions = tx.sessions_of(item.id)?;
        let since = sessions.first().map_or(item.created_at, |first| first.claimed_at);
        let last = sessions.pop();
        let runs = item.state == State::Done && last.as_ref().is_some_and(|session| session.is_open());
        if item.state.is_terminal() && !runs && proof(tx, item)? == Proof::Settled {
            if !item.cleanup_due {
                tx.forget_watch(item.id)?;
            }
            continue;
        }
        let (repo, mut watch) = (tx.repo(&item.repo)?, tx.watch(item)?);
        watch.began = watch.began.or(item.branch.as_ref().and(last).map(|session| session.claimed_at));
        let branches: BTreeSet<_> = watch.branches.iter().chain(&item.branch).cloned().collect();
        let siblings = items.iter().filter(|other| other.repo == item.repo).filter_map(|other| other.branch.clone());
        let earlier = tx.open_pull(item.id)?;
        watched.push(Watched {
            probe: Probe {
                repo: item.repo.clone(),
                repo_id: repo.forge_id,
                head_repo_id: repo.forge_id,
                issue: item.issue,
                branches: branches.into_iter().collect(),
                open: open_among(&tx.pull_requests(item.id)?),
                mergeable: earlier.as_ref().and_then(|pull| Some((pull.reading.head.clone(), pull.reading.mergeable?))),
                since,
            },
            earlier,
            renamed: None,
            git: app.git(&repo),
            taken: siblings.chain([app.base_branch(&repo), repo.base_branch.clone()]).collect(),
            item: item.clone(),
            watch,
        });
    }
    Ok(watched)
}

impl Watched {
    /// Adds the branch that the worktree is on. Only a rename makes that the item's branch, which cleanup may delete.
    pub fn look_at_worktree(&mut self) {
        let Some((worktree, own)) = self.item.worktree.as_ref().zip(self.item.branch.as_ref()) else { return };
        let Some(current) = self.git.checked_out(worktree).filter(|branch| !self.taken.contains(branch)) else {
            return;
        };
        if self.git.was_renamed(own, &current) == Ok(true) {
            self.watch.branches.insert(own.clone());
            self.renamed = Some(current.clone());
        }
        if !self.probe.branches.contains(&current) {
            self.probe.branches.push(current);
        }
    }
}
