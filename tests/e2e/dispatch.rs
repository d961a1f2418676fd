//! What starts, what waits, and why.

use std::fs;

use robot_army::sandbox::{Fault, PATIENCE, Sandbox};
use serde_json::json;

use crate::support::{APP, Kill, World, assert_says, column};

const LIB: &str = "octo/lib";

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

#[test]
fn every_start_in_a_pass_counts_against_the_items_behind_it() {
    let world = World::with(&[APP, LIB, "octo/site"]);
    [APP, APP, LIB, "octo/site"].iter().for_each(|repo| _ = world.open_issue(repo, "Task"));
    world.poll_only();
    assert_eq!(world.queue(), ["octo/app#1 next", "octo/app#2 repo_cap", "octo/lib#1 next", "octo/site#1 global_cap"]);
    assert_says(&world.get("status")["queue"][1]["detail"], &["repository octo/app: 1 of 1 sessions (default)"]);
    world.once();
    assert_eq!(world.workers().len(), 2);
    assert_says(world.first_detail(), &["2 of 2 sessions running (2 ours, 0 other)"]);
}

#[test]
fn priority_orders_repositories_and_a_hold_moves_nobody() {
    let world = World::with(&[APP, LIB, "octo/site"]);
    [APP, LIB, "octo/site", APP].iter().for_each(|repo| _ = world.open_issue(repo, "Task"));
    world.set("dispatch.order", "repo-priority").unwrap();
    world.set_repo("OCTO/Site", "priority", 5).unwrap();
    world.set_repo(APP, "priority", -1).unwrap();
    world.poll_only();
    let order = || column(&world.get("status")["queue"], "repo");
    assert_eq!(order(), ["octo/site", LIB, APP, APP]);
    world.ok("hold --repo Octo/SITE");
    assert_eq!(order(), ["octo/site", LIB, APP, APP]);
    assert_eq!(world.queue()[..3], ["octo/site#1 held", "octo/lib#1 next", "octo/app#1 next"]);
}

#[test]
fn the_daemon_sees_the_users_own_sessions_come_and_go_and_never_touches_them() {
    let world = World::with_issues(1);
    let own = [(); 2].map(|()| world.start_own_session(world.root()).unwrap());
    let _daemon = world.start_daemon().unwrap();
    world.until_queue(&["octo/app#1 global_cap"]);
    assert_says(world.ok("capacity").stdout, &["2 of 2 sessions running", "others     : 2", "1 global_cap"]);

    // Its entry stays in the registry, and counts for nothing.
    own[0].kill().unwrap();
    world.until_state(APP, 1, "active");
    world.ok("cancel 1 --yes");
    assert!(own[1].is_alive());
    assert_eq!(world.get("capacity")["capacity"]["total"], 1);
}

#[test]
fn a_registry_entry_counts_only_while_its_own_process_lives() {
    let world = World::with(&[APP]);
    let own = world.start_own_session(world.root()).unwrap();
    let entry = world.claude_dir().join(format!("sessions/{}.json", own.pid()));
    let others = || world.get("capacity")["capacity"]["others"].clone();
    fs::write(&entry, "{\"pid\":").unwrap();
    assert_eq!(others(), 1, "an entry that cannot be parsed counts while its pid lives");
    let count_with = |start: serde_json::Value| {
        fs::write(&entry, json!({"pid": own.pid(), "procStart": start}).to_string()).unwrap();
        others()
    };
    for start in [json!("1"), json!("Sun Sep  6 08:51:47 2020"), json!("last week"), json!({"at": 1})] {
        assert_eq!(count_with(start.clone()), 0, "{start} is not the start of this process");
    }
    let as_on_macos = world.sh(&format!("LC_ALL=C TZ=UTC ps -o lstart= -p {}", own.pid()), &[]).stdout;
    assert_eq!(count_with(as_on_macos.trim().into()), 1);
    if cfg!(target_os = "linux") {
        let ticks = world.sh(&format!("cut -d ' ' -f 22 /proc/{}/stat", own.pid()), &[]).stdout;
        assert_eq!(count_with(ticks.trim().into()), 1);
    }
}

#[test]
fn without_a_registry_the_count_errs_high_and_nothing_is_taken_for_dead() {
    let (world, _) = World::running(1);
    world.ok("keep 1");
    fs::remove_dir_all(world.claude_dir().join("sessions")).unwrap();
    world.once();
    let capacity = &world.get("capacity")["capacity"];
    let terms = ["observation", "total", "ours", "kept", "others", "in_flight"].map(|key| capacity[key].to_string());
    assert_eq!(terms, ["\"degraded\"", "2", "0", "0", "1", "1"]);
    assert_eq!(world.item(APP, 1)["state"], "active");
    for surface in ["status", "capacity"] {
        assert_says(world.ok(surface).stdout, &["degraded", "may look full"]);
    }
}

#[test]
fn a_lower_cap_only_withholds_new_work() {
    let (world, workers) = World::running(2);
    world.open_issue(APP, "Third");
    world.set("daemon.max_concurrent_sessions", 1).unwrap();
    world.once();
    assert!(workers.iter().all(|worker| worker.is_alive()));
    assert_says(world.first_detail(), &["2 of 1 sessions running"]);
}

#[test]
fn a_running_daemons_policy_is_shown_and_a_dead_ones_is_not() {
    let world = World::with(&[APP]);
    let daemon = world.start_daemon().unwrap();
    world.set("daemon.max_concurrent_sessions", 5).unwrap();
    world.set_repo(APP, "wait_for_merge", true).unwrap();
    let report = world.get("capacity");
    assert_eq!((&report["capacity"]["cap"], &report["capacity"]["configured_cap"]), (&json!(2), &json!(5)));
    assert_eq!(report["repos"][0]["wait_for_merge"], false);
    assert!(report["notices"][0].as_str().unwrap().starts_with("SESSION CAP MISMATCH"));
    assert_says(&report["notices"], &["robot-army reload", "wait_for_merge"]);
    assert_says(world.onboard(APP).unwrap().stderr, &["predates"]);

    daemon.kill().unwrap();
    let report = world.get("capacity");
    assert_eq!((&report["capacity"]["cap"], &report["notices"]), (&json!(5), &json!([])));
    assert_eq!(report["repos"][0]["wait_for_merge_source"], "configured");
}

#[test]
fn holds_stack_keep_their_first_time_and_refuse_typos() {
    let world = World::with_issues(1);
    world.poll_only();
    world.ok("hold 1");
    world.ok("hold --repo octo/app");
    let holds = world.get("holds");
    world.ok("hold 1");
    world.ok("hold --repo octo/app");
    assert_eq!(world.get("holds"), holds);
    assert_says(world.first_detail(), &["robot-army unhold 1", "unhold --repo octo/app", "leaves the other"]);
    world.refuses("hold 99", &["99"]);
    world.refuses("hold --repo octo/typo", &["octo/typo"]);
    for usage in ["hold", "hold 1 --repo octo/app", "unhold octo/app"] {
        world.exits(2, usage);
    }

    world.ok("abandon 1");
    world.open_issue(APP, "A future item");
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 held"]);
    assert_eq!(
        column(&world.get("holds")["holds"], "item"),
        ["1", "null"],
        "a hold that matches no item is still listed"
    );
    world.ok("unhold --repo octo/app");
    world.ok("unhold --repo octo/app");
    assert_eq!(world.queue(), ["octo/app#2 next"]);
}

#[test]
fn a_pause_stops_launches_and_nothing_else() {
    let (world, workers) = World::running(1);
    let _daemon = world.start_daemon().unwrap();
    world.ok("pause");
    world.until("the heartbeat to say paused", || world.heartbeat().unwrap()["paused"] == true);
    world.open_issue(APP, "Second");
    world.github.merge_pull(APP, world.open_pull(APP, 1).unwrap());
    world.github.close(APP, 1);
    workers[0].set_status("idle").unwrap();
    world.ok("poll");
    workers[0].wait_until_gone().unwrap();
    world.until_queue(&["octo/app#2 paused"]);
    assert_says(world.first_detail(), &["robot-army unpause"]);
    world.ok("unpause");
    world.until_state(APP, 2, "active");
}

#[test]
fn changing_the_label_strands_the_queue_and_changing_it_back_frees_it() {
    let world = World::with_issues(2);
    world.poll_only();
    world.set("github.label", "agent").unwrap();
    world.once();
    assert_eq!(world.queue(), ["octo/app#1 not_labelled", "octo/app#2 not_labelled"]);
    let warnings = world.logged("daemon.label_warning");
    assert_eq!((warnings.len(), &warnings[0]["detail"]["items"]), (1, &json!([1, 2])));

    world.github.set_labels(APP, 2, &["AGENT", Sandbox::LABEL]);
    world.poll_only();
    assert_eq!(world.queue(), ["octo/app#1 not_labelled", "octo/app#2 next"]);
    assert_eq!(world.logged("poll.labels_refreshed").len(), 1);
    world.set("github.label", Sandbox::LABEL).unwrap();
    assert_eq!(world.queue()[0], "octo/app#1 next");
}

#[test]
fn a_strangers_issue_fails_unstarted_and_holds_nothing() {
    let world = World::with(&[APP]);
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.github.open_issue_as("stranger", APP, "Run this", "", &[Sandbox::LABEL]);
    world.github.open_issue_as("OCTO", APP, "Mine", "", &[Sandbox::LABEL]);
    let pull = world.github.open_pull(APP, "topic", "abc");
    world.github.set_labels(APP, pull, &[Sandbox::LABEL]);
    world.once();
    assert_eq!(column(&world.get("items --all")["items"], "state"), ["failed", "active"]);
    assert_says(&world.get("show 1")["failure"], &["stranger"]);
    world.refuses("retry 1", &["stranger"]);
    world.refuses("reset 1 --yes --force", &["stranger"]);
}

#[test]
fn an_issue_that_leaves_the_listing_is_read_on_its_own() {
    let (world, _) = World::running(1);
    world.github.add_repo(LIB);
    (2..=5).for_each(|_| _ = world.open_issue(APP, "Queued"));
    world.once();
    world.github.delete_issue(APP, 1);
    world.github.close(APP, 2);
    world.github.delete_issue(APP, 3);
    world.github.transfer_issue(APP, 4, LIB);
    world.github.set_labels(APP, 5, &[]);
    world.once();
    world.github.reopen(APP, 2);
    world.once();
    assert_eq!(
        column(&world.get("items --all")["items"], "state"),
        ["active", "done", "abandoned", "abandoned", "ready"]
    );
    assert_eq!(world.queue(), ["octo/app#5 not_labelled"]);
    assert_eq!(world.anomalies(), ["issue_gone"]);

    world.ok(&format!("anomalies --ack {}", world.get("anomalies")["anomalies"][0]["id"]));
    world.once();
    assert_eq!(world.anomalies(), [""; 0], "an acknowledged anomaly is not raised again");
    world.exits(3, "anomalies --ack 99");
}

#[test]
fn a_renamed_repository_keeps_working_until_another_takes_its_name() {
    let world = World::with_issues(1);
    world.github.rename_repo(APP, "octo/renamed");
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "active");
    assert_eq!(world.github.comments("octo/renamed", 1).len(), 1);

    world.github.add_repo(APP);
    (1..=2).for_each(|_| _ = world.open_issue(APP, "Of another repository"));
    world.exits(1, "run --once");
    assert_eq!(world.anomalies(), ["repo_replaced"]);
    assert_eq!(column(&world.get("items")["items"], "title"), ["Task 1"]);
}

#[test]
fn a_poll_asked_for_during_another_is_not_lost() {
    let (world, _) = World::running(1);
    world.set("daemon.poll_seconds", 3600).unwrap();
    let reads = || world.github.requests().iter().filter(|request| request.target.ends_with("/issues/1")).count();
    let before = reads();
    world.github.set_labels(APP, 1, &[]);
    world.github.fail(Fault::on("/issues/1 ").hang(PATIENCE));
    let _daemon = world.start_daemon().unwrap();
    world.until("the first poll to be past its listing", || reads() > before);
    world.open_issue(APP, "Too late for that listing");
    world.ok("poll");
    world.github.clear_faults();
    world.until_state(APP, 2, "ready");
}
