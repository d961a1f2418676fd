//! A session that cannot work, or is gone, is never shown as healthy.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use robot_army::sandbox::{Mode, Ran};
use serde_json::json;

use crate::support::{APP, World, assert_says, column, end_turn, executable, minutes_ago};
use crate::web::{Web, controls};

const SIGNED_OUT: Option<&str> = Some("authentication_failed");

#[track_caller]
fn assert_needs_you(world: &World, issue: u32, why: &str) {
    let item = world.item(APP, issue);
    assert_eq!(item["activity"], "needs_you", "{item}");
    assert_says(&item["activity_detail"], &[why]);
    assert_says(world.ok("status").stdout, &[why]);
}

#[test]
fn being_signed_out_holds_new_work_past_the_end_of_the_session_until_unpause() {
    let (world, workers) = World::running(1);
    world.set("dispatch.nudge_idle_seconds", 0).unwrap();
    world.set("daemon.max_concurrent_sessions", 2).unwrap();
    world.set_repo(APP, "max_sessions", 2).unwrap();
    end_turn(&workers[0], SIGNED_OUT, 0);
    assert_needs_you(&world, 1, "signed out");
    world.open_issue(APP, "Second");
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 preparation_failed"]);
    assert_says(world.first_detail(), &["signed out", "robot-army unpause"]);
    assert_eq!((world.logged("session.needs_you").len(), world.logged("message.sent").len()), (1, 0));

    world.ok("cancel 1 --yes");
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 preparation_failed"]);
    world.ok("unpause");
    world.ok("resume 1");
    world.worker(APP, 1).unwrap().set_status("idle").unwrap();
    assert_eq!(world.item(APP, 1)["activity"], "idle", "the refusal in its transcript is an earlier session's");
    assert_eq!(world.queue(), ["octo/app#2 next"]);
}

#[test]
fn an_answer_to_any_session_shows_that_the_agent_is_signed_in_again() {
    let (world, workers) = World::running(2);
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    world.set_repo(APP, "max_sessions", 3).unwrap();
    workers[1].answer().unwrap();
    end_turn(&workers[0], SIGNED_OUT, 0);
    world.open_issue(APP, "Third");
    world.once();
    assert_eq!(world.queue(), ["octo/app#3 preparation_failed"], "an earlier answer shows nothing");
    workers[1].answer().unwrap();
    world.once();
    assert_eq!(world.item(APP, 3)["state"], "active");
}

#[test]
fn a_turn_that_died_is_never_released_and_is_nudged_only_if_the_error_may_pass() {
    let (world, workers) = World::running(2);
    world.set("dispatch.release_idle_seconds", 60).unwrap();
    for ((worker, error), issue) in workers.iter().zip(["server_error", "billing_error"]).zip(1..) {
        world.open_pull(APP, issue).unwrap();
        end_turn(worker, Some(error), 5);
        world.once();
        assert_needs_you(&world, issue, &format!("API error ({error})"));
    }
    assert!(world.logged("pull_request.ready").iter().all(|record| record["item"] != 1));
    world.set("dispatch.nudge_idle_seconds", 60).unwrap();
    world.once();
    assert_says(world.until_heard(&workers[0], 1), &["Carry on"]);
    end_turn(&workers[0], None, 5);
    world.once();
    assert_eq!(column(&world.get("items")["items"], "state"), ["awaiting_review", "active"]);
    assert_eq!(world.logged("message.sent").len(), 1);
}

#[test]
fn a_busy_session_needs_the_user_when_it_is_homeless_silent_or_unwanted() {
    let (world, workers) = World::running(4);
    fs::remove_dir_all(&workers[0].cwd).unwrap();
    workers.iter().for_each(|worker| worker.set_status_since("busy", minutes_ago(90)).unwrap());
    let transcript = format!("{}.jsonl", workers[1].option("--session-id").unwrap());
    let folders = fs::read_dir(world.claude_dir().join("projects")).unwrap();
    let transcript = folders.map(|folder| folder.unwrap().path().join(&transcript)).find(|file| file.exists());
    File::open(transcript.unwrap()).unwrap().set_modified(SystemTime::now() - Duration::from_secs(61 * 60)).unwrap();
    world.github.close_as_not_planned(APP, 3);
    world.github.close(APP, 4);
    (0..2).for_each(|_| _ = world.once());
    assert_needs_you(&world, 1, "its worktree has been deleted");
    assert_needs_you(&world, 2, "written nothing");
    assert_needs_you(&world, 3, "closed as not planned");
    assert_eq!(world.item(APP, 4)["activity"], "working");
    assert_eq!(world.logged("session.needs_you").len(), 3);
    assert!(workers.iter().all(|worker| worker.is_alive()));
    workers[1].answer().unwrap();
    assert_eq!(world.item(APP, 2)["activity"], "working");
}

#[test]
fn after_a_reboot_every_view_offers_resume_and_changes_nothing() {
    let (world, _) = World::running(1);
    world.power_cut().unwrap();
    let (database, log) = (world.database(), world.ok("log --json").stdout);
    let version = || database.query_row("PRAGMA data_version", [], |row| row.get::<_, i64>(0)).unwrap();
    let (before, web) = (version(), Web::start(&world));
    for status in [world.get("status"), web.json("/active.json")] {
        assert_eq!(column(&status["items"], "state"), ["interrupted"]);
        assert_eq!([&status["items"][0]["activity"], &status["capacity"]["total"]], [&json!(null), &json!(0)]);
    }
    for view in [world.ok("status").stdout, world.ok("show 1").stdout, web.page("/active"), web.page("/item/1")] {
        assert_says(&view, &["interrupted", "resume"]);
        assert!(!view.contains("robot-army attach"), "{view}");
    }
    assert!(controls(&web.page("/item/1")).contains(&"/item/1/resume"));
    assert!(!world.get("show 1")["actions"].to_string().contains("attach"));
    assert_eq!((version(), world.ok("log --json").stdout), (before, log));
    world.ok("resume 1");
}

#[test]
fn after_a_reboot_no_anomaly_advises_attaching_to_a_session_that_is_gone() {
    let world = World::with_issues(1);
    world.set("daemon.max_concurrent_sessions", 2).unwrap();
    world.set_repo(APP, "max_sessions", 2).unwrap();
    world.set_worker_mode(Mode::IgnoresSigterm).unwrap();
    world.once();
    end_turn(&world.worker(APP, 1).unwrap(), None, 60);
    world.github.close(APP, 1);
    world.set_worker_mode(Mode::Dialog).unwrap();
    world.set("daemon.confirm_timeout_seconds", 1).unwrap();
    world.open_issue(APP, "Stuck");
    let _daemon = world.start_daemon().unwrap();
    world.until("both anomalies", || world.anomalies().len() == 2);
    assert_says(world.ok("anomalies").stdout, &["launch_unconfirmed", "session_survived", "robot-army attach"]);

    world.power_cut().unwrap();
    let web = Web::start(&world);
    assert_eq!([&world.get("anomalies")["anomalies"], &web.json("/anomalies.json")["anomalies"]], [&json!([]); 2]);
    for view in [world.ok("anomalies").stdout, world.ok("status").stdout, web.page("/anomalies")] {
        assert!(!view.contains("robot-army attach"), "{view}");
    }
}

#[test]
fn a_lost_sign_in_is_named_with_an_empty_queue_and_by_doctor() {
    let (world, workers) = World::running(1);
    end_turn(&workers[0], SIGNED_OUT, 0);
    world.once();
    world.ok("cancel 1 --yes");
    assert_says(world.notices(), &["signed out", "robot-army unpause"]);
    assert_says(world.exits(4, "doctor").stdout, &["signed out", "robot-army unpause"]);
}

#[test]
fn a_session_whose_clone_has_moved_needs_you() {
    let (world, _workers) = World::running(1);
    fs::rename(world.clone_of(APP), world.root().join("moved")).unwrap();
    assert_needs_you(&world, 1, "its clone has moved");
}

#[test]
fn with_no_daemon_a_launch_that_a_reboot_cut_short_is_not_shown_as_starting() {
    let world = World::with_issues(1);
    world.set_repo(APP, "post_create", json!([{"run": "touch ~/begun; sleep 600"}])).unwrap();
    let daemon = world.start_daemon().unwrap();
    world.until("the step", || world.root().join("begun").exists());
    world.power_cut().unwrap();
    // It shows as a zombie before its last thread has ended and let go of the item's lock. This waits for that.
    drop(daemon);
    assert_eq!(
        (world.queue(), &world.get("capacity")["capacity"]["total"]),
        (vec!["octo/app#1 next".into()], &json!(0))
    );
}

#[test]
fn without_a_transcript_the_advice_is_to_restart() {
    let (world, _workers) = World::running(1);
    world.ok("cancel 1 --yes");
    fs::remove_dir_all(world.claude_dir().join("projects")).unwrap();
    assert_says(world.ok("status").stdout, &["robot-army restart 1"]);
    assert!(!world.get("show 1")["actions"].to_string().contains("resume"));
}

#[test]
fn an_agent_that_only_the_daemon_cannot_find_is_still_the_reason() {
    let world = World::with_issues(1);
    world.set_repo(APP, "agent", "codex").unwrap();
    world.set("codex.binary", "only-in-the-shell").unwrap();
    let (home, clone) = (world.root().join(".codex"), world.clone_of(APP));
    fs::create_dir(&home).unwrap();
    fs::write(home.join("config.toml"), format!("[projects.{clone:?}]\ntrust_level = 'trusted'")).unwrap();
    executable(&home.join("only-in-the-shell"), "exit 0");
    let _daemon = world.start_daemon().unwrap();
    world.until_queue(&["octo/app#1 not_onboarded"]);
    let path = format!("{}:{}", home.display(), std::env::var("PATH").unwrap());
    for command in ["status", "doctor"] {
        let said = Ran::of(world.command(&[command, "--json"]).env("PATH", &path)).unwrap().stdout;
        assert_says(said, &["only-in-the-shell", "restart the daemon"]);
    }
}
