//! GitHub, git's remote, tmux and Claude Code's registry, when they fail.

use std::fs;
use std::time::Duration;

use jiff::Timestamp;
use robot_army::sandbox::{Fault, Ran, Signal};
use serde_json::json;

use crate::support::{APP, World, assert_says, executable};
use crate::tools::{is_running, pid_in};

const FOREVER: Duration = Duration::from_secs(600);
const LISTING: &str = "GET /repos/octo/app/issues?";

/// A queued issue that is closed while GitHub misbehaves is not believed closed until GitHub is back.
#[track_caller]
fn proves_nothing(fault: Fault, says: &[&str]) {
    let world = World::with(&[APP]);
    let issue = world.open_issue(APP, "Queued");
    world.ok("pause");
    world.once();
    world.github.close(APP, issue);
    world.github.fail(fault);
    world.set("github.timeout_seconds", 3).unwrap();
    assert_says(world.exits(1, "run --once").stderr, says);
    assert_says(world.notices(), &[&["polling octo/app fails"], says].concat());
    assert_eq!(world.item(APP, issue)["state"], "ready");

    world.github.clear_faults();
    world.set("github.timeout_seconds", ()).unwrap();
    world.once();
    assert_eq!((world.item(APP, issue)["state"].clone(), world.notices()), (json!("done"), "[]".into()));
}

#[test]
fn a_server_error_proves_nothing() {
    proves_nothing(Fault::on("").status(502), &["status 502", "check the network"]);
}

#[test]
fn a_request_that_hangs_proves_nothing() {
    proves_nothing(Fault::on("").hang(FOREVER), &["timed out", "check the network"]);
}

#[test]
fn a_dropped_connection_proves_nothing() {
    proves_nothing(Fault::on("").disconnect(), &["connection was closed", "check the network"]);
}

#[test]
fn a_login_page_in_a_200_proves_nothing() {
    proves_nothing(Fault::on("").answer(200, &[], "<html>Hotel Wi-Fi</html>"), &["not the expected JSON", "proxy"]);
}

#[test]
fn a_repository_that_is_deleted_or_hidden_proves_nothing() {
    proves_nothing(Fault::on("").status(404), &["404", "that the token has access"]);
}

#[test]
fn a_failed_later_page_stores_none_of_the_listing() {
    let world = World::with(&[APP]);
    (0..150).for_each(|_| _ = world.open_issue(APP, "One of many"));
    world.ok("pause");
    world.github.fail(Fault::on("page=2").status(500));
    assert_says(world.exits(1, "run --once").stderr, &["could not be listed", "status 500"]);
    assert_eq!(world.queue().len(), 0, "the newest page alone would start out of order");
    world.github.clear_faults();
    world.once();
    assert_eq!(world.queue().len(), 150);
}

#[test]
fn a_spent_quota_stops_every_request_across_a_restart() {
    let world = World::with(&[APP, "octo/web"]);
    let reset = (Timestamp::now().as_second() + 1800).to_string();
    let spent = [("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", reset.as_str())];
    world.github.fail(Fault::on("").answer(403, &spent, r#"{"message": "API rate limit exceeded"}"#));
    assert_says(world.exits(1, "run --once").stderr, &["rate limit", "requests resume at"]);
    world.github.clear_faults();
    let sent = world.github.requests().len();
    world.exits(1, "run --once");
    assert_eq!(world.github.requests().len(), sent);
    assert_says(world.notices(), &["REST rate limit is reached; no request is made before"]);
}

#[test]
fn a_secondary_limit_is_waited_out() {
    let world = World::with(&[APP]);
    let issue = world.open_issue(APP, "Waits");
    world.set("daemon.poll_seconds", 1).unwrap();
    let refusal = r#"{"message": "You have exceeded a secondary rate limit"}"#;
    world.github.fail(Fault::on(LISTING).times(1).answer(403, &[("retry-after", "2")], refusal));
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, issue, "active");
    assert_says(&world.logged("poll")[0]["detail"], &["rate limit", "requests resume at"]);
}

#[test]
fn a_revoked_token_is_one_anomaly_and_its_replacement_needs_no_restart() {
    let world = World::with(&[APP, "octo/web"]);
    world.set("daemon.poll_seconds", 1).unwrap();
    world.github.set_token("the-next-token");
    let issue = world.open_issue(APP, "Waits");
    let _daemon = world.start_daemon().unwrap();
    world.until("the anomaly", || world.anomalies() == ["token_rejected"]);
    assert_says(world.get("anomalies"), &["401", "replace it"]);
    fs::write(world.root().join("token"), "the-next-token").unwrap();
    world.until_state(APP, issue, "active");
    assert_eq!((world.anomalies().len(), world.logged("anomaly.raised").len()), (0, 1));
}

#[test]
fn a_renamed_repository_works_until_another_takes_its_name() {
    let world = World::with(&[APP]);
    world.github.rename_repo(APP, "octo/renamed");
    let issue = world.open_issue("octo/renamed", "Found through the redirect");
    world.once();
    assert_eq!(world.item(APP, issue)["state"], "active");

    world.github.add_repo(APP);
    let strangers = [world.open_issue(APP, "Same number"), world.open_issue(APP, "Not ours")];
    assert_says(world.exits(1, "run --once").stderr, &["belongs to another repository", "offboard octo/app"]);
    assert_eq!(world.anomalies(), ["repo_replaced"]);
    assert_eq!(strangers.map(|issue| world.item(APP, issue)["state"].clone()), [json!("active"), json!(null)]);
}

#[test]
fn a_vanished_issue_is_abandoned_only_if_nobody_works_on_it() {
    let world = World::with(&[APP, "octo/web"]);
    let [running, deleted, moved] = ["Running", "Deleted", "Moved"].map(|title| world.open_issue(APP, title));
    world.once();
    world.ok("pause");
    world.github.delete_issue(APP, running);
    world.github.delete_issue(APP, deleted);
    world.github.transfer_issue(APP, moved, "octo/web");
    world.once();
    let states = [running, deleted, moved].map(|issue| world.item(APP, issue)["state"].clone());
    assert_eq!(states, ["active", "abandoned", "abandoned"]);
    assert_says(world.get("anomalies"), &["issue_gone", "octo/app#1 was deleted", "robot-army cancel"]);
    assert!(world.worker(APP, running).unwrap().is_alive());
}

#[test]
fn ten_hanging_repositories_leave_connections_for_the_others() {
    let hanging: Vec<String> = (0..10).map(|number| format!("hangs/r{number}")).collect();
    let world = World::with(&[APP]);
    world.add_onboarded(&hanging).unwrap();
    world.github.fail(Fault::on("/repos/hangs/").hang(FOREVER));
    world.set("github.timeout_seconds", 3).unwrap();
    world.exits(1, "run --once");

    // From here on they never even time out.
    world.set("github.timeout_seconds", 600).unwrap();
    world.set("daemon.poll_seconds", 1).unwrap();
    let hung = || world.github.requests().iter().filter(|request| request.target.contains("/hangs/")).count();
    let before = hung();
    let _daemon = world.start_daemon().unwrap();
    world.until("the hanging requests", || hung() >= before + 4);
    world.until_state(APP, world.open_issue(APP, "Not held up"), "active");
    assert_eq!(hung(), before + 4);
    assert_says(world.notices(), &["hangs/r0", "timed out"]);
}

#[test]
fn a_hung_fetch_is_ended_and_backs_off_its_repository_alone() {
    let world = World::with(&[APP, "octo/web"]);
    let (stuck, other) = (world.open_issue(APP, "Stuck"), world.open_issue("octo/web", "Goes"));
    let (hang, pid) = (world.bin().join("hang"), world.root().join("hang.pid"));
    executable(&hang, r#"echo $$ > "$HOME/hang.pid"; exec sleep 600"#);
    world.git(&world.clone_of(APP), &["config", "remote.origin.uploadpack", "hang"]).unwrap();
    let ran = Ran::of(world.command(&["run", "--once"]).env("ROBOT_ARMY_FETCH_TIMEOUT_SECONDS", "4")).unwrap();
    assert_says(ran.success().unwrap().stderr, &["git fetch timed out after 4 s"]);
    assert_eq!([&world.item(APP, stuck)["state"], &world.item("octo/web", other)["state"]], ["ready", "active"]);
    world.until("the transport to be ended", || !is_running(pid_in(&pid)));

    world.git(&world.clone_of(APP), &["config", "--unset", "remote.origin.uploadpack"]).unwrap();
    world.set("daemon.max_concurrent_sessions", 3).unwrap();
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, stuck, "active");
}

/// `variable` names what is killed: tmux's format for the server's pid or the pane's.
#[track_caller]
fn survives_the_killing_of(variable: &str) {
    let world = World::with(&[APP]);
    let (first, second) = (world.open_issue(APP, "First"), world.open_issue(APP, "Second"));
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, first, "active");
    let worker = world.worker(APP, first).unwrap();
    world.sh(r#"kill -KILL "$(tmux -S "$1" list-panes -a -F "$2")""#, &[&world.tmux_socket(), variable.as_ref()]);
    world.until_state(APP, second, "active");
    assert!(!worker.is_alive());
    assert_eq!(world.item(APP, first)["state"], "interrupted");
    assert_says(&world.get("show octo/app#1")["actions"], &["resume"]);
}

#[test]
fn a_killed_tmux_server_interrupts_its_sessions_and_the_queue_goes_on() {
    survives_the_killing_of("#{pid}");
}

#[test]
fn a_killed_pane_interrupts_its_session_and_the_queue_goes_on() {
    survives_the_killing_of("#{pane_pid}");
}

#[test]
fn a_half_written_registry_entry_keeps_its_slot_and_retires_nothing() {
    let world = World::with(&[APP]);
    world.set("daemon.retire_idle_seconds", 1).unwrap();
    let first = world.open_issue(APP, "First");
    world.once();
    let (ours, theirs) = (world.worker(APP, first).unwrap(), world.start_own_session(world.root()).unwrap());
    ours.set_status_since("idle", Timestamp::UNIX_EPOCH).unwrap();
    for worker in [&ours, &theirs] {
        let entry = world.claude_dir().join(format!("sessions/{}.json", worker.pid()));
        let whole = fs::read(&entry).unwrap();
        fs::write(entry, &whole[..whole.len() - 1]).unwrap();
    }
    world.github.close(APP, first);
    world.open_issue(APP, "Second");
    world.once();
    assert_eq!((world.get("capacity")["capacity"]["total"].clone(), world.workers().len()), (json!(2), 2));
    assert!(ours.is_alive() && world.item(APP, first)["activity"] == "unknown");

    ours.set_status_since("idle", Timestamp::UNIX_EPOCH).unwrap();
    world.once();
    assert!(!ours.is_alive());
}

#[test]
fn a_reused_pid_is_neither_counted_nor_signalled() {
    let world = World::with(&[APP]);
    let issue = world.open_issue(APP, "Before the pid came round");
    world.once();
    let old = world.worker(APP, issue).unwrap().pid();
    // The portable code knows a start to the second, and a pid takes far longer than that to come round.
    let later = Timestamp::now() + jiff::SignedDuration::from_millis(1100);
    world.power_cut().unwrap();
    world.until("another second", || Timestamp::now() > later);
    let mut stranger = world.spawn(world.tool("sleep").arg("600")).unwrap();
    let entry = |pid| world.claude_dir().join(format!("sessions/{pid}.json"));
    fs::rename(entry(old), entry(stranger.pid())).unwrap();
    for column in ["pane", "worker", "registered"] {
        let reuse = format!("UPDATE sessions SET {column} = json_set({column}, '$.pid', ?)");
        world.database().execute(&reuse, [stranger.pid()]).unwrap();
    }
    assert_says(world.exits(3, "cancel 1 --yes").stderr, &["interrupted"]);
    assert_eq!(world.get("capacity")["capacity"]["total"], 0);
    stranger.signal(Signal::USR2);
    assert_eq!(stranger.wait().unwrap().code, 128 + Signal::USR2.as_raw(), "no other signal had reached it");
}
