//! Every sentence that a waiting item can get, and which reason beats which.

use super::world::{World, backoff};
use super::{at, table};
use crate::core::agent::AgentKind::Claude;
use crate::core::budget::{Allowance, Window};
use crate::core::item::lifecycle::State;
use crate::core::reason::Gate;
use crate::core::snapshot::{Census, Presence, Snapshot};

fn one() -> World {
    World::behind(&[])
}

#[test]
fn each_reason_names_its_fix() {
    let line = |gate: Gate| format!("{}\n  {}\n", gate.code(), World::behind(&[gate]).message());
    pinned!("reasons", Gate::RANKED.map(line).concat());
}

#[test]
fn each_variation_of_a_reason_has_its_words() {
    let awaiting = |state| one().serial().unfinished("o/a", 41, state);
    let merged = |state| awaiting(state).repo("o/a", |repo| repo.unfinished[0].merged = true);
    let many = |last| (42..=last).fold(awaiting(State::Active), |world, n| world.unfinished("o/a", n, State::Active));
    let one_each = || one().policy(|policy| policy.default_repo_max_sessions = 1);
    let used_up = |snapshot: &mut Snapshot| {
        let allowance = |(window, used_percent, resets)| Allowance { window, used_percent, resets_at: at(resets) };
        snapshot.policy.budget.usage_percent = Some(80);
        snapshot.accounts[Claude].allowances =
            [(Window::FiveHour, 80, 600), (Window::Weekly, 93, 90_000)].map(allowance).into();
    };
    let stories = [
        ("a held repository", one().hold_repo("o/a")),
        ("both holds", one().hold_repo("o/a").hold(1)),
        (
            "hours in another time zone",
            World::behind(&[Gate::OutsideHours]).with(|s| s.local_time.offset_seconds = 9 * 3600),
        ),
        ("a spent day and two allowances", World::behind(&[Gate::OverBudget]).with(used_up)),
        ("a kept session", one().cap(2).kept("o/b", 8, false).session("o/b", 9, Presence::Registered)),
        ("slots taken in this pass", one().cap(3).census(Census::Registry { others: 1 }).ready("o/a", [2, 3])),
        ("a rehearsal", one().cap(1).session("o/b", 9, Presence::Simulated)),
        ("a degraded count", one().cap(1).census(Census::Degraded { processes: 2 })),
        ("the default repository cap, taken in this pass", one_each().ready("o/a", [2])),
        ("a kept session of an unfinished item", one_each().kept("o/a", 8, false)),
        ("kept sessions of done items", one_each().kept("o/a", 9, true).kept("o/a", 8, true)),
        ("a session about to retire", one_each().kept("o/a", 9, true).repo("o/a", |r| r.sessions[0].kept = false)),
        ("an item that starts in this pass", one().serial().ready("o/a", [2])),
        ("an active item", awaiting(State::Active)),
        ("a failed item", awaiting(State::Failed)),
        ("an interrupted item", awaiting(State::Interrupted)),
        ("a merge that left the issue open", merged(State::AwaitingReview)),
        ("five unfinished items", many(45)),
        ("seven unfinished items", many(47)),
        ("two dependencies", one().blocked(1, &["o/a#5", "x/y#6"])),
        ("dependencies not read yet", one().blocked(1, &[])),
        ("the machine backing off", one().with(|snapshot| snapshot.accounts[Claude].backoff = backoff(-30, 90, true))),
        ("a probe under way", one().ready("o/a", [2]).repo("o/a", |repo| repo.backoff = backoff(-60, 0, true))),
        ("a dialog and a back-off", World::behind(&[Gate::PreparationFailed]).session("o/a", 9, Presence::Stuck)),
    ];
    pinned!("reason_variations", stories.map(|(story, world)| format!("{story}\n  {}\n", world.message())).concat());
}

#[test]
fn which_reason_beats_which() {
    let number = |gate: Gate| (Gate::RANKED.iter().position(|&other| other == gate).unwrap() + 1).to_string();
    let winner = |a, b| number(World::behind(&[a, b]).decisions()[0].reason().unwrap().gate());
    let mut rows = vec![[String::new(), "against".into()].into_iter().chain(Gate::RANKED.map(number)).collect()];
    for gate in Gate::RANKED {
        let winners = Gate::RANKED.map(|other| if other == gate { ".".into() } else { winner(gate, other) });
        rows.push([number(gate), gate.code().into()].into_iter().chain(winners).collect());
    }
    pinned!("ranking", table(&rows));
}

#[test]
fn other_peoples_text_stays_on_one_printable_line() {
    const RAW: &str = "a\u{1b}[2J\nb\u{202e}";
    for world in [
        one().policy(|policy| policy.label = RAW.into()),
        one().census(Census::Unobservable { cause: RAW.into() }),
        one().repo("o/a", |repo| repo.blocker = Some(RAW.into())),
        one().board("o/a").card(1, RAW, 0),
        World::behind(&[Gate::PreparationFailed]).repo("o/a", |repo| repo.backoff.as_mut().unwrap().fault = RAW.into()),
    ] {
        let message = world.message();
        assert!(message.contains("[2J") && !message.contains(['\u{1b}', '\n', '\u{202e}']), "{message:?}");
    }
}
