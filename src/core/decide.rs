//! What runs next, and why everything else does not.
//!
//! Each rule is stated once, in `Pass::check`. `decide`, `why` and the launch gate all ask it.

use std::sync::Arc;

use jiff::Timestamp;

use super::capacity::{Capacity, Sight};
use super::ids::{ItemId, RepoName};
use super::item::backoff::Backoff;
use super::lane::{Lane, Place};
use super::order;
use super::reason::{Cause, Gate, Holds, MachineLoad, Reason, RepoLoad, Scope, Setback};
use super::serial::{self, Exemptions, Serial};
use super::snapshot::{Arrival, OpenSession, Presence, Queued, Snapshot};

/// The answer for one queued item.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Dispatch(ItemId),
    Wait(ItemId, Reason),
}

impl Decision {
    pub fn item(&self) -> ItemId {
        match self {
            Self::Dispatch(item) | Self::Wait(item, _) => *item,
        }
    }

    /// None for a dispatch.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Dispatch(_) => None,
            Self::Wait(_, reason) => Some(reason),
        }
    }
}

/// One decision for each queued item, in queue order.
#[must_use]
pub fn decide(snapshot: &Snapshot) -> Vec<Decision> {
    let mut pass = Pass::new(snapshot);
    pass.queue().into_iter().map(|place| pass.decide(place)).collect()
}

/// Every reason that applies to a queued item at its turn, highest first. None if it is not queued.
pub fn why(snapshot: &Snapshot, id: ItemId) -> Option<Vec<Reason>> {
    let mut pass = Pass::new(snapshot);
    for place in pass.queue() {
        if place.id == id {
            return Some(pass.reasons(place).collect());
        }
        pass.decide(place);
    }
    None
}

/// Every reason that stops `resume` or `restart` of an item now, highest first. It does not wait its turn.
pub fn launch_gate(snapshot: &Snapshot, repo: &RepoName, id: ItemId, held_since: Option<Timestamp>) -> Vec<Reason> {
    let item = Queued {
        id,
        issue: 0,
        title: String::new(),
        created_at: snapshot.now,
        labels: Arc::default(),
        held_since,
        arrival: Arrival::Relaunch { requested_at: snapshot.now, faulted: false },
        card: None,
        blocked_by: None,
    };
    let pass = Pass::new(snapshot);
    let lane = Lane::find(&pass.lanes, repo).expect("a snapshot lists every repository");
    pass.reasons(lane.place(&item, &snapshot.policy.label)).collect()
}

/// The machine part-way down the queue: each dispatch counts for the items behind it.
struct Pass<'a> {
    snapshot: &'a Snapshot,
    lanes: Vec<Lane<'a>>,
    exemptions: Exemptions,
    machine: Arc<MachineLoad>,
    /// Whether a launch is under way anywhere, which makes it the probe of a machine that has backed off.
    launching: bool,
    /// One for each lane.
    loads: Vec<Load>,
}

/// One repository part-way down the queue.
struct Load {
    slots: Arc<RepoLoad>,
    serial: Option<Serial>,
    launching: bool,
    stuck: Vec<ItemId>,
}

impl Load {
    fn of(lane: &Lane) -> Self {
        let items = |wanted: fn(&OpenSession) -> bool| {
            let mut items: Vec<ItemId> = lane.repo.sessions.iter().filter(|s| wanted(s)).map(|s| s.item).collect();
            items.sort_unstable();
            items
        };
        let count = |sessions: usize| u32::try_from(sessions).unwrap_or(u32::MAX);
        Self {
            slots: Arc::new(RepoLoad {
                repo: lane.repo.name.clone(),
                sessions: count(lane.repo.sessions.len()),
                cap: lane.policy.max_sessions,
                source: lane.policy.max_sessions_source,
                kept: count(items(|session| session.kept).len()),
                kept_done: items(|session| session.kept && session.done),
            }),
            serial: Serial::of(lane),
            launching: lane.repo.sessions.iter().any(|session| session.presence == Presence::Starting),
            stuck: items(|session| session.presence == Presence::Stuck),
        }
    }
}

impl<'a> Pass<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let lanes = Lane::all(snapshot);
        let loads: Vec<Load> = lanes.iter().map(Load::of).collect();
        Self {
            snapshot,
            exemptions: serial::exemptions(&lanes),
            machine: Arc::new(MachineLoad { capacity: Capacity::of(snapshot), starting: 0 }),
            launching: loads.iter().any(|load| load.launching),
            loads,
            lanes,
        }
    }

    fn queue(&self) -> Vec<Place<'a>> {
        order::queue(&self.lanes, &self.snapshot.policy)
    }

    #[inline(always)]
    fn decide(&mut self, place: Place) -> Decision {
        if let Some(cause) = Gate::first(
            #[inline(always)]
            |gate| self.check(gate, place),
        ) {
            return Decision::Wait(place.id, Reason(cause));
        }
        self.start(place);
        Decision::Dispatch(place.id)
    }

    fn start(&mut self, place: Place) {
        let (machine, load) = (Arc::make_mut(&mut self.machine), &mut self.loads[place.lane]);
        machine.starting += 1;
        machine.capacity.count.in_flight += 1;
        Arc::make_mut(&mut load.slots).sessions += 1;
        (self.launching, load.launching) = (true, true);
        if let Some(serial) = &mut load.serial {
            serial.start(place.item);
        }
    }

    fn reasons(&self, place: Place) -> impl Iterator<Item = Reason> {
        Gate::RANKED.into_iter().filter_map(move |gate| self.check(gate, place)).map(Reason)
    }

    #[inline(always)]
    fn check(&self, gate: Gate, place: Place) -> Option<Cause> {
        let Place { lane, item, .. } = place;
        let faulted = || matches!(item.arrival, Arrival::Relaunch { faulted: true, .. });
        if place.relaunch && !gate.stops_relaunches() && !(gate == Gate::PreparationFailed && faulted()) {
            return None;
        }
        let (Snapshot { policy, now, .. }, load, lane) = (self.snapshot, &self.loads[lane], &self.lanes[lane]);
        match gate {
            Gate::Paused => self.snapshot.paused_since.map(|since| Cause::Paused { since }),
            Gate::Held => (place.held || lane.repo.held_since.is_some()).then(|| {
                Cause::Held(Box::new(Holds {
                    item: item.held_since.map(|since| (item.id, since)),
                    repo: lane.repo.held_since.map(|since| (lane.repo.name.clone(), since)),
                }))
            }),
            Gate::NotLabelled => (!place.labelled).then(|| Cause::NotLabelled { label: policy.label.clone() }),
            Gate::UsageLimit => {
                let until = self.snapshot.usage_limit_until?;
                (policy.respect_usage_limit && until > *now).then_some(Cause::UsageLimit { until })
            }
            Gate::CapacityUnobservable => match &self.machine.capacity.sight {
                Sight::Unobservable(cause) => Some(Cause::CapacityUnobservable { cause: cause.clone() }),
                Sight::Registry | Sight::Degraded => None,
            },
            Gate::GlobalCap => {
                let capacity = &self.machine.capacity;
                (capacity.total()? >= capacity.cap).then(|| Cause::GlobalCap(self.machine.clone()))
            }
            Gate::RepoCap => (load.slots.sessions >= load.slots.cap).then(|| Cause::RepoCap(load.slots.clone())),
            Gate::NotOnboarded => lane.repo.blocker.clone().map(|blocker| Cause::NotOnboarded { blocker }),
            Gate::AwaitingMerge => {
                let unfinished = load.serial.as_ref()?.awaited_by(place, &self.exemptions)?;
                Some(Cause::AwaitingMerge { unfinished })
            }
            Gate::OffColumn => {
                let dispatch_column = lane.dispatch_column.filter(|_| place.parked)?;
                let column = item.card.as_ref()?.column.clone();
                Some(Cause::OffColumn { column, dispatch_column: dispatch_column.clone() })
            }
            Gate::BlockedBy => (place.blocked && lane.policy.respect_dependencies)
                .then(|| item.blocked_by.clone())?
                .map(Cause::BlockedBy),
            Gate::PreparationFailed => {
                let setbacks: Vec<Setback> = (load.stuck.iter().map(|&item| Setback::Stuck { item }))
                    .chain(self.setback(Scope::Repository, lane.repo.backoff.as_ref(), load.launching))
                    .chain(self.setback(Scope::Machine, self.snapshot.backoff.as_ref(), self.launching))
                    .collect();
                (!setbacks.is_empty()).then(|| Cause::PreparationFailed(setbacks.into()))
            }
        }
    }

    fn setback(&self, scope: Scope, backoff: Option<&Backoff>, launching: bool) -> Option<Setback> {
        let backoff = backoff?;
        let until = backoff.in_force(self.snapshot.now).then_some(backoff.until);
        (until.is_some() || (backoff.probes && launching)).then(|| Setback::Backoff {
            scope,
            fault: backoff.fault.clone(),
            until,
        })
    }
}
