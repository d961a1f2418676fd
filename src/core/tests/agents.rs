//! What holds one agent back holds no other.

use super::at;
use super::rounds::delivery;
use super::world::{World, backoff};
use crate::core::agent::AgentKind::{Claude, Codex};
use crate::core::budget::{Allowance, Window};
use crate::core::feedback::message::{Body, Delivery, Progress};
use crate::core::snapshot::{Account, Snapshot};

/// Item 1 is Claude Code's, and item 2 is Codex's.
fn both(trouble: Account) -> World {
    let world = World::new().ready("o/a", [1]).ready("o/b", [2]).section("o/b", |own| own.agent = Some(Codex));
    world.policy(|policy| policy.budget.usage_percent = Some(80)).with(|snapshot| snapshot.accounts[Codex] = trouble)
}

fn limited() -> Account {
    Account { usage_limit_until: Some(at(900)), ..Account::default() }
}

#[test]
fn each_trouble_of_an_agent_holds_only_its_own_items() {
    let allowances = vec![Allowance { window: Window::Weekly, used_percent: 90, resets_at: at(60) }];
    for (trouble, reason, words) in [
        (limited(), "usage_limit", "the Codex usage limit"),
        (Account { signed_out_since: Some(at(-5)), ..Account::default() }, "preparation_failed", "`codex login`"),
        (Account { backoff: backoff(-5, 5, true), ..Account::default() }, "preparation_failed", "next try"),
        (Account { allowances, ..Account::default() }, "over_budget", "90%"),
    ] {
        let world = both(trouble);
        assert_eq!(world.queue(), format!("1 go, 2 {reason}"));
        assert!(world.message().contains(words), "{}", world.message());
    }
}

#[test]
fn a_conversation_keeps_its_agent_whatever_its_repository_has_now() {
    let resumed = |number, agent| both(limited()).relaunch(number, -1).item(number, |item| item.agent = Some(agent));
    assert_eq!(resumed(1, Codex).queue(), "1 usage_limit, 2 usage_limit");
    assert_eq!(resumed(2, Claude).queue(), "2 go, 1 go");
}

#[test]
fn a_snapshot_with_a_second_agent_is_kept_whole_and_from_releases_that_would_misread_it() {
    let one = || World::behind(&[]);
    for World(snapshot) in [
        one().policy(|policy| policy.agent = Codex),
        one().section("o/b", |own| own.agent = Some(Codex)),
        one().with(|snapshot| snapshot.accounts[Codex] = limited()),
        one().item(1, |item| item.agent = Some(Codex)),
    ] {
        assert!(snapshot.to_json().starts_with(r#"{"schema":2,"#), "{snapshot:?}");
        assert_eq!(Snapshot::from_json(&snapshot.to_json()), Ok(snapshot));
    }
}

#[test]
fn the_users_words_wait_again_if_they_are_left_in_an_agents_queue_and_a_round_is_not_made_twice() {
    let after =
        |kept: bool, body| Progress::Handed(Delivery { kept, ..delivery(!kept) }).after_session(&body, true, at(9));
    assert_eq!(after(true, Body::Tell("hello".into())), Some(Progress::Waiting));
    assert_eq!([false, true].map(|kept| after(kept, Body::Round(Vec::new()))), [None, Some(Progress::Answered(at(9)))]);
}

#[test]
fn codex_has_to_be_woken_after_a_limit_and_stays_off_a_cluster() {
    let abilities = [Claude, Codex].map(|agent| (agent.outlasts_a_limit(), agent.runs_on_a_cluster()));
    assert_eq!(abilities, [(true, true), (false, false)]);
}
