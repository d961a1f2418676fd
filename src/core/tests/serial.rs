use super::world::World;
use crate::core::item::lifecycle::State;

fn three() -> World {
    World::new().serial().ready("o/a", [1, 2, 3])
}

#[test]
fn a_dispatch_makes_its_own_repository_unfinished() {
    assert_eq!(three().ready("o/b", [4]).queue(), "1 go, 2 awaiting_merge, 3 awaiting_merge, 4 go");
    assert_eq!(three().section("o/a", |own| own.wait_for_merge = Some(false)).queue(), "1 go, 2 go, 3 go");
}

#[test]
fn a_failed_item_holds_fresh_and_retried_ones_alike() {
    let world = three().retried(2).unfinished("o/a", 9, State::Failed);
    assert_eq!(world.queue(), "1 awaiting_merge, 2 awaiting_merge, 3 awaiting_merge");
}

#[test]
fn a_retried_item_holds_fresh_ones_even_while_it_waits_and_never_itself() {
    assert_eq!(three().retried(3).queue(), "1 awaiting_merge, 2 awaiting_merge, 3 go");
    assert_eq!(three().retried(3).hold(3).queue(), "1 awaiting_merge, 2 awaiting_merge, 3 held");
}

#[test]
fn of_the_retried_items_the_first_that_nothing_else_stops_goes() {
    assert_eq!(three().retried(1).retried(2).retried(3).hold(1).queue(), "1 held, 2 go, 3 awaiting_merge");
}

#[test]
fn a_waiting_relaunch_is_unfinished_and_waits_for_no_merge() {
    assert_eq!(three().retried(1).relaunch(3, -1).hold(3).queue(), "3 held, 1 awaiting_merge, 2 awaiting_merge");
    assert_eq!(three().relaunch(2, -2).relaunch(3, -1).queue(), "2 go, 3 go, 1 awaiting_merge");
}

#[test]
fn a_retried_item_does_not_hold_the_one_that_blocks_it() {
    let world = three().retried(1).blocked(1, &["o/a#3"]);
    assert_eq!(world.queue(), "1 blocked_by, 2 awaiting_merge, 3 go");
    let unheeded = world.hold(1).policy(|policy| policy.respect_dependencies = false);
    assert_eq!(unheeded.queue(), "1 held, 2 awaiting_merge, 3 awaiting_merge");
}

#[test]
fn nor_one_that_blocks_it_by_way_of_another_repository() {
    let world = three().ready("o/b", [4]).retried(1).blocked(1, &["o/b#4"]).blocked(4, &["o/a#3"]);
    assert_eq!(world.queue(), "1 blocked_by, 2 awaiting_merge, 3 go, 4 blocked_by");
}

#[test]
fn a_chain_of_dependencies_ends_at_a_waiting_relaunch() {
    let world = three().ready("o/b", [4]).retried(1).blocked(1, &["o/b#4"]).blocked(4, &["o/a#3"]).relaunch(4, -1);
    assert_eq!(world.queue(), "4 go, 1 blocked_by, 2 awaiting_merge, 3 awaiting_merge");
}

#[test]
fn retried_items_do_not_deadlock_by_holding_each_others_dependencies() {
    let world = World::new().serial().ready("o/a", [1, 3]).ready("o/b", [2, 4]).retried(1).retried(2);
    assert_eq!(world.blocked(1, &["o/b#4"]).blocked(2, &["o/a#3"]).queue(), "1 blocked_by, 2 blocked_by, 3 go, 4 go");
}

#[test]
fn a_retried_item_outside_a_serial_repository_is_no_link_in_a_chain() {
    let world = three().ready("o/b", [4, 5]).section("o/b", |own| own.wait_for_merge = Some(false));
    let world = world.retried(1).blocked(1, &["o/b#4"]).retried(5).blocked(5, &["o/a#3"]);
    assert_eq!(world.queue(), "1 blocked_by, 2 awaiting_merge, 3 awaiting_merge, 4 go, 5 blocked_by");
}

#[test]
fn an_item_that_one_retried_item_lets_through_still_waits_for_another() {
    let world = three().retried(1).blocked(1, &["o/a#3"]).retried(2).hold(2);
    assert_eq!(world.queue(), "1 blocked_by, 2 held, 3 awaiting_merge");
}
