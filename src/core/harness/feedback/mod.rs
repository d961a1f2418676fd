//! The laws of feedback: what is sent to a session, when, and which sessions are ended.

mod generate;
mod laws;
mod rules;

pub(crate) use self::generate::snapshots;
pub(crate) use self::laws::{Law, check};
use crate::core::decide::decide;
use crate::core::feedback::step::{Parcel, Step, follow};
use crate::core::ids::ItemId;
use crate::core::snapshot::Snapshot;
use crate::core::what_if::follow_through;

/// All that the policy answers about the items whose work has begun.
pub(crate) struct Plan {
    pub steps: Vec<(ItemId, Step)>,
    /// What would go with a launch of each.
    pub parcels: Vec<(ItemId, Parcel)>,
    /// What starts in the pass after the steps, new work included.
    pub starts: Vec<ItemId>,
}

pub(crate) type Planner<'a> = &'a dyn Fn(&Snapshot) -> Plan;

/// The real policy's.
pub(crate) fn plan(snapshot: &Snapshot) -> Plan {
    let (Snapshot { policy, now, .. }, mut after) = (snapshot, snapshot.clone());
    follow_through(&mut after);
    let parcel = |rules::Case { repo, item, .. }| (item.item, item.parcel(policy, &policy.for_repo(&repo.name), *now));
    let starts = decide(&after).into_iter().filter(|decision| decision.reason().is_none());
    Plan {
        steps: follow(snapshot),
        parcels: rules::cases(snapshot).map(parcel).collect(),
        starts: starts.map(|decision| decision.item()).collect(),
    }
}
