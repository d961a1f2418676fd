//! An item that comes back to the queue meets everything that a new one would.

use robot_army::sandbox::{FakeGitHub, Fault};

use crate::support::{APP, World};

#[test]
fn a_card_that_was_parked_while_nothing_was_queued_stops_a_retry() {
    let world = World::with_issues(1);
    let board = world.github.add_board(FakeGitHub::LOGIN, "Plan", &["Backlog", "Ready"]);
    world.github.link_board(board, APP);
    world.once();
    world.end(&world.worker(APP, 1).unwrap(), 1);
    world.github.place_top(board, APP, 1, "Backlog");
    world.ok("retry 1");
    assert_eq!(world.queue(), ["octo/app#1 off_column"]);
}

#[test]
fn a_dependency_that_was_added_meanwhile_stops_a_reset() {
    let world = World::with_issues(1);
    world.set("dispatch.respect_dependencies", true).unwrap();
    world.poll_only();
    world.ok("abandon 1");
    world.github.block_on(APP, 1, APP, world.github.open_issue(APP, "First this", "", &[]));
    world.ok("reset 1 --yes");
    assert_eq!(world.queue(), ["octo/app#1 blocked_by"]);
}

#[test]
fn a_retry_never_joins_the_users_own_session_in_the_worktree() {
    let (world, workers) = World::running(1);
    world.set("daemon.max_concurrent_sessions", 4).unwrap();
    world.end(&workers[0], 1);
    let worktree = world.worktree_of(APP, 1);
    let own = world.start_own_session(&worktree).unwrap();
    world.refuses("retry 1", &["is running in"]);
    own.exit(0).unwrap();
    world.ok("retry 1");
    world.start_own_session(&worktree).unwrap();
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "failed");
}

#[test]
fn one_read_that_fails_hides_no_other_issues_closing() {
    let world = World::with_issues(3);
    world.poll_only();
    (1..=3).for_each(|issue| world.github.close(APP, issue));
    world.github.fail(Fault::on("/issues/1").status(500));
    world.poll_only();
    assert_eq!(world.queue(), ["octo/app#1 next"]);
}

#[test]
fn a_usage_limit_holds_the_queue_with_no_daemon_and_after_its_session_is_gone() {
    let (world, workers) = World::running(1);
    world.open_issue(APP, "Next");
    world.poll_only();
    workers[0].hit_limit(None).unwrap();
    assert_eq!(world.queue(), ["octo/app#2 usage_limit"]);
    workers[0].exit(0).unwrap();
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 usage_limit"]);
}
