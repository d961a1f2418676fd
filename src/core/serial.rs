//! `wait_for_merge`: which unfinished items a queued item waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ids::{ItemId, RepoName};
use super::lifecycle::State;
use super::order::{Lane, Place};
use super::snapshot::{Arrival, Queued, Unfinished};

/// The unfinished items of one repository that is worked serially.
#[derive(Clone)]
pub struct Serial {
    /// Those that hold every item.
    begun: Arc<[Unfinished]>,
    /// Those, and the retried items in the queue, which hold only fresh ones.
    with_retried: Arc<[Unfinished]>,
}

/// Pairs of a fresh item and a retried one that does not hold it.
pub type Exemptions = BTreeSet<(ItemId, ItemId)>;

fn unfinished(item: &Queued) -> Unfinished {
    Unfinished { item: item.id, issue: item.issue, state: State::Ready, merged: false }
}

fn sorted(items: impl Iterator<Item = Unfinished>) -> Arc<[Unfinished]> {
    items.map(|item| (item.issue, item)).collect::<BTreeMap<_, _>>().into_values().collect()
}

impl Serial {
    pub fn of(lane: &Lane) -> Option<Self> {
        lane.policy.wait_for_merge.then(|| {
            let queued = || lane.repo.queue.iter().filter(|item| item.arrival != Arrival::Fresh);
            let outside = || lane.repo.unfinished.iter().copied();
            Self {
                begun: sorted(outside().chain(queued().filter(|item| item.is_relaunch()).map(unfinished))),
                with_retried: sorted(outside().chain(queued().map(unfinished))),
            }
        })
    }

    /// A dispatch makes its repository unfinished for the items behind it.
    pub fn start(&mut self, item: &Queued) {
        for list in [&mut self.begun, &mut self.with_retried] {
            *list = sorted(list.iter().copied().chain([unfinished(item)]));
        }
    }

    pub fn awaited_by(&self, item: &Queued, exemptions: &Exemptions) -> Option<Arc<[Unfinished]>> {
        let exempt = |other: &Unfinished| exemptions.contains(&(item.id, other.item));
        let awaited = if item.arrival != Arrival::Fresh {
            self.begun.clone()
        } else if exemptions.is_empty() {
            self.with_retried.clone()
        } else {
            self.with_retried.iter().filter(|other| !exempt(other) || self.begun.contains(other)).copied().collect()
        };
        (!awaited.is_empty()).then_some(awaited)
    }
}

/// A retried item does not hold a fresh one that it is itself waiting for, or both would wait for ever.
///
/// The wait may be indirect: through other blocked items, or through the holds of other retried items.
pub fn exemptions(lanes: &[Lane]) -> Exemptions {
    let places =
        || lanes.iter().enumerate().flat_map(|(lane, l)| l.repo.queue.iter().map(move |item| Place { lane, item }));
    let holds_others =
        |place: &Place| place.item.arrival == Arrival::Retried && lanes[place.lane].policy.wait_for_merge;
    let retried: Vec<Place> = places().filter(holds_others).collect();
    if retried.iter().all(|place| place.item.blocked_by.is_none()) {
        return Exemptions::new();
    }
    let by_name: BTreeMap<(&RepoName, u32), Place> =
        places().map(|place| ((&lanes[place.lane].repo.name, place.item.issue), place)).collect();
    let mut exemptions = Exemptions::new();
    for &holder in &retried {
        let (mut seen, mut to_visit) = (BTreeSet::new(), vec![holder]);
        while let Some(Place { lane, item }) = to_visit.pop() {
            // A waiting relaunch waits for no other item.
            if item.is_relaunch() || !seen.insert(item.id) {
                continue;
            }
            if item.arrival == Arrival::Fresh {
                exemptions.insert((item.id, holder.item.id));
                to_visit.extend(retried.iter().filter(|other| other.lane == lane));
            }
            let blockers = item.blocked_by.iter().filter(|_| lanes[lane].policy.respect_dependencies);
            let blockers = blockers.flat_map(|blockers| &blockers.issues);
            to_visit.extend(blockers.filter_map(|issue| by_name.get(&(&issue.repo, issue.number))));
        }
    }
    exemptions
}
