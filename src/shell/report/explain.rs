//! `why`, `what-if`, `decide` and `replay`. They call the core that the daemon calls, write nothing and ask nobody.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::status::count_reasons;
use super::{Entry, ItemView, Show, Time, notices};
use crate::core::decide::{self, decide};
use crate::core::ids::{IssueRef, ItemId, RepoName};
use crate::core::item::lifecycle::State;
use crate::core::policy::Policy;
use crate::core::reason::Gate;
use crate::core::snapshot::Snapshot;
use crate::core::text::{counted, instant};
use crate::core::what_if::{self, Outcome, Spot, Supposition, outcomes};
use crate::shell::adapters::store::Tx;
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::ops::target::Target;
use crate::shell::session::observe::{self, Observation};

#[derive(Debug, Serialize)]
pub struct Why {
    /// Null for the whole queue, and for an issue that is not tracked.
    pub item: Option<ItemView>,
    /// Every gate in rank order; empty unless the item is queued.
    pub gates: Vec<GateView>,
    pub actions: Vec<&'static str>,
    /// The answer in a sentence.
    pub summary: String,
    pub daemon_running: bool,
    pub notices: Vec<String>,
    /// How many of the whole queue wait for each reason.
    pub reasons: BTreeMap<&'static str, usize>,
    /// For the whole queue only.
    #[serde(skip)]
    pub queue: Vec<Entry>,
}

#[derive(Debug, Serialize)]
pub struct GateView {
    pub reason: &'static str,
    pub applies: bool,
    pub detail: Option<String>,
}

impl Why {
    pub fn gather(app: &App, target: Option<&Target>) -> Result<Self> {
        let mut why = observe::now(app, |tx, in_force, seen| {
            Ok(Self { notices: notices::gather(tx, app, &in_force, &seen)?, ..Self::of(tx, &in_force, &seen, target)? })
        })?;
        // Which verbs stand a chance takes git to tell, and git is not run inside a transaction.
        if let Some(item) = why.item.as_ref().filter(|_| why.gates.is_empty()) {
            why.actions = Show::gather(app, item.id)?.actions;
        }
        Ok(why)
    }

    pub fn of(tx: &Tx, in_force: &InForce, seen: &Observation, target: Option<&Target>) -> Result<Self> {
        let decisions = decide(&seen.snapshot);
        let mut why = Self {
            item: None,
            gates: Vec::new(),
            actions: Vec::new(),
            summary: String::new(),
            daemon_running: in_force.daemon.is_some(),
            notices: Vec::new(),
            reasons: count_reasons(&decisions),
            queue: Vec::new(),
        };
        let item = match target {
            None => {
                why.queue = Entry::with_pulls(tx, &seen.snapshot, &decisions)?;
                why.summary = whole_queue(&why.queue, seen);
                return Ok(why);
            }
            Some(target) if target.items(tx)?.is_empty() => {
                return Ok(Self { summary: untracked(&target.issue(tx)?, seen), ..why });
            }
            Some(target) => target.resolve(tx, in_force)?,
        };
        let view = ItemView::of(tx, in_force, &seen.machine, &item)?;
        let position = decisions.iter().position(|decision| decision.item() == item.id).map_or(0, |index| index + 1);
        let subject = format!("item {} ({}{})", item.id, item.name(), if item.simulated { ", simulated" } else { "" });
        why.summary = match decide::why(&seen.snapshot, item.id) {
            Some(reasons) => {
                let gate = |gate: Gate| {
                    let detail = reasons.iter().find(|reason| reason.gate() == gate).map(ToString::to_string);
                    GateView { reason: gate.code(), applies: detail.is_some(), detail }
                };
                let exists = |&gate: &Gate| gate != Gate::OffColumn || in_force.policy.forge.has_boards();
                why.gates = Gate::RANKED.into_iter().filter(exists).map(gate).collect();
                match reasons.len() {
                    0 => format!("{subject} is next to start"),
                    count => {
                        format!(
                            "{subject} is number {position} in the queue, and waits for {}",
                            counted(count, "reason")
                        )
                    }
                }
            }
            None if item.state == State::Ready => {
                let (kind, level) = (if item.simulated { "simulated" } else { "real" }, in_force.level.name());
                format!("{subject} is a {kind} item, and those are not queued at effect level {level}")
            }
            None => format!("{subject} is not queued: it is {} since {}", item.state, instant(item.state_since)),
        };
        Ok(Self { actions: view.actions(), item: Some(view), ..why })
    }
}

fn whole_queue(queue: &[Entry], seen: &Observation) -> String {
    let next = queue.iter().filter(|entry| entry.reason.is_none()).count();
    if !queue.is_empty() {
        format!("{} queued: {next} next to start, {} waiting", counted(queue.len(), "item"), queue.len() - next)
    } else if seen.repos.iter().any(|repo| repo.onboarded) {
        format!("the queue is empty; give an issue of yours the label {:?}", seen.snapshot.policy.label)
    } else {
        "the queue is empty, since no repository is onboarded; run `robot-army onboard` in a clone".to_owned()
    }
}

fn untracked(issue: &IssueRef, seen: &Observation) -> String {
    if let Some((_, why)) = notices::withheld(seen).find(|(withheld, _)| withheld == issue) {
        return why;
    }
    let (name, label) = (&issue.repo, &seen.snapshot.policy.label);
    let cause = match seen.repos.iter().find(|repo| repo.name == *name && repo.onboarded) {
        None => format!("{name} is not onboarded; run `robot-army onboard {name}`"),
        Some(repo) => match (&repo.poll_failure, seen.meta.last_poll.filter(|_| repo.listed)) {
            (Some(failure), _) => {
                format!("polls of {name} are failing since {}: {}", instant(failure.since), failure.cause)
            }
            (None, None) => format!("{name} has not been polled yet; `robot-army run` does that"),
            (None, Some(polled)) => format!(
                "at the last poll, at {}, it was not an open issue with the label {label:?}; add the label, then run `robot-army poll`",
                instant(polled)
            ),
        },
    };
    format!("{issue} is not tracked: {cause}")
}

#[derive(Debug, Serialize)]
pub struct Decided {
    pub queue: Vec<Entry>,
}

impl Decided {
    pub fn of(snapshot: &Snapshot) -> Self {
        Self { queue: Entry::all(snapshot, &decide(snapshot)) }
    }
}

/// An item whose position or reason differs between two passes.
#[derive(Debug, Serialize)]
pub struct ChangeView {
    pub id: ItemId,
    pub repo: Option<RepoName>,
    pub issue: Option<u32>,
    /// Null if it is not in that queue.
    pub before: Option<Spot>,
    pub after: Option<Spot>,
}

impl ChangeView {
    /// What it waits for, before and after.
    pub fn reasons(&self) -> [&str; 2] {
        [&self.before, &self.after]
            .map(|spot| spot.as_ref().map_or("out of the queue", |spot| spot.reason.as_deref().unwrap_or("starts")))
    }
}

fn changes(snapshots: &[&Snapshot], before: &[Outcome], after: &[Outcome]) -> Vec<ChangeView> {
    let changes = what_if::changes(before, after);
    let names: BTreeMap<_, _> = snapshots
        .iter()
        .flat_map(|snapshot| snapshot.queued())
        .map(|(repo, item)| (item.id, (&repo.name, item.issue)))
        .collect();
    let view = |change: what_if::Change| {
        let (repo, issue) = names.get(&change.item).map(|&(repo, issue)| (repo.clone(), issue)).unzip();
        ChangeView { id: change.item, repo, issue, before: change.before, after: change.after }
    };
    changes.into_iter().map(view).collect()
}

#[derive(Debug, Serialize)]
pub struct WhatIf {
    pub queue: Vec<Entry>,
    pub starts: Vec<ItemId>,
    /// The items whose sessions would be ended first.
    pub releases: Vec<ItemId>,
    pub changes: Vec<ChangeView>,
}

impl WhatIf {
    pub fn of(present: &Snapshot, policy: Policy, suppositions: &[Supposition]) -> Self {
        let mut supposed = Snapshot { policy, ..present.clone() };
        suppositions.iter().for_each(|supposition| what_if::suppose(&mut supposed, supposition));
        let releases = what_if::follow_through(&mut supposed);
        let decisions = decide(&supposed);
        Self {
            releases,
            queue: Entry::all(&supposed, &decisions),
            starts: decisions
                .iter()
                .filter(|decision| decision.reason().is_none())
                .map(|decision| decision.item())
                .collect(),
            changes: changes(&[present, &supposed], &outcomes(&decide(present)), &outcomes(&decisions)),
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Replay {
    pub passes: usize,
    pub differing: usize,
    pub differences: Vec<Difference>,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    /// `robot-army snapshot --pass` prints it.
    pub pass: i64,
    pub time: Time,
    pub changes: Vec<ChangeView>,
}

impl Replay {
    /// `policy` turns the recorded policy into the one to decide by.
    pub fn gather(app: &App, since: Timestamp, policy: impl Fn(&Policy) -> Result<Policy>) -> Result<Self> {
        app.store.read(|tx| {
            let (passes, mut differences) = (tx.passes_since(since)?, Vec::new());
            for &(id, time) in &passes {
                let mut pass = tx.pass(id)?;
                pass.snapshot.policy = policy(&pass.snapshot.policy)?;
                let now = outcomes(&decide(&pass.snapshot));
                if now != pass.outcomes {
                    differences.push(Difference {
                        pass: id,
                        time: Time(time),
                        changes: changes(&[&pass.snapshot], &pass.outcomes, &now),
                    });
                }
            }
            Ok(Self { passes: passes.len(), differing: differences.len(), differences })
        })
    }
}
