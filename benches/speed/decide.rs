//! `decide` against itself with ten times as many items.

use std::collections::BTreeSet;
use std::hint::black_box;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use robot_army::{Snapshot, decide};
use serde::Serialize;
use serde_json::{Value, json};

use crate::Result;
use crate::measure::{ensure, interleaved, time};
use crate::table::Line;

const REPOS: usize = 250;
const ITEMS: usize = 10_000;
const ROUNDS: usize = 51;
const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const COLUMNS: [&str; 3] = ["Backlog", "Ready", "In review"];

/// With a full machine nearly every item waits for the cap. With room, each meets the rules that rank below it.
const CASES: [(&str, &str, usize, &[&str]); 2] = [
    ("oldest-first", "full", 40, &["held", "not_labelled", "global_cap"]),
    (
        "repo-priority",
        "room",
        1000,
        &["held", "not_labelled", "repo_cap", "awaiting_merge", "off_column", "blocked_by"],
    ),
];

pub fn measure() -> Result<Vec<Line>> {
    let mut lines = Vec::new();
    for (order, machine, cap, reasons) in CASES {
        let (items, many) = (items(ITEMS), items(ITEMS * 10));
        let (small, large) = (snapshot(&items, order, cap)?, snapshot(&many, order, cap)?);
        for (snapshot, count) in [(&small, items.len()), (&large, many.len())] {
            check(snapshot, count, reasons)?;
        }
        let [ours, tenfold] = interleaved(ROUNDS, [&mut || warm(&small), &mut || warm(&large)])?;
        lines.push(Line::ratio(format!("100,000 items, {order}, {machine}"), tenfold, ("10,000 items", ours), 13.0));
    }
    Ok(lines)
}

/// The second of two runs. The large queue empties the caches, which would flatter it beside the small one.
fn warm(snapshot: &Snapshot) -> Result<Duration> {
    black_box(decide(snapshot));
    time(|| Ok(decide(black_box(snapshot))))
}

/// What a snapshot holds of a queued item.
#[derive(Serialize)]
struct Item {
    id: usize,
    issue: usize,
    title: String,
    created_at: Timestamp,
    labels: Vec<String>,
    held_since: Option<Timestamp>,
    arrival: &'static str,
    card: Option<Card>,
    blocked_by: Option<Value>,
}

#[derive(Serialize)]
struct Card {
    column: &'static str,
    position: usize,
}

fn name(repo: usize) -> String {
    format!("acme/service-{repo:03}")
}

/// SplitMix64's output function: the same scatter on every run and in every release of Rust.
fn scatter(seed: usize, below: usize) -> usize {
    let mut bits = (seed as u64).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    ((bits ^ (bits >> 31)) % below as u64) as usize
}

/// A year of issues, repository by repository and each in order of age, as the store gives them.
fn items(count: usize) -> Vec<Item> {
    let of_repo = |repo| {
        let mut ages: Vec<usize> = (0..count / REPOS).map(|n| scatter(repo * count + n, 365 * 86_400)).collect();
        ages.sort_unstable();
        ages.into_iter().rev().zip(1..).map(move |(age, issue)| item(repo, issue, count / REPOS, age))
    };
    (0..REPOS).flat_map(of_repo).collect()
}

/// Half have a second label, a twentieth are blocked, and a few are held, unlabelled or retried.
fn item(repo: usize, issue: usize, issues: usize, age: usize) -> Item {
    let id = repo * issues + issue;
    let percent = scatter(id, 100);
    let labels: &[&str] = match percent {
        0..2 => &["bug"],
        2..50 => &["bug", "robot-army"],
        _ => &["robot-army"],
    };
    let card = Card { column: COLUMNS[scatter(id * 3, 3)], position: scatter(id * 5, issues * 4) };
    let dependencies = || json!({"issues": [{"repo": name(repo), "number": 1 + scatter(id * 13, issues)}]});
    Item {
        id,
        issue,
        title: format!("Handle the case that report {issue} describes"),
        created_at: NOW - SignedDuration::from_secs(age as i64),
        labels: labels.iter().map(|&label| label.to_owned()).collect(),
        held_since: (2..5).contains(&percent).then_some(NOW),
        arrival: if scatter(id * 11, 100) == 0 { "retried" } else { "fresh" },
        card: (has_board(repo) && scatter(id * 7, 10) > 0).then_some(card),
        blocked_by: (6..11).contains(&percent).then(dependencies),
    }
}

fn has_board(repo: usize) -> bool {
    repo.is_multiple_of(3)
}

fn snapshot(items: &[Item], order: &str, cap: usize) -> Result<Snapshot> {
    let each = items.len() / REPOS;
    // As text at once: a tree of 100,000 values would leave the heap in a state that no daemon meets.
    let repos: Vec<_> = items.chunks(each).enumerate().map(|(index, queue)| repo(index, queue).to_string()).collect();
    let section =
        |index: usize| (name(index), json!({"priority": scatter(index, 5), "wait_for_merge": index % 10 == 5}));
    let policy = json!({
        "author": "octo", "label": "robot-army", "max_concurrent_sessions": cap, "retire_idle_seconds": 1800,
        "order": order, "default_repo_max_sessions": 2, "wait_for_merge": false, "project_ordering": true,
        "respect_dependencies": true, "respect_usage_limit": true,
        "repos": (0..REPOS).step_by(5).map(section).collect::<Value>(),
    });
    let census = json!({"observation": "registry", "others": 1});
    let fields = format!(r#""now": "{NOW}", "policy": {policy}, "census": {census}, "repos": [{}]"#, repos.join(","));
    Ok(Snapshot::from_json(&format!(r#"{{"schema": 1, "snapshot": {{{fields}}}}}"#))?)
}

/// A third have a board, a tenth a session, another tenth wait for a merge, and a few are held.
fn repo(index: usize, queue: &[Item]) -> Value {
    let other = 1_000_000 + index;
    let session = json!({"item": other, "presence": "registered", "kept": false, "done": false});
    let unfinished = json!({"item": other, "issue": 9998, "state": "awaiting_review", "merged": false});
    json!({
        "name": name(index),
        "held_since": (index % 50 == 7).then_some(NOW),
        "board_columns": has_board(index).then_some(COLUMNS),
        "sessions": Vec::from_iter(index.is_multiple_of(10).then_some(session)),
        "unfinished": Vec::from_iter((index % 10 == 5).then_some(unfinished)),
        "queue": queue,
    })
}

fn check(snapshot: &Snapshot, items: usize, reasons: &[&str]) -> Result<()> {
    let decisions = decide(snapshot);
    let codes: BTreeSet<Option<&str>> = decisions.iter().map(|decision| Some(decision.reason()?.code())).collect();
    let mixed = codes.contains(&None) && reasons.iter().all(|&reason| codes.contains(&Some(reason)));
    ensure(decisions.len() == items && mixed, || format!("{} decisions, with reasons {codes:?}", decisions.len()))
}
