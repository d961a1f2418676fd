//! What runs next, and why everything else does not.
//!
//! Each rule is stated once, in `Pass::check`. `decide`, `why` and the launch gate all ask it.

use std::sync::Arc;

use jiff::Timestamp;

use super::agent::PerAgent;
use super::budget::Overspend;
use super::capacity::{Capacity, Sight};
use super::feedback::followed::IdleSlots;
use super::hours::{self, Opening};
use super::ids::{ItemId, RepoName};
use super::item::backoff::Backoff;
use super::item::issue::has_label;
use super::order::{self, Candidate};
use super::reason::{Cause, Gate, MachineLoad, Reason, RepoLoad, Scope, Setback};
use super::repo_queue::RepoQueue;
use super::serial::{self, Exemptions, Serial};
use super::snapshot::{Arrival, OpenSession, Presence, Queued, Snapshot};
use crate::core::brakes::Brakes;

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
    pass.candidates().into_iter().map(|candidate| pass.decide(candidate)).collect()
}

/// Every reason that applies to a queued item at its turn, highest first. None if it is not queued.
pub fn why(snapshot: &Snapshot, id: ItemId) -> Option<Vec<Reason>> {
    let mut pass = Pass::new(snapshot);
    for candidate in pass.candidates() {
        if candidate.item.id == id {
            return Some(pass.reasons(candidate).collect());
        }
        pass.decide(candidate);
    }
    None
}

/// Every reason that stops `resume` or `restart` of an item now, highest first. It does not wait its turn.
pub fn launch_gate(snapshot: &Snapshot, repo: &RepoName, item: &Queued) -> Vec<Reason> {
    let pass = Pass::new(snapshot);
    let repo_index = RepoQueue::index_of(&pass.queues, repo).expect("a snapshot lists every repository");
    pass.reasons(Candidate { item, repo_index }).collect()
}

/// The machine part-way down the queue: each dispatch counts for the items behind it.
struct Pass<'a> {
    snapshot: &'a Snapshot,
    queues: Vec<RepoQueue<'a>>,
    exemptions: Exemptions,
    closed_until: Option<Opening>,
    overspends: PerAgent<Arc<[Overspend]>>,
    machine: MachineLoad,
    /// Whether a launch is under way anywhere, which makes it the probe of a machine that has backed off.
    launching: bool,
    /// One for each of `queues`.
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
    fn of(queue: &RepoQueue, now: Timestamp) -> Self {
        let items = |wanted: fn(&OpenSession) -> bool| {
            let mut items: Vec<ItemId> = queue.repo.sessions.iter().filter(|s| wanted(s)).map(|s| s.item).collect();
            items.sort_unstable();
            items
        };
        let count = |sessions: usize| u32::try_from(sessions).unwrap_or(u32::MAX);
        Self {
            slots: Arc::new(RepoLoad {
                repo: queue.repo.name.clone(),
                sessions: count(queue.repo.sessions.len()),
                cap: queue.policy.max_sessions,
                source: queue.policy.max_sessions_source,
                kept: count(items(|session| session.kept).len()),
                kept_done: items(|session| session.kept && session.done),
                idle: queue.add_idle_slots(IdleSlots::default(), now),
            }),
            serial: Serial::of(queue),
            launching: queue.repo.sessions.iter().any(|session| session.presence == Presence::Starting),
            stuck: items(|session| session.presence == Presence::Stuck),
        }
    }
}

impl<'a> Pass<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        let queues = RepoQueue::all(snapshot);
        let loads: Vec<Load> = queues.iter().map(|queue| Load::of(queue, snapshot.now)).collect();
        let idle = queues.iter().fold(IdleSlots::default(), |idle, queue| queue.add_idle_slots(idle, snapshot.now));
        Self {
            snapshot,
            exemptions: serial::exemptions(&queues),
            closed_until: hours::closed_until(&snapshot.policy.hours, snapshot.now, snapshot.local_time),
            overspends: PerAgent::from_fn(|agent| snapshot.overspends(agent)),
            machine: MachineLoad { capacity: Capacity::of(snapshot), starting: 0, idle },
            launching: loads.iter().any(|load| load.launching),
            loads,
            queues,
        }
    }

    fn candidates(&self) -> Vec<Candidate<'a>> {
        order::candidates(&self.queues, self.snapshot.policy.order)
    }

    fn decide(&mut self, candidate: Candidate) -> Decision {
        if let Some(reason) = self.reasons(candidate).next() {
            return Decision::Wait(candidate.item.id, reason);
        }
        self.start(candidate);
        Decision::Dispatch(candidate.item.id)
    }

    fn start(&mut self, Candidate { item, repo_index }: Candidate) {
        let load = &mut self.loads[repo_index];
        self.machine.starting += 1;
        self.machine.capacity.count.in_flight += 1;
        Arc::make_mut(&mut load.slots).sessions += 1;
        (self.launching, load.launching) = (true, true);
        if let Some(serial) = &mut load.serial {
            serial.start(item);
        }
    }

    fn reasons(&self, candidate: Candidate) -> impl Iterator<Item = Reason> {
        let (item, queue) = (candidate.item, &self.queues[candidate.repo_index]);
        let brakes =
            self.snapshot.brakes(queue.repo, item.id, item.agent.unwrap_or(queue.policy.agent), item.held_since);
        Gate::RANKED.into_iter().filter_map(move |gate| self.check(gate, candidate, &brakes)).map(Reason)
    }

    fn check(&self, gate: Gate, Candidate { item, repo_index }: Candidate, brakes: &Brakes) -> Option<Cause> {
        let faulted = matches!(item.arrival, Arrival::Relaunch { faulted: true, .. });
        if item.is_relaunch() && !gate.stops_relaunches() && !(gate == Gate::PreparationFailed && faulted) {
            return None;
        }
        // Any other item is in the queue because the user put it there, or because `follow` did, which minds the budget.
        let (policy, is_fresh) = (&self.snapshot.policy, item.arrival == Arrival::Fresh);
        let (queue, load) = (&self.queues[repo_index], &self.loads[repo_index]);
        let (agent, account) = (brakes.agent, &self.snapshot.accounts[brakes.agent]);
        match gate {
            Gate::Paused => brakes.pause(),
            Gate::Held => brakes.hold(),
            Gate::NotLabelled => (!has_label(&item.labels, &policy.label))
                .then(|| Cause::NotLabelled { label: policy.label.clone(), forge: policy.forge }),
            Gate::OutsideHours => self.closed_until.filter(|_| is_fresh).map(Cause::OutsideHours),
            Gate::UsageLimit => brakes.usage_limit(),
            Gate::OverBudget => (is_fresh && !self.overspends[agent].is_empty())
                .then(|| Cause::OverBudget(self.overspends[agent].clone())),
            Gate::CapacityUnobservable => match &self.machine.capacity.sight {
                Sight::Unobservable(cause) => Some(Cause::CapacityUnobservable { cause: cause.clone() }),
                Sight::Registry | Sight::Degraded => None,
            },
            Gate::GlobalCap => {
                let capacity = &self.machine.capacity;
                (capacity.total()? >= capacity.cap).then(|| Cause::GlobalCap(self.machine.clone()))
            }
            Gate::RepoCap => (load.slots.sessions >= load.slots.cap).then(|| Cause::RepoCap(load.slots.clone())),
            Gate::NotOnboarded => queue.repo.blocker.clone().map(|blocker| Cause::NotOnboarded { blocker }),
            Gate::AwaitingMerge => {
                let unfinished = load.serial.as_ref()?.awaited_by(item, &self.exemptions)?;
                Some(Cause::AwaitingMerge { unfinished })
            }
            Gate::OffColumn => {
                let dispatch_column = queue.dispatch_column?;
                let column = item.parked(dispatch_column)?.column.clone();
                Some(Cause::OffColumn { column, dispatch_column: dispatch_column.clone() })
            }
            Gate::BlockedBy => {
                let blockers = item.blocked_by.clone().filter(|_| queue.policy.respect_dependencies);
                blockers.map(|blockers| Cause::BlockedBy(blockers, policy.forge))
            }
            Gate::PreparationFailed => {
                let setbacks: Vec<Setback> =
                    (account.signed_out_since.into_iter().map(|since| Setback::SignedOut { agent, since }))
                        .chain(load.stuck.iter().map(|&item| Setback::Stuck { item }))
                        .chain(self.setback(Scope::Repository, queue.repo.backoff.as_ref(), load.launching))
                        .chain(self.setback(Scope::Machine, account.backoff.as_ref(), self.launching))
                        .collect();
                (!setbacks.is_empty()).then_some(Cause::PreparationFailed(setbacks))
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
