//! A snapshot as it would be after a change, and how two lists of decisions differ.

use std::collections::BTreeMap;

use super::decide::Decision;
use super::ids::{IssueRef, ItemId, RepoName};
use super::snapshot::Snapshot;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Supposition {
    Pause,
    /// Like the command, it also lifts a usage-limit hold.
    Unpause,
    Hold(ItemId, bool),
    HoldRepo(RepoName, bool),
    /// Its session ends and its work lands, which closes this issue.
    Finish(ItemId, IssueRef),
}

pub fn suppose(snapshot: &mut Snapshot, supposition: &Supposition) {
    let now = snapshot.now;
    let placed = |since: Option<_>, held: bool| held.then(|| since.unwrap_or(now));
    match supposition {
        Supposition::Pause => snapshot.paused_since = placed(snapshot.paused_since, true),
        Supposition::Unpause => (snapshot.paused_since, snapshot.usage_limit_until) = (None, None),
        Supposition::Hold(id, held) => {
            for item in snapshot.repos.iter_mut().flat_map(|repo| &mut repo.queue).filter(|item| item.id == *id) {
                item.held_since = placed(item.held_since, *held);
            }
        }
        Supposition::HoldRepo(name, held) => {
            for repo in snapshot.repos.iter_mut().filter(|repo| repo.name == *name) {
                repo.held_since = placed(repo.held_since, *held);
            }
        }
        Supposition::Finish(id, closed) => {
            for repo in &mut snapshot.repos {
                repo.sessions.retain(|session| session.item != *id);
                repo.unfinished.retain(|unfinished| unfinished.item != *id);
                repo.queue.retain(|item| item.id != *id);
                for item in &mut repo.queue {
                    if let Some(mut dependencies) = item.blocked_by.take_if(|own| own.issues.contains(closed)) {
                        dependencies.issues.retain(|issue| issue != closed);
                        item.blocked_by = (!dependencies.issues.is_empty()).then_some(dependencies);
                    }
                }
            }
        }
    }
}

/// A decision without its facts: the item, and its reason's code or None for a dispatch. Recorded passes keep these.
pub type Outcome = (ItemId, Option<String>);

pub fn outcomes(decisions: &[Decision]) -> Vec<Outcome> {
    decisions.iter().map(|decision| (decision.item(), decision.reason().map(|r| r.code().to_owned()))).collect()
}

/// Where an item stands in one list of decisions.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Spot {
    /// From 1.
    pub position: usize,
    pub reason: Option<String>,
}

/// An item whose position or reason differs. None means that it is not in that queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub item: ItemId,
    pub before: Option<Spot>,
    pub after: Option<Spot>,
}

/// In the order of `after`, and then those that left the queue.
pub fn changes(before: &[Outcome], after: &[Outcome]) -> Vec<Change> {
    let spot =
        |(index, (item, reason)): (usize, &Outcome)| (*item, Spot { position: index + 1, reason: reason.clone() });
    let mut earlier: BTreeMap<ItemId, Spot> = before.iter().enumerate().map(spot).collect();
    let mut changes: Vec<Change> = (after.iter().enumerate().map(spot))
        .map(|(item, spot)| Change { item, before: earlier.remove(&item), after: Some(spot) })
        .filter(|change| change.before != change.after)
        .collect();
    changes.extend(earlier.into_iter().map(|(item, spot)| Change { item, before: Some(spot), after: None }));
    changes
}
