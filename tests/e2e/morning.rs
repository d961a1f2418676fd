//! `report`, and the times that it and `show` give.

use robot_army::sandbox::{Order, Signal};
use serde_json::{Value, json};

use crate::answering::{call, decisions, running, two_questions};
use crate::support::{APP, World, assert_says, column, list, minutes_ago};

const GROUPS: [&str; 5] = ["needs_you", "ready", "in_progress", "failed", "landed"];
const HOUR: i64 = 3600;

/// Items 1 to 5 are each in the group of that place in `GROUPS`, 6 is abandoned, and 7 has yet to start.
pub fn night() -> World {
    let (world, workers) = World::running(6);
    workers[0].ask("permission <b>prompt").unwrap();
    world.open_pull(APP, 2).unwrap();
    workers[1].order(&Order::Say(format!("It is <u>done.\n\u{1b}[2J{}", "Very well. ".repeat(40)))).unwrap();
    workers[1].end_turn().unwrap();
    workers[3].exit(1).unwrap();
    workers[4].commit("work.txt", "done").unwrap();
    workers[4].push().unwrap();
    world.merge(APP, 5, world.open_pull(APP, 5).unwrap()).unwrap();
    ["pause", "cancel 6 --yes", "abandon 6"].into_iter().for_each(|line| _ = world.ok(line));
    world.open_issue(APP, "Later");
    world.once();
    world
}

/// As if everything that has been recorded of time had happened so much earlier.
fn age_the_records(world: &World, seconds: i64) {
    let micros = seconds * 1_000_000;
    let sql = format!("UPDATE samples SET time = time - {micros}; UPDATE times SET since = since - {micros}");
    world.database().execute_batch(&sql).unwrap();
}

/// In whole hours, which the time that a test takes does not change.
fn hours(seconds: &Value) -> i64 {
    seconds.as_i64().unwrap() / HOUR
}

fn until_spells(world: &World, expected: &str) {
    let sql = "SELECT coalesce(group_concat(kind, ' ' ORDER BY item), '') FROM times WHERE running";
    world.until(expected, || world.database().query_row(sql, [], |row| row.get::<_, String>(0)).unwrap() == expected);
}

#[test]
fn each_item_is_in_one_group_with_what_to_do_next() {
    let world = night();
    let report = world.get("report");
    assert_eq!(GROUPS.map(|group| column(&report[group], "id").join(" ")), ["1", "2", "3", "4", "5"]);
    let commands = GROUPS.map(|group| report[group][0]["next_command"].as_str());
    let attach = [Some("robot-army attach 1"), Some("robot-army attach 3")];
    assert_eq!(commands, [attach[0], None, attach[1], Some("robot-army retry 4"), None]);
    assert_eq!(report["failed"][0]["cause"], report["failed"][0]["failure"]);
    assert_eq!(report["landed"][0]["size"], json!({"additions": 24, "deletions": 7, "files": 2}));
    assert_eq!(report["queued"], 1);

    let (text, url) = (world.ok("report").stdout, report["ready"][0]["pull_request"]["url"].as_str().unwrap());
    assert!(text.starts_with("1 to answer, 1 failed, 1 to merge\n"), "{text}");
    let last_message = report["ready"][0]["last_message"].as_str().unwrap();
    assert!(
        last_message.starts_with("It is <u>done. [2JVery") && last_message.chars().count() == 201,
        "{last_message}"
    );
    assert_says(&text, &[&format!("merge {url}"), "+24 -7 in 2 files", "> It is <u>done.", "permission <b>prompt"]);
    assert_eq!(text.lines().find(|line| line.contains("> It is")).unwrap().chars().count(), 80, "{text}");
}

#[test]
fn a_row_quotes_the_request_of_its_session_and_names_the_answer() {
    let (world, worker) = running();
    let row = || world.get("report")["needs_you"][0].clone();
    let file = format!("{}/src/tax.rs", world.item(APP, 1)["worktree"].as_str().unwrap());
    call(&world, &worker, "Write", json!({"file_path": file, "content": "0"}));
    assert_eq!([&row()["cause"], &row()["next_command"]], ["it asks to use Write: src/tax.rs", "robot-army allow 1"]);

    world.ok("deny 1");
    decisions(&world, 1);
    let id = call(&world, &worker, "AskUserQuestion", two_questions());
    let tell = format!("robot-army tell 1 --request {id} TEXT");
    assert_eq!([&row()["cause"], &row()["next_command"]], ["it asks: Wood? Paint?", &tell]);
}

#[test]
fn the_span_bounds_what_has_landed_and_not_what_is_unfinished() {
    let world = night();
    world.database().execute("UPDATE items SET state_since = state_since - 25 * 3600000000", []).unwrap();
    let sizes = |line| GROUPS.map(|group| list(&world.get(line)[group]).len());
    assert_eq!([sizes("report"), sizes("report --since 2d")], [[1, 1, 1, 1, 0], [1; 5]]);
    assert_says(world.exits(2, "report --since yesterday").stderr, &["expected an age"]);
}

#[test]
fn a_fresh_installation_has_an_empty_report() {
    let world = World::with(&[]);
    assert_says(world.ok("report --since 9999w").stdout, &["Nothing waits for you", "0s working", "not running"]);
}

#[test]
fn time_goes_to_what_each_item_was_seen_at_and_ends_with_the_daemon() {
    let world = World::with_issues(2);
    world.set("daemon.max_concurrent_sessions", 1).unwrap();
    let mut daemon = world.start_daemon().unwrap();
    until_spells(&world, "working global_cap");
    age_the_records(&world, 2 * HOUR);
    world.worker(APP, 1).unwrap().ask("permission prompt").unwrap();
    until_spells(&world, "needs_you global_cap");
    age_the_records(&world, HOUR);

    let seen = || {
        let (report, waiting) = (world.get("report"), world.get("show 2"));
        let (totals, row) = (&report["totals"], &report["needs_you"][0]);
        assert_eq!([&totals["idle_reason"], &waiting["waits"][0]["reason"]], ["global_cap"; 2]);
        let slots = [&totals["working_seconds"], &totals["idle_seconds"]];
        [
            slots,
            [&row["working_seconds"], &row["waiting_seconds"]],
            [&waiting["working_seconds"], &waiting["waiting_seconds"]],
        ]
        .map(|pair| pair.map(hours))
    };
    assert_eq!(seen(), [[2, 1], [2, 1], [0, 3]]);
    assert_says(world.ok("show 2").stdout, &["3h 0m as global_cap"]);

    // It was killed five hours ago.
    let mut heartbeat = world.heartbeat().unwrap();
    daemon.signal(Signal::KILL);
    daemon.wait().unwrap();
    age_the_records(&world, 5 * HOUR);
    heartbeat["time"] = json!(minutes_ago(5 * 60));
    std::fs::write(world.state_dir().join("heartbeat.json"), heartbeat.to_string()).unwrap();
    assert_eq!(seen(), [[2, 1], [2, 1], [0, 3]]);
    world.once();
    assert_eq!(seen(), [[2, 1], [2, 1], [0, 3]]);
}

#[test]
fn a_pass_writes_the_time_of_no_item_whose_reason_stands() {
    let world = World::with_issues(3);
    world.poll_only();
    world.ok("hold 2");
    world.ok("hold 3");
    world.set("daemon.max_concurrent_sessions", 1).unwrap();
    let _daemon = world.start_daemon().unwrap();
    until_spells(&world, "working held held");
    let held = || {
        let sql = "SELECT since, spent FROM times WHERE item = 3 AND running";
        world.database().query_row(sql, [], |row| <(i64, i64)>::try_from(row)).unwrap()
    };
    let before = held();
    world.ok("unhold 2");
    until_spells(&world, "working global_cap held");
    assert_eq!(held(), before);
}
