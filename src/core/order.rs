//! The order of the queue. Pause, holds, labels and caps have no say in it.

use std::cmp::Reverse;

use jiff::Timestamp;

use super::policy::Order;
use super::repo_queue::RepoQueue;
use super::snapshot::{Arrival, Queued};

/// A queued item, and the index of its repository's `RepoQueue`.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub item: &'a Queued,
    pub repo_index: usize,
}

/// Waiting relaunches come first, by when they were asked for. The rest follow by priority, and then by age.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SortKey {
    Relaunch(Timestamp),
    NewWork(Reverse<i32>, Timestamp),
}

/// Every queued item, in order. Ties go by the repository's name, and then by the issue's number.
pub fn candidates<'a>(queues: &[RepoQueue<'a>], order: Order) -> Vec<Candidate<'a>> {
    let mut keyed = Vec::new();
    for (repo_index, queue) in queues.iter().enumerate() {
        let priority = match order {
            Order::OldestFirst => 0,
            Order::RepoPriority => queue.policy.priority,
        };
        let key = |item: &Queued| match item.arrival {
            Arrival::Relaunch { requested_at, .. } => SortKey::Relaunch(requested_at),
            Arrival::Fresh | Arrival::Retried => SortKey::NewWork(Reverse(priority), item.created_at),
        };
        let mut items: Vec<&Queued> = queue.repo.queue.iter().collect();
        items.sort_by_key(|item| (key(item), item.issue));
        let keys: Vec<SortKey> = items.iter().copied().map(key).collect();
        if let Some(column) = queue.dispatch_column {
            follow_board(&mut items, column);
        }
        keyed.extend(keys.into_iter().zip(items).map(|(key, item)| (key, Candidate { item, repo_index })));
    }
    // The sort must be stable, because that is what breaks the ties.
    keyed.sort_by_key(|&(key, _)| key);
    keyed.into_iter().map(|(_, candidate)| candidate).collect()
}

/// Permutes one repository's items among the positions that they already hold.
fn follow_board(items: &mut [&Queued], dispatch_column: &str) {
    // A parked item stays put, or one old Backlog card would lend its repository the head of the queue for ever.
    let moves = |item: &Queued| !item.is_relaunch() && item.parked(dispatch_column).is_none();
    let mut by_board: Vec<&Queued> = items.iter().copied().filter(|item| moves(item)).collect();
    // The items that the board does not place come last, in order of age.
    by_board.sort_by_key(|item| item.card.as_ref().map_or(u64::MAX, |card| card.position.into()));
    for (position, item) in items.iter_mut().filter(|item| moves(item)).zip(by_board) {
        *position = item;
    }
}
