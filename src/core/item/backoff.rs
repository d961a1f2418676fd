//! How long to wait after failed launches, so that one fault does not burn the queue.

use std::fmt;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Backoff {
    pub since: Timestamp,
    pub until: Timestamp,
    pub fault: Arc<str>,
    /// Whether, once it ends, a single item goes first to see if the fault is gone.
    pub probes: bool,
}

impl Backoff {
    /// A clock that was set back ends the wait, which could otherwise last for years.
    pub fn in_force(&self, now: Timestamp) -> bool {
        (self.since..self.until).contains(&now)
    }

    pub fn end(&mut self) {
        self.until = self.since;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The forge or the remote is unreachable, git is locked, or the machine is short of something. Counts against the repository.
    Passing,
    /// The worktree or a `post_create` step failed. Counts against the repository.
    Preparation,
    /// The worker exited before it registered. Counts against the machine.
    Worker,
}

/// What went wrong in a launch. Two failures are alike if `what` is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// What failed, and how it ended.
    pub what: String,
    /// What it said, which differs from one run to the next. It may be empty.
    pub output: String,
}

impl Failure {
    pub fn new(what: impl fmt::Display, output: impl fmt::Display) -> Self {
        Self { what: what.to_string(), output: output.to_string() }
    }

    /// Whether the system, or the program that failed, said that descriptors, processes or memory had run out.
    pub fn is_shortage(&self) -> bool {
        // The C library's words, and then those of the dynamic loader, dash, git and Node.js.
        const SIGNS: [&str; 13] = [
            "too many open files",
            "no file descriptors available",
            "resource temporarily unavailable",
            "cannot allocate memory",
            "shared object file: error 23",
            "shared object file: error 24",
            "cannot fork",
            "pipe call failed",
            "fatal: out of memory",
            "unable to create thread",
            " eagain",
            " emfile",
            " enomem",
        ];
        let said = self.output.to_lowercase();
        SIGNS.iter().any(|sign| said.contains(sign))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.what, if self.output.is_empty() { "" } else { ": " }, self.output)
    }
}

/// The launches that have failed in a row, in one repository or on the machine. A confirmed launch resets it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Strikes {
    pub passing: u32,
    pub failures: u32,
    pub failing_since: Option<Timestamp>,
    pub backoff: Option<Backoff>,
    /// What failed when the back-off began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub what: Option<String>,
}

/// What becomes of the item whose launch failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blame {
    /// It fails.
    Item,
    /// The fault is not its own, and it goes back to the queue.
    Surroundings,
}

impl Strikes {
    pub fn record(&mut self, fault: Fault, failure: &Failure, now: Timestamp) -> Blame {
        let (count, tolerated, first_wait, longest_wait) = match fault {
            Fault::Passing => (&mut self.passing, 0, 5, 300),
            Fault::Preparation => (&mut self.failures, 1, 60, 1800),
            Fault::Worker => (&mut self.failures, 2, 60, 1800),
        };
        self.failing_since = Some(self.failing_since.map_or(now, |since| since.min(now)));
        let as_before = self.what.as_ref() == Some(&failure.what);
        let known = fault == Fault::Passing || (*count > tolerated && as_before);
        // Launches that were under way together fail together, and that is one fault, not several.
        if !(known && self.backoff.as_ref().is_some_and(|backoff| backoff.in_force(now))) {
            *count = count.saturating_add(1);
            if let Some(doublings) = count.checked_sub(tolerated + 1) {
                let wait = SignedDuration::from_secs((first_wait << doublings.min(16)).min(longest_wait));
                let until = now.checked_add(wait).unwrap_or(Timestamp::MAX);
                // A probe that meets a passing fault has proved nothing, so the next try is a probe too.
                let probes = fault != Fault::Passing || self.backoff.as_ref().is_some_and(|backoff| backoff.probes);
                self.backoff = Some(Backoff { since: now, until, fault: failure.to_string().into(), probes });
                self.what = Some(failure.what.clone());
            }
        }
        if known { Blame::Surroundings } else { Blame::Item }
    }

    /// The user has dealt with the fault and asks for a try now. If they are wrong, the wait goes on growing.
    pub fn end_wait(&mut self) {
        self.backoff.iter_mut().for_each(Backoff::end);
    }
}

/// Whether something has failed for so long that it needs a person.
pub fn needs_a_person(failing_since: Timestamp, now: Timestamp) -> bool {
    now.duration_since(failing_since) >= SignedDuration::from_mins(15)
}
