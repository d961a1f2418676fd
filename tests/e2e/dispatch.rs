//! What starts, what waits, and why.

use crate::support::{APP, World, assert_says};

#[test]
fn a_freed_slot_goes_to_the_next_issue() {
    let world = World::with(&[APP]);
    let (first, second) = (world.open_issue(APP, "First"), world.open_issue(APP, "Second"));
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 repo_cap"]);
    let worker = world.worker(APP, first).unwrap();
    assert_says(&worker.prompt, &["Title: First"]);
    worker.commit("fix.txt", "fixed").unwrap();
    worker.push().unwrap();
    let pull = world.open_pull(APP, first).unwrap();

    let daemon = world.start_daemon().unwrap();
    worker.exit(0).unwrap();
    world.until_state(APP, second, "active");
    assert_eq!(world.item(APP, first)["state"], "awaiting_review");
    world.merge(APP, first, pull).unwrap();
    world.ok("poll");
    world.until_state(APP, first, "done");
    assert_eq!(daemon.stop().unwrap().code, 0);
    assert_eq!(world.logged("session.started").len(), 2);
}
