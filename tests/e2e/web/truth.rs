//! What the pages and `status` must not get wrong.

use robot_army::sandbox::{Fault, Signal};

use super::{Web, controls, section};
use crate::support::{APP, World, assert_says, list, minutes_ago};

#[test]
fn each_message_names_its_issues_and_none_is_dropped_in_silence() {
    let world = World::with_issues(5);
    world.set("dispatch.respect_dependencies", true).unwrap();
    for issue in 1..=5 {
        world.github.block_on(APP, issue, APP, world.github.open_issue(APP, "First this", "", &[]));
    }
    world.once();
    let page = Web::start(&world).page("/queue");
    let why = section(&page, "why");
    assert_says(why, &["octo/app#2</p><p class=\"words\">blocked by octo/app#7;", "and 2 more"]);
    for (row, blocker) in section(&page, "queue").split("<tr id=").skip(1).zip(6..) {
        assert_says(row, &[&format!("blocked by octo/app#{blocker};"), &format!("/octo/app/issues/{}\"", blocker - 5)]);
    }
}

#[test]
fn a_frozen_daemon_is_not_called_running() {
    let world = World::with_issues(1);
    world.ok("pause");
    let mut daemon = world.start_daemon().unwrap();
    world.until_queue(&["octo/app#1 paused"]);
    let web = Web::start(&world);
    world.until("a sample", || !list(&web.json("/history.json")["waits"]).is_empty());
    // Not in the middle of a transaction, which would lock everyone else out.
    let lock = world.database();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    daemon.signal(Signal::STOP);
    lock.execute_batch("UPDATE samples SET time = time - 3600000000; COMMIT").unwrap();
    let mut heartbeat = world.heartbeat().unwrap();
    heartbeat["time"] = minutes_ago(30).to_string().into();
    std::fs::write(world.state_dir().join("heartbeat.json"), heartbeat.to_string()).unwrap();
    world.ok("unpause");

    assert_says(web.page("/"), &["daemon not responding", "Nothing starts, because the daemon is not responding"]);
    assert_says(world.ok("status").stdout, &["not responding"]);
    let history = web.json("/history.json");
    assert_eq!([60, 180].map(|stretch| history["slots"][stretch].is_null()), [false, true]);
    daemon.signal(Signal::CONT);
}

#[test]
fn a_poll_that_fails_is_not_the_last_poll() {
    let world = World::with(&[APP]);
    world.github.fail(Fault::on("/issues").status(500));
    world.exits(1, "run --once");
    assert!(world.get("status")["last_poll"].is_null());
    world.github.clear_faults();
    world.once();
    assert!(world.get("status")["last_poll"].is_string());
}

#[test]
fn a_retried_item_is_not_blocked() {
    let (world, workers) = World::running(1);
    world.end(&workers[0], 1);
    let web = Web::start(&world);
    let shown = || [web.page("/item/1"), world.ok("show 1").stdout].map(|text| text.to_lowercase());
    shown().iter().for_each(|text| assert_says(text, &["nothing on this machine blocks it now"]));
    world.ok("retry 1");
    world.once();
    for text in shown() {
        assert_says(&text, &["last failure", "(recorded, not re-checked)"]);
        assert!(!text.contains("blocked"), "{text}");
    }
}

#[test]
fn holds_and_keeps_stay_listed_when_their_items_leave_the_queue() {
    let world = World::with_issues(3);
    world.poll_only();
    for line in ["hold 1", "keep 2", "hold 3", "abandon 1", "abandon 2"] {
        world.ok(line);
    }
    let page = Web::start(&world).page("/queue");
    assert_eq!(controls(section(&page, "set-aside")), ["/item/1/unhold", "/item/2/unkeep"]);
    assert_says(world.ok("holds").stdout, &["unhold 1", "unkeep 2"]);
}

#[test]
fn the_usage_limit_has_its_button() {
    let (world, workers) = World::running(1);
    workers[0].hit_limit(Some(minutes_ago(-60))).unwrap();
    let web = Web::start(&world);
    let page = web.page("/queue");
    assert_says(&page, &["The usage limit holds launches back", "Try again now"]);
    assert_says(web.post(controls(&page)[1], "").is(303).body, &["the usage-limit hold is lifted"]);
    assert!(!web.page("/queue").contains("Try again now"));
}

#[test]
fn what_needs_the_user_comes_first_and_alone_is_counted_in_red() {
    let (world, workers) = World::running(3);
    let web = Web::start(&world);
    assert_says(web.page("/active"), &["Active <span class=\"count\">3<", "Nothing waits for you"]);
    workers[1].ask("permission prompt").unwrap();
    assert_says(section(&web.page("/"), "answer"), &["1 item needs you", "Task 2", "permission prompt"]);
    let active = web.page("/active");
    assert_says(&active, &["Active <span class=\"count urgent\">1<"]);
    assert!(!active.contains("Nothing waits for you"));
}

#[test]
fn the_log_names_issues_and_takes_filters_as_people_type_them() {
    let (world, _) = World::running(2);
    let web = Web::start(&world);
    let page = web.page("/log?item=app%231&repo=app&since=8&action=session");
    assert_says(section(&page, "log"), &[">session.started<", ">octo/app#1<", "value=\"8h\""]);
    assert!(!page.contains(">octo/app#2<") && !page.contains(">item.found<"));
    assert_says(world.ok("log").stdout, &["octo/app#2"]);
    let mistaken = web.get("/log?item=1&since=soon").is(400).body;
    assert_says(section(&mistaken, "log"), &["expected an age", "value=\"1\"", "value=\"soon\""]);
}
