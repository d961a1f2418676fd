//! Following work through: rounds of feedback, `tell`, nudges, and the release of idle sessions.

use std::fs;
use std::time::Duration;

use robot_army::sandbox::{Mode, Order, Ran, Worker};
use serde_json::{Value, json};

use crate::support::{APP, World, assert_says, column, end_turn, minutes_ago};
use crate::terminal::Terminal;
use crate::web::Web;

const PULL: u32 = 2;
const BRANCH: &str = "robot-army/issue-1-task-1";

/// One busy session in the only slot, whose pushed work is `PULL`. Every kind of feedback is delivered.
fn opened() -> (World, Worker) {
    opened_by(Mode::Normal)
}

fn opened_by(mode: Mode) -> (World, Worker) {
    let world = World::with_issues(1);
    world.set("feedback.deliver", ["checks", "conflicts", "reviews"]).unwrap();
    world.set_worker_mode(mode).unwrap();
    world.once();
    world.set_worker_mode(Mode::Normal).unwrap();
    let worker = world.worker(APP, 1).unwrap();
    worker.commit("feature", "").unwrap();
    worker.push().unwrap();
    assert_eq!(world.open_pull(APP, 1).unwrap(), PULL);
    (world, worker)
}

fn comment(world: &World, text: &str) {
    world.github.comment_as("octo", APP, PULL, text);
}

/// A cycle in which nothing is handed to any session.
#[track_caller]
fn sends_nothing(world: &World) {
    let before = world.logged("message.sent");
    world.once();
    assert_eq!(world.logged("message.sent"), before);
}

/// Item 1's rounds, waiting pieces and untrusted comments.
fn counts(world: &World) -> [u64; 3] {
    let feedback = &world.item(APP, 1)["feedback"];
    ["rounds", "waiting", "untrusted"].map(|key| feedback[key].as_u64().unwrap())
}

fn waiting_messages(world: &World, issue: u32) -> Value {
    world.item(APP, issue)["feedback"]["messages"].clone()
}

/// Gives a function that lists the events that have been notified.
fn listen(world: &World, events: &[&str]) -> impl Fn() -> Value + use<> {
    let file = world.root().join("events");
    world.set("notifications", json!({"events": events, "command": ["tee", "-a", file]})).unwrap();
    move || {
        let lines = fs::read_to_string(&file).unwrap_or_default();
        lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect()
    }
}

/// Someone else adds a file to item 1's branch.
fn push_to_branch(world: &World, file: &str) -> String {
    let change = |clone: &_| world.git(clone, &["switch", BRANCH]).and_then(|_| world.commit(clone, file, "theirs"));
    world.upstream(APP, change).unwrap()
}

#[test]
fn all_that_is_new_goes_once_as_one_message_when_the_session_is_idle() {
    let (world, worker) = opened();
    let events = listen(&world, &["feedback", "ready"]);
    world.github.fail_check(APP, PULL, "test", "the gate sags");
    world.github.fail_check_on_base(APP, PULL, "test");
    world.github.set_conflicting(APP, PULL, true);
    world.github.review(APP, PULL, "octo", "COMMENTED", "Use oak.", &[("gate.rs", 7, "Compare @notes.txt")]);
    comment(&world, "My own reply.\n<!-- robot-army -->");
    sends_nothing(&world);
    assert_eq!(counts(&world), [0, 4, 0]);

    worker.end_turn().unwrap();
    world.once();
    let round = world.until_heard(&worker, 1);
    assert_says(
        &round,
        &["the gate sags", "fails on `main` too", "merge `origin/main`", "Use oak.", "gate.rs, line 7"],
    );
    assert!(round.contains("\\@notes.txt") && !round.contains("My own reply"), "{round}");
    worker.end_turn().unwrap();
    sends_nothing(&world);
    assert_eq!(counts(&world), [1, 0, 0]);

    worker.set_status("busy").unwrap();
    world.github.pass_check(APP, PULL, "test");
    world.github.set_conflicting(APP, PULL, false);
    world.once();
    assert_eq!(column(&events(), "event"), ["feedback"], "it is not ready while its session works");
    worker.end_turn().unwrap();
    (0..2).for_each(|_| sends_nothing(&world));
    assert_eq!(column(&events(), "event"), ["feedback", "ready"]);
    world.github.push_to_pull(APP, PULL, "newer");
    world.github.pass_check(APP, PULL, "test");
    world.once();
    assert_eq!(column(&events(), "event"), ["feedback", "ready", "ready"]);
}

#[test]
fn a_round_waits_out_a_pause_a_hold_and_an_attached_user() {
    let (world, worker) = opened();
    worker.end_turn().unwrap();
    comment(&world, "Use oak.");
    for (brake, lift) in
        [("pause", "unpause"), ("hold 1", "unhold 1"), ("hold --repo octo/app", "unhold --repo octo/app")]
    {
        world.ok(brake);
        sends_nothing(&world);
        world.ok(lift);
    }
    let terminal = Terminal::run(&world, &["attach", "1"]);
    terminal.until_shows("[idle]");
    sends_nothing(&world);
    terminal.press(&["C-b", "d"]);
    terminal.until_shows("exit=0");
    world.once();
    assert_says(world.until_heard(&worker, 1), &["Use oak."]);
}

#[test]
fn what_ceased_to_be_true_while_no_daemon_ran_is_dropped() {
    let (world, worker) = opened();
    world.github.fail_check(APP, PULL, "test", "the gate sags");
    world.github.review(APP, PULL, "octo", "COMMENTED", "", &[("gate.rs", 7, "Why?")]);
    sends_nothing(&world);
    assert_eq!(counts(&world), [0, 2, 0]);
    world.github.pass_check(APP, PULL, "test");
    world.github.resolve_thread(APP, PULL, 0);
    worker.end_turn().unwrap();
    sends_nothing(&world);
    assert_eq!(counts(&world), [0, 0, 0]);
}

#[test]
fn a_session_that_opened_its_pull_request_while_no_daemon_ran_is_neither_nudged_nor_ended() {
    for setting in ["dispatch.nudge_idle_seconds", "dispatch.release_stuck_seconds"] {
        let (world, worker) = opened();
        world.set(setting, 120).unwrap();
        world.github.set_latency(Duration::from_millis(300));
        end_turn(&worker, None, 60);
        let _daemon = world.start_daemon().unwrap();
        world.until("it to be ready", || !world.logged("pull_request.ready").is_empty());
        for action in ["message.sent", "session.ending"] {
            assert_eq!(world.logged(action), [Value::Null; 0]);
        }
    }
}

#[test]
fn an_ended_session_is_resumed_ahead_of_the_backlog_on_the_branch_as_it_now_is() {
    let (world, first) = opened();
    world.end(&first, 0);
    let (theirs, backlog) = (push_to_branch(&world, "suggestion"), world.open_issue(APP, "Backlog"));
    comment(&world, "Use oak.");
    world.once();
    let second = world.worker(APP, 1).unwrap();
    assert_eq!(second.option("--resume"), first.option("--session-id"));
    assert!(second.prompt.contains("Use oak.") && !second.prompt.contains("fast-forwarded"), "{}", second.prompt);
    assert_eq!(world.git(&second.cwd, &["rev-parse", "HEAD"]).unwrap(), theirs);
    assert_eq!(world.item(APP, backlog)["state"], "ready");

    second.commit("unpushed", "ours").unwrap();
    world.end(&second, 0);
    push_to_branch(&world, "another");
    comment(&world, "Use ash.");
    world.once();
    let third = world.worker(APP, 1).unwrap();
    assert_says(&third.prompt, &["Use ash.", "has 1 commit that your branch lacks"]);
    assert!(!third.prompt.contains("Use oak.") && third.cwd.join("unpushed").exists());
    assert_eq!((counts(&world), world.github.comments(APP, 1).len()), ([2, 0, 0], 1));
}

#[test]
fn a_session_that_does_not_hear_is_ended_and_resumed_with_the_message() {
    let (world, deaf) = opened_by(Mode::Deaf);
    world.set("daemon.confirm_timeout_seconds", 1).unwrap();
    comment(&world, "Use oak.");
    deaf.end_turn().unwrap();
    let _daemon = world.start_daemon().unwrap();
    deaf.wait_until_gone().unwrap();
    let resumed = world.worker(APP, 1).unwrap();
    assert_eq!(resumed.option("--resume"), deaf.option("--session-id"));
    assert_says(world.until_heard(&deaf, 1), &["Use oak."]);
    assert_says(&resumed.prompt, &["Use oak."]);
    world.until("the round to count", || world.logged("feedback.delivered").len() == 1);
    assert_eq!(counts(&world), [1, 0, 0]);
}

#[test]
fn with_no_transcript_a_fresh_conversation_gets_the_issue_and_the_round() {
    let (world, first) = opened();
    world.end(&first, 0);
    fs::remove_dir_all(world.claude_dir().join("projects")).unwrap();
    comment(&world, "Use oak.");
    world.github.comment_as("octo", APP, 1, "Paint it.");
    world.once();
    let second = world.worker(APP, 1).unwrap();
    assert!(second.option("--session-id").is_some_and(|id| Some(id) != first.option("--session-id")));
    for part in ["Title: Task 1", "Use oak.", "Paint it."] {
        assert_eq!(second.prompt.matches(part).count(), 1, "{part} in {}", second.prompt);
    }
}

#[test]
fn comments_that_a_fresh_conversation_is_begun_for_are_a_round() {
    let (world, first) = opened();
    world.end(&first, 0);
    fs::remove_dir_all(world.claude_dir().join("projects")).unwrap();
    world.github.comment_as("octo", APP, 1, "Paint it.");
    world.once();
    assert_eq!((counts(&world), world.logged("feedback.delivered").len()), ([1, 0, 0], 1));
}

#[test]
fn feedback_does_not_start_an_interrupted_item_and_goes_with_its_next_launch() {
    let (world, _) = opened();
    world.ok("cancel 1 --yes");
    comment(&world, "Use oak.");
    sends_nothing(&world);
    assert_eq!((&world.item(APP, 1)["state"], counts(&world)), (&json!("interrupted"), [0, 1, 0]));
    world.ok("resume 1 --message Onward");
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Onward", "Use oak."]);
}

#[test]
fn after_a_failed_relaunch_only_the_user_starts_another_and_nothing_is_lost() {
    let (world, first) = opened();
    world.end(&first, 0);
    world.set_worker_mode(Mode::Crash).unwrap();
    comment(&world, "Use oak.");
    world.once();
    assert_eq!(world.anomalies(), ["relaunch_failed"]);
    comment(&world, "Use ash.");
    sends_nothing(&world);
    world.ok("tell 1 Hurry");
    world.once();
    sends_nothing(&world);
    assert_eq!((world.workers().len(), waiting_messages(&world, 1)), (3, json!(["Hurry"])));

    world.set_worker_mode(Mode::Normal).unwrap();
    world.ok("resume 1");
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Hurry", "Use oak.", "Use ash."]);
    assert!(world.anomalies().is_empty());
}

#[test]
fn after_the_last_round_the_user_is_told_once_and_a_tell_starts_the_count_again() {
    let (world, worker) = opened();
    let events = listen(&world, &["needs_you"]);
    world.set("feedback.max_rounds", 1).unwrap();
    worker.end_turn().unwrap();
    comment(&world, "Use oak.");
    world.once();
    world.until_heard(&worker, 1);
    worker.end_turn().unwrap();
    comment(&world, "Use ash.");
    (0..2).for_each(|_| sends_nothing(&world));
    assert_eq!(column(&events(), "event"), ["needs_you"]);
    assert_says(&events()[0]["text"], &["rounds of feedback are spent", "robot-army tell 1"]);
    assert_says(world.ok("show 1").stdout, &["1 round sent", "1 piece not sent yet", "are spent"]);
    world.ok("tell 1 Continue");
    assert_says(world.until_heard(&worker, 2), &["Continue", "Use ash."]);
}

#[test]
fn only_trusted_words_are_passed_on_and_the_others_are_counted_and_named() {
    let world = World::with_issues(1);
    world.set("feedback", json!({"deliver": ["reviews"], "trust": ["mate"]})).unwrap();
    for (author, text) in [("octo", "Use oak."), ("stranger", "Use tin."), ("mate", "Paint it.")] {
        world.github.comment_as(author, APP, 1, text);
    }
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    let (_, after_the_oldest) = worker.prompt.split_once("Use oak.").unwrap();
    assert!(after_the_oldest.contains("Paint it.") && !worker.prompt.contains("Use tin."), "{}", worker.prompt);

    world.open_pull(APP, 1).unwrap();
    world.github.review(APP, PULL, "passer-by", "CHANGES_REQUESTED", "Use lead.", &[]);
    worker.end_turn().unwrap();
    sends_nothing(&world);
    assert_eq!(counts(&world), [0, 0, 2]);
    assert_says(world.ok("show 1").stdout, &["2 comments by passer-by, stranger", "`trust`"]);
}

#[test]
fn a_configuration_without_the_settings_sends_nothing_and_ends_nothing() {
    let (world, workers) = World::running(3);
    for issue in [1, 2] {
        let pull = world.open_pull(APP, issue).unwrap();
        world.github.fail_check(APP, pull, "test", "the gate sags");
        world.github.set_conflicting(APP, pull, true);
        world.github.comment_as("octo", APP, pull, "Use oak.");
    }
    workers.iter().for_each(|worker| end_turn(worker, None, 600));
    world.end(&workers[1], 0);
    sends_nothing(&world);
    assert_eq!(column(&world.get("items")["items"], "state"), ["active", "awaiting_review", "active"]);
    assert_eq!(world.item(APP, 1)["pull_request"]["standing"], "conflicting");
}

#[test]
fn tell_reaches_a_live_session_once_its_turn_is_over_and_holds_off_its_release() {
    let (world, worker) = opened();
    world.set("dispatch.release_idle_seconds", 60).unwrap();
    assert_says(world.ok("tell 1 First").stdout, &["once its turn is over"]);
    Ran::with_input(&mut world.command(&["tell", "1", "-"]), "/second\r\nline\n").unwrap().success().unwrap();
    sends_nothing(&world);
    assert_eq!(waiting_messages(&world, 1), json!(["First", "/second\nline\n"]));
    assert_says(world.ok("show 1").stdout, &["your message waits: First"]);

    world.ok("pause");
    end_turn(&worker, None, 5);
    world.once();
    assert_says(world.until_heard(&worker, 1), &["First\n\nYour user says:\n\n/second\nline"]);
    worker.set_status_since("idle", minutes_ago(5)).unwrap();
    world.once();
    assert!(worker.is_alive(), "it has not answered");
    assert_eq!((waiting_messages(&world, 1), counts(&world)), (json!([]), [0, 0, 0]));
    end_turn(&worker, None, 5);
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "awaiting_review");
}

#[test]
fn tell_relaunches_an_item_at_rest_and_otherwise_goes_with_the_next_launch() {
    let (world, workers) = World::running(3);
    world.end(&workers[0], 0);
    world.ok("cancel 2 --yes");
    world.end(&workers[2], 1);
    world.open_issue(APP, "Queued");
    world.poll_only();
    for (id, how) in [(1, "relaunched"), (2, "relaunched"), (3, "robot-army retry 3"), (4, "its next launch")] {
        assert_says(world.ok(&format!("tell {id} Word-{id}")).stdout, &[how]);
    }
    assert_eq!(column(&world.get("status")["queue"], "id"), ["1", "2", "4"]);
    world.once();
    assert_eq!(waiting_messages(&world, 3), json!(["Word-3"]));
    world.ok("cancel 4 --yes");
    world.ok("retry 3");
    world.once();
    for issue in 1..=4 {
        let last = world.workers_of(APP, issue).pop().unwrap();
        assert_eq!(last.prompt.matches("Word-").count(), 1, "{}", last.prompt);
        assert_says(&last.prompt, &[&format!("Word-{issue}")]);
        assert_eq!(last.option("--resume").is_some(), issue <= 2);
    }
}

#[test]
fn tell_works_from_the_web_and_refuses_what_nobody_would_hear() {
    let (world, workers) = World::running(2);
    workers[0].end_turn().unwrap();
    let tell = |text: &str| Ran::with_input(&mut world.command(&["tell", "1", "-"]), text).unwrap();
    for (text, cause) in [(" \n".to_owned(), "empty"), ("x".repeat((200 << 10) + 1), "200 KiB")] {
        let refused = tell(&text);
        assert_eq!(refused.code, 2);
        assert_says(refused.stderr, &[cause]);
    }
    let longest = "é".repeat(100 << 10);
    tell(&longest).success().unwrap();
    assert!(world.until_heard(&workers[0], 1).contains(&longest));

    workers[0].end_turn().unwrap();
    let web = Web::start(&world);
    web.post("/item/1/tell", "message=Use+%3Coak%3E%0D%0Aplease").is(303);
    assert_says(world.until_heard(&workers[0], 2), &["Use <oak>\nplease"]);
    web.post("/item/1/tell", "message=%3Cb%3Elater").is(303);
    let page = web.page("/item/1");
    assert!(page.contains("later") && !page.contains("<b>later"), "{page}");

    world.ok("cancel 2 --yes");
    world.ok("abandon 2");
    world.refuses("tell 2 Hello", &["abandoned"]);
    web.post("/item/2/tell", "message=Hello").is(409);
}

#[test]
fn a_session_that_stops_short_is_nudged_twice_and_then_released_as_stuck() {
    let (world, workers) = World::running(3);
    world.set("dispatch.nudge_idle_seconds", 120).unwrap();
    world.set("dispatch.release_stuck_seconds", 1800).unwrap();
    end_turn(&workers[0], None, 1);
    sends_nothing(&world);
    for nudge in 1..=2 {
        end_turn(&workers[0], None, 60);
        assert_eq!(world.item(APP, 1)["activity"], "idle");
        world.once();
        assert_says(world.until_heard(&workers[0], nudge), &["Carry on"]);
    }
    end_turn(&workers[0], None, 60);
    for worker in &workers[1..] {
        let waiting_for = Some("permission prompt".into());
        worker.order(&Order::Status { status: "waiting".into(), waiting_for, since: minutes_ago(31) }).unwrap();
    }
    world.ok("keep 3");
    sends_nothing(&world);
    let items = &world.get("items")["items"];
    assert_eq!(column(items, "state"), ["interrupted", "interrupted", "active"]);
    assert_eq!(column(items, "asked_for"), ["idle with no pull request", "permission prompt", "null"]);
    assert_says(world.ok("status").stdout, &["permission prompt", "released"]);

    world.ok("resume 1");
    let resumed = world.worker(APP, 1).unwrap();
    end_turn(&resumed, None, 60);
    world.once();
    assert_says(world.until_heard(&resumed, 1), &["Carry on"]);
    assert_eq!((&world.item(APP, 1)["asked_for"], counts(&world)), (&Value::Null, [0, 0, 0]));
}

#[test]
fn a_cap_that_idle_sessions_fill_names_the_settings_and_what_if_predicts_the_release() {
    let (world, workers) = World::running(2);
    world.open_pull(APP, 1).unwrap();
    let backlog = world.open_issue(APP, "Backlog");
    world.once();
    assert_says(world.first_detail(), &["raise"]);
    workers.iter().for_each(|worker| end_turn(worker, None, 5));
    for (cap, reason) in [(2, "octo/app#4 global_cap"), (9, "octo/app#4 repo_cap")] {
        world.set("daemon.max_concurrent_sessions", cap).unwrap();
        assert_eq!(world.queue(), [reason]);
        assert_says(world.first_detail(), &["release_idle_seconds", "nudge_idle_seconds"]);
        assert!(!world.first_detail().contains("raise"));
    }
    let supposed = world.get("what-if --set dispatch.release_idle_seconds=120");
    assert_eq!([&supposed["releases"], &supposed["starts"]], [&json!([1]), &json!([3])]);
    assert_eq!(world.get("what-if --set dispatch.release_idle_seconds=600")["releases"], json!([]));
    world.set("dispatch.release_idle_seconds", 120).unwrap();
    world.once();
    assert_eq!([&world.item(APP, 1)["state"], &world.item(APP, backlog)["state"]], ["awaiting_review", "active"]);
}

#[test]
fn a_failure_that_the_last_turn_mended_is_not_sent_between_polls() {
    let (world, worker) = opened();
    let events = listen(&world, &["ready"]);
    world.set("daemon.poll_seconds", 3600).unwrap();
    world.github.fail_check(APP, PULL, "test", "broken");
    let _daemon = world.start_daemon().unwrap();
    world.until("the failure", || counts(&world) == [0, 1, 0]);
    world.github.pass_check(APP, PULL, "test");
    worker.end_turn().unwrap();
    world.until("it to be ready", || events()[0].is_object());
    assert_eq!((worker.heard().len(), counts(&world)), (0, [0, 0, 0]));
}
