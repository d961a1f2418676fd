//! `wait_for_merge`: which unfinished items a queued item waits for.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::ids::{IssueRef, ItemId};
use super::item::lifecycle::State;
use super::repo_queue::RepoQueue;
use super::snapshot::{Arrival, Queued, Unfinished};

/// The unfinished items of one repository that is worked serially.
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
    pub fn of(queue: &RepoQueue) -> Option<Self> {
        queue.policy.wait_for_merge.then(|| {
            let queued = || queue.repo.queue.iter().filter(|item| item.arrival != Arrival::Fresh);
            let outside = || queue.repo.unfinished.iter().copied();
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
        let awaited = if item.arrival != Arrival::Fresh {
            self.begun.clone()
        } else if let Some(exempt) = exemptions.get(&item.id) {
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
pub fn exemptions(queues: &[RepoQueue]) -> Exemptions {
    let named = |issue: &IssueRef| {
        let queue = &queues[RepoQueue::index_of(queues, &issue.repo)?];
        Some((queue, queue.repo.queue.iter().find(|item| item.issue == issue.number)?))
    };
    let mut exemptions = Exemptions::new();
    // One that nothing blocks waits for no fresh item.
    for holder in queues.iter().flat_map(holders).filter(|(_, item)| item.blocked_by.is_some()) {
        let (mut seen, mut repos_seen, mut to_visit) = (BTreeSet::new(), BTreeSet::new(), vec![holder]);
        while let Some((queue, item)) = to_visit.pop() {
            // A waiting relaunch waits for no other item.
            if item.is_relaunch() || !seen.insert(item.id) {
                continue;
            }
            if item.arrival == Arrival::Fresh {
                exemptions.entry(item.id).or_default().insert(holder.1.id);
                if repos_seen.insert(&queue.repo.name) {
                    to_visit.extend(holders(queue));
                }
            }
            let dependencies = item.blocked_by.iter().filter(|_| queue.policy.respect_dependencies);
            to_visit.extend(dependencies.flat_map(|blocked_by| &blocked_by.issues).filter_map(named));
        }
    }
    exemptions
}

/// The retried items that hold a repository's fresh ones.
fn holders<'q, 'a>(queue: &'q RepoQueue<'a>) -> impl Iterator<Item = (&'q RepoQueue<'a>, &'a Queued)> {
    let items = if queue.policy.wait_for_merge { &queue.repo.queue[..] } else { &[] };
    items.iter().filter(|item| item.arrival == Arrival::Retried).map(move |item| (queue, item))
}
