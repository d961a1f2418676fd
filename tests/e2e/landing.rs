//! From a pull request to the end: `wait_for_merge`, the fast-forward, retirement and cleanup.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Mode, Sandbox};

use crate::support::{APP, Kill, World, assert_says, column};

#[test]
fn a_serial_repository_waits_for_each_merge_and_its_clone_follows() {
    let world = World::with_issues(2);
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.set_repo(APP, "max_sessions", 2).unwrap();
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    worker.commit("feature", "").unwrap();
    worker.push().unwrap();
    let pull = world.open_pull(APP, 1).unwrap();
    world.end(&worker, 0);
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 awaiting_merge"]);
    assert_says(world.first_detail(), &["#1 is awaiting_review and has not landed"]);

    world.merge(APP, 1, pull).unwrap();
    world.github.reopen(APP, 1);
    world.once();
    assert_says(world.first_detail(), &["close the issue"]);
    assert_says(world.notices(), &["merged but the issue is still open"]);

    world.github.close(APP, 1);
    world.once();
    assert!(world.worker(APP, 2).unwrap().cwd.join("feature").exists());
    assert!(world.clone_of(APP).join("feature").exists());
    let record = world.logged("git.fast_forward").pop().unwrap();
    assert_eq!(record["outcome"], "ok");
    assert_eq!(record["detail"]["to"], world.git(&world.clone_of(APP), &["rev-parse", "HEAD"]).unwrap());
    assert_ne!(record["detail"]["from"], record["detail"]["to"]);
}

#[test]
fn a_clone_in_use_is_not_moved_and_the_launch_goes_on() {
    let world = World::with_issues(1);
    world.set_repo(APP, "wait_for_merge", true).unwrap();
    world.push_upstream(APP, "new", "");
    fs::write(world.clone_of(APP).join("notes"), "").unwrap();
    world.once();
    assert!(world.worker(APP, 1).unwrap().cwd.join("new").exists() && !world.clone_of(APP).join("new").exists());
    let record = &world.logged("git.fast_forward")[0];
    assert_eq!(record["outcome"], "skipped");
    assert_says(&record["detail"]["reason"], &["notes"]);
}

#[test]
fn failed_items_hold_fresh_ones_and_retried_ones_go_one_at_a_time() {
    let (world, workers) = World::running(2);
    workers.iter().for_each(|worker| world.end(worker, 1));
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.open_issue(APP, "Fresh");
    world.once();
    assert_says(world.first_detail(), &["retry 1", "abandon 1", "retry 2"]);
    world.ok("retry 1");
    world.ok("retry 2");
    assert_eq!(world.queue(), ["octo/app#1 next", "octo/app#2 awaiting_merge", "octo/app#3 awaiting_merge"]);
    world.ok("hold 1");
    assert_eq!(world.queue()[1], "octo/app#2 next");
    world.ok("abandon 1");
    world.ok("abandon 2");
    assert_eq!(world.queue(), ["octo/app#3 next"]);
}

#[test]
fn a_pull_request_closed_unmerged_is_a_notice_and_a_forks_is_nobodys() {
    let (world, _) = World::running(1);
    world.github.open_fork_pull(APP, "robot-army/issue-1-task-1", "abc");
    world.github.close(APP, world.open_pull(APP, 1).unwrap());
    world.once();
    assert_eq!(column(&world.get("show 1")["pull_requests"], "number"), ["3"]);
    assert_says(world.notices(), &["#3", "closed unmerged"]);
}

#[test]
fn a_finished_session_is_retired_only_when_it_is_plainly_idle() {
    let (world, workers) = World::running(5);
    let long_ago = Timestamp::now() - SignedDuration::from_hours(1);
    let alive = || workers.iter().map(|worker| worker.is_alive()).collect::<Vec<_>>();
    for issue in [1, 2, 3] {
        world.github.merge_pull(APP, world.open_pull(APP, issue).unwrap());
    }
    (1..=5).for_each(|issue| world.github.close(APP, issue));
    world.ok("keep 3");
    workers[0].set_status("idle").unwrap();
    workers[1].set_status_since("shell", long_ago).unwrap();
    workers[2].set_status("idle").unwrap();
    workers[3].set_status("idle").unwrap();
    workers[4].set_status_since("idle", long_ago).unwrap();
    world.ok("hold --repo octo/app");
    world.once();
    assert_eq!(alive(), [false, true, true, true, false], "merged, not idle, kept, idle just now, idle for long");
    assert_eq!(column(&world.get("status")["items"], "state"), ["done"; 3]);

    world.ok("unhold --repo octo/app");
    world.set_repo(APP, "max_sessions", 3).unwrap();
    world.open_issue(APP, "Next");
    world.once();
    assert_says(world.first_detail(), &["3 of 3 sessions (configured), 1 kept", "robot-army unkeep 3"]);
    assert_says(world.ok("status").stdout, &["3 of 5 sessions running (3 ours (1 kept), 0 other)"]);
    world.ok("unkeep 3");
    world.once();
    assert!(!workers[2].is_alive());
    assert_eq!(world.item(APP, 9)["state"], "active");
}

#[test]
fn a_session_that_outlives_its_retirement_keeps_its_slot_and_is_reported() {
    let world = World::with_issues(2);
    world.set_worker_mode(Mode::IgnoresSigterm).unwrap();
    world.set("daemon.retire_idle_seconds", 0).unwrap();
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    worker.set_status("idle").unwrap();
    world.github.close(APP, 1);
    world.once();
    assert_eq!(world.anomalies(), ["session_survived"]);
    assert_eq!(world.queue(), ["octo/app#2 repo_cap"]);
    worker.kill().unwrap();
    world.until("the anomaly to clear", || {
        world.once();
        world.anomalies().is_empty()
    });
}

#[test]
fn cleanup_removes_only_what_exists_elsewhere() {
    let (world, workers) = World::running(6);
    let [pushed, squashed, unpushed, untracked, detached, _kept] = &workers[..] else { unreachable!() };
    for worker in [pushed, squashed, unpushed] {
        worker.commit("work", &worker.pid().to_string()).unwrap();
    }
    pushed.push().unwrap();
    world.github.merge_pull(APP, world.open_pull(APP, 2).unwrap());
    fs::write(untracked.cwd.join("notes"), "").unwrap();
    world.git(&detached.cwd, &["switch", "--detach"]).unwrap();
    detached.commit("experiment", "").unwrap();
    world.ok("keep 6");
    world.refuses("cleanup 1", &["active"]);
    (1..=6).for_each(|issue| world.github.close(APP, issue));
    world.once();
    world.refuses("cleanup 1", &["session"]);
    workers.iter().for_each(|worker| world.end(worker, 0));
    world.once();
    assert!(pushed.cwd.exists(), "nothing is cleaned up unasked");

    assert_says(world.ok("cleanup").stdout, &["1 unpushed commit", "notes", "detached HEAD", "unkeep 6"]);
    let worktrees: Vec<bool> = workers.iter().map(|worker| worker.cwd.exists()).collect();
    assert_eq!(worktrees, [false, false, false, true, true, true]);
    let branches = world.git(&world.clone_of(APP), &["branch", "--list", "robot-army/*"]).unwrap();
    let left: Vec<u32> = (1..=6).filter(|issue| branches.contains(&format!("issue-{issue}-"))).collect();
    assert_eq!(left, [3, 4, 5, 6]);
}

#[test]
fn cleanup_on_close_waits_for_the_session_and_a_reset_starts_the_issue_over() {
    let (world, workers) = World::running(1);
    world.set("cleanup.on_issue_close", true).unwrap();
    world.github.close(APP, 1);
    world.once();
    assert!(workers[0].cwd.exists());
    world.end(&workers[0], 0);
    world.once();
    assert!(!workers[0].cwd.exists());

    world.refuses("reset 1 --yes", &["closed"]);
    world.github.reopen(APP, 1);
    world.github.set_labels(APP, 1, &[Sandbox::LABEL]);
    world.ok("reset 1 --yes");
    world.once();
    assert_eq!(world.item(APP, 1)["branch"], "robot-army/issue-1-task-1-2");
}
