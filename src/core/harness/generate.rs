//! Snapshots that are small enough to read and crowded enough for the rules to meet.
//!
//! Names, numbers and times come from tiny ranges, so that ties and exact boundaries are common.

use jiff::{SignedDuration, Timestamp};
use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::option::weighted as sometimes;
use proptest::prelude::{BoxedStrategy, Just, Strategy, prop_oneof};
use proptest::sample::select;

use crate::core::agent::{AgentKind, PerAgent};
use crate::core::board::Card;
use crate::core::budget::{Allowance, Budget, Cost, Usd, Window};
use crate::core::hours::{LocalTime, Span};
use crate::core::ids::{IssueRef, ItemId, RepoName};
use crate::core::item::backoff::Backoff;
use crate::core::item::issue::BlockedBy;
use crate::core::item::lifecycle::State;
use crate::core::policy::{Order, Policy, RepoOverrides};
use crate::core::snapshot::{Account, Arrival, Census, OpenSession, Presence, Queued, Repo, Snapshot, Unfinished};

/// Sorted without regard to case, which is not their order as bytes.
const REPOS: [&str; 3] = ["acme/api", "Acme/Web", "zed/cli"];
const COLUMNS: [&str; 4] = ["Ready", "Backlog", "Next", "To Do"];
const LONGEST_QUEUE: u32 = 5;
pub(super) const NOW: Timestamp = Timestamp::constant(1_767_268_800, 0);

/// The chances that shape one snapshot.
#[derive(Clone, Copy)]
struct Climate {
    /// Of each thing that stops an item by itself.
    trouble: f64,
    /// Of each thing that makes items wait for one another.
    tangle: f64,
}

/// Any snapshot that the daemon might decide on.
pub fn snapshots() -> impl Strategy<Value = Snapshot> {
    // With one climate, the high reasons would hide the low ones, or two reasons would rarely apply together.
    prop_oneof![
        snapshot(Climate { trouble: 0.03, tangle: 0.2 }),
        snapshot(Climate { trouble: 0.01, tangle: 0.8 }),
        snapshot(Climate { trouble: 0.15, tangle: 0.4 }),
        snapshot(Climate { trouble: 0.35, tangle: 0.4 }),
    ]
}

fn snapshot(climate: Climate) -> BoxedStrategy<Snapshot> {
    let Climate { trouble, .. } = climate;
    let census = (sometimes(trouble / 2.0, Just("no process table")), weighted(0.2), 0..3u32).prop_map(
        |(blind, degraded, count)| match blind {
            Some(cause) => Census::Unobservable { cause: cause.into() },
            None if degraded => Census::Degraded { processes: count },
            None => Census::Registry { others: count },
        },
    );
    let accounts = vec(account(trouble), AgentKind::ALL.len());
    let machine = (sometimes(trouble / 2.0, past()), accounts, census);
    (vec(repo(climate), 1..=REPOS.len()), policy(climate), machine, costs(), select(&[0, 0, 60, -13 * 3600][..]))
        .prop_map(|(repos, mut policy, (paused_since, accounts, census), costs, offset_seconds)| {
            let mut named = Vec::new();
            for (index, (repo, overrides)) in repos.into_iter().enumerate() {
                policy.repos.extend(overrides.map(|overrides| (name(index), overrides)));
                named.push(numbered(repo, index));
            }
            Snapshot {
                now: NOW,
                local_time: LocalTime { offset_seconds, change: None },
                policy,
                costs,
                paused_since,
                accounts: PerAgent::from_fn(|agent| accounts[agent as usize].clone()),
                census,
                repos: named,
            }
        })
        .boxed()
}

/// Gives out names and ids last, so that they stay unique however the snapshot shrinks.
fn numbered(mut repo: Repo, index: usize) -> Repo {
    // Ids fall as repositories and issue numbers rise, so an order by id is never right by luck.
    let id = |issue: u32| ItemId(100 * (REPOS.len() - index) as i64 - i64::from(issue));
    repo.name = name(index);
    for (item, issue) in repo.queue.iter_mut().zip(1..) {
        (item.id, item.issue) = (id(issue), issue);
    }
    for (unfinished, issue) in repo.unfinished.iter_mut().zip(LONGEST_QUEUE + 1..) {
        (unfinished.item, unfinished.issue) = (id(issue), issue);
    }
    for (session, issue) in repo.sessions.iter_mut().zip(LONGEST_QUEUE + 1..) {
        session.item = id(issue);
    }
    repo
}

fn name(index: usize) -> RepoName {
    REPOS[index].parse().expect("the names are valid")
}

pub(super) fn minutes_from_now(minutes: i64) -> Timestamp {
    NOW + SignedDuration::from_mins(minutes)
}

pub(super) fn past() -> impl Strategy<Value = Timestamp> {
    (-4..0i64).prop_map(minutes_from_now)
}

pub(super) fn around_now() -> impl Strategy<Value = Timestamp> {
    (-1..4i64).prop_map(minutes_from_now)
}

/// Roomy, and with the chance `tight` small or zero.
fn cap(tight: f64) -> impl Strategy<Value = u32> {
    sometimes(tight, 0..5u32).prop_map(|cap| cap.unwrap_or(20))
}

fn policy(Climate { trouble, tangle }: Climate) -> BoxedStrategy<Policy> {
    let switches = (weighted(tangle), weighted(0.9), weighted(0.2 + tangle * 0.9), weighted(0.8));
    (cap(0.2 + trouble), cap(0.2 + trouble), select(&Order::ALL[..]), switches, hours(trouble), budget(trouble))
        .prop_map(|(max_concurrent_sessions, default_repo_max_sessions, order, switches, hours, budget)| {
            let (wait_for_merge, project_ordering, respect_dependencies, respect_usage_limit) = switches;
            Policy {
                max_concurrent_sessions,
                default_repo_max_sessions,
                order,
                wait_for_merge,
                project_ordering,
                respect_dependencies,
                respect_usage_limit,
                hours,
                budget,
                ..Policy::new("me")
            }
        })
        .boxed()
}

/// Now is noon UTC on a Thursday.
fn hours(chance: f64) -> impl Strategy<Value = Vec<Span>> {
    let spans = &["12:01-13:00", "11:00-12:01", "thu 22:00-12:30", "wed 22:00-12:30", "sat,sun", "thu 11:00-12:00"];
    let span = select(&spans[..]).prop_map(|span| span.parse().expect("the spans are valid"));
    sometimes(chance, vec(span, 1..3)).prop_map(Option::unwrap_or_default)
}

fn budget(chance: f64) -> impl Strategy<Value = Budget> {
    (sometimes(chance, (1..4u64).prop_map(Usd)), sometimes(chance, 79..82u32))
        .prop_map(|(daily_usd, usage_percent)| Budget { daily_usd, usage_percent, item_usd: None })
}

fn costs() -> impl Strategy<Value = Vec<Cost>> {
    let cost = (select(&[0, -60, 1 - 24 * 60, -24 * 60][..]), 0..3u64)
        .prop_map(|(minutes, usd)| Cost { at: minutes_from_now(minutes), usd: Usd(usd) });
    vec(cost, 0..4)
}

fn account(trouble: f64) -> BoxedStrategy<Account> {
    let allowance = (select(&[Window::FiveHour, Window::Weekly][..]), 79..82u32, around_now())
        .prop_map(|(window, used_percent, resets_at)| Allowance { window, used_percent, resets_at });
    (sometimes(trouble, around_now()), sometimes(trouble / 4.0, past()), backoff(trouble), vec(allowance, 0..3))
        .prop_map(|(usage_limit_until, signed_out_since, backoff, allowances)| Account {
            usage_limit_until,
            signed_out_since,
            backoff,
            allowances,
        })
        .boxed()
}

/// Mostly none, which leaves the choice to what stands above.
pub(super) fn agent() -> impl Strategy<Value = Option<AgentKind>> {
    sometimes(0.3, select(&AgentKind::ALL[..]))
}

fn overrides() -> BoxedStrategy<RepoOverrides> {
    let switch = || sometimes(0.3, weighted(0.5));
    let column = sometimes(0.3, select(&["Next", "backlog", "Missing"][..]));
    (sometimes(0.4, 0..4u32), sometimes(0.7, -1..2i32), switch(), switch(), switch(), column, agent())
        .prop_map(|(max_sessions, priority, wait_for_merge, project_ordering, respect_dependencies, column, agent)| {
            RepoOverrides {
                agent,
                max_sessions,
                priority,
                wait_for_merge,
                project_ordering,
                respect_dependencies,
                project_column: column.map(str::to_owned),
                ..RepoOverrides::default()
            }
        })
        .boxed()
}

fn backoff(chance: f64) -> BoxedStrategy<Option<Backoff>> {
    // One that begins after now is what a clock that was set back leaves behind.
    let backoff = (-3..2i64, 0..5i64, weighted(0.5)).prop_map(|(since, length, probes)| Backoff {
        since: minutes_from_now(since),
        until: minutes_from_now(since + length),
        fault: "a step failed".into(),
        probes,
    });
    sometimes(chance, backoff).boxed()
}

fn repo(climate: Climate) -> BoxedStrategy<(Repo, Option<RepoOverrides>)> {
    use Presence::{Pending, Registered, Simulated, Starting, Stuck, Unlisted};
    use State::{Active, AwaitingReview, Dispatching, Failed, Interrupted};
    let Climate { trouble, .. } = climate;
    let presence = select(&[Registered, Registered, Starting, Simulated, Unlisted, Stuck, Pending][..]);
    let session = (presence, weighted(0.3), weighted(0.3)).prop_map(|(presence, kept, done)| OpenSession {
        item: ItemId(0),
        presence,
        kept,
        done,
    });
    let unfinished = (select(&[Active, Dispatching, AwaitingReview, Interrupted, Failed][..]), weighted(0.2))
        .prop_map(|(state, merged)| Unfinished { item: ItemId(0), issue: 0, state, merged });
    // With all four, `Ready` and `To Do` both qualify and the board governs only if a column is named.
    let columns = select(&[3, 3, 3, 4][..]).prop_map(|count| COLUMNS[..count].iter().map(|&c| c.into()).collect());
    (
        vec(queued(climate), 0..=LONGEST_QUEUE as usize),
        sometimes(0.3 + trouble, vec(session, 1..3)),
        sometimes(0.1 + trouble, vec(unfinished, 1..3)),
        sometimes(0.4, columns),
        (sometimes(trouble / 2.0, past()), weighted(trouble), backoff(0.05 + trouble)),
        sometimes(0.5, overrides()),
    )
        .prop_map(|(queue, sessions, unfinished, board_columns, (held_since, blocked, backoff), overrides)| {
            let repo = Repo {
                name: name(0),
                held_since,
                blocker: blocked.then(|| "the clone is missing".into()),
                backoff,
                board_columns,
                sessions: sessions.unwrap_or_default(),
                unfinished: unfinished.unwrap_or_default(),
                queue,
                followed: Vec::new(),
            };
            (repo, overrides)
        })
        .boxed()
}

fn queued(Climate { trouble, tangle }: Climate) -> BoxedStrategy<Queued> {
    let labels = (weighted(trouble), weighted(0.2)).prop_map(|choice| match choice {
        (false, false) => vec!["robot-army".to_owned()],
        (false, true) => vec!["bug".to_owned(), "Robot-Army".to_owned()],
        (true, false) => Vec::new(),
        (true, true) => vec!["robot-army-later".to_owned()],
    });
    let relaunch =
        (past(), weighted(0.3)).prop_map(|(requested_at, faulted)| Arrival::Relaunch { requested_at, faulted });
    let arrival = (sometimes(0.1, relaunch), weighted(tangle / 2.0))
        .prop_map(|(relaunch, retried)| relaunch.unwrap_or(if retried { Arrival::Retried } else { Arrival::Fresh }));
    let card = (select(&[0, 0, 0, 1, 2][..]), 0..8u32)
        .prop_map(|(column, position)| Card { column: COLUMNS[column].into(), position });
    let dependency =
        (select(&[0, 0, 1, 2][..]), 1..=LONGEST_QUEUE).prop_map(|(repo, number)| IssueRef { repo: name(repo), number });
    let blocked_by = vec(dependency, 0..4).prop_map(|issues| BlockedBy { issues });
    (
        past(),
        labels,
        sometimes(trouble / 2.0, past()),
        arrival,
        sometimes(0.7, card),
        sometimes(tangle * 0.6, blocked_by),
        agent(),
    )
        .prop_map(|(created_at, labels, held_since, arrival, card, blocked_by, agent)| Queued {
            agent,
            id: ItemId(0),
            issue: 0,
            title: String::new(),
            created_at,
            labels,
            held_since,
            arrival,
            card,
            blocked_by,
        })
        .boxed()
}
