//! `status` and `capacity`: one observation, decided once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::item::{PullView, unheard};
use super::lists::AnomalyView;
use super::{BoardView, ItemView, Time, notices};
use crate::core::capacity::{Capacity, Count};
use crate::core::decide::{Decision, decide};
use crate::core::ids::{ItemId, RepoName};
use crate::core::policy::{EffectLevel, Order};
use crate::core::snapshot::{Arrival, Snapshot};
use crate::shell::adapters::store::Tx;
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::session::observe::{self, Observation};

#[derive(Debug, Serialize)]
pub struct Status {
    pub daemon: DaemonView,
    pub paused: bool,
    pub paused_since: Option<Time>,
    pub capacity: CapacityView,
    pub queue: Vec<Entry>,
    /// Those not queued that are not terminal or still have a session. The ones that need the user come first.
    pub items: Vec<ItemView>,
    /// Those that are onboarded.
    #[serde(skip)]
    pub repos: Vec<RepoName>,
    /// One for each onboarded repository, on a forge that has boards.
    pub boards: Vec<BoardView>,
    pub anomalies: Vec<AnomalyView>,
    pub notices: Vec<String>,
    pub label: String,
    /// When a repository's issues were last listed. A poll that fails does not count.
    pub last_poll: Option<Time>,
}

#[derive(Debug, Serialize)]
pub struct DaemonView {
    pub running: bool,
    /// False too while it runs and its heartbeat is stale, as when it is frozen.
    pub responding: bool,
    pub effect_level: EffectLevel,
    pub pid: Option<u32>,
}

impl DaemonView {
    pub fn of(in_force: &InForce) -> Self {
        let pid = in_force.daemon.as_ref().map(|daemon| daemon.pid);
        let heartbeat = in_force.daemon.as_ref().and_then(|daemon| daemon.heartbeat.as_ref());
        let responding = pid.is_some() && !heartbeat.is_some_and(|beat| beat.is_stale(Timestamp::now()));
        Self { running: pid.is_some(), responding, effect_level: in_force.level, pid }
    }

    pub fn word(&self) -> &'static str {
        match (self.running, self.responding) {
            (false, _) => "not running",
            (true, false) => "not responding",
            (true, true) => "running",
        }
    }
}

#[derive(Debug, Serialize)]
pub struct CapacityView {
    pub observation: &'static str,
    pub total: Option<u32>,
    pub cap: u32,
    pub configured_cap: u32,
    pub ours: Option<u32>,
    pub kept: u32,
    pub others: Option<u32>,
    pub simulated: u32,
    pub in_flight: u32,
    /// The one-line form.
    pub line: String,
}

impl CapacityView {
    fn of(app: &App, snapshot: &Snapshot) -> Self {
        let capacity = Capacity::of(snapshot);
        let (total, Count { ours, kept, others, simulated, in_flight }) = (capacity.total(), capacity.count);
        Self {
            observation: capacity.sight.name(),
            total,
            cap: capacity.cap,
            configured_cap: app.config.policy.max_concurrent_sessions,
            ours: total.and(Some(ours)),
            kept,
            others: total.and(Some(others)),
            simulated,
            in_flight,
            line: capacity.to_string(),
        }
    }
}

/// One place in the queue.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub position: usize,
    pub id: ItemId,
    pub repo: RepoName,
    pub issue: u32,
    pub title: String,
    /// Null when the item is next to start.
    pub reason: Option<&'static str>,
    pub detail: Option<Arc<str>>,
    /// A waiting `resume` or `restart`.
    pub relaunch: bool,
    pub held: bool,
    /// As an item's. A snapshot holds none, so it is null in what is made from one alone.
    pub pull_request: Option<PullView>,
    /// What the user has told a waiting relaunch.
    #[serde(skip)]
    pub messages: Vec<String>,
}

impl Entry {
    pub fn all<'a>(snapshot: &Snapshot, decisions: &'a [Decision]) -> Vec<Self> {
        let items: BTreeMap<ItemId, _> = snapshot.queued().map(|(repo, item)| (item.id, (repo, item))).collect();
        let (mut worded, mut detail) = (None, None);
        let entry = |(decision, position): (&'a Decision, usize)| {
            // A long queue waits mostly for one and the same reason.
            if std::mem::replace(&mut worded, decision.reason()) != decision.reason() {
                detail = decision.reason().map(|reason| Arc::from(reason.to_string()));
            }
            let (repo, item) = items[&decision.item()];
            Self {
                position,
                id: item.id,
                repo: repo.name.clone(),
                issue: item.issue,
                title: item.title.clone(),
                reason: decision.reason().map(|reason| reason.code()),
                detail: detail.clone(),
                relaunch: item.is_relaunch(),
                held: item.held_since.is_some(),
                pull_request: None,
                messages: Vec::new(),
            }
        };
        decisions.iter().zip(1..).map(entry).collect()
    }

    /// Only an item whose work has begun is looked up, so a long backlog costs no queries.
    pub fn with_pulls(tx: &Tx, snapshot: &Snapshot, decisions: &[Decision]) -> Result<Vec<Self>> {
        let begun = snapshot.queued().filter(|(_, item)| !matches!(item.arrival, Arrival::Fresh));
        let begun: BTreeSet<ItemId> = begun.map(|(_, item)| item.id).collect();
        let mut entries = Self::all(snapshot, decisions);
        for entry in entries.iter_mut().filter(|entry| begun.contains(&entry.id)) {
            entry.pull_request = PullView::foremost(tx, entry.id, &tx.pull_requests(entry.id)?)?;
            if entry.relaunch {
                entry.messages = unheard(&tx.item(entry.id)?, tx.messages(entry.id)?);
            }
        }
        Ok(entries)
    }

    /// `owner/name#N`.
    pub fn name(&self) -> String {
        format!("{}#{}", self.repo, self.issue)
    }
}

impl Status {
    pub fn gather(app: &App) -> Result<Self> {
        observe::now(app, |tx, in_force, seen| Self::of(tx, app, &in_force, &seen))
    }

    pub fn of(tx: &Tx, app: &App, in_force: &InForce, seen: &Observation) -> Result<Self> {
        let Observation { snapshot, machine, meta, repos, unqueued, .. } = seen;
        let without_sessions = unqueued.iter().filter(|item| machine.session_of(item.id).is_none());
        let items = machine.sessions.iter().map(|seen| &seen.item).chain(without_sessions);
        let mut items = items.map(|item| ItemView::of(tx, in_force, machine, item)).collect::<Result<Vec<_>>>()?;
        items.sort_by_key(|item| (item.doing.is_none(), item.doing, item.id));
        Ok(Self {
            daemon: DaemonView::of(in_force),
            paused: meta.paused_since.is_some(),
            paused_since: meta.paused_since.map(Time),
            capacity: CapacityView::of(app, snapshot),
            queue: Entry::with_pulls(tx, snapshot, &decide(snapshot))?,
            items,
            repos: repos.iter().filter(|repo| repo.onboarded).map(|repo| repo.name.clone()).collect(),
            boards: repos
                .iter()
                .filter(|repo| repo.onboarded && in_force.policy.forge.has_boards())
                .map(|repo| BoardView::of(repo, &in_force.policy))
                .collect(),
            anomalies: tx.anomalies()?.into_iter().map(AnomalyView::from).collect(),
            notices: notices::gather(tx, app, in_force, seen)?,
            label: in_force.policy.label.to_string(),
            last_poll: meta.last_poll.map(Time),
        })
    }
}

#[derive(Debug, Serialize)]
pub struct CapacityReport {
    pub capacity: CapacityView,
    pub order: Order,
    pub paused: bool,
    pub reasons: BTreeMap<&'static str, usize>,
    pub notices: Vec<String>,
    pub repos: Vec<RepoCapacity>,
    pub other_sessions: Vec<OtherSession>,
}

/// A session that counts against the cap, and that robot-army did not start.
#[derive(Debug, Serialize)]
pub struct OtherSession {
    pub pid: u32,
    pub directory: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct RepoCapacity {
    pub repo: RepoName,
    pub sessions: usize,
    pub kept: usize,
    pub max_sessions: u32,
    pub max_sessions_source: &'static str,
    pub wait_for_merge: bool,
    pub wait_for_merge_source: &'static str,
}

pub fn count_reasons(decisions: &[Decision]) -> BTreeMap<&'static str, usize> {
    let mut reasons = BTreeMap::new();
    for reason in decisions.iter().filter_map(Decision::reason) {
        *reasons.entry(reason.code()).or_default() += 1;
    }
    reasons
}

impl CapacityReport {
    pub fn gather(app: &App) -> Result<Self> {
        observe::now(app, |tx, in_force, seen| {
            let snapshot = &seen.snapshot;
            let in_use =
                snapshot.repos.iter().zip(&seen.repos).filter(|(repo, row)| row.onboarded || !repo.sessions.is_empty());
            let repos = in_use.map(|(repo, _)| {
                let policy = snapshot.policy.for_repo(&repo.name);
                RepoCapacity {
                    repo: repo.name.clone(),
                    sessions: repo.sessions.len(),
                    kept: repo.sessions.iter().filter(|session| session.kept).count(),
                    max_sessions: policy.max_sessions,
                    max_sessions_source: policy.max_sessions_source.name(),
                    wait_for_merge: policy.wait_for_merge,
                    wait_for_merge_source: policy.wait_for_merge_source.name(),
                }
            });
            let others = seen.machine.others().map(|(process, directory)| OtherSession {
                pid: process.pid,
                directory: directory.map(|path| path.display().to_string()),
            });
            Ok(Self {
                capacity: CapacityView::of(app, snapshot),
                order: snapshot.policy.order,
                paused: snapshot.paused_since.is_some(),
                reasons: count_reasons(&decide(snapshot)),
                notices: notices::gather(tx, app, &in_force, &seen)?,
                repos: repos.collect(),
                other_sessions: others.collect(),
            })
        })
    }
}
