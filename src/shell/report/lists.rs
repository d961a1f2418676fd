//! The plain listings: items, holds, repositories, anomalies, log records and checks.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::{ItemView, Time};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::lifecycle::State;
use crate::shell::adapters::store::{AnomalyRow, ItemRow, Tx};
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::ops::target::Repository;
use crate::shell::session::reconcile;

#[derive(Debug, Serialize)]
pub struct Items {
    pub items: Vec<ItemView>,
}

impl Items {
    /// With no `states`, those in any; with some, `terminal_too` makes no difference.
    pub fn gather(app: &App, terminal_too: bool, states: &[State], repo: Option<&Repository>) -> Result<Self> {
        let in_force = app.in_force()?;
        reconcile::preview(app, &in_force, |tx, machine| {
            let repo = repo.map(|repo| repo.resolve(tx)).transpose()?;
            let terminal_too = terminal_too || states.iter().any(|state| state.is_terminal());
            let mut rows = if terminal_too { tx.all_items()? } else { tx.live_items()? };
            rows.retain(|item| states.is_empty() || states.contains(&item.state));
            rows.retain(|item| repo.as_ref().is_none_or(|repo| item.repo == *repo));
            rows.sort_unstable_by_key(|item| item.id);
            let views = rows.iter().map(|item| ItemView::of(tx, &in_force, &machine, item));
            Ok(Self { items: views.collect::<Result<_>>()? })
        })
    }
}

#[derive(Debug, Serialize)]
pub struct Holds {
    pub holds: Vec<Hold>,
    pub keeps: Vec<Keep>,
}

#[derive(Debug, Serialize)]
pub struct Keep {
    pub item: ItemId,
    /// As a hold's.
    pub subject: String,
}

/// On an item or on a repository; the other is null.
#[derive(Debug, Serialize)]
pub struct Hold {
    pub item: Option<ItemId>,
    pub repo: Option<RepoName>,
    pub since: Time,
    /// For people: the issue with its state, or the repository.
    pub subject: String,
}

impl Holds {
    pub fn of(tx: &Tx) -> Result<Self> {
        let repos = tx.repos()?.into_iter().filter_map(|repo| {
            let (since, subject) = (Time(repo.held_since?), format!("every item of {}", repo.name));
            Some(Hold { item: None, repo: Some(repo.name), since, subject })
        });
        let items = tx.held_items()?.into_iter().filter_map(|item| {
            Some(Hold { item: Some(item.id), repo: None, since: Time(item.held_since?), subject: subject(&item) })
        });
        let mut holds: Vec<Hold> = repos.chain(items).collect();
        holds.sort_by_key(|hold| hold.since);
        let keeps = tx.kept_items()?.iter().map(|item| Keep { item: item.id, subject: subject(item) }).collect();
        Ok(Self { holds, keeps })
    }
}

fn subject(item: &ItemRow) -> String {
    format!("{} ({}{})", item.name(), item.state, if item.simulated { ", simulated" } else { "" })
}

#[derive(Debug, Serialize)]
pub struct Repos {
    pub repos: Vec<RepoView>,
}

#[derive(Debug, Serialize)]
pub struct RepoView {
    pub repo: RepoName,
    pub onboarded: bool,
    pub held: bool,
    pub path: PathBuf,
    pub base_branch: String,
    pub approved_at: Time,
    /// The blocker that a launch met, or why its last poll failed.
    pub problem: Option<String>,
}

impl Repos {
    pub fn gather(app: &App) -> Result<Self> {
        let repos = app.store.read(|tx| tx.repos())?.into_iter().map(|repo| RepoView {
            base_branch: app.base_branch(&repo),
            repo: repo.name,
            onboarded: repo.onboarded,
            held: repo.held_since.is_some(),
            path: repo.clone,
            approved_at: Time(repo.approved_at),
            problem: repo.blocker.or(repo.poll_failure.map(|failure| failure.cause)),
        });
        Ok(Self { repos: repos.collect() })
    }
}

#[derive(Debug, Serialize)]
pub struct Anomalies {
    pub anomalies: Vec<AnomalyView>,
}

#[derive(Debug, Serialize)]
pub struct AnomalyView {
    pub id: i64,
    pub kind: &'static str,
    pub detail: String,
    pub item: Option<ItemId>,
    pub repo: Option<RepoName>,
    pub since: Time,
}

impl From<AnomalyRow> for AnomalyView {
    fn from(AnomalyRow { id, kind, item, repo, detail, raised_at, acknowledged: _ }: AnomalyRow) -> Self {
        Self { id, kind: kind.name(), detail, item, repo, since: Time(raised_at) }
    }
}

impl Anomalies {
    pub fn gather(app: &App) -> Result<Self> {
        let rows = reconcile::preview(app, &app.in_force()?, |tx, _| tx.anomalies())?;
        Ok(Self { anomalies: rows.into_iter().map(AnomalyView::from).collect() })
    }
}

#[derive(Debug, Serialize)]
pub struct Health {
    pub healthy: bool,
    pub running: bool,
    pub pid: Option<u32>,
    pub heartbeat_at: Option<Time>,
    pub problem: Option<String>,
}

impl Health {
    pub fn gather(app: &App) -> Result<Self> {
        let daemon = app.in_force()?.daemon;
        let heartbeat = daemon.as_ref().and_then(|daemon| app.state.renewed_heartbeat_of(daemon.pid));
        let problem = match (&daemon, &heartbeat) {
            (None, _) => Some("the daemon is not running; start it with `robot-army run`".into()),
            (_, None) => Some("the daemon's heartbeat cannot be read; check that its disk has room".into()),
            (_, Some(heartbeat)) if heartbeat.is_stale(Timestamp::now()) => {
                Some("the daemon's heartbeat is stale; check that its disk has room, or restart it".into())
            }
            (_, Some(heartbeat)) => heartbeat.trouble.clone(),
        };
        Ok(Self {
            healthy: problem.is_none(),
            running: daemon.is_some(),
            pid: daemon.as_ref().map(|daemon| daemon.pid),
            heartbeat_at: heartbeat.map(|heartbeat| Time(heartbeat.time)),
            problem,
        })
    }
}
