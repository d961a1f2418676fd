//! Issues, repositories and tokens that change after they were first seen.

use std::fs;

use robot_army::sandbox::{Fault, Signal};

use crate::support::{APP, World, assert_says};

const LIB: &str = "octo/lib";

impl World {
    fn anomaly_text(&self) -> String {
        self.get("anomalies")["anomalies"][0]["detail"].as_str().unwrap_or_default().to_owned()
    }

    /// The requests and the REST quota of one poll.
    fn poll_cost(&self) -> (usize, u32) {
        let before = (self.github.requests().len(), self.github.usage().rest);
        self.once();
        (self.github.requests().len() - before.0, self.github.usage().rest - before.1)
    }
}

#[test]
fn a_transferred_issue_waits_for_its_old_item_whichever_repository_answers() {
    let (world, _workers) = World::running(1);
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    world.add_onboarded([LIB]).unwrap();
    world.github.transfer_issue(APP, 1, LIB);
    world.github.rename_repo(APP, "octo/renamed");
    world.github.fail(Fault::on("/repos/octo/app").status(502));
    world.exits(1, "run --once");
    assert_says(world.notices(), &["octo/lib#1 may have been transferred from octo/app#1"]);

    world.github.clear_faults();
    world.once();
    world.once();
    assert_eq!((world.workers().len(), world.item(LIB, 1).is_null()), (1, true));
    let why = world.get("why octo/lib#1")["summary"].clone();
    assert_says(why, &["was transferred from octo/app#1", "`robot-army cancel 1`"]);
    assert!(world.anomaly_text().contains("robot-army cancel 1") && !world.anomaly_text().contains("army abandon"));

    world.ok("cancel 1 --yes");
    assert!(world.anomaly_text().contains("robot-army abandon 1") && !world.anomaly_text().contains("army cancel"));
    world.ok("abandon 1");
    assert_eq!(world.notices(), "[]");
    world.once();
    assert_eq!(world.item(LIB, 1)["state"], "active");
}

#[test]
fn a_transferred_issue_also_waits_for_a_queued_relaunch_and_for_the_session_of_a_done_item() {
    let arrangements: [fn(&World); 2] = [
        |world| ["cancel 1 --yes", "resume 1 --wait"].into_iter().for_each(|verb| _ = world.ok(verb)),
        |world| {
            world.github.close(APP, 1);
            world.once();
            world.github.reopen(APP, 1);
        },
    ];
    for arrange in arrangements {
        let (world, _workers) = World::running(1);
        world.set("daemon.max_concurrent_sessions", 3).unwrap();
        world.add_onboarded([LIB]).unwrap();
        arrange(&world);
        world.github.transfer_issue(APP, 1, LIB);
        world.once();
        world.once();
        assert_eq!((world.workers().len(), world.item(LIB, 1).is_null()), (1, true));
        assert_says(world.notices(), &["octo/lib#1 was transferred from octo/app#1"]);
    }
}

#[test]
fn an_issue_that_is_merely_as_old_as_a_running_one_starts() {
    let (world, _workers) = World::running(1);
    world.set("daemon.max_concurrent_sessions", 2).unwrap();
    world.add_onboarded([LIB]).unwrap();
    world.github.backdate(LIB, world.open_issue(LIB, "Task 1"), APP, 1);
    world.once();
    assert_eq!(world.item(LIB, 1)["state"], "active");
}

#[test]
fn a_reopened_issue_is_mentioned_until_it_is_reset_and_is_wanted_again() {
    let world = World::with_issues(2);
    world.ok("pause");
    world.once();
    world.github.close_as_not_planned(APP, 1);
    world.github.close(APP, 2);
    world.once();
    let unwanted = || -> Option<String> {
        world.database().query_row("SELECT group_concat(id) FROM items WHERE unwanted", [], |row| row.get(0)).unwrap()
    };
    assert_eq!((unwanted(), world.notices()), (Some("1".into()), "[]".into()));

    (1..=2).for_each(|issue| world.github.reopen(APP, issue));
    world.ok("reset 1 --yes");
    assert_eq!(unwanted(), None);
    world.once();
    for look in ["status", "why", "why 2"] {
        assert_says(world.ok(look).stdout, &["octo/app#2 is open again", "robot-army reset 2"]);
    }
    world.ok("reset 2 --yes");
    assert_eq!(world.notices(), "[]");
}

#[test]
fn a_launch_follows_a_new_default_branch_under_the_approved_settings() {
    let world = World::with_issues(2);
    world.poll_only();
    let (clone, remote) = (world.clone_of(APP), world.remote_of(APP));
    let branch_off = |name: &str, file: &str| {
        world.git(&clone, &["checkout", "-q", "-b", name, "main"]).unwrap();
        let head = world.commit(&clone, file, "{}").unwrap();
        world.git(&clone, &["push", "-q", remote.to_str().unwrap(), name]).unwrap();
        world.github.set_default_branch(APP, name);
        head
    };
    let head = branch_off("trunk", "new");
    world.ok("hold 2");
    world.once();
    assert_eq!(world.git(&world.worktree_of(APP, 1), &["rev-parse", "HEAD"]).unwrap(), head);

    branch_off("other", ".mcp.json");
    world.ok("cancel 1 --yes");
    world.ok("unhold 2");
    world.once();
    assert_says(&world.item(APP, 2)["failure"], &[".mcp.json changed on origin/other"]);
}

#[test]
fn a_token_that_gains_a_scope_finds_the_board_at_the_next_poll() {
    let world = World::with(&[APP]);
    let file = world.root().join("token");
    let sign_in = |token: &str, scopes: &[&str]| {
        world.github.set_scopes(Some(scopes));
        world.github.set_token(token);
        fs::write(&file, token).unwrap();
    };
    sign_in("first", &["repo"]);
    world.set("daemon.poll_seconds", 1).unwrap();
    world.github.link_board(world.github.add_board("octo", "Work", &["Todo"]), APP);
    let mut daemon = world.start_daemon().unwrap();
    world.until("the refusal", || world.get("status").to_string().contains("read:project"));
    // No request is made with the old token in between, so no 401 is what makes it look.
    daemon.signal(Signal::STOP);
    sign_in("second", &["repo", "read:project"]);
    daemon.signal(Signal::CONT);
    world.until("the board", || !world.get("status").to_string().contains("read:project"));
}

#[test]
fn an_anomaly_follows_its_fault_and_is_raised_once() {
    let world = World::with(&[APP]);
    let fail_with = |status| {
        world.github.clear_faults();
        world.github.fail(Fault::on("").status(status));
        world.exits(1, "run --once");
    };
    fail_with(502);
    let long_ago = "UPDATE repos SET poll_failure = json_set(poll_failure, '$.since', '2020-01-01T00:00:00Z')";
    world.database().execute(long_ago, []).unwrap();
    fail_with(502);
    let id = world.get("anomalies")["anomalies"][0]["id"].clone();
    assert_says(world.anomaly_text(), &["502"]);
    let records = world.ok("log").stdout.matches("anomaly").count();
    fail_with(404);
    assert_says(world.anomaly_text(), &["404"]);
    assert_eq!(world.get("anomalies")["anomalies"][0]["id"], id);
    assert_eq!(world.ok("log").stdout.matches("anomaly").count(), records);
    fail_with(401);
    assert_eq!(world.anomalies(), ["token_rejected"]);
    fail_with(403);
    assert_eq!(world.anomalies(), ["poll_failing"]);
}

#[test]
fn a_server_without_dependencies_is_named_and_still_polled() {
    let world = World::with_issues(3);
    world.github.set_has_dependencies(false);
    world.set("dispatch.respect_dependencies", true).unwrap();
    world.ok("pause");
    world.once();
    assert_says(world.notices(), &["octo/app: the server has no issue dependencies"]);
    assert!(!world.notices().contains("fails") && world.queue().len() == 3);
    assert_eq!(world.poll_cost().1, 0);
    world.github.set_has_dependencies(true);
    world.once();
    assert_eq!(world.notices(), "[]");
}

#[test]
fn issues_that_lost_their_label_are_read_in_turns() {
    let world = World::with_issues(25);
    world.ok("pause");
    world.once();
    (1..=25).for_each(|issue| world.github.set_labels(APP, issue, &[]));
    world.once();
    for _ in 0..3 {
        let (requests, quota) = world.poll_cost();
        assert!(requests <= 12 && quota == 0, "{requests} requests, {quota} of the quota");
    }
    [1, 13, 25].into_iter().for_each(|issue| world.github.close(APP, issue));
    (0..3).for_each(|_| _ = world.once());
    assert_eq!(world.queue().len(), 22);
}

#[test]
fn a_new_issue_waits_while_its_blockers_can_be_neither_counted_nor_read() {
    let world = World::with_issues(1);
    world.set("dispatch.respect_dependencies", true).unwrap();
    world.github.set_has_dependencies(false);
    world.github.fail(Fault::on("/dependencies").status(502));
    world.run(&["run", "--once"]).unwrap();
    assert!(world.item(APP, 1).is_null());
    assert_says(world.notices(), &["502"]);
    world.github.clear_faults();
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "active");
}
