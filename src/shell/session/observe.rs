//! The only builder of a `Snapshot`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::census::{self, Machine};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::activity::hold_after;
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::item::lifecycle::State;
use crate::core::safety::blocker::{Blocker, Obstacle};
use crate::core::snapshot::{Arrival, OpenSession, Queued, Repo, Snapshot, Unfinished};
use crate::shell::adapters::store::{ItemRow, Meta, QueuedRow, RepoRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::worktree::blockers::{self, Rechecked};

/// A snapshot, with the rows behind it that reports need as well.
pub struct Observation {
    pub snapshot: Snapshot,
    pub machine: Machine,
    pub meta: Meta,
    pub repos: Vec<RepoRow>,
    /// The items that are neither terminal nor in the queue of the level in force.
    pub unqueued: Vec<ItemRow>,
    /// Of those among them that are unfinished.
    pub pulls: BTreeMap<ItemId, Vec<PullRequest>>,
}

/// Looks at everything as it is now, writes nothing, and hands it to `then` inside the same transaction.
pub fn now<T>(app: &App, then: impl FnOnce(&Tx, InForce, Observation) -> Result<T>) -> Result<T> {
    let in_force = app.in_force()?;
    let rechecked = blockers::recheck(app, &in_force.claude, &app.store.read(|tx| tx.blocked_repos())?);
    app.store.read(|tx| {
        let observation = observe(tx, &in_force, census::look(tx, app, &in_force)?, &rechecked)?;
        then(tx, in_force, observation)
    })
}

pub fn observe(tx: &Tx, in_force: &InForce, machine: Machine, rechecked: &Rechecked) -> Result<Observation> {
    let (meta, rows) = (tx.meta()?, tx.repos()?);
    let mut repos: Vec<Repo> = rows.iter().map(|row| repo(row, in_force, rechecked)).collect();
    let indexes: BTreeMap<&RepoName, usize> = rows.iter().enumerate().map(|(index, row)| (&row.name, index)).collect();
    for seen in &machine.sessions {
        repos[indexes[&seen.item.repo]].sessions.push(OpenSession {
            item: seen.item.id,
            presence: seen.watched.presence,
            kept: seen.item.kept,
            done: seen.item.state == State::Done,
        });
    }
    // Real and simulated items never wait for each other's merges.
    let simulated = in_force.level.rehearses();
    let (unqueued, mut pulls) = (tx.unqueued_items()?, BTreeMap::new());
    for item in unqueued.iter().filter(|item| item.is_unfinished()) {
        let own = tx.pull_requests(item.id)?;
        let merged = own.iter().any(|pull| pull.state == PullState::Merged);
        let unfinished = Unfinished { item: item.id, issue: item.issue, state: item.state, merged };
        repos[indexes[&item.repo]].unfinished.extend((item.simulated == simulated).then_some(unfinished));
        pulls.insert(item.id, own);
    }
    for repo in &mut repos {
        repo.queue = tx.queued_in(&repo.name, simulated)?.into_iter().map(queued).collect();
    }
    for repo in repos.iter_mut().filter(|repo| repo.board_columns.is_some() && !repo.queue.is_empty()) {
        let mut cards: BTreeMap<_, _> = tx.live_cards(&repo.name)?.into_iter().collect();
        repo.queue.iter_mut().for_each(|item| item.card = cards.remove(&item.id));
    }
    let snapshot = Snapshot {
        now: tx.now,
        policy: in_force.policy.clone(),
        paused_since: meta.paused_since,
        // With what nobody has reconciled yet, so that the answer is true with the daemon down.
        usage_limit_until: machine.sessions.iter().fold(meta.usage_limit_until, |hold, seen| {
            hold_after(hold, seen.session.usage_limit(), seen.watched.limit)
        }),
        census: machine.census.clone(),
        backoff: meta.strikes.backoff.clone(),
        repos,
    };
    Ok(Observation { snapshot, machine, meta, repos: rows, unqueued, pulls })
}

fn repo(row: &RepoRow, in_force: &InForce, rechecked: &Rechecked) -> Repo {
    let blocker = match rechecked.get(&row.name) {
        _ if !row.onboarded => Some(Blocker { repo: row.name.clone(), obstacle: Obstacle::Offboarded }.to_string()),
        Some(blocker) => blocker.as_ref().map(ToString::to_string),
        None => row.blocker.clone(),
    };
    Repo {
        held_since: row.held_since,
        blocker: blocker.map(Arc::from),
        backoff: row.strikes.backoff.clone(),
        board_columns: row.board_under(&in_force.policy).map(|board| board.columns.clone()),
        ..Repo::new(row.name.clone())
    }
}

fn queued(item: QueuedRow) -> Queued {
    Queued {
        id: item.id,
        issue: item.issue,
        title: item.title,
        created_at: item.created_at,
        labels: item.labels,
        held_since: item.held_since,
        arrival: match item.relaunch {
            Some(relaunch) => Arrival::Relaunch { requested_at: relaunch.requested_at, faulted: relaunch.faulted },
            None if item.dispatched => Arrival::Retried,
            None => Arrival::Fresh,
        },
        card: None,
        blocked_by: item.blocked_by,
    }
}
