//! What a poll stores of an item's pull request and of the remarks on it, and what that costs.

use robot_army::sandbox::{Fault, Worker};
use serde_json::{Value, json};

use crate::support::{APP, World, assert_says, column, list};

/// One session, whose pushed work is pull request 2.
fn opened() -> (World, Worker) {
    let (world, mut workers) = World::running(1);
    let worker = workers.remove(0);
    worker.commit("feature", "").unwrap();
    worker.push().unwrap();
    assert_eq!(world.open_pull(APP, 1).unwrap(), 2);
    (world, worker)
}

/// After one more poll. Null if there is no row.
fn polled(world: &World, sql: &str) -> Value {
    world.once();
    let text = world.database().query_row(sql, [], |row| row.get::<_, String>(0));
    text.map_or(Value::Null, |text| serde_json::from_str(&text).unwrap())
}

fn pull(world: &World) -> Value {
    polled(world, "SELECT pull FROM open_pulls")
}

fn remarks(world: &World) -> Vec<String> {
    column(&polled(world, "SELECT remarks FROM remarks"), "text").split_off(1)
}

fn requests(world: &World, part: &str) -> usize {
    world.github.requests().iter().filter(|request| request.target.contains(part)).count()
}

/// Checks are looked into, and a pause keeps anything from being sent.
fn delivering(world: &World) {
    world.set("feedback.deliver", ["checks"]).unwrap();
    world.ok("pause");
}

#[test]
fn a_failed_run_is_looked_into_once_and_a_green_one_is_seen_at_the_next_poll() {
    let (world, _) = opened();
    let state = || pull(&world)["reading"]["checks"][0]["state"].clone();
    world.github.start_check(APP, 2, "test");
    assert_eq!(state(), "running");
    world.github.fail_check(APP, 2, "test", "first");
    assert_eq!(state()["failed"]["log"], "none", "nobody wants it");
    delivering(&world);
    world.github.fail(Fault::on("/logs").times(1).status(500));
    assert!(state()["failed"]["log"]["unavailable"].is_string());
    (0..2).for_each(|_| assert_eq!(state()["failed"]["log"]["end"], "first"));
    assert_eq!(requests(&world, "sig="), 1);
    world.github.fail_check(APP, 2, "test", "second");
    assert_eq!(state()["failed"]["log"]["end"], "second");
    world.github.pass_check(APP, 2, "test");
    assert_eq!(state(), "passed");

    world.github.push_to_pull(APP, 2, "newer");
    world.github.set_conflicting(APP, 2, true);
    let reading = &pull(&world)["reading"];
    assert_eq!(
        [&reading["head"], &reading["mergeable"], &reading["checks"]],
        [&json!("newer"), &json!(false), &json!([])]
    );
    world.github.close(APP, 2);
    assert_eq!(pull(&world), Value::Null);
}

#[test]
fn a_log_is_waited_for_only_while_another_try_could_bring_it() {
    let (world, _) = opened();
    delivering(&world);
    let waits = || pull(&world)["reading"]["checks"][0]["state"]["failed"]["asks_again"] == true;
    for (status, expected) in [(502, [true, true, false]), (410, [false; 3])] {
        world.github.clear_faults();
        world.github.fail(Fault::on("/logs").status(status));
        world.github.fail_check(APP, 2, "test", "lost");
        assert_eq!([waits(), waits(), waits()], expected);
    }
}

#[test]
fn remarks_follow_the_issue_and_the_open_pull_request_and_outlast_a_failed_read() {
    let (world, _) = World::running(1);
    world.github.comment_as("octo", APP, 1, "Use CSV.");
    assert_eq!(remarks(&world), ["Use CSV."]);
    world.open_pull(APP, 1).unwrap();
    world.github.review(APP, 2, "mate", "CHANGES_REQUESTED", "No.", &[("a.rs", 1, "Why?")]);
    assert_eq!(remarks(&world), ["Use CSV.", "No.", "Why?"]);

    world.github.resolve_thread(APP, 2, 0);
    world.github.fail(Fault::on("graphql").status(404));
    assert_eq!(remarks(&world), ["Use CSV.", "No.", "Why?"]);
    let stale = pull(&world);
    assert!(stale["failure"].is_string() && stale["reading"]["changes_requested"] == true);
    assert_says(world.notices(), &["octo/app#1", "no GraphQL API"]);

    world.github.clear_faults();
    assert_eq!(remarks(&world), ["Use CSV.", "No."]);
    assert!(!world.notices().contains("GraphQL"));
    world.github.close(APP, 2);
    assert_eq!(remarks(&world), ["Use CSV."]);
}

#[test]
fn a_token_that_cannot_read_checks_reads_the_jobs_or_says_what_it_lacks() {
    let (world, _) = opened();
    delivering(&world);
    world.github.set_scopes(None);
    world.github.fail_check(APP, 2, "test", "broken");
    let check = &pull(&world)["reading"]["checks"][0];
    assert_eq!([&check["name"], &check["state"]["failed"]["log"]["end"]], ["CI / test", "broken"]);
    let spent = world.github.usage().rest;
    world.once();
    assert_eq!(world.github.usage().rest, spent);

    world.github.fail(Fault::on("/actions/").status(403));
    world.github.set_conflicting(APP, 2, true);
    world.github.comment_as("octo", APP, 2, "Still heard.");
    let reading = &pull(&world)["reading"];
    assert!(reading["checks"].is_null() && reading["mergeable"] == false);
    assert_eq!(remarks(&world), ["Still heard."]);
    assert_says(world.notices(), &["may not read checks", "read access to Actions"]);

    world.github.set_conflicting(APP, 2, false);
    for (state, standing) in [("failure", "checks_failed"), ("success", "unknown")] {
        let statuses = json!({ "total_count": 1, "statuses": [{ "id": 1, "context": "deploy", "state": state }] });
        world.github.fail(Fault::on("/status").times(1).answer(200, &[], statuses.to_string()));
        world.once();
        assert_eq!(world.item(APP, 1)["pull_request"]["standing"], standing);
        assert_says(world.notices(), &["may not read checks"]);
    }
}

#[test]
fn cleanup_waits_for_the_proof_of_a_squash_merge() {
    let (world, worker) = opened();
    world.set("cleanup.on_issue_close", true).unwrap();
    world.end(&worker, 0);
    world.once();
    let branch = world.item(APP, 1)["branch"].as_str().unwrap().to_owned();
    world.git(&world.remote_of(APP), &["branch", "-D", &branch]).unwrap();
    world.github.merge_pull(APP, 2);
    world.github.close(APP, 1);
    world.github.fail(Fault::on("graphql").status(502));
    world.once();
    assert!(world.item(APP, 1)["state"] == "done" && world.logged("cleanup").is_empty());

    world.github.clear_faults();
    world.once();
    assert_eq!(world.git(&world.clone_of(APP), &["branch", "--list", &branch]).unwrap(), "");
    world.once();
    assert_eq!(column(&world.get("show 1")["pull_requests"], "state"), ["merged"]);
    assert_eq!(polled(&world, "SELECT watch FROM watches"), Value::Null);
}

#[test]
fn the_item_follows_a_rename_but_adopts_no_other_branch() {
    let (world, worker) = opened();
    let git = |args: &[&str]| world.git(&worker.cwd, args).unwrap();
    let seen = || {
        world.once();
        (world.item(APP, 1)["branch"].clone(), column(&world.get("show 1")["pull_requests"], "number").join(" "))
    };
    git(&["branch", "-m", "fix/login"]);
    world.github.open_pull(APP, "fix/login", "abc");
    (0..2).for_each(|_| assert_eq!(seen(), (json!("fix/login"), "2 3".into())));

    git(&["switch", "-c", "other"]);
    git(&["branch", "-D", "fix/login"]);
    world.github.open_pull(APP, "other", "abc");
    assert_eq!(seen(), (json!("fix/login"), "2 3 4".into()));

    git(&["switch", "--ignore-other-worktrees", "main"]);
    world.github.open_pull(APP, "main", "abc");
    assert_eq!(seen(), (json!("fix/login"), "2 3 4".into()));
}

#[test]
fn a_hundred_unchanged_pull_requests_cost_under_a_thousand_points_an_hour() {
    let world = World::with_issues(100);
    world.ok("pause");
    world.once();
    let awaiting = "UPDATE items SET state = 'awaiting_review', dispatched = 1, branch = 'work/' || issue";
    world.database().execute(awaiting, []).unwrap();
    for issue in 1..=100 {
        let pull = world.github.open_pull(APP, &format!("work/{issue}"), "abc");
        world.github.pass_check(APP, pull, "test");
        world.github.review(APP, pull, "visitor", "COMMENTED", "Hm.", &[("a.rs", 1, "Why?")]);
    }
    let cost = || {
        let before = world.github.usage();
        world.once();
        (world.github.usage().rest - before.rest, world.github.usage().graphql_points - before.graphql_points)
    };
    let ((_, with_remarks), (quota, unchanged)) = (cost(), cost());
    assert!(list(&world.get("items")["items"]).iter().all(|item| item["pull_request"]["state"] == "open"));
    assert_eq!((quota, unchanged), (0, 8));
    assert!(6 * with_remarks + 54 * unchanged < 1000, "{with_remarks}");
}

#[test]
fn a_new_issue_does_not_wait_for_a_read_that_hangs() {
    let (world, _) = opened();
    world.set("github.timeout_seconds", 300).unwrap();
    world.github.fail(Fault::on("\"issue_0\"").hang(std::time::Duration::from_secs(300)));
    let _daemon = world.start_daemon().unwrap();
    world.open_issue(APP, "Next");
    world.ok("poll");
    world.until_state(APP, 3, "ready");
    assert!(world.item(APP, 1)["pull_request"].is_null());
    world.github.clear_faults();
    world.until("the pull request", || world.item(APP, 1)["pull_request"]["number"] == 2);
}
