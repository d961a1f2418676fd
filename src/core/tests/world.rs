//! A snapshot told as a story. An item's id is its issue's number, and a lower number is an older issue.

use super::at;
use crate::core::agent::AgentKind::Claude;
use crate::core::board::Card;
use crate::core::budget::Cost;
use crate::core::decide::{Decision, decide};
use crate::core::harness::{Law, check};
use crate::core::hours::LocalTime;
use crate::core::ids::ItemId;
use crate::core::item::backoff::Backoff;
use crate::core::item::issue::BlockedBy;
use crate::core::item::lifecycle::State;
use crate::core::policy::{Policy, RepoOverrides};
use crate::core::reason::{Gate, Reason};
use crate::core::snapshot::{Arrival, Census, OpenSession, Presence, Queued, Repo, Snapshot, Unfinished};

#[derive(Clone)]
pub struct World(pub Snapshot);

pub fn id(number: u32) -> ItemId {
    ItemId(number.into())
}

pub fn backoff(since: i64, until: i64, probes: bool) -> Option<Backoff> {
    Some(Backoff { since: at(since), until: at(until), fault: "`make deps` exited with code 2".into(), probes })
}

impl World {
    /// An idle machine with room for nine sessions, in any repository.
    pub fn new() -> Self {
        Self(Snapshot {
            now: at(0),
            local_time: LocalTime::default(),
            costs: Vec::new(),
            policy: Policy { max_concurrent_sessions: 9, default_repo_max_sessions: 9, ..Policy::new("me") },
            paused_since: None,
            accounts: Default::default(),
            census: Census::Registry { others: 0 },
            repos: Vec::new(),
        })
    }

    pub fn with(mut self, change: impl FnOnce(&mut Snapshot)) -> Self {
        change(&mut self.0);
        self
    }

    pub fn policy(self, change: impl FnOnce(&mut Policy)) -> Self {
        self.with(|snapshot| change(&mut snapshot.policy))
    }

    pub fn section(self, repo: &str, change: impl FnOnce(&mut RepoOverrides)) -> Self {
        self.policy(|policy| change(policy.repos.entry(repo.parse().unwrap()).or_default()))
    }

    pub fn repo(mut self, name: &str, change: impl FnOnce(&mut Repo)) -> Self {
        let repos = &mut self.0.repos;
        if repos.iter().all(|repo| repo.name.as_str() != name) {
            repos.push(Repo::new(name.parse().unwrap()));
        }
        change(repos.iter_mut().find(|repo| repo.name.as_str() == name).unwrap());
        self
    }

    pub fn item(mut self, number: u32, change: impl FnOnce(&mut Queued)) -> Self {
        change(self.0.repos.iter_mut().flat_map(|repo| &mut repo.queue).find(|item| item.issue == number).unwrap());
        self
    }

    pub fn ready(self, repo: &str, numbers: impl IntoIterator<Item = u32>) -> Self {
        let item = |issue| Queued {
            id: id(issue),
            issue,
            title: format!("Issue {issue}"),
            created_at: at(i64::from(issue) - 86_400),
            labels: ["robot-army".to_owned()].into(),
            held_since: None,
            arrival: Arrival::Fresh,
            card: None,
            blocked_by: None,
            agent: None,
        };
        self.repo(repo, |repo| repo.queue.extend(numbers.into_iter().map(item)))
    }

    pub fn cap(self, cap: u32) -> Self {
        self.policy(|policy| policy.max_concurrent_sessions = cap)
    }

    pub fn repo_cap(self, repo: &str, cap: u32) -> Self {
        self.section(repo, |own| own.max_sessions = Some(cap))
    }

    pub fn census(self, census: Census) -> Self {
        self.with(|snapshot| snapshot.census = census)
    }

    pub fn serial(self) -> Self {
        self.policy(|policy| policy.wait_for_merge = true)
    }

    pub fn hold(self, number: u32) -> Self {
        self.item(number, |item| item.held_since = Some(at(-120)))
    }

    pub fn hold_repo(self, repo: &str) -> Self {
        self.repo(repo, |repo| repo.held_since = Some(at(-180)))
    }

    pub fn retried(self, number: u32) -> Self {
        self.item(number, |item| item.arrival = Arrival::Retried)
    }

    pub fn relaunch(self, number: u32, requested: i64) -> Self {
        self.item(number, |item| item.arrival = Arrival::Relaunch { requested_at: at(requested), faulted: false })
    }

    pub fn session(self, repo: &str, number: u32, presence: Presence) -> Self {
        self.repo(repo, |repo| repo.sessions.push(OpenSession { item: id(number), presence, kept: false, done: false }))
    }

    pub fn kept(self, repo: &str, number: u32, done: bool) -> Self {
        let session = OpenSession { item: id(number), presence: Presence::Registered, kept: true, done };
        self.repo(repo, |repo| repo.sessions.push(session))
    }

    pub fn unfinished(self, repo: &str, issue: u32, state: State) -> Self {
        self.repo(repo, |repo| repo.unfinished.push(Unfinished { item: id(issue), issue, state, merged: false }))
    }

    pub fn board(self, repo: &str) -> Self {
        self.repo(repo, |repo| repo.board_columns = Some(vec!["Backlog".into(), "Ready".into()]))
    }

    pub fn card(self, number: u32, column: &str, position: u32) -> Self {
        self.item(number, |item| item.card = Some(Card { column: column.into(), position }))
    }

    /// Also turns `respect_dependencies` on.
    pub fn blocked(self, number: u32, by: &[&str]) -> Self {
        let issues = by.iter().map(|issue| issue.parse().unwrap()).collect();
        self.policy(|policy| policy.respect_dependencies = true)
            .item(number, |item| item.blocked_by = Some(BlockedBy { issues }))
    }

    /// Item 1 of `o/a`, with a cause for each of these gates.
    pub fn behind(gates: &[Gate]) -> Self {
        gates.iter().fold(Self::new().ready("o/a", [1]), |world, gate| match gate {
            Gate::Paused => world.with(|snapshot| snapshot.paused_since = Some(at(-60))),
            Gate::Held => world.hold(1),
            Gate::NotLabelled => world.item(1, |item| item.labels = [].into()),
            Gate::UsageLimit => world.with(|snapshot| snapshot.accounts[Claude].usage_limit_until = Some(at(900))),
            Gate::OutsideHours => world.policy(|policy| policy.hours = vec!["22:00-07:00".parse().unwrap()]),
            Gate::OverBudget => world
                .policy(|policy| policy.budget.daily_usd = Some(5.0.into()))
                .with(|snapshot| snapshot.costs = vec![Cost { at: at(-3600), usd: 6.25.into() }]),
            Gate::CapacityUnobservable => {
                world.census(Census::Unobservable { cause: "the process table is unreadable".into() })
            }
            Gate::GlobalCap => world.cap(1).session("o/b", 20, Presence::Registered),
            Gate::RepoCap => world.repo_cap("o/a", 1).session("o/a", 21, Presence::Registered),
            Gate::NotOnboarded => world
                .repo("o/a", |repo| repo.blocker = Some("o/a is not onboarded; run `robot-army onboard o/a`".into())),
            Gate::AwaitingMerge => world.serial().unfinished("o/a", 41, State::AwaitingReview),
            Gate::OffColumn => world.board("o/a").card(1, "Backlog", 0),
            Gate::BlockedBy => world.blocked(1, &["o/b#7"]),
            Gate::PreparationFailed => world.repo("o/a", |repo| repo.backoff = backoff(-30, 30, true)),
        })
    }

    /// Every story is also held to the laws.
    pub fn decisions(&self) -> Vec<Decision> {
        assert_eq!(check(&decide, &Law::ALL, &self.0), Ok(()));
        decide(&self.0)
    }

    /// Such as `1 held, 2 go`.
    pub fn queue(&self) -> String {
        let entry =
            |decision: &Decision| format!("{} {}", decision.item(), decision.reason().map_or("go", Reason::code));
        self.decisions().iter().map(entry).collect::<Vec<_>>().join(", ")
    }

    pub fn order(&self) -> Vec<i64> {
        self.decisions().iter().map(|decision| decision.item().0).collect()
    }

    /// Why the last item of the queue waits.
    pub fn message(&self) -> String {
        self.decisions().last().and_then(Decision::reason).expect("it waits").to_string()
    }
}
