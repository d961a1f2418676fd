//! What the demo is played on: a sandbox, an audience, and waits that end at once on an interrupt.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::Value;

use super::sandbox::{Ran, Sandbox, wait_for};
use super::{Audience, Line};
use crate::shell::error::Error;

/// Why the demo ends early.
pub enum Halt {
    Asked,
    Failed(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Step<T = ()> = Result<T, Halt>;

/// A repository, and the number of an issue in it.
pub type Issue = (&'static str, u32);

const READING_TIME: Duration = Duration::from_millis(900);
const CHECK: &str = "test";
const FAILED_LOG: &str = "test totals_include_tax ... FAILED\nexpected 10.80, got 10.79";

pub struct Stage<'a> {
    pub sandbox: &'a Sandbox,
    audience: &'a mut dyn Audience,
    interrupted: Arc<AtomicBool>,
}

/// An issue's element in one of the lists of `status --json`.
fn find(list: &Value, (repo, issue): Issue) -> Option<&Value> {
    list.as_array()?.iter().find(|entry| entry["repo"] == repo && entry["issue"] == issue)
}

impl<'a> Stage<'a> {
    pub fn new(sandbox: &'a Sandbox, audience: &'a mut dyn Audience, interrupted: Arc<AtomicBool>) -> Self {
        Self { sandbox, audience, interrupted }
    }

    fn carry_on(&self) -> Step {
        if self.interrupted.load(Ordering::Relaxed) { Err(Halt::Asked) } else { Ok(()) }
    }

    pub fn tell(&mut self, line: Line) -> Step {
        self.carry_on()?;
        if self.audience.hear(line)? { Ok(()) } else { Err(Halt::Asked) }
    }

    pub fn chapter(&mut self, title: &str) -> Step {
        if self.audience.is_watching() {
            self.rest(READING_TIME)?;
        }
        self.tell(Line::Chapter { title: title.into() })
    }

    pub fn say(&mut self, text: &str) -> Step {
        self.tell(Line::Say { text: text.into() })
    }

    /// Runs a command line, split at spaces, and shows it with its output.
    pub fn show(&mut self, line: &str) -> Step {
        let mut command = self.sandbox.command(&line.split(' ').collect::<Vec<_>>());
        command.envs(self.audience.sees_colour().then_some(("CLICOLOR_FORCE", "1")));
        let Ran { stdout, stderr, .. } = Ran::of(&mut command)?.success()?;
        self.tell(Line::Command { command: format!("robot-army {line}"), output: stdout + &stderr })
    }

    pub fn rest(&self, time: Duration) -> Step {
        let end = Instant::now() + time;
        while Instant::now() < end {
            self.carry_on()?;
            thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// Has the daemon read GitHub now, and waits until `look` finds something in the status.
    pub fn until<T>(&self, what: &str, look: impl Fn(&Value) -> Option<T>) -> Step<T> {
        self.sandbox.run(&["poll"])?.success()?;
        wait_for(what, || self.carry_on().and_then(|()| Ok(look(&self.sandbox.json(&["status"])?))).transpose())?
    }

    /// Gives the item's id.
    pub fn until_waiting(&self, issue: Issue, reason: &str) -> Step<u64> {
        self.until(&format!("{}#{} to wait as {reason}", issue.0, issue.1), |status| {
            find(&status["queue"], issue).filter(|entry| entry["reason"] == reason)?["id"].as_u64()
        })
    }

    pub fn until_active(&self, issue: Issue) -> Step {
        self.until_state(issue, "active")
    }

    pub fn until_state(&self, issue: Issue, state: &str) -> Step {
        self.until(&format!("{}#{} to be {state}", issue.0, issue.1), |status| {
            find(&status["items"], issue).filter(|item| item["state"] == state).map(drop)
        })
    }

    pub fn until_asking(&self, (repo, issue): Issue) -> Step {
        self.until(&format!("the request of {repo}#{issue}"), |_| {
            let shown = self.sandbox.json(&["show", &format!("{repo}#{issue}")]).ok()?;
            (shown["request"]["answerable"] == true).then_some(())
        })
    }

    /// Returns once the daemon knows, even if a higher reason hides that from the status.
    pub fn take_label_off(&self, (repo, issue): Issue) -> Step {
        self.sandbox.github.set_labels(repo, issue, &[]);
        self.until("the daemon to miss a label", |_| {
            let why = self.sandbox.json(&["why", &format!("{repo}#{issue}")]).ok()?;
            let gates = why["gates"].as_array()?;
            gates.iter().any(|gate| gate["reason"] == "not_labelled" && gate["applies"] == true).then_some(())
        })
    }

    pub fn until_standing(&self, issue: Issue, standing: &str) -> Step {
        self.until(&format!("the pull request of {}#{} to be {standing}", issue.0, issue.1), |status| {
            find(&status["items"], issue).filter(|item| item["pull_request"]["standing"] == standing).map(drop)
        })
    }

    /// Its session commits, pushes and opens a pull request, and is still busy. Gives the pull request's number.
    pub fn propose(&self, (repo, issue): Issue) -> Step<u32> {
        self.push_work((repo, issue))?;
        Ok(self.sandbox.open_pull(repo, issue)?)
    }

    /// The same, and then the session goes idle.
    pub fn deliver(&self, (repo, issue): Issue) -> Step<u32> {
        let pull = self.propose((repo, issue))?;
        self.sandbox.worker(repo, issue)?.end_turn()?;
        Ok(pull)
    }

    pub fn fail_check(&self, repo: &str, pull: u32) {
        self.sandbox.github.fail_check(repo, pull, CHECK, FAILED_LOG);
    }

    /// Its session pushes a commit on which the check passes, and goes idle.
    pub fn mend(&self, (repo, issue): Issue, pull: u32) -> Step {
        self.push_work((repo, issue))?;
        let head = self.sandbox.git(&self.sandbox.worktree_of(repo, issue), &["rev-parse", "HEAD"])?;
        self.sandbox.github.push_to_pull(repo, pull, &head);
        self.sandbox.github.pass_check(repo, pull, CHECK);
        Ok(self.sandbox.worker(repo, issue)?.end_turn()?)
    }

    fn push_work(&self, (repo, issue): Issue) -> Step {
        let worker = self.sandbox.worker(repo, issue)?;
        worker.commit(&format!("issue-{issue}.md"), &format!("The work as it stood at {}.\n", Timestamp::now()))?;
        Ok(worker.push()?)
    }
}
