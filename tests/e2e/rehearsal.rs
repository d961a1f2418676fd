//! The effect levels below `live`.

use serde_json::json;

use crate::support::{APP, World, assert_says, column};

#[test]
fn each_level_has_only_its_own_effects() {
    for (level, prepares, starts) in [("plan", false, false), ("local", true, false), ("no-remote", true, true)] {
        let world = World::with_issues(1);
        world.set("daemon.effect_level", level).unwrap();
        world.set("dispatch.wait_for_merge", true).unwrap();
        world.set("hooks.post_create", json!([{"run": "touch \"$HOME/prepared\""}])).unwrap();
        world.set("notifications", json!({"events": ["dispatch"], "command": ["touch", "notified"]})).unwrap();
        world.push_upstream(APP, "new", "");
        world.once();
        let item = world.item(APP, 1);
        assert_eq!((&item["state"], &item["simulated"]), (&json!("active"), &json!(!starts)), "{level}");
        let made = ["prepared", "worktrees", "src/app/new", "notified"].map(|file| world.root().join(file).exists());
        assert_eq!(made, [prepares, prepares, starts, false], "{level}");
        assert_eq!((world.workers().len(), world.github.comments(APP, 1).len()), (starts.into(), 0), "{level}");
        world.workers().iter().for_each(|worker| assert_says(&worker.prompt, &["Do not push"]));
    }
}

#[test]
fn simulated_sessions_hold_slots_until_they_are_cancelled_or_purged() {
    let world = World::with_issues(2);
    world.set("dispatch.default_repo_max_sessions", 2).unwrap();
    world.ok("run --once --effect-level local");
    assert_eq!(world.queue(), [""; 0], "the queue shown is that of the level in force");
    assert_says(world.ok("items").stdout, &["simulated"]);
    world.refuses("attach 1", &["no terminal"]);
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.once();
    assert_eq!(world.queue(), ["octo/app#1 global_cap", "octo/app#2 global_cap"]);
    assert_says(world.first_detail(), &["2 simulated", "purge-simulated"]);

    world.ok("cancel 1 --yes");
    world.refuses("resume 1 --force", &["simulated"]);
    world.once();
    world.worker(APP, 1).unwrap();
    world.refuses("purge-simulated", &["--yes"]);
    world.ok("purge-simulated --yes");
    assert_eq!(column(&world.get("items --all")["items"], "simulated"), ["false", "false"]);
    assert_eq!(world.get("capacity")["capacity"]["total"], 1);
    assert_eq!(std::fs::read_dir(world.root().join("worktrees").join(APP)).unwrap().count(), 1);
}

#[test]
fn a_rehearsing_daemon_records_real_exits_and_bars_real_launches() {
    let (world, workers) = World::running(2);
    world.ok("pause");
    let _daemon = world.start_daemon_with(&mut world.command(&["run", "--effect-level", "plan"])).unwrap();
    workers[0].exit(0).unwrap();
    workers[1].exit(1).unwrap();
    world.until("both exits", || column(&world.get("status")["items"], "state") == ["awaiting_review", "failed"]);
    assert_eq!(world.get("status")["daemon"]["effect_level"], "plan");
    for verb in ["resume 1 --force", "restart 1 --force", "retry 2", "reset 2 --yes --force", "cleanup"] {
        world.refuses(verb, &["effect level plan"]);
    }
}
