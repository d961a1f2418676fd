//! The only builder of a `Snapshot`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::census::{self, Machine, Seen};
use super::{followed, reconcile};
use crate::core::agent::PerAgent;
use crate::core::feedback::step::{Step, follow};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::activity::hold_after;
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::item::lifecycle::{Mode, State};
use crate::core::safety::blocker::{Blocker, Obstacle};
use crate::core::snapshot::{Account, Arrival, OpenSession, Queued, Repo, Snapshot, Unfinished};
use crate::shell::adapters::os::clock;
use crate::shell::adapters::store::{AccountRow, ItemRow, Meta, QueuedRow, RepoRow, Tx};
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

/// Looks at everything as it is now, changes nothing, and hands it to `then` inside the same transaction.
pub fn now<T>(app: &App, then: impl FnOnce(&Tx, InForce, Observation) -> Result<T>) -> Result<T> {
    let in_force = app.in_force()?;
    let rechecked = blockers::recheck(app, &in_force, &app.store.read(|tx| tx.blocked_repos())?);
    reconcile::preview(app, &in_force, |tx, machine| {
        then(tx, in_force.clone(), observe(tx, &in_force, machine, &rechecked)?)
    })
}

pub fn observe(tx: &Tx, in_force: &InForce, machine: Machine, rechecked: &Rechecked) -> Result<Observation> {
    let (meta, rows) = (tx.meta()?, tx.repos()?);
    let mut snapshot = begun(tx, in_force, &machine, &meta, &rows, rechecked)?;
    let (repos, indexes) = (&mut snapshot.repos, indexes(&rows));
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
    for repo in repos.iter_mut() {
        repo.queue = tx.queued_in(&repo.name, simulated)?.into_iter().map(queued).collect();
    }
    for repo in repos.iter_mut().filter(|repo| repo.board_columns.is_some() && !repo.queue.is_empty()) {
        let mut cards: BTreeMap<_, _> = tx.live_cards(&repo.name)?.into_iter().collect();
        repo.queue.iter_mut().for_each(|item| item.card = cards.remove(&item.id));
    }
    Ok(Observation { snapshot, machine, meta, repos: rows, unqueued, pulls })
}

/// All that `follow` looks at. Each turn needs it, and a long queue would take most of the time.
pub fn without_queue(tx: &Tx, in_force: &InForce, machine: &Machine) -> Result<Snapshot> {
    begun(tx, in_force, machine, &tx.meta()?, &tx.repos_with_work()?, &Rechecked::new())
}

/// An item's session as it is now, and what is due to it given whether someone is attached.
pub fn step_of(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    id: ItemId,
    attached: bool,
) -> Result<Option<(Seen, Option<Step>)>> {
    let mut machine = census::look(tx, app, in_force)?;
    let Some(index) = machine.sessions.iter().position(|seen| seen.item.id == id) else { return Ok(None) };
    machine.sessions[index].followed.session.iter_mut().for_each(|session| session.attached = attached);
    let steps = follow(&without_queue(tx, in_force, &machine)?).into_iter().filter(|(item, _)| *item == id);
    let step = steps.map(|(_, step)| step).find(|step| matches!(step, Step::Send(_) | Step::End(_)));
    Ok(Some((machine.sessions.swap_remove(index), step)))
}

fn indexes(rows: &[RepoRow]) -> BTreeMap<&RepoName, usize> {
    rows.iter().enumerate().map(|(index, row)| (&row.name, index)).collect()
}

fn begun(
    tx: &Tx,
    in_force: &InForce,
    machine: &Machine,
    meta: &Meta,
    rows: &[RepoRow],
    rechecked: &Rechecked,
) -> Result<Snapshot> {
    let mut repos: Vec<Repo> = rows.iter().map(|row| repo(row, in_force, rechecked)).collect();
    let indexes = indexes(rows);
    let mut accounts = meta.accounts.clone();
    for Seen { item, session, watched, followed, .. } in &machine.sessions {
        let (repo, done) = (&mut repos[indexes[&item.repo]], item.state == State::Done);
        repo.sessions.push(OpenSession { item: item.id, presence: watched.presence, kept: item.kept, done });
        repo.followed.extend((!item.simulated && !in_force.level.rehearses()).then(|| followed.clone()));
        // With what nobody has reconciled yet, so that the answer is true with the daemon down.
        let account = &mut accounts[session.agent];
        account.usage_limit_until = hold_after(account.usage_limit_until, session.usage_limit(), watched.limit);
        account.sign_in = account.sign_in.after(watched);
    }
    for item in
        tx.begun_items()?.iter().filter(|item| machine.session_of(item.id).is_none() && !in_force.level.rehearses())
    {
        repos[indexes[&item.repo]].followed.push(followed::of(tx, item)?);
    }
    Ok(Snapshot {
        now: tx.now,
        local_time: clock::local_time(tx.now),
        policy: in_force.policy.clone(),
        costs: tx.recent_costs()?,
        paused_since: meta.paused_since,
        accounts: PerAgent::from_fn(|agent| account(&accounts[agent])),
        census: machine.census.clone(),
        repos,
    })
}

fn account(row: &AccountRow) -> Account {
    Account {
        usage_limit_until: row.usage_limit_until,
        signed_out_since: row.sign_in.lost_since(),
        backoff: row.strikes.backoff.clone(),
        allowances: row.allowances.latest(),
    }
}

/// Without its items.
pub fn repo(row: &RepoRow, in_force: &InForce, rechecked: &Rechecked) -> Repo {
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
        agent: item.relaunch.as_ref().filter(|relaunch| relaunch.mode == Mode::Resume).map(|_| item.agent),
        arrival: match item.relaunch {
            Some(relaunch) => Arrival::Relaunch { requested_at: relaunch.requested_at, faulted: relaunch.faulted },
            None if item.dispatched => Arrival::Retried,
            None => Arrival::Fresh,
        },
        card: None,
        blocked_by: item.blocked_by,
    }
}
