//! `wait_for_merge`: which unfinished items a queued item waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ids::{IssueRef, ItemId};
use super::item::lifecycle::State;
use super::lane::{Lane, Place};
use super::snapshot::{Arrival, Queued, Unfinished};

/// The unfinished items of one repository that is worked serially.
#[derive(Clone)]
pub struct Serial {
    /// Those that hold every item.
    begun: Arc<[Unfinished]>,
    /// Those, and the retried items in the queue, which hold only fresh ones.
    with_retried: Arc<[Unfinished]>,
}

/// For a fresh item, the retried ones that do not hold it.
pub type Exemptions = BTreeMap<ItemId, BTreeSet<ItemId>>;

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

    pub fn awaited_by(&self, place: Place, exemptions: &Exemptions) -> Option<Arc<[Unfinished]>> {
        let awaited = if !place.fresh {
            self.begun.clone()
        } else if let Some(exempt) = exemptions.get(&place.id) {
            let holds = |other: &&Unfinished| !exempt.contains(&other.item) || self.begun.contains(other);
            self.with_retried.iter().filter(holds).copied().collect()
        } else {
            self.with_retried.clone()
        };
        (!awaited.is_empty()).then_some(awaited)
    }
}

/// A retried item does not hold a fresh one that it is itself waiting for, or both would wait for ever.
///
/// The wait may be indirect: through other blocked items, or through the holds of other retried items.
pub fn exemptions(lanes: &[Lane]) -> Exemptions {
    let named = |issue: &IssueRef| {
        let lane = Lane::find(lanes, &issue.repo)?;
        Some((lane, lane.repo.queue.iter().find(|item| item.issue == issue.number)?))
    };
    let mut exemptions = Exemptions::new();
    // One that nothing blocks waits for no fresh item.
    for holder in lanes.iter().flat_map(holders).filter(|(_, item)| item.blocked_by.is_some()) {
        let (mut seen, mut lanes_seen, mut to_visit) = (BTreeSet::new(), BTreeSet::new(), vec![holder]);
        while let Some((lane, item)) = to_visit.pop() {
            // A waiting relaunch waits for no other item.
            if item.is_relaunch() || !seen.insert(item.id) {
                continue;
            }
            if item.arrival == Arrival::Fresh {
                exemptions.entry(item.id).or_default().insert(holder.1.id);
                if lanes_seen.insert(lane.index) {
                    to_visit.extend(holders(lane));
                }
            }
            let blockers = item.blocked_by.iter().filter(|_| lane.policy.respect_dependencies);
            to_visit.extend(blockers.flat_map(|blockers| &blockers.issues).filter_map(named));
        }
    }
    exemptions
}

/// The retried items that hold a lane's fresh ones.
fn holders<'l, 'a>(lane: &'l Lane<'a>) -> impl Iterator<Item = (&'l Lane<'a>, &'a Queued)> {
    let queue = if lane.policy.wait_for_merge { &lane.repo.queue[..] } else { &[] };
    queue.iter().filter(|item| item.arrival == Arrival::Retried).map(move |item| (lane, item))
}
