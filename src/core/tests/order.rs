use jiff::{SignedDuration, Timestamp};

use super::at;
use super::world::World;
use crate::core::policy::Order;

fn interleaved() -> World {
    World::new().ready("o/a", [1, 3, 5]).ready("o/b", [2, 4]).ready("o/c", [6])
}

fn prioritised() -> World {
    interleaved().section("o/a", |own| own.priority = Some(-1)).section("o/c", |own| own.priority = Some(5))
}

#[test]
fn oldest_first_ignores_priority() {
    assert_eq!(prioritised().order(), [1, 2, 3, 4, 5, 6]);
}

#[test]
fn a_tie_goes_by_repository_without_case_and_then_by_number() {
    let world = World::new().ready("o/B", [1]).ready("o/a", [3, 2]);
    assert_eq!((1..=3).fold(world, |world, n| world.item(n, |item| item.created_at = at(-9))).order(), [2, 3, 1]);
}

#[test]
fn repo_priority_puts_the_highest_first_and_a_negative_one_behind_the_default() {
    assert_eq!(prioritised().policy(|policy| policy.order = Order::RepoPriority).order(), [6, 2, 4, 1, 3, 5]);
}

#[test]
fn a_board_permutes_its_repositorys_own_positions_with_unplaced_items_last() {
    assert_eq!(interleaved().board("o/a").card(5, "Ready", 0).card(3, "Ready", 1).order(), [5, 2, 3, 4, 1, 6]);
    assert_eq!(interleaved().board("o/a").card(5, "Ready", u32::MAX).order(), [5, 2, 1, 4, 3, 6]);
}

#[test]
fn a_parked_item_stays_put_and_lends_its_position_to_no_other() {
    let world = interleaved().board("o/a").card(1, "Backlog", 9).card(5, "Ready", 0);
    assert_eq!(world.queue(), "1 off_column, 2 go, 5 go, 4 go, 3 go, 6 go");
}

#[test]
fn a_board_that_does_not_govern_parks_and_reorders_nothing() {
    let world = || World::new().ready("o/a", [1, 2]).board("o/a").card(1, "Backlog", 1).card(2, "Ready", 0);
    assert_eq!(world().section("o/a", |own| own.project_ordering = Some(false)).queue(), "1 go, 2 go");
    assert_eq!(world().section("o/a", |own| own.project_column = Some("Next".into())).queue(), "1 go, 2 go");
    assert_eq!(world().section("o/a", |own| own.project_column = Some("backlog".into())).queue(), "1 go, 2 off_column");
}

#[test]
fn relaunches_go_first_by_their_request_whatever_the_priority_or_the_board() {
    let world = prioritised().policy(|policy| policy.order = Order::RepoPriority).board("o/a").card(1, "Ready", 0);
    assert_eq!(world.relaunch(3, -1).relaunch(5, -2).order(), [5, 3, 6, 2, 4, 1]);
}

#[test]
fn age_decides_to_the_nanosecond_and_to_the_ends_of_time() {
    let times = [Timestamp::MAX, at(0) + SignedDuration::from_nanos(1), at(0), Timestamp::UNIX_EPOCH, Timestamp::MIN];
    let world = (1..).zip(times).fold(interleaved(), |world, (n, time)| world.item(n, |item| item.created_at = time));
    assert_eq!(world.order(), [5, 4, 6, 3, 2, 1]);
}
