use super::at;
use super::world::{World, backoff, id};
use crate::core::agent::AgentKind::Claude;
use crate::core::decide::{launch_gate, why};
use crate::core::reason::{Gate, Reason};
use crate::core::snapshot::{Arrival, Census, Presence, Queued};

fn two_repos() -> World {
    World::new().ready("o/a", [1, 2]).ready("o/b", [3])
}

fn codes(reasons: &[Reason]) -> String {
    reasons.iter().map(Reason::code).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_waiting_item_keeps_its_position_and_delays_no_other() {
    assert_eq!(two_repos().cap(1).hold(1).queue(), "1 held, 2 go, 3 global_cap");
    assert_eq!(two_repos().hold_repo("o/a").queue(), "1 held, 2 held, 3 go");
}

#[test]
fn each_dispatch_takes_a_machine_slot_and_a_repository_slot() {
    assert_eq!(two_repos().cap(2).queue(), "1 go, 2 go, 3 global_cap");
    assert_eq!(two_repos().cap(2).repo_cap("o/a", 1).queue(), "1 go, 2 repo_cap, 3 go");
}

#[test]
fn other_peoples_sessions_count_and_a_cap_below_the_count_only_withholds() {
    let beside = |others| two_repos().cap(3).census(Census::Registry { others }).queue();
    assert_eq!(beside(2), "1 go, 2 global_cap, 3 global_cap");
    assert_eq!(beside(7), "1 global_cap, 2 global_cap, 3 global_cap");
}

#[test]
fn the_label_is_compared_without_case_at_every_decision() {
    let wanting = |label: &str| World::behind(&[]).policy(|policy| policy.label = label.into()).queue();
    assert_eq!(wanting("ROBOT-Army"), "1 go");
    assert_eq!(wanting("robot"), "1 not_labelled");
}

#[test]
fn a_usage_limit_ends_at_its_reset_and_can_be_turned_off() {
    let limited = || World::behind(&[Gate::UsageLimit]);
    assert_eq!(limited().with(|snapshot| snapshot.now = at(899)).queue(), "1 usage_limit");
    assert_eq!(limited().with(|snapshot| snapshot.now = at(900)).queue(), "1 go");
    assert_eq!(limited().policy(|policy| policy.respect_usage_limit = false).queue(), "1 go");
}

#[test]
fn dependencies_count_only_where_they_are_respected() {
    let world = two_repos().blocked(1, &["o/c#9"]).blocked(3, &["o/c#9"]);
    assert_eq!(world.section("o/a", |own| own.respect_dependencies = Some(false)).queue(), "1 go, 2 go, 3 blocked_by");
}

#[test]
fn a_repository_backs_off_alone_and_then_one_item_probes() {
    let backing_off = |until, probes| two_repos().repo("o/a", |repo| repo.backoff = backoff(-60, until, probes));
    assert_eq!(backing_off(1, false).queue(), "1 preparation_failed, 2 preparation_failed, 3 go");
    assert_eq!(backing_off(0, false).queue(), "1 go, 2 go, 3 go");
    assert_eq!(backing_off(0, true).queue(), "1 go, 2 preparation_failed, 3 go");
    let probing = backing_off(0, true).session("o/a", 9, Presence::Starting);
    assert_eq!(probing.queue(), "1 preparation_failed, 2 preparation_failed, 3 go");
}

#[test]
fn a_machine_that_backed_off_has_one_probe_for_all_repositories() {
    let world = two_repos().with(|snapshot| snapshot.accounts[Claude].backoff = backoff(-60, 0, true));
    assert_eq!(world.queue(), "1 go, 2 preparation_failed, 3 preparation_failed");
    assert!(!world.session("o/c", 9, Presence::Starting).queue().contains("go"));
}

#[test]
fn a_launch_stuck_at_a_dialog_stops_its_own_repository() {
    let world = two_repos().session("o/a", 9, Presence::Stuck);
    assert_eq!(world.queue(), "1 preparation_failed, 2 preparation_failed, 3 go");
}

#[test]
fn work_already_begun_meets_only_the_launch_gate() {
    let mut stopping = Vec::new();
    for gate in Gate::RANKED {
        let world = World::behind(&[gate]).relaunch(1, -5);
        let (repo, item) = world.0.queued().next().unwrap();
        let refusals = launch_gate(&world.0, &repo.name, &Queued::relaunch(item.id, Claude, item.held_since, at(0)));
        assert_eq!(refusals.first(), world.decisions()[0].reason(), "the gate uses the queue's own words");
        stopping.extend(refusals);
    }
    assert_eq!(codes(&stopping), "paused held usage_limit capacity_unobservable global_cap repo_cap");
}

#[test]
fn the_launch_gate_does_not_wait_its_turn_and_lists_all_that_force_would_pass() {
    let gate = |world: World| {
        codes(&launch_gate(&world.0, &"O/B".parse().unwrap(), &Queued::relaunch(id(9), Claude, None, at(0))))
    };
    assert_eq!(gate(two_repos().cap(1).hold_repo("o/a")), "");
    assert_eq!(gate(two_repos().cap(0).hold_repo("o/b")), "held global_cap");
}

#[test]
fn a_relaunch_whose_own_try_met_a_fault_waits_out_the_back_off_and_nothing_else() {
    let faulted = |item: &mut Queued| {
        item.arrival = Arrival::Relaunch { requested_at: at(-5), faulted: true };
    };
    assert_eq!(World::behind(&[Gate::PreparationFailed]).item(1, faulted).queue(), "1 preparation_failed");
    assert_eq!(World::behind(&[Gate::NotLabelled]).item(1, faulted).queue(), "1 go");
}

#[test]
fn why_lists_every_reason_at_the_items_turn() {
    let world = two_repos().cap(1).repo_cap("o/a", 1).hold(2);
    let reasons = |number| why(&world.0, id(number)).as_deref().map(codes);
    assert_eq!(reasons(1).unwrap(), "");
    assert_eq!(reasons(2).unwrap(), "held global_cap repo_cap");
    assert_eq!(reasons(4), None);
}

#[test]
fn decisions_expire_at_the_next_deadline_that_lies_ahead() {
    let world = two_repos().repo("o/a", |repo| repo.backoff = backoff(-60, 0, false));
    assert_eq!(world.0.expires_at(), None);
    let world = world.with(|snapshot| snapshot.accounts[Claude].usage_limit_until = Some(at(30)));
    assert_eq!(world.0.expires_at(), Some(at(30)));
    let world = world.with(|snapshot| snapshot.accounts[Claude].backoff = backoff(-60, 20, true));
    assert_eq!(world.0.expires_at(), Some(at(20)));
    assert_eq!(world.repo("o/b", |repo| repo.backoff = backoff(-60, 10, true)).0.expires_at(), Some(at(10)));
}
