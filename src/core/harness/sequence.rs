//! The order of the queue, stated a second time. Like the rules, it calls none of the code that it checks.

use std::cmp::Reverse;

use super::rules::{Entry, entries};
use crate::core::ids::ItemId;
use crate::core::policy::Order;
use crate::core::snapshot::{Arrival, Snapshot};

pub fn expected(snapshot: &Snapshot) -> Vec<ItemId> {
    let name = |entry: &Entry| (entry.repo.name.as_str().to_lowercase(), entry.item.issue);
    let (mut relaunches, mut rest): (Vec<Entry>, Vec<Entry>) = entries(snapshot).partition(|entry| entry.is_relaunch());
    relaunches.sort_by_cached_key(|entry| match entry.item.arrival {
        Arrival::Relaunch { requested_at, .. } => Some((requested_at, name(entry))),
        Arrival::Fresh | Arrival::Retried => None,
    });
    rest.sort_by_cached_key(|entry| (entry.item.created_at, name(entry)));
    if snapshot.policy.order == Order::RepoPriority {
        rest.sort_by_key(|entry| Reverse(entry.own(|own| own.priority).unwrap_or(0)));
    }
    relaunches.into_iter().chain(with_boards(&rest)).map(|entry| entry.item.id).collect()
}

/// Each position that a board may fill goes to the best item of its repository that is still unplaced.
fn with_boards<'a>(queue: &[Entry<'a>]) -> Vec<Entry<'a>> {
    let movable = |entry: &Entry| entry.dispatch_column().is_some() && !entry.is_parked();
    let mut unplaced: Vec<Entry> = queue.iter().copied().filter(movable).collect();
    unplaced.sort_by_key(|entry| (entry.item.card.is_none(), entry.item.card.as_ref().map(|card| card.position)));
    let fill = |&holder: &Entry<'a>| {
        let best = unplaced.iter().position(|&other| holder.shares_repo(other)).filter(|_| movable(&holder));
        best.map_or(holder, |best| unplaced.remove(best))
    };
    queue.iter().map(fill).collect()
}
