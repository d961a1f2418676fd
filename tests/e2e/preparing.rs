//! What reaches a launch while it is still being prepared.

use std::path::PathBuf;

use robot_army::sandbox::{Background, Fault};
use serde_json::json;

use crate::support::{APP, World, assert_says, executable};
use crate::tools::{is_running, pid_in};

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
    assert!(!is_running(pid_in(&step)), "the step still runs");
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

/// A daemon whose launch of the first of two issues is held in a step until the file `go` appears in its worktree.
fn held_in_a_step() -> (World, Background, PathBuf) {
    let world = World::with_issues(2);
    let step = "case $PWD in *-1) touch begun; until [ -e go ]; do sleep 0.05; done;; esac";
    world.set("hooks.post_create", json!([{"run": step}])).unwrap();
    let (daemon, worktree) = (world.start_daemon().unwrap(), world.worktree_of(APP, 1));
    world.until("the step to begin", || worktree.join("begun").exists());
    (world, daemon, worktree)
}

#[test]
fn an_issue_that_closes_meanwhile_gives_its_slot_back_at_once() {
    let (world, _daemon, _) = held_in_a_step();
    world.github.close(APP, 1);
    world.ok("poll");
    world.until_state(APP, 2, "active");
    assert_eq!((world.item(APP, 1)["state"].as_str(), world.workers().len()), (Some("done"), 1));
}

#[test]
fn an_issue_that_loses_its_label_meanwhile_does_not_start() {
    let (world, _daemon, worktree) = held_in_a_step();
    world.github.set_labels(APP, 1, &[]);
    std::fs::write(worktree.join("go"), "").unwrap();
    world.until_state(APP, 2, "active");
    assert_eq!((world.queue(), world.workers().len()), (vec!["octo/app#1 not_labelled".to_owned()], 1));
}

#[test]
fn an_unlisted_issue_that_answers_404_waits_alone_until_it_is_listed_again() {
    let world = World::with_issues(2);
    world.poll_only();
    world.github.set_labels(APP, 1, &[]);
    world.github.fail(Fault::on("/issues/1").status(404));
    (0..2).for_each(|_| _ = world.once());
    assert_eq!(world.item(APP, 2)["state"], "active");
    assert_eq!((world.queue(), world.anomalies()), (vec!["octo/app#1 not_labelled".into()], vec!["issue_gone".into()]));
    world.github.set_labels(APP, 1, &["robot-army"]);
    world.once();
    assert_eq!((world.queue(), world.anomalies()), (vec!["octo/app#1 repo_cap".into()], Vec::new()));
}

#[test]
fn what_a_step_or_a_worker_prints_is_stored_without_secrets() {
    let world = World::with_issues(1);
    world.set_repo(APP, "env", json!({"DATABASE": "postgres://hunter2"})).unwrap();
    world.set("hooks.post_create", json!([{"run": "echo cannot reach $DATABASE; exit 1"}])).unwrap();
    world.once();
    assert_says(&world.get("show 1")["failure"], &["step", "cannot reach ***"]);
    world.set("hooks.post_create", json!([])).unwrap();
    world.set("worker.binary", script(&world, "echo cannot reach $DATABASE; exit 1")).unwrap();
    world.ok("retry 1");
    world.once();
    assert_says(&world.get("show 1")["failure"], &["worker", "cannot reach ***"]);
}

fn script(world: &World, body: &str) -> PathBuf {
    let path = world.bin().join("wrapper");
    executable(&path, body);
    path
}

#[test]
fn a_wrapper_that_outlives_its_retired_worker_is_ended_too() {
    let world = World::with_issues(1);
    let wrapper = script(&world, &format!("'{}' \"$@\"; exec sleep 600", world.worker_program.display()));
    world.set("worker.binary", wrapper).unwrap();
    world.set("daemon.retire_idle_seconds", 0).unwrap();
    world.once();
    world.worker(APP, 1).unwrap().set_status("idle").unwrap();
    world.github.close(APP, 1);
    world.once();
    assert_eq!(world.get("status")["capacity"]["total"], 0);
}
