//! One round of polling, on threads of its own, so that no request ever holds up a decision.

mod apply;
mod read;
mod readers;
mod transfers;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{iter, thread};

use crossbeam_channel::Receiver;

pub use self::apply::apply;
use self::read::Known;
pub use self::read::Polled;
pub use self::readers::Readers;
use crate::core::ids::RepoName;
use crate::core::item::issue::Issue;
use crate::shell::adapters::forge::{BoardRequest, Forge};
use crate::shell::adapters::store::{RepoRow, Store, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// How long a batch of board reads waits for listings that are still open.
const BATCH_WAIT: Duration = Duration::from_secs(1);

/// A repository's poll, or why not even its stored state could be read.
pub type Outcome = (RepoName, Result<Polled>);

/// Polls `repos`, and reports each exactly once. It returns when all have been reported.
pub fn round(
    app: App,
    forge: &Forge,
    in_force: &InForce,
    readers: &Readers,
    repos: &[RepoRow],
    report: &(impl Fn(Vec<Outcome>) + Sync),
) {
    let store = &Mutex::new(app.store);
    let (to_board, needing_board) = crossbeam_channel::unbounded();
    thread::scope(|scope| {
        for hung in [false, true] {
            let (line, waiting) = crossbeam_channel::unbounded();
            for repo in repos.iter().filter(|repo| repo.poll_failure.as_ref().is_some_and(|last| last.hung) == hung) {
                let _ = line.send(&repo.name);
            }
            for _ in 0..waiting.len().min(Readers::width(hung)) {
                let (to_board, waiting) = (to_board.clone(), waiting.clone());
                scope.spawn(move || {
                    for name in waiting.try_iter() {
                        match readers.within(hung, || poll(store, forge, in_force, name)) {
                            Ok(polled) if polled.board_request.is_some() => drop(to_board.send(polled)),
                            outcome => report(vec![(name.clone(), outcome)]),
                        }
                    }
                });
            }
        }
        drop(to_board);
        while let Some(batch) = next_batch(&needing_board, repos) {
            scope.spawn(move || report(with_boards(forge, batch)));
        }
    });
}

fn poll(store: &Mutex<Store>, forge: &Forge, in_force: &InForce, name: &RepoName) -> Result<Polled> {
    fn look<T>(store: &Mutex<Store>, look: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        store.lock().unwrap_or_else(PoisonError::into_inner).read(look)
    }
    let known = look(store, |tx| Known::load(tx, name, in_force))?;
    let (repo, simulated) = (known.repo.clone(), in_force.level.rehearses());
    let is_new = |issue: &Issue| !matches!(look(store, |tx| tx.item_of(name, issue, simulated)), Ok(Some(_)));
    let live = known.issue_ids();
    let mut polled = read::read(forge, in_force, known, is_new);
    let new: Vec<&Issue> =
        polled.listing.iter().flatten().filter(|issue| !live.contains(&issue.id) && is_new(issue)).collect();
    if !new.is_empty() {
        // Only after the listing: an item that is claimed later finds out about the transfer in its own launch.
        let suspects = look(store, |tx| transfers::suspects(tx, &new, simulated))?;
        polled.transferred = transfers::withhold(forge, &repo, &new, &suspects);
    }
    Ok(polled)
}

/// Repositories that have a board gain by waiting for each other, since they may share it. The others go as soon as
/// they fill a query, which is then answered while the listings go on.
fn next_batch(listed: &Receiver<Polled>, repos: &[RepoRow]) -> Option<Vec<Polled>> {
    let (first, deadline) = (listed.recv().ok()?, Instant::now() + BATCH_WAIT);
    let (mut batch, mut boardless) = (Vec::new(), 0);
    for polled in iter::once(first).chain(iter::from_fn(|| listed.recv_deadline(deadline).ok())) {
        boardless += repos.iter().filter(|repo| repo.board.is_none() && repo.name == polled.repo).count();
        batch.push(polled);
        if boardless == BoardRequest::PER_QUERY {
            break;
        }
    }
    Some(batch)
}

fn with_boards(forge: &Forge, mut batch: Vec<Polled>) -> Vec<Outcome> {
    let requests: Vec<BoardRequest> = batch.iter_mut().filter_map(|polled| polled.board_request.take()).collect();
    let outcomes = forge.boards(&requests);
    let answered = batch.into_iter().zip(requests).zip(outcomes);
    answered
        .map(|((polled, request), board)| {
            (polled.repo.clone(), Ok(Polled { board_request: Some(request), board: Some(board), ..polled }))
        })
        .collect()
}
