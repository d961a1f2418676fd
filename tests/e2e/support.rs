//! A sandbox whose steps fail the test instead of returning errors.

use std::ops::Deref;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Background, Order, Ran, Result, Sandbox, Signal, Worker, wait_for};
use serde_json::Value;

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_robot-army");
pub const APP: &str = "octo/app";

pub struct World(pub Sandbox);

impl Deref for World {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

/// Ends a process with SIGKILL, and waits for that.
pub trait Kill {
    type Outcome;

    fn kill(self) -> Result<Self::Outcome>;
}

impl Kill for Background {
    type Outcome = Ran;

    fn kill(mut self) -> Result<Ran> {
        self.signal(Signal::KILL);
        self.wait()
    }
}

/// Its registry entry is left behind.
impl Kill for &Worker {
    type Outcome = ();

    fn kill(self) -> Result<()> {
        self.signal(Signal::KILL);
        self.wait_until_gone()
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

/// The elements of a JSON array.
#[track_caller]
pub fn list(array: &Value) -> &[Value] {
    array.as_array().unwrap_or_else(|| panic!("not an array: {array}"))
}

#[track_caller]
pub fn assert_says(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

impl World {
    /// With these repositories onboarded.
    pub fn with(repos: &[&str]) -> Self {
        let world = Self::named("robot-army-");
        world.add_onboarded(repos).unwrap();
        world
    }

    /// With no repository. Every path in it contains `name`, which may be long, or have spaces and accents.
    pub fn named(name: &str) -> Self {
        Self(Sandbox::new(Path::new(PROGRAM), name).unwrap())
    }

    /// Runs a command line, split at spaces, that must exit with `code`.
    #[track_caller]
    pub fn exits(&self, code: i32, line: &str) -> Ran {
        let ran = self.run(&words(line)).unwrap();
        assert_eq!(ran.code, code, "robot-army {line}\n{}{}", ran.stdout, ran.stderr);
        ran
    }

    #[track_caller]
    pub fn ok(&self, line: &str) -> Ran {
        self.exits(0, line)
    }

    #[track_caller]
    pub fn once(&self) -> Ran {
        self.ok("run --once")
    }

    /// A command's JSON.
    #[track_caller]
    pub fn get(&self, line: &str) -> Value {
        self.ok(&format!("{line} --json")).json().unwrap()
    }

    /// Null while the issue is not tracked.
    #[track_caller]
    pub fn item(&self, repo: &str, issue: u32) -> Value {
        let items = self.get("items --all");
        let found = list(&items["items"]).iter().rfind(|item| item["repo"] == repo && item["issue"] == issue);
        found.cloned().unwrap_or_default()
    }

    /// Each entry as `owner/name#N reason`, where the reason of one that is next to start is `next`.
    #[track_caller]
    pub fn queue(&self) -> Vec<String> {
        entries(&self.get("status"))
    }

    /// The log's records of one action.
    #[track_caller]
    pub fn logged(&self, action: &str) -> Vec<Value> {
        let log = self.ok("log --json").stdout;
        let records = log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["action"] == action).collect()
    }

    /// Shows the status and the log if the wait fails.
    #[track_caller]
    pub fn until(&self, what: &str, mut holds: impl FnMut() -> bool) {
        if let Err(error) = wait_for(what, || holds().then_some(())) {
            panic!("{error}\n{}\n{}", self.ok("status").stdout, self.ok("log").stdout);
        }
    }

    /// Waits until just so many slots are taken, all by registered sessions, and no attempt has left a file behind.
    #[track_caller]
    pub fn until_slots_taken(&self, slots: usize) {
        self.until(&format!("{slots} slots to be taken"), || {
            let capacity = &self.get("capacity")["capacity"];
            let files = std::fs::read_dir(self.state_dir().join("sessions")).unwrap().count();
            capacity["total"] == slots && capacity["ours"] == slots && files == 0
        });
    }

    #[track_caller]
    pub fn until_state(&self, repo: &str, issue: u32, state: &str) {
        self.until(&format!("{repo}#{issue} to be {state}"), || self.item(repo, issue)["state"] == state);
    }
}

/// The steps that many stories share.
impl World {
    /// `APP`, with this many eligible issues.
    pub fn with_issues(count: u32) -> Self {
        let world = Self::with(&[APP]);
        (1..=count).for_each(|number| _ = world.open_issue(APP, &format!("Task {number}")));
        world
    }

    /// `APP`, with this many issues, all of them running. Each item's id is its issue's number.
    #[track_caller]
    pub fn running(count: u32) -> (Self, Vec<Worker>) {
        let world = Self::with_issues(count);
        world.set("daemon.max_concurrent_sessions", count).unwrap();
        world.set("dispatch.default_repo_max_sessions", count).unwrap();
        world.once();
        let workers = (1..=count).map(|issue| world.worker(APP, issue).unwrap()).collect();
        (world, workers)
    }

    /// Runs a command line that must be refused, in words that include these.
    #[track_caller]
    pub fn refuses(&self, line: &str, parts: &[&str]) {
        let ran = self.exits(3, line);
        assert_says(&ran.stderr, parts);
        assert_eq!(ran.stdout, "");
    }

    /// Ends a worker, and waits until its pane has recorded that and gone.
    #[track_caller]
    pub fn end(&self, worker: &Worker, code: u8) {
        worker.exit(code).unwrap();
        let attempt = &worker.env["ROBOT_ARMY_SESSION"][..8];
        self.until("the pane to go", || {
            let mut tmux = self.tool("tmux");
            tmux.arg("-S").arg(self.tmux_socket()).args(["list-panes", "-a", "-F", "#{session_name}"]);
            Ran::of(&mut tmux).unwrap().stdout.lines().all(|name| !name.ends_with(attempt))
        });
    }

    /// Waits until just so many messages have reached a worker's inbox, and gives the last.
    #[track_caller]
    pub fn until_heard(&self, worker: &Worker, count: usize) -> String {
        self.until(&format!("message {count}"), || worker.heard().len() >= count);
        let mut heard = worker.heard();
        assert_eq!(heard.len(), count, "{heard:#?}");
        heard.remove(count - 1)
    }

    /// Polls and decides once with dispatch paused, so that the queue fills and nothing starts.
    #[track_caller]
    pub fn poll_only(&self) {
        self.ok("pause");
        self.once();
        self.ok("unpause");
    }

    #[track_caller]
    pub fn until_queue(&self, expected: &[&str]) {
        self.until(&format!("the queue to be {expected:?}"), || self.queue() == expected);
    }

    /// The message of the queue's first entry.
    #[track_caller]
    pub fn first_detail(&self) -> String {
        self.get("status")["queue"][0]["detail"].as_str().unwrap_or_default().to_owned()
    }

    pub fn sh(&self, script: &str, paths: &[&Path]) -> Ran {
        Ran::of(self.tool("sh").args(["-ec", script, "sh"]).args(paths)).unwrap().success().unwrap()
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state_dir().join("state.db")).unwrap()
    }

    pub fn notices(&self) -> String {
        self.get("status")["notices"].to_string()
    }

    /// Someone else pushes a commit to `main`; the clone has not fetched it. Gives the commit.
    #[track_caller]
    pub fn push_upstream(&self, repo: &str, file: &str, text: &str) -> String {
        self.upstream(repo, |clone| self.commit(clone, file, text)).unwrap()
    }

    /// The kinds of those that stand.
    #[track_caller]
    pub fn anomalies(&self) -> Vec<String> {
        column(&self.get("anomalies")["anomalies"], "kind")
    }
}

pub fn minutes_ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

/// Its turn ended that many minutes ago, with an API error of this name or with an answer.
#[track_caller]
pub fn end_turn(worker: &Worker, error: Option<&str>, minutes: i64) {
    worker.order(&Order::EndTurn { error: error.map(str::to_owned), at: minutes_ago(minutes) }).unwrap();
}

/// One key of each element of an array, as text.
#[track_caller]
pub fn column(array: &Value, key: &str) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    list(array).iter().map(|element| text(&element[key])).collect()
}

/// The queue of a `status`, `what-if` or `decide` document, as `World::queue` gives it.
pub fn entries(document: &Value) -> Vec<String> {
    let entry = |entry: &Value| {
        format!("{}#{} {}", entry["repo"].as_str().unwrap(), entry["issue"], entry["reason"].as_str().unwrap_or("next"))
    };
    list(&document["queue"]).iter().map(entry).collect()
}

/// Writes a shell script, from another process: a file that a sibling test's fork still holds open could not be run.
pub fn executable(path: &Path, script: &str) {
    let written = Ran::with_input(std::process::Command::new("tee").arg(path), &format!("#!/bin/sh\n{script}\n"));
    written.unwrap().success().unwrap();
    std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
}
