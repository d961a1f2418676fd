//! The order of the queue. Pause, holds, labels and caps have no say in it.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;

use super::lane::{Lane, Place};
use super::policy::{Order, Policy};
use super::snapshot::Arrival;

/// A time above an index into the places, which breaks ties. One integer sorts several times faster than a tuple.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Ticket(i128);

impl Ticket {
    const INDEX_BITS: u32 = 48;

    fn new(time: Timestamp, index: usize) -> Self {
        Self((time.as_nanosecond() << Self::INDEX_BITS) + index as i128)
    }

    fn index(self) -> usize {
        (self.0 & ((1 << Self::INDEX_BITS) - 1)) as usize
    }
}

/// Waiting relaunches first, by when they were asked for. Then the rest by priority, age, lane and issue number.
pub fn queue<'a>(lanes: &[Lane<'a>], policy: &Policy) -> Vec<Place<'a>> {
    let mut places = Vec::with_capacity(lanes.iter().map(|lane| lane.repo.queue.len()).sum());
    let mut relaunches = Vec::new();
    let mut by_priority: BTreeMap<Reverse<i32>, Vec<Ticket>> = BTreeMap::new();
    for lane in lanes {
        let priority = match policy.order {
            Order::OldestFirst => 0,
            Order::RepoPriority => lane.policy.priority,
        };
        let (first, tickets) = (places.len(), by_priority.entry(Reverse(priority)).or_default());
        places.extend(lane.repo.queue.iter().map(|item| lane.place(item, &policy.label)));
        let own = &mut places[first..];
        own.sort_by_key(|place| place.item.issue);
        for (index, place) in (first..).zip(&*own) {
            match place.item.arrival {
                Arrival::Relaunch { requested_at, .. } => relaunches.push(Ticket::new(requested_at, index)),
                Arrival::Fresh | Arrival::Retried => tickets.push(Ticket::new(place.item.created_at, index)),
            }
        }
        if lane.dispatch_column.is_some() {
            follow_board(own);
        }
    }
    let mut queue = Vec::with_capacity(places.len());
    for mut tickets in [relaunches].into_iter().chain(by_priority.into_values()) {
        tickets.sort_unstable();
        queue.extend(tickets.into_iter().map(|ticket| places[ticket.index()]));
    }
    queue
}

/// Permutes one repository's items among the tickets that they already hold.
fn follow_board(places: &mut [Place]) {
    // A parked item stays put, or one old Backlog card would lend its repository the head of the queue for ever.
    let moves = |&index: &usize| !places[index].relaunch && !places[index].parked;
    let mut by_age: Vec<usize> = (0..places.len()).collect();
    by_age.retain(moves);
    by_age.sort_by_key(|&index| places[index].item.created_at);
    // The items that the board does not place come last, in order of age.
    let position = |place: &Place| place.item.card.as_ref().map_or(u64::MAX, |card| card.position.into());
    let mut by_board: Vec<Place> = by_age.iter().map(|&index| places[index]).collect();
    by_board.sort_by_cached_key(position);
    for (index, place) in by_age.into_iter().zip(by_board) {
        places[index] = place;
    }
}
