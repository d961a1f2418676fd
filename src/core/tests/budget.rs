//! When a budget is reached, and when it lifts.

use super::at;
use super::world::World;
use crate::core::agent::AgentKind::Claude;
use crate::core::budget::{Allowance, Cost, Usd, Window};

const HOUR: i64 = 3600;

/// With a limit of ten dollars, after costs of so many dollars so many hours ago.
fn after(costs: &[(f64, i64)]) -> World {
    let cost = |&(dollars, hours): &(f64, i64)| Cost { at: at(-hours * HOUR), usd: dollars.into() };
    World::behind(&[])
        .policy(|policy| policy.budget.daily_usd = Some(10.0.into()))
        .with(|snapshot| snapshot.costs = costs.iter().map(cost).collect())
}

#[test]
fn a_day_of_costs_holds_the_queue_until_enough_of_them_are_older() {
    for (costs, lifts_in) in [
        (&[(9.999_999, 1)][..], None),
        (&[(6.0, 24), (4.0, 1)], None),
        (&[(6.0, 23), (4.0, 1)], Some(1)),
        (&[(6.0, 2), (1.0, 23), (5.0, 20)], Some(4)),
        (&[(1.0, 20), (12.0, 0)], Some(24)),
    ] {
        let world = after(costs);
        assert_eq!(world.queue(), if lifts_in.is_some() { "1 over_budget" } else { "1 go" }, "{costs:?}");
        assert_eq!(world.0.expires_at(), lifts_in.map(|hours| at(hours * HOUR)), "{costs:?}");
    }
}

#[test]
fn an_allowance_holds_the_queue_from_its_limit_until_it_resets() {
    let queue = |used_percent, resets| {
        let allowance = Allowance { window: Window::Weekly, used_percent, resets_at: at(resets) };
        let world = World::behind(&[]).policy(|policy| policy.budget.usage_percent = Some(80));
        world.with(|snapshot| snapshot.accounts[Claude].allowances = vec![allowance]).queue()
    };
    assert_eq!([queue(79, 1), queue(80, 1), queue(100, 0)], ["1 go", "1 over_budget", "1 go"]);
}

#[test]
fn the_users_own_verbs_pass_a_spent_budget() {
    let world = after(&[(10.0, 1)]).ready("o/a", [2, 3]).retried(2).relaunch(3, -5);
    assert_eq!(world.queue(), "3 go, 1 over_budget, 2 go");
}

#[test]
fn dollars_survive_json_and_nonsense_is_nothing() {
    let read = |json| serde_json::from_str::<Usd>(json).unwrap();
    assert_eq!([read("6.25"), read("0.0288"), read("50"), read("-1")], [6_250_000, 28_800, 50_000_000, 0].map(Usd));
    assert_eq!(serde_json::to_string(&Usd(28_800)).unwrap(), "0.0288");
}
