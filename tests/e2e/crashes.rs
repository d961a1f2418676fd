//! The real binary dies at every crash point, and is started again. Nothing may be lost, and nothing start twice.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use robot_army::sandbox::{Background, Ran, Worker};
use serde_json::json;

use crate::support::{APP, Kill, World};
use crate::tools::{is_running, pid_in};

const KILLED: i32 = 137;

const PREPARING: &[&str] = &[
    "launch.before_claim",
    "launch.after_claim",
    "launch.before_fetch",
    "launch.after_fetch",
    "launch.before_fast_forward",
    "launch.after_fast_forward",
    "launch.before_worktree",
    "launch.after_worktree",
];
const STARTING: &[&str] = &[
    "launch.before_step",
    "launch.after_step",
    "launch.after_steps",
    "launch.before_pane",
    "launch.after_pane",
    "launch.before_comment",
    "launch.after_comment",
];
const FAILING: &[&str] = &["launch.before_giving_up"];
const RECOVERING: &[&str] = &["recovery.after_revoke", "recovery.after_leftovers"];
const PANE_UNSTARTED: &[&str] = &["pane.before_reading", "pane.before_start"];
const PANE_STARTED: &[&str] = &["pane.after_start", "pane.after_spawn", "pane.before_confirm", "pane.after_confirm"];
const SENDING: &[&str] = &["deliver.before_record", "deliver.before_send", "deliver.after_send"];
const RELAUNCHING: &[&str] = &["deliver.before_launch_record", "deliver.after_launch_record"];
const EXITING: &[&str] = &[
    "pane.before_exit_record",
    "pane.after_exit_record",
    "exit.before_reconcile",
    "exit.before_commit",
    "exit.before_sweep",
];
const RETIRING: &[&str] = &["retire.before_intent", "retire.before_signal", "retire.after_signal"];
const CANCELLING: &[&str] = &["cancel.before_signal", "cancel.after_signal"];
const DISCARDING: &[&str] =
    &["discard.before_worktree", "discard.after_worktree", "discard.before_branch", "discard.after_branch"];
const RESETTING: &[&str] = &["reset.before_requeue", "reset.after_requeue"];
const CLEANING: &[&str] = &["cleanup.before_record"];

fn points_in(directory: &Path, found: &mut Vec<String>) {
    for path in fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            points_in(&path, found);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let source = fs::read_to_string(&path).unwrap();
            found.extend(source.split("crash::point(").skip(1).map(|call| call.split('"').nth(1).unwrap().to_owned()));
        }
    }
}

/// Each test below fails unless its points fire.
#[test]
fn every_point_in_the_source_is_tried() {
    let mut found = Vec::new();
    points_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &mut found);
    let launch = [PREPARING, STARTING, FAILING, RECOVERING, PANE_UNSTARTED, PANE_STARTED].concat();
    let end = [EXITING, RETIRING, CANCELLING, DISCARDING, RESETTING, CLEANING].concat();
    let mut tried = [&launch, SENDING, RELAUNCHING, &end].concat();
    found.sort_unstable();
    tried.sort_unstable();
    assert_eq!(found, tried);
}

/// A world with one issue, whose item is 1, and one point to die at.
struct Trial {
    world: World,
    point: &'static str,
}

impl std::ops::Deref for Trial {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl Trial {
    fn at(point: &'static str) -> Self {
        // Shown only if the test fails.
        println!("at {point}");
        let trial = Self { world: World::with(&[APP]), point };
        fs::create_dir(trial.points()).unwrap();
        trial.open_issue(APP, "Survive");
        trial
    }

    /// With a worker that has written a file and not committed it.
    fn running(point: &'static str) -> (Self, Worker) {
        let trial = Self::at(point);
        Ran::of(&mut trial.mortal(&["run", "--once"])).unwrap().success().unwrap();
        let worker = trial.worker(APP, 1).unwrap();
        fs::write(trial.draft(), "work").unwrap();
        (trial, worker)
    }

    /// With a worker that has committed its file and exited.
    fn delivered(point: &'static str, pushed: bool) -> Self {
        let (trial, worker) = Self::running(point);
        worker.commit("draft.txt", "work").unwrap();
        if pushed {
            worker.push().unwrap();
        }
        worker.exit(0).unwrap();
        trial.until("the exit to be reconciled", || {
            trial.once();
            trial.item(APP, 1)["state"] == "awaiting_review"
        });
        trial
    }

    fn points(&self) -> PathBuf {
        self.root().join("crash-points")
    }

    fn draft(&self) -> PathBuf {
        self.worktree_of(APP, 1).join("draft.txt")
    }

    /// It dies at a point that is armed, and so do the panes of a tmux server that it starts.
    fn mortal(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("ROBOT_ARMY_CRASH_AT", self.points());
        command
    }

    fn arm(&self) {
        fs::write(self.points().join(self.point), "").unwrap();
    }

    /// Runs a daemon until the point fires in it or in a pane, and gives the one that runs afterwards.
    fn crash_and_restart(&self, provoke: impl FnOnce()) -> Background {
        self.arm();
        provoke();
        let daemon = self.spawn(&mut self.mortal(&["run"])).unwrap();
        self.until("the point to be reached", || !self.points().join(self.point).exists());
        if self.point.starts_with("pane.") {
            return daemon;
        }
        assert_eq!(daemon.wait().unwrap().code, KILLED);
        self.start_daemon().unwrap()
    }

    fn crash_command(&self, args: &[&str]) {
        self.arm();
        let ran = Ran::of(&mut self.mortal(args)).unwrap();
        assert_eq!(ran.code, KILLED, "{ran:?}");
    }

    /// The item is in `state` with as many workers and slots as that allows, after `starts` workers in all.
    fn settles(&self, state: &str, starts: usize) {
        let live = usize::from(state == "active");
        self.until_state(APP, 1, state);
        self.until_slots_taken(live);
        let workers = self.workers();
        assert_eq!((workers.len(), workers.iter().filter(|worker| worker.is_alive()).count()), (starts, live));
        let comments = self.github.comments(APP, 1);
        assert!(comments.len() <= starts && BTreeSet::from_iter(&comments).len() == comments.len(), "{comments:?}");
    }

    /// A check fails, the daemon dies over it, and the last of `starts` workers is the only one to be told.
    fn delivers_one_round(&self, starts: usize) {
        self.set("feedback.deliver", ["checks"]).unwrap();
        let pull = self.open_pull(APP, 1).unwrap();
        let daemon = self.crash_and_restart(|| self.github.fail_check(APP, pull, "test", "the gate sags"));
        self.until("the round to arrive", || !self.logged("feedback.delivered").is_empty());
        self.settles("active", starts);
        self.worker(APP, 1).unwrap().end_turn().unwrap();
        daemon.stop().unwrap();
        self.once();
        self.settles("active", starts);
        let told = self.workers().into_iter().flat_map(|worker| [worker.heard(), vec![worker.prompt.clone()]].concat());
        assert_eq!(told.collect::<String>().matches("the gate sags").count(), 1);
        assert_eq!(self.logged("feedback.delivered").len(), 1);
        let feedback = &self.item(APP, 1)["feedback"];
        assert_eq!([&feedback["rounds"], &feedback["waiting"]], [1, 0]);
        self.keeps_the_draft();
    }

    fn keeps_the_draft(&self) {
        assert_eq!(fs::read_to_string(self.draft()).unwrap(), "work");
    }

    fn branches(&self, repository: &Path) -> String {
        self.git(repository, &["branch", "--list", "--format=%(refname:short)", "robot-army/*"]).unwrap()
    }

    fn has_the_commit(&self, repository: &Path) {
        assert_eq!(self.git(repository, &["show", "robot-army/issue-1-survive:draft.txt"]).unwrap(), "work");
    }

    /// The hook does `first` the first time that it is run, and nothing after that.
    fn hook_once(&self, first: &str) {
        let run = format!("test -e ~/hook || {{ echo $$ > ~/pid; mv ~/pid ~/hook; {first}; }}");
        self.set("hooks.post_create", json!([{"run": run}])).unwrap();
    }

    /// Gives the daemon, and the pid of the hook that it is waiting for.
    fn hang_in_a_hook(&self) -> (Background, u32) {
        self.hook_once("trap '' TERM; exec sleep 600");
        let daemon = self.start_daemon().unwrap();
        self.until("the hook to run", || self.root().join("hook").exists());
        (daemon, pid_in(&self.root().join("hook")))
    }
}

fn launch_through(point: &'static str) {
    let trial = Trial::at(point);
    let clone = trial.clone_of(APP);
    fs::create_dir_all(clone.join(".git/info")).unwrap();
    fs::write(clone.join(".git/info/exclude"), ".env").unwrap();
    fs::write(clone.join(".env"), "the user's").unwrap();
    trial.set("dispatch.wait_for_merge", true).unwrap();
    trial.set("hooks.post_create", json!([{"copy": ".env"}, {"run": "cp .env prepared"}])).unwrap();
    let upstream = point.contains("fast_forward").then(|| trial.push_upstream(APP, "news.txt", "news"));
    let _daemon = trial.crash_and_restart(|| ());
    trial.until_state(APP, 1, "active");
    // Posting cannot be repeated safely, so a crash just before it costs the comment.
    let comments = usize::from(point != "launch.before_comment");
    trial.until("the comment", || trial.github.comments(APP, 1).len() == comments);
    trial.settles("active", 1);
    for file in [clone.join(".env"), trial.worktree_of(APP, 1).join("prepared")] {
        assert_eq!(fs::read_to_string(file).unwrap(), "the user's");
    }
    assert_eq!(trial.branches(&clone), "robot-army/issue-1-survive");
    assert!(upstream.is_none_or(|head| head == trial.git(&clone, &["rev-parse", "HEAD"]).unwrap()));
}

#[test]
fn a_launch_cut_short_while_preparing_starts_one_session() {
    PREPARING.iter().copied().for_each(launch_through);
}

#[test]
fn a_launch_cut_short_while_starting_starts_one_session() {
    STARTING.iter().copied().for_each(launch_through);
}

#[test]
fn a_pane_that_dies_before_taking_its_attempt_is_replaced() {
    PANE_UNSTARTED.iter().copied().for_each(launch_through);
}

#[test]
fn a_failure_that_was_never_stored_is_tried_again() {
    for point in FAILING {
        let trial = Trial::at(point);
        let _daemon = trial.crash_and_restart(|| trial.hook_once("exit 1"));
        trial.settles("active", 1);
    }
}

#[test]
fn a_recovery_cut_short_still_ends_the_leftover_hook() {
    for point in RECOVERING {
        let trial = Trial::at(point);
        let (daemon, hook) = trial.hang_in_a_hook();
        daemon.kill().unwrap();
        assert!(is_running(hook));
        let _daemon = trial.crash_and_restart(|| ());
        trial.settles("active", 1);
        assert!(!is_running(hook));
    }
}

#[test]
fn a_daemon_stopped_in_mid_launch_leaves_no_hook_beside_the_next_attempt() {
    let trial = Trial::at("SIGTERM");
    let (daemon, hook) = trial.hang_in_a_hook();
    assert_eq!(daemon.stop().unwrap().code, 0);
    trial.once();
    trial.settles("active", 1);
    assert!(!is_running(hook));
}

/// The worker goes with its terminal. It may have begun, so only the user starts another.
#[test]
fn a_pane_that_dies_after_taking_its_attempt_frees_the_slot_and_restarts_nothing() {
    for point in PANE_STARTED {
        let trial = Trial::at(point);
        let _daemon = trial.crash_and_restart(|| ());
        let state = || trial.item(APP, 1)["state"].as_str().unwrap().to_owned();
        trial.until("the session to end", || ["failed", "interrupted"].contains(&&*state()));
        let starts = trial.workers().len();
        assert!(starts <= usize::from(*point != "pane.after_start"));
        trial.settles(&state(), starts);
        trial.ok(if state() == "failed" { "retry 1" } else { "restart 1" });
        trial.settles("active", starts + 1);
    }
}

#[test]
fn a_round_for_a_live_session_arrives_once() {
    for point in SENDING {
        let (trial, worker) = Trial::running(point);
        // Nothing tells a round that was never sent from one that went astray, so it goes by a resume.
        let is_lost = *point == "deliver.before_send";
        trial.set("daemon.confirm_timeout_seconds", is_lost.then_some(1)).unwrap();
        worker.end_turn().unwrap();
        trial.delivers_one_round(1 + usize::from(is_lost));
    }
}

#[test]
fn a_round_that_goes_with_a_relaunch_arrives_once() {
    for point in RELAUNCHING {
        Trial::delivered(point, true).delivers_one_round(2);
    }
}

#[test]
fn an_exit_is_kept_from_the_moment_that_it_is_recorded() {
    for point in EXITING {
        let (trial, worker) = Trial::running(point);
        let _daemon = trial.crash_and_restart(|| worker.exit(0).unwrap());
        trial.settles(if *point == "pane.before_exit_record" { "interrupted" } else { "awaiting_review" }, 1);
        trial.keeps_the_draft();
    }
}

#[test]
fn a_retirement_cut_short_is_finished() {
    for point in RETIRING {
        let (trial, worker) = Trial::running(point);
        trial.github.close(APP, 1);
        let _daemon = trial.crash_and_restart(|| worker.set_status_since("idle", jiff::Timestamp::UNIX_EPOCH).unwrap());
        trial.settles("done", 1);
        trial.keeps_the_draft();
    }
}

#[test]
fn a_release_that_was_never_signalled_does_not_hide_a_later_failure() {
    let (trial, worker) = Trial::running("retire.before_signal");
    trial.set("dispatch.release_idle_seconds", 1).unwrap();
    trial.open_pull(APP, 1).unwrap();
    worker.set_status_since("idle", jiff::Timestamp::UNIX_EPOCH).unwrap();
    trial.crash_command(&["run"]);
    worker.set_status("busy").unwrap();
    trial.once();
    worker.exit(1).unwrap();
    let _daemon = trial.start_daemon().unwrap();
    trial.settles("failed", 1);
}

#[test]
fn a_cancel_cut_short_is_finished_by_the_daemon() {
    for point in CANCELLING {
        let (trial, _) = Trial::running(point);
        trial.crash_command(&["cancel", "1", "--yes"]);
        let _daemon = trial.start_daemon().unwrap();
        trial.settles("interrupted", 1);
        trial.keeps_the_draft();
    }
}

#[test]
fn a_reset_cut_short_can_be_repeated() {
    for point in [DISCARDING, RESETTING].concat() {
        let trial = Trial::delivered(point, true);
        trial.crash_command(&["reset", "1", "--yes"]);
        trial.exits(if point == "reset.after_requeue" { 3 } else { 0 }, "reset 1 --yes");
        trial.once();
        trial.settles("active", 2);
        assert_eq!(trial.branches(&trial.clone_of(APP)), "robot-army/issue-1-survive-2");
        trial.has_the_commit(&trial.remote_of(APP));
    }
}

#[test]
fn an_automatic_cleanup_cut_short_is_finished_by_the_next_daemon() {
    for point in [DISCARDING, CLEANING].concat() {
        let trial = Trial::delivered(point, true);
        trial.set("cleanup.on_issue_close", true).unwrap();
        let _daemon = trial.crash_and_restart(|| trial.github.close(APP, 1));
        trial.until("the cleanup", || !trial.logged("cleanup").is_empty());
        trial.settles("done", 1);
        assert!(!trial.worktree_of(APP, 1).exists());
        assert_eq!(trial.branches(&trial.clone_of(APP)), "");
        trial.has_the_commit(&trial.remote_of(APP));
    }
}

#[test]
fn a_cleanup_cut_short_still_keeps_an_unpushed_commit() {
    let trial = Trial::delivered("discard.after_worktree", false);
    trial.github.close(APP, 1);
    trial.once();
    trial.crash_command(&["cleanup"]);
    trial.ok("cleanup");
    trial.settles("done", 1);
    trial.has_the_commit(&trial.clone_of(APP));
}
