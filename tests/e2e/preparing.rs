//! What reaches a launch while it is still being prepared.

use serde_json::json;

use crate::support::{APP, World};

#[test]
fn abandon_stops_the_step_and_no_worker_starts() {
    let world = World::with(&[APP]);
    world
        .set("hooks.post_create", json!([{"run": "echo $$ > step.new && mv step.new step && exec sleep 600"}]))
        .unwrap();
    let issue = world.open_issue(APP, "Slow to prepare");
    let _daemon = world.start_daemon().unwrap();
    let step = world.worktree_of(APP, issue).join("step");
    world.until("the step to begin", || step.exists());
    world.ok("abandon octo/app#1");
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", std::fs::read_to_string(&step).unwrap().trim()));
    assert!(stat.is_err() || stat.is_ok_and(|stat| stat.contains(") Z ")), "the step still runs");
    assert_eq!(world.item(APP, issue)["state"], "abandoned");
    assert_eq!((world.get("status")["capacity"]["total"].as_u64(), world.workers().len()), (Some(0), 0));
}

#[test]
fn a_blocker_that_several_launches_meet_together_fails_one_item() {
    let world = World::with(&[APP]);
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    world.set_repo(APP, "max_sessions", 3).unwrap();
    world.set_trust(&world.clone_of(APP), false).unwrap();
    for title in ["One", "Two", "Three"] {
        world.open_issue(APP, title);
    }
    world.once();
    let queue = world.queue();
    assert!(queue.len() == 2 && queue.iter().all(|entry| entry.ends_with("not_onboarded")), "{queue:?}");
}
