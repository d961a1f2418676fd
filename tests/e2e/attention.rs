//! The user's attention and subscription: activities, usage limits, releases, waiting relaunches and notifications.

use std::fs;

use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Fault, Mode, PATIENCE};
use serde_json::{Value, json};

use crate::support::{APP, World, assert_says, column};
use crate::terminal::Terminal;

fn minutes_from_now(minutes: i64) -> Timestamp {
    Timestamp::from_second(Timestamp::now().as_second() + minutes * 60).unwrap()
}

/// Sends these events to a command that appends them to a file, and to a webhook on the loopback GitHub.
fn listen(world: &World, events: &[&str]) {
    let command = json!(["tee", "-a", world.root().join("heard; $(x)")]);
    let webhook_url = format!("{}/hook", world.github.url());
    world.set("notifications", json!({"events": events, "command": command, "webhook_url": webhook_url})).unwrap();
    world.github.fail(Fault::on("POST /hook").status(200));
}

fn by_command(world: &World) -> Value {
    let lines = fs::read_to_string(world.root().join("heard; $(x)")).unwrap_or_default();
    lines.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).collect()
}

fn by_webhook(world: &World) -> Value {
    let posts = world.github.requests().into_iter().filter(|request| request.target == "/hook");
    let as_slack_shows_it = |body: String| body.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    posts.map(|post| serde_json::from_str::<Value>(&as_slack_shows_it(post.body)).unwrap()).collect()
}

#[test]
fn each_session_shows_its_activity_and_those_that_need_the_user_come_first() {
    let (world, workers) = World::running(7);
    workers[1].set_status("idle").unwrap();
    workers[2].set_status("pondering").unwrap();
    workers[3].set_status_since("idle", minutes_from_now(-11)).unwrap();
    world.open_pull(APP, 4).unwrap();
    workers[4].set_status_since("idle", minutes_from_now(-11)).unwrap();
    workers[5].set_status_since("shell", minutes_from_now(-11)).unwrap();
    workers[6].ask("permission prompt").unwrap();
    world.once();
    let activities = column(&world.get("items")["items"], "activity");
    assert_eq!(activities, ["working", "idle", "unknown", "idle", "needs_you", "needs_you", "needs_you"]);
    assert_eq!(column(&world.get("status")["items"], "activity")[..3], ["needs_you"; 3]);
    assert_says(world.ok("status").stdout, &["permission prompt; `robot-army attach 7`", "11m"]);
}

#[test]
fn status_watch_redraws_in_place_and_in_colour() {
    let world = World::with_issues(1);
    world.poll_only();
    let terminal = Terminal::run(&world, &["status", "--watch"]);
    terminal.until_shows("next to start");
    world.ok("pause");
    terminal.until_shows("robot-army unpause");
    let screen = terminal.screen();
    assert!(screen.matches("capacity").count() == 1 && !screen.contains("next to start"), "{screen}");
    assert!(screen.contains('\u{1b}'));
}

#[test]
fn a_usage_limit_holds_new_work_until_the_model_answers() {
    let (world, workers) = World::running(1);
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    world.set_repo(APP, "max_sessions", 3).unwrap();
    world.set("dispatch.release_idle_seconds", 0).unwrap();
    world.open_pull(APP, 1).unwrap();
    let (second, reset) = (world.open_issue(APP, "Second"), minutes_from_now(90));
    workers[0].hit_limit(Some(reset)).unwrap();
    world.once();
    world.once();
    assert_eq!(world.item(APP, 1)["activity"], "limited", "and so it is not released");
    assert_eq!(world.queue(), ["octo/app#3 usage_limit"]);
    assert_says(world.first_detail(), &[&reset.to_string()]);
    assert_eq!(world.get("what-if --set dispatch.respect_usage_limit=false")["starts"], json!([2]));
    workers[0].answer().unwrap();
    world.once();
    assert_eq!(world.item(APP, second)["state"], "active");
}

#[test]
fn each_limit_arms_the_hold_once_and_it_ends_at_the_reset_or_on_unpause() {
    let (world, workers) = World::running(2);
    world.ok("cancel 2 --yes");
    workers[0].hit_limit(None).unwrap();
    world.refuses("resume 2", &["usage_limit"]);
    let until: Timestamp = world.logged("usage_limit.reached")[0]["detail"]["until"].as_str().unwrap().parse().unwrap();
    assert!((minutes_from_now(13)..minutes_from_now(16)).contains(&until), "{until}");
    world.ok("unpause");
    world.ok("resume 2");
    assert_eq!(world.logged("usage_limit.reached").len(), 1);

    world.ok("cancel 2 --yes");
    let reset = minutes_from_now(0) + SignedDuration::from_secs(2);
    workers[0].hit_limit(Some(reset)).unwrap();
    world.ok("resume 2 --wait");
    let _daemon = world.start_daemon().unwrap();
    assert!(world.worker(APP, 2).unwrap().started_at >= reset);
    workers[0].hit_limit(Some(minutes_from_now(-11))).unwrap();
    assert_eq!(world.item(APP, 1)["activity"], "needs_you", "it is limited long past its reset");
}

#[test]
fn a_session_is_released_only_when_it_has_idled_with_an_open_pull_request() {
    let (world, workers) = World::running(4);
    [1, 2, 3].iter().for_each(|&issue| _ = world.open_pull(APP, issue).unwrap());
    for (worker, minutes) in workers.iter().zip([-6, -1, -6, -6]) {
        worker.set_status_since("idle", minutes_from_now(minutes)).unwrap();
    }
    world.ok("keep 3");
    world.once();
    assert!(workers[0].is_alive(), "it is off by default");
    world.set_repo(APP, "release_idle_seconds", 300).unwrap();
    world.once();
    assert_eq!(column(&world.get("items")["items"], "state"), ["awaiting_review", "active", "active", "active"]);
    world.ok("resume 1 --message Rename");
    assert_eq!(world.worker(APP, 1).unwrap().option("--resume"), workers[0].option("--session-id"));
}

#[test]
fn waiting_relaunches_go_first_in_the_order_asked_and_can_be_withdrawn() {
    let (world, workers) = World::running(3);
    world.end(&workers[1], 0);
    world.ok("cancel 3 --yes");
    world.open_issue(APP, "Backlog");
    world.set("daemon.max_concurrent_sessions", 1).unwrap();
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.github.set_labels(APP, 3, &[]);
    world.once();
    world.ok("resume 3 --wait --message Again");
    world.ok("restart 2 --wait");
    assert_eq!(column(&world.get("status")["queue"], "id"), ["3", "2", "4"]);
    world.ok("cancel 2 --yes");
    assert_eq!(world.item(APP, 2)["state"], "awaiting_review");
    world.ok("abandon 2");
    world.ok("cancel 1 --yes");
    world.ok("abandon 1");
    let roomy = world.get("what-if --set daemon.max_concurrent_sessions=5 --hold 3");
    assert_eq!(column(&roomy["queue"], "reason"), ["held", "awaiting_merge"], "it is still unfinished");
    world.once();
    assert_eq!(world.worker(APP, 3).unwrap().prompt, "Again");
}

#[test]
fn the_message_of_a_relaunch_outlasts_a_cancelled_launch_and_the_end_of_its_item() {
    let (world, _) = World::running(3);
    world.ok("cancel 1 2 3 --yes");
    world.set("daemon.confirm_timeout_seconds", 1).unwrap();
    world.set_worker_mode(Mode::Dialog).unwrap();
    world.ok("resume 1 --wait --message Precious");
    world.once();
    assert_says(world.ok("cancel 1 --yes").stdout, &["waits for its next launch: Precious"]);
    world.set_worker_mode(Mode::Normal).unwrap();
    ["pause", "resume 2 3 --wait --message Precious", "abandon 2"].into_iter().for_each(|line| _ = world.ok(line));
    world.github.close(APP, 3);
    world.once();
    for (id, fate) in [(1, "waits"), (2, "was not sent"), (3, "was not sent")] {
        assert_says(world.ok(&format!("show {id}")).stdout, &[&format!("your message {fate}: Precious")]);
    }
    world.set("daemon.confirm_timeout_seconds", 60).unwrap();
    world.ok("resume 1 --force");
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Precious"]);
}

#[test]
fn a_launch_that_outlasts_its_command_keeps_its_message_until_it_is_heard() {
    let (world, workers) = World::running(2);
    workers.iter().for_each(|worker| world.end(worker, 0));
    world.set("daemon.confirm_timeout_seconds", 1).unwrap();
    world.set_worker_mode(Mode::Dialog).unwrap();
    assert_says(world.exits(1, "resume 1 2 --message Precious").stderr, &["stuck at a dialog"]);
    world.ok("cancel 1 --yes");
    world.github.close(APP, 2);
    world.once();
    world.worker(APP, 2).unwrap().answer().unwrap();
    world.until("it to be heard", || world.once().code == 0 && world.item(APP, 2)["feedback"]["messages"] == json!([]));
    assert_eq!(world.item(APP, 1)["feedback"]["messages"], json!(["Precious"]));
}

#[test]
fn a_cancelled_relaunch_is_not_queued_again_by_a_message_that_waits() {
    let (world, workers) = World::running(1);
    world.end(&workers[0], 0);
    world.set_worker_mode(Mode::Crash).unwrap();
    world.ok("resume 1 --wait --message Kept");
    world.once();
    ["pause", "resume 1 --wait", "cancel 1 --yes"].into_iter().for_each(|line| _ = world.ok(line));
    world.once();
    let item = world.item(APP, 1);
    assert_eq!((&item["state"], &item["feedback"]["messages"]), (&json!("awaiting_review"), &json!(["Kept"])));
}

#[test]
fn one_command_brings_everything_back_after_a_reboot() {
    let (world, workers) = World::running(3);
    world.end(&workers[2], 0);
    world.power_cut().unwrap();
    assert_says(world.ok("resume --all").stdout, &["2 interrupted items", "octo/app#1, octo/app#2"]);
    world.once();
    for issue in [1, 2] {
        let before = workers[issue as usize - 1].option("--session-id");
        assert_eq!(world.worker(APP, issue).unwrap().option("--resume"), before);
    }
    assert_eq!(world.item(APP, 3)["state"], "awaiting_review");
}

#[test]
fn each_event_reaches_both_channels_once_across_restarts() {
    let world = World::with_issues(1);
    listen(&world, &["dispatch", "needs_you", "pull_request", "failure", "usage_limit", "anomaly", "completion"]);
    let mut expected = Vec::new();
    let mut hears = |event: &'static str| {
        expected.push(event);
        let _daemon = world.start_daemon().unwrap();
        world.until(event, || {
            column(&by_command(&world), "event") == expected && by_webhook(&world) == by_command(&world)
        });
    };
    hears("dispatch");
    let worker = world.worker(APP, 1).unwrap();
    worker.ask("input needed").unwrap();
    hears("needs_you");
    world.open_pull(APP, 1).unwrap();
    hears("pull_request");
    worker.hit_limit(None).unwrap();
    hears("usage_limit");
    world.end(&worker, 9);
    hears("failure");
    world.github.delete_issue(APP, 1);
    hears("anomaly");
    world.github.close(APP, 1);
    hears("completion");
    let second = &by_webhook(&world)[1];
    assert_eq!((&second["item"], &second["repo"], &second["issue"]), (&json!(1), &json!(APP), &json!(1)));
    assert_says(&second["text"], &["octo/app#1", "Task 1", "input needed", "robot-army attach 1"]);
}

#[test]
fn a_burst_is_cut_short_and_a_hanging_webhook_delays_nothing() {
    let world = World::with_issues(7);
    world.poll_only();
    world.github.fail(Fault::on("POST /hook").hang(PATIENCE));
    listen(&world, &["completion"]);
    world.set("notifications.max_per_cycle", 2).unwrap();
    (1..=6).for_each(|issue| world.github.close(APP, issue));
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, 7, "active");
    world.until("the summary", || column(&by_command(&world), "event") == ["completion", "completion", "summary"]);
    assert_says(&by_command(&world)[2]["text"], &["4 more"]);
}
