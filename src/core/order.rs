//! The order of the queue. Pause, holds, labels and caps have no say in it.

use std::sync::Arc;

use jiff::Timestamp;

use super::policy::{Order, RepoPolicy};
use super::snapshot::{Arrival, Queued, Repo};

/// A repository with its policy looked up, once a pass rather than once an item.
pub struct Lane<'a> {
    pub repo: &'a Repo,
    pub policy: RepoPolicy<'a>,
    pub dispatch_column: Option<&'a Arc<str>>,
}

/// A queued item, and the index of its lane.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub lane: usize,
    pub item: &'a Queued,
}

/// Rank, time, lane and issue number.
type Key = (i64, Timestamp, usize, u32);

/// `lanes` must be sorted by name: a lane's index breaks ties.
pub fn queue<'a>(lanes: &[Lane<'a>], order: Order) -> Vec<Place<'a>> {
    let mut keyed: Vec<(Key, &Queued)> = Vec::new();
    for (index, lane) in lanes.iter().enumerate() {
        let rank = match order {
            Order::OldestFirst => 0,
            Order::RepoPriority => -i64::from(lane.policy.priority),
        };
        keyed.extend(lane.repo.queue.iter().map(|item| match item.arrival {
            Arrival::Relaunch { requested_at, .. } => ((i64::MIN, requested_at, index, item.issue), item),
            Arrival::Fresh | Arrival::Retried => ((rank, item.created_at, index, item.issue), item),
        }));
    }
    keyed.sort_unstable_by_key(|&(key, _)| key);
    let mut queue: Vec<Place> = keyed.into_iter().map(|((_, _, lane, _), item)| Place { lane, item }).collect();
    follow_boards(&mut queue, lanes);
    queue
}

/// Permutes each governed repository's items among the positions that they already hold.
fn follow_boards(queue: &mut [Place], lanes: &[Lane]) {
    let mut movable: Vec<Vec<usize>> = vec![Vec::new(); lanes.len()];
    for (position, place) in queue.iter().enumerate() {
        // A parked item stays put, or one old Backlog card would lend its repository the head of the queue for ever.
        let moves = |column: &Arc<str>| !place.item.is_relaunch() && place.item.parked(column).is_none();
        if lanes[place.lane].dispatch_column.is_some_and(moves) {
            movable[place.lane].push(position);
        }
    }
    for positions in movable {
        let mut places: Vec<Place> = positions.iter().map(|&position| queue[position]).collect();
        // Stable, so the items that the board does not place stay in order of age.
        places.sort_by_key(|place| place.item.card.as_ref().map_or(u64::MAX, |card| card.position.into()));
        for (position, place) in positions.into_iter().zip(places) {
            queue[position] = place;
        }
    }
}
