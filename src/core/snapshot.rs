//! The complete input of `decide`, and the versioned JSON in which it is printed and recorded.
//!
//! Recorded snapshots are users' data. A field added here needs `#[serde(default)]`; a field is never renamed.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agent::{AgentKind, PerAgent};
use super::board::{self, Card};
use super::budget::{Allowance, Budget, Cost, Overspend};
use super::feedback::followed::Followed;
use super::hours::{self, LocalTime};
use super::ids::{ItemId, RepoName};
use super::item::backoff::Backoff;
use super::item::issue::BlockedBy;
use super::item::lifecycle::State;
use super::policy::{Policy, RepoPolicy};
use super::text::one_line;

/// Version 2 has the hours, the budget, the agents and pending jobs, without which a reader of version 1 would decide wrongly.
const VERSION: u64 = 2;

/// Everything that decides what runs next, as it stood at one moment. It holds no issue body and no secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub(crate) now: Timestamp,
    #[serde(default)]
    pub(crate) local_time: LocalTime,
    pub(crate) policy: Policy,
    /// At least those of the last day, in any order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) costs: Vec<Cost>,
    pub(crate) paused_since: Option<Timestamp>,
    #[serde(flatten)]
    pub(crate) accounts: PerAgent<Account>,
    pub(crate) census: Census,
    pub(crate) repos: Vec<Repo>,
}

/// What holds back one agent's items, and no other's.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Account {
    pub usage_limit_until: Option<Timestamp>,
    /// A session was refused for its login, and none has been answered since.
    pub signed_out_since: Option<Timestamp>,
    /// After workers exited before registering, whichever their repository.
    pub backoff: Option<Backoff>,
    /// The latest figure for each window of the subscription.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allowances: Vec<Allowance>,
}

/// What could be learned about live sessions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "observation", rename_all = "snake_case")]
pub enum Census {
    /// Ours are not counted here: they are the open sessions that are `Registered`.
    Registry { others: u32 },
    /// Matched by process name, so it may count too many.
    Degraded { processes: u32 },
    /// No number here, so nobody can mistake it for zero.
    Unobservable { cause: Arc<str> },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repo {
    pub name: RepoName,
    pub held_since: Option<Timestamp>,
    /// Why nothing can launch here, with the fix: offboarded, or a blocker that a launch met and that still stands.
    pub blocker: Option<Arc<str>>,
    pub backoff: Option<Backoff>,
    /// The columns of its board at the last complete read. Whether the board governs is the policy's to say.
    pub board_columns: Option<Vec<Arc<str>>>,
    pub sessions: Vec<OpenSession>,
    /// Items that were dispatched and have not landed, apart from those in the queue.
    pub unfinished: Vec<Unfinished>,
    pub queue: Vec<Queued>,
    /// Its real items whose work has begun and is unfinished, and those that still have a session.
    #[serde(default)]
    pub followed: Vec<Followed>,
}

/// A slot that robot-army holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpenSession {
    pub item: ItemId,
    pub presence: Presence,
    pub kept: bool,
    /// Whether its item is `done`, so that only being kept stops it from retiring.
    pub done: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// Live in the registry.
    Registered,
    /// Claimed, and on its way to the registry.
    Starting,
    /// Its job waits for a node.
    Pending,
    /// Alive and still unregistered long after it started: at a dialog.
    Stuck,
    /// Once registered, and not in the registry now.
    Unlisted,
    Simulated,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfinished {
    pub item: ItemId,
    pub issue: u32,
    pub state: State,
    /// A pull request of its branch is merged, and yet the issue is open.
    pub merged: bool,
}

/// An item in state `ready`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Queued {
    pub id: ItemId,
    pub issue: u32,
    pub title: String,
    pub created_at: Timestamp,
    pub labels: Vec<String>,
    pub held_since: Option<Timestamp>,
    pub arrival: Arrival,
    pub card: Option<Card>,
    pub blocked_by: Option<BlockedBy>,
    /// That of the conversation which it resumes. Any other item has its repository's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentKind>,
}

/// How an item came to be in the queue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arrival {
    /// Never dispatched.
    Fresh,
    /// Dispatched before, so it is unfinished while it waits.
    Retried,
    /// `resume --wait` or `restart --wait`.
    Relaunch {
        requested_at: Timestamp,
        /// Its last try met a passing fault. It then waits out the back-off, or it would try again without pause.
        faulted: bool,
    },
}

impl Repo {
    pub fn new(name: RepoName) -> Self {
        Self {
            name,
            held_since: None,
            blocker: None,
            backoff: None,
            board_columns: None,
            sessions: Vec::new(),
            unfinished: Vec::new(),
            queue: Vec::new(),
            followed: Vec::new(),
        }
    }

    /// The dispatch column, if a board governs the repository.
    pub fn dispatch_column(&self, policy: &RepoPolicy) -> Option<&Arc<str>> {
        let columns = self.board_columns.as_ref().filter(|_| policy.project_ordering)?;
        board::dispatch_column(columns, policy.project_column).ok()
    }
}

impl Queued {
    /// A relaunch that is asked for now, with only what the launch gate looks at.
    pub fn relaunch(id: ItemId, agent: AgentKind, held_since: Option<Timestamp>, now: Timestamp) -> Self {
        Self {
            id,
            issue: 0,
            title: String::new(),
            created_at: now,
            labels: Vec::new(),
            held_since,
            arrival: Arrival::Relaunch { requested_at: now, faulted: false },
            card: None,
            blocked_by: None,
            agent: Some(agent),
        }
    }

    pub fn is_relaunch(&self) -> bool {
        matches!(self.arrival, Arrival::Relaunch { .. })
    }

    /// Its card, if that is in another column than the one that dispatches.
    pub fn parked(&self, dispatch_column: &str) -> Option<&Card> {
        self.card.as_ref().filter(|card| &*card.column != dispatch_column)
    }
}

/// Why some JSON is not a snapshot.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum BadSnapshot {
    #[error("the snapshot is empty or cut short; take it again with `robot-army snapshot`")]
    Truncated,
    #[error("the snapshot has version {0} and this robot-army reads version {VERSION}; upgrade robot-army")]
    Newer(u64),
    #[error("this is not a snapshot: {0}; take one with `robot-army snapshot`")]
    Malformed(String),
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    schema: u64,
    snapshot: T,
}

impl Snapshot {
    /// Reads what `robot-army snapshot` prints, from this release or any earlier one.
    pub fn from_json(json: &str) -> Result<Self, BadSnapshot> {
        #[derive(Deserialize)]
        struct Version {
            schema: u64,
        }
        let json = json.trim_start_matches('\u{feff}');
        let bad = |error: serde_json::Error| {
            if error.is_eof() { BadSnapshot::Truncated } else { BadSnapshot::Malformed(one_line(&error.to_string())) }
        };
        // The version comes first: a newer layout must not be reported as a broken one.
        let Version { schema } = serde_json::from_str(json).map_err(bad)?;
        if schema > VERSION {
            return Err(BadSnapshot::Newer(schema));
        }
        let Envelope::<Self> { snapshot, .. } = serde_json::from_str(json).map_err(bad)?;
        snapshot.check_names().map_err(|twice| BadSnapshot::Malformed(format!("{twice} is listed twice")))?;
        Ok(snapshot)
    }

    /// The JSON that `robot-army decide` reads.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.versioned()).expect("every key is a string")
    }

    /// In the oldest version that can say it.
    pub(crate) fn versioned(&self) -> impl Serialize {
        let Self { policy, accounts, .. } = self;
        let is_unused = |(agent, account): (AgentKind, &Account)| agent.is_default() || *account == Account::default();
        let one_agent = policy.agents().iter().all(AgentKind::is_default)
            && accounts.iter().all(is_unused)
            && self.queued().all(|(_, item)| item.agent.is_none_or(|agent| agent.is_default()));
        let is_new = !policy.hours.is_empty()
            || policy.budget != Budget::default()
            || !one_agent
            || self.sessions().any(|session| session.presence == Presence::Pending);
        let schema = if !is_new { 1 } else { VERSION };
        Envelope { schema, snapshot: self }
    }

    fn check_names(&self) -> Result<(), String> {
        let (mut repos, mut items) = (BTreeSet::new(), BTreeSet::new());
        if let Some(repo) = self.repos.iter().find(|repo| !repos.insert(&repo.name)) {
            return Err(format!("repository {}", repo.name));
        }
        self.queued()
            .find(|(_, item)| !items.insert(item.id))
            .map_or(Ok(()), |(_, item)| Err(format!("item {}", item.id)))
    }

    /// Every queued item with its repository, in no particular order.
    pub(crate) fn queued(&self) -> impl Iterator<Item = (&Repo, &Queued)> {
        self.repos.iter().flat_map(|repo| repo.queue.iter().map(move |item| (repo, item)))
    }

    pub(crate) fn sessions(&self) -> impl Iterator<Item = &OpenSession> {
        self.repos.iter().flat_map(|repo| &repo.sessions)
    }

    pub(crate) fn overspends(&self, agent: AgentKind) -> Arc<[Overspend]> {
        self.policy.budget.overspends(&self.costs, &self.accounts[agent].allowances, self.now).into()
    }

    /// When the decisions may next change with nothing but time passing.
    pub(crate) fn expires_at(&self) -> Option<Timestamp> {
        let of_account = |(agent, account): (AgentKind, &Account)| {
            let overspends: Vec<_> = self.overspends(agent).iter().map(Overspend::until).collect();
            account
                .backoff
                .as_ref()
                .map(|backoff| backoff.until)
                .into_iter()
                .chain(account.usage_limit_until)
                .chain(overspends)
        };
        (self.repos.iter().filter_map(|repo| Some(repo.backoff.as_ref()?.until)))
            .chain(self.accounts.iter().flat_map(of_account))
            .chain(hours::boundaries(&self.policy.hours, self.now, self.local_time))
            .filter(|&time| time > self.now)
            .min()
    }
}
