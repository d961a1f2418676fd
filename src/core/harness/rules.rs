//! Each rule, stated a second time: slowly, from the snapshot's fields alone.
//!
//! Nothing here may call the code that it checks, or a mistake there would be made here too.

use crate::core::decide::Decision;
use crate::core::hours::Span;
use crate::core::ids::ItemId;
use crate::core::item::backoff::Backoff;
use crate::core::policy::RepoOverrides;
use crate::core::reason::Gate;
use crate::core::snapshot::{Account, Arrival, Census, Presence, Queued, Repo, Snapshot};

/// Highest first.
pub const RANKING: &[Gate] = &[
    Gate::Paused,
    Gate::Held,
    Gate::NotLabelled,
    Gate::OutsideHours,
    Gate::UsageLimit,
    Gate::OverBudget,
    Gate::CapacityUnobservable,
    Gate::GlobalCap,
    Gate::RepoCap,
    Gate::NotOnboarded,
    Gate::AwaitingMerge,
    Gate::OffColumn,
    Gate::BlockedBy,
    Gate::PreparationFailed,
];

/// A queued item in its surroundings.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub snapshot: &'a Snapshot,
    pub repo: &'a Repo,
    pub item: &'a Queued,
}

/// One decision, with the items that were dispatched ahead of it.
pub struct Turn<'a> {
    pub entry: Entry<'a>,
    pub decision: &'a Decision,
    pub started: Vec<Entry<'a>>,
}

pub fn entries(snapshot: &Snapshot) -> impl Iterator<Item = Entry<'_>> {
    snapshot.repos.iter().flat_map(move |repo| repo.queue.iter().map(move |item| Entry { snapshot, repo, item }))
}

pub fn entry(snapshot: &Snapshot, id: ItemId) -> Option<Entry<'_>> {
    entries(snapshot).find(|entry| entry.item.id == id)
}

/// A decision about an item that is not queued is left out. The first law reports it.
pub fn turns<'a>(snapshot: &'a Snapshot, decisions: &'a [Decision]) -> Vec<Turn<'a>> {
    let (mut turns, mut started) = (Vec::new(), Vec::new());
    for decision in decisions {
        let Some(entry) = entry(snapshot, decision.item()) else { continue };
        turns.push(Turn { entry, decision, started: started.clone() });
        started.extend(decision.reason().is_none().then_some(entry));
    }
    turns
}

/// Every session on the machine, or None if they cannot be counted.
pub fn running(snapshot: &Snapshot) -> Option<u64> {
    let open: usize = snapshot.repos.iter().map(|repo| repo.sessions.len()).sum();
    match snapshot.census {
        Census::Registry { others: rest } | Census::Degraded { processes: rest } => Some(u64::from(rest) + open as u64),
        Census::Unobservable { .. } => None,
    }
}

/// By the minute of the week that the clock shows. No generated snapshot is near a change to summer time.
fn is_outside_hours(Snapshot { now, local_time, policy, .. }: &Snapshot) -> bool {
    const DAY: i64 = 24 * 60;
    let since_a_monday = (now.as_second() + i64::from(local_time.offset_seconds)) / 60 - 4 * DAY;
    let has_now = |span: &Span| {
        (0..).zip(span.days).any(|(day, on)| on && span.minutes.contains(&((since_a_monday - day * DAY) % (7 * DAY))))
    };
    !policy.hours.is_empty() && !policy.hours.iter().any(has_now)
}

pub fn is_over_budget(Snapshot { now, policy, costs, .. }: &Snapshot, account: &Account) -> bool {
    let of_today = costs.iter().filter(|cost| now.duration_since(cost.at).as_secs() < 24 * 60 * 60);
    let spent: u64 = of_today.map(|cost| cost.usd.0).sum();
    let used = account.allowances.iter().filter(|window| *now < window.resets_at).map(|window| window.used_percent);
    policy.budget.daily_usd.is_some_and(|limit| spent >= limit.0)
        || policy.budget.usage_percent.is_some_and(|limit| used.max() >= Some(limit))
}

/// Whether a chain of one or more `waits_for` steps leads from one item to another.
pub fn leads_to(from: Entry, to: Entry, waits_for: &dyn Fn(Entry, Entry) -> bool) -> bool {
    let (mut frontier, mut unseen): (_, Vec<Entry>) = (vec![from], entries(from.snapshot).collect());
    while let Some(waiter) = frontier.pop() {
        frontier.extend(unseen.extract_if(.., |other| waits_for(waiter, *other)));
    }
    unseen.iter().all(|other| other.item.id != to.item.id)
}

impl<'a> Entry<'a> {
    /// The repository's own value of a setting.
    pub fn own<T>(self, setting: impl Fn(&'a RepoOverrides) -> Option<T>) -> Option<T> {
        self.snapshot.policy.repos.get(&self.repo.name).and_then(setting)
    }

    pub fn account(self) -> &'a Account {
        &self.snapshot.accounts[self.item.agent.or(self.own(|own| own.agent)).unwrap_or(self.snapshot.policy.agent)]
    }

    pub fn repo_cap(self) -> usize {
        self.own(|own| own.max_sessions).unwrap_or(self.snapshot.policy.default_repo_max_sessions) as usize
    }

    pub fn is_serial(self) -> bool {
        self.own(|own| own.wait_for_merge).unwrap_or(self.snapshot.policy.wait_for_merge)
    }

    pub fn is_relaunch(self) -> bool {
        !matches!(self.item.arrival, Arrival::Fresh | Arrival::Retried)
    }

    pub fn shares_repo(self, other: Entry) -> bool {
        self.repo.name == other.repo.name
    }

    /// The column that dispatches, if a board governs.
    pub fn dispatch_column(self) -> Option<&'a str> {
        let columns = self.repo.board_columns.as_ref()?.iter().map(|column| &**column);
        let wanted = match self.own(|own| own.project_column.as_deref()) {
            Some(named) => vec![named],
            None => vec!["Ready", "Todo", "To do"],
        };
        let found: Vec<&str> = columns.filter(|c| wanted.iter().any(|name| name.eq_ignore_ascii_case(c))).collect();
        let ordering = self.own(|own| own.project_ordering).unwrap_or(self.snapshot.policy.project_ordering);
        (ordering && found.len() == 1).then(|| found[0])
    }

    pub fn is_parked(self) -> bool {
        self.dispatch_column().zip(self.item.card.as_ref()).is_some_and(|(column, card)| *column != *card.column)
    }

    fn is_blocked(self) -> bool {
        let respected = self.own(|own| own.respect_dependencies).unwrap_or(self.snapshot.policy.respect_dependencies);
        respected && !self.is_relaunch() && self.item.blocked_by.is_some()
    }

    pub fn is_blocked_by(self, other: Entry) -> bool {
        let mut dependencies = self.item.blocked_by.iter().flat_map(|blocked_by| &blocked_by.issues);
        dependencies.any(|issue| issue.number == other.item.issue && issue.repo == other.repo.name) && self.is_blocked()
    }

    /// Whether `other` is a retried item that holds this fresh one, exceptions aside.
    fn yields_to(self, other: Entry) -> bool {
        (self.item.arrival, other.item.arrival) == (Arrival::Fresh, Arrival::Retried)
            && self.shares_repo(other)
            && self.is_serial()
    }

    fn awaits_a_merge(self, started: &[Entry]) -> bool {
        let needs_this = |other: Entry| leads_to(other, self, &|a, b| a.is_blocked_by(b) || a.yields_to(b));
        let holds_this = |other: Entry| {
            (other.is_relaunch() && self.shares_repo(other)) || (self.yields_to(other) && !needs_this(other))
        };
        self.is_serial()
            && (!self.repo.unfinished.is_empty()
                || started.iter().any(|&other| self.shares_repo(other))
                || entries(self.snapshot).any(holds_this))
    }

    fn is_set_back(self, started: &[Entry]) -> bool {
        let Self { snapshot, repo, .. } = self;
        let has = |repo: &Repo, presence| repo.sessions.iter().any(|session| session.presence == presence);
        let waits = |backoff: &Option<Backoff>, probe_under_way: bool| {
            backoff.as_ref().is_some_and(|backoff| {
                (backoff.since <= snapshot.now && snapshot.now < backoff.until) || (backoff.probes && probe_under_way)
            })
        };
        let launching_here = has(repo, Presence::Starting) || started.iter().any(|&other| self.shares_repo(other));
        let launching = !started.is_empty() || snapshot.repos.iter().any(|repo| has(repo, Presence::Starting));
        self.account().signed_out_since.is_some()
            || has(repo, Presence::Stuck)
            || waits(&repo.backoff, launching_here)
            || waits(&self.account().backoff, launching)
    }

    /// Whether a gate stops this item once the `started` ones have been dispatched.
    pub fn meets(self, gate: Gate, started: &[Entry]) -> bool {
        let Self { snapshot, repo, item } = self;
        let policy = &snapshot.policy;
        let new_work = !self.is_relaunch();
        match gate {
            Gate::Paused => snapshot.paused_since.is_some(),
            Gate::Held => item.held_since.is_some() || repo.held_since.is_some(),
            Gate::NotLabelled => {
                new_work && item.labels.iter().all(|label| label.to_lowercase() != policy.label.to_lowercase())
            }
            Gate::UsageLimit => policy.respect_usage_limit && Some(snapshot.now) < self.account().usage_limit_until,
            Gate::OutsideHours => item.arrival == Arrival::Fresh && is_outside_hours(snapshot),
            Gate::OverBudget => item.arrival == Arrival::Fresh && is_over_budget(snapshot, self.account()),
            Gate::CapacityUnobservable => running(snapshot).is_none(),
            Gate::GlobalCap => running(snapshot)
                .is_some_and(|running| running + started.len() as u64 >= policy.max_concurrent_sessions.into()),
            Gate::RepoCap => {
                repo.sessions.len() + started.iter().filter(|&&other| self.shares_repo(other)).count()
                    >= self.repo_cap()
            }
            Gate::NotOnboarded => new_work && repo.blocker.is_some(),
            Gate::AwaitingMerge => new_work && self.awaits_a_merge(started),
            Gate::OffColumn => new_work && self.is_parked(),
            Gate::BlockedBy => self.is_blocked(),
            Gate::PreparationFailed => {
                !matches!(item.arrival, Arrival::Relaunch { faulted: false, .. }) && self.is_set_back(started)
            }
        }
    }

    /// Every gate that stops it, highest first.
    pub fn gates(self, started: &[Entry]) -> impl Iterator<Item = Gate> {
        RANKING.iter().copied().filter(move |&gate| self.meets(gate, started))
    }
}
