//! A clock that jumps. libfaketime moves the wall clock alone, which is what a laptop's sleep does.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Background, Fault, Mode, Ran, Signal};

use crate::support::{APP, World, assert_says};
use crate::tools::skipped_without;

struct Clock<'a> {
    world: &'a World,
    library: PathBuf,
    daemons: RefCell<Vec<u32>>,
}

impl Drop for Clock<'_> {
    /// The library leaves these behind when it is killed, and would refuse to start under the same pid again.
    fn drop(&mut self) {
        for pid in self.daemons.take() {
            let _ = ["faketime_shm", "sem.faketime_sem"].map(|name| fs::remove_file(format!("/dev/shm/{name}_{pid}")));
        }
    }
}

impl<'a> Clock<'a> {
    fn of(world: &'a World) -> Option<Self> {
        let debian = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
        let places = [&debian, "/usr/lib64", "/usr/lib"].map(|lib| format!("{lib}/faketime/libfaketimeMT.so.1"));
        let library = places.into_iter().map(PathBuf::from).find(|library| library.exists());
        skipped_without("faketime", library.is_some());
        library.map(|library| Self { world, library, daemons: RefCell::default() }).inspect(|clock| clock.set("+0"))
    }

    /// From the true time, as in `+8h`. It holds at once for every command of this clock that is running.
    fn set(&self, offset: &str) {
        fs::write(self.world.root().join("clock.new"), offset).unwrap();
        fs::rename(self.world.root().join("clock.new"), self.world.root().join("clock")).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut command = self.world.command(&line.split(' ').collect::<Vec<_>>());
        command.env("LD_PRELOAD", &self.library).env("FAKETIME_TIMESTAMP_FILE", self.world.root().join("clock"));
        command.envs(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|name| (name, "1")));
        command
    }

    fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line)).unwrap()
    }

    fn start_daemon(&self) -> Background {
        let daemon = self.world.start_daemon_with(&mut self.command("run")).unwrap();
        self.daemons.borrow_mut().push(daemon.pid());
        daemon
    }
}

#[test]
fn after_a_nights_sleep_the_daemon_is_healthy_polls_and_has_lost_no_session() {
    let world = World::with(&[APP, "octo/web"]);
    let Some(clock) = Clock::of(&world) else { return };
    world.set("daemon.poll_seconds", 3600).unwrap();
    let working = world.open_issue(APP, "Works through the night");
    let _daemon = clock.start_daemon();
    world.until_state(APP, working, "active");
    let filed = world.open_issue("octo/web", "Filed meanwhile");
    clock.set("+8h");
    world.until_state("octo/web", filed, "active");
    world.until("health", || clock.run("health").code == 0);
    assert!(world.worker(APP, working).unwrap().is_alive() && world.anomalies().is_empty());
}

#[test]
fn after_a_sleep_a_pull_request_is_looked_for_before_its_session_is_nudged() {
    let (world, workers) = World::running(1);
    let Some(clock) = Clock::of(&world) else { return };
    world.set("daemon.poll_seconds", 3600).unwrap();
    world.set("dispatch.nudge_idle_seconds", 120).unwrap();
    workers[0].end_turn().unwrap();
    world.github.comment_as("stranger", APP, 1, "Shows that the first poll is over.");
    let _daemon = clock.start_daemon();
    world.until("the first poll", || world.item(APP, 1)["feedback"]["untrusted"] == 1);
    world.open_pull(APP, 1).unwrap();
    world.github.set_latency(std::time::Duration::from_millis(300));
    clock.set("+8h");
    world.until("the next poll", || world.logged("pull_request.ready").len() == 1);
    assert!(world.logged("message.sent").is_empty());
}

#[test]
fn a_clock_set_back_does_not_vouch_for_a_daemon_that_hangs() {
    let world = World::with(&[APP]);
    let Some(clock) = Clock::of(&world) else { return };
    let mut daemon = clock.start_daemon();
    daemon.signal(Signal::STOP);
    clock.set("-1y");
    let ran = clock.run("health");
    assert_says(format!("exit {}: {}", ran.code, ran.stdout), &["exit 4", "stale", "restart it"]);
    daemon.signal(Signal::CONT);
    world.until("health", || clock.run("health").code == 0);
}

#[test]
fn a_clock_set_back_hides_neither_a_closed_issue_nor_a_stuck_worker() {
    let world = World::with(&[APP]);
    let Some(clock) = Clock::of(&world) else { return };
    let (_, closed) = (world.open_issue(APP, "Stuck"), world.open_issue(APP, "Closed"));
    world.set_worker_mode(Mode::Dialog).unwrap();
    let daemon = world.start_daemon().unwrap();
    world.worker(APP, 1).unwrap();
    daemon.stop().unwrap();
    world.github.close(APP, closed);
    clock.set("-1y");
    clock.run("run --once").success().unwrap();
    assert_eq!(world.item(APP, closed)["state"], "done");
    assert_eq!(world.anomalies(), ["launch_unconfirmed"]);
}

#[test]
fn a_back_off_ends_when_the_clock_leaves_it_either_way() {
    for jump in ["+2m", "-1y"] {
        let world = World::with(&[APP]);
        let Some(clock) = Clock::of(&world) else { return };
        world.set("hooks.post_create", serde_json::json!([{"run": "test -e ~/mended"}])).unwrap();
        let [_, _, third] = ["Fails", "Fails too", "Waits"].map(|title| world.open_issue(APP, title));
        let _daemon = clock.start_daemon();
        world.until("the back-off", || world.queue() == ["octo/app#3 preparation_failed"]);
        fs::write(world.root().join("mended"), "").unwrap();
        clock.set(jump);
        world.until_state(APP, third, "active");
    }
}

#[test]
fn a_rate_limit_met_under_a_wrong_clock_lasts_an_hour_at_most() {
    let world = World::with(&[APP]);
    let Some(clock) = Clock::of(&world) else { return };
    world.github.fail(Fault::on("").times(1).answer(429, &[("retry-after", "60")], "{}"));
    clock.set("+1y");
    assert_eq!(clock.run("run --once").code, 1);
    clock.set("+0");
    assert_says(clock.run("run --once").stderr, &["rate limit"]);
    clock.set("+2h");
    clock.run("run --once").success().unwrap();
}

#[test]
fn a_usage_limit_that_was_slept_through_is_over() {
    let world = World::with(&[APP, "octo/web"]);
    let Some(clock) = Clock::of(&world) else { return };
    let limited = world.open_issue(APP, "Meets the limit");
    world.once();
    world.worker(APP, limited).unwrap().hit_limit(Some(Timestamp::now() + SignedDuration::from_hours(5))).unwrap();
    let waiting = world.open_issue("octo/web", "Waits");
    let _daemon = clock.start_daemon();
    world.until("the limit", || world.queue() == ["octo/web#1 usage_limit"]);
    clock.set("+8h");
    world.until_state("octo/web", waiting, "active");
}

#[test]
fn idleness_that_seems_to_begin_in_the_future_retires_nothing() {
    let world = World::with(&[APP]);
    let Some(clock) = Clock::of(&world) else { return };
    let issue = world.open_issue(APP, "Done");
    world.once();
    let worker = world.worker(APP, issue).unwrap();
    worker.set_status("idle").unwrap();
    world.github.close(APP, issue);
    for (jump, lives) in [("-8h", true), ("+8h", false)] {
        clock.set(jump);
        clock.run("run --once").success().unwrap();
        assert_eq!(worker.is_alive(), lives, "{jump}");
    }
}
