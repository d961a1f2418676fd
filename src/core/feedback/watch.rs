//! Which pull requests are an item's, for how long they are read, and what one poll remembers for the next.

use std::collections::{BTreeMap, BTreeSet};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::core::forge::Page;
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::item::naming;

/// How often remarks are read although the probe shows no change.
const REFRESH: SignedDuration = SignedDuration::from_mins(10);
/// How long after an item is done the proof of its merge is looked for.
const PROOF_SOUGHT: SignedDuration = SignedDuration::from_hours(7 * 24);
/// How often a failed check's log is asked for, while that fails for a cause that may pass.
pub const TRIES: u8 = 3;

/// A pull request from one of the branches that an item has worked on.
#[derive(Clone, Debug)]
pub struct Found {
    pub pull: PullRequest,
    pub branch: String,
    pub opened_at: Timestamp,
    pub closed_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Watch {
    /// The item's. After a reset, nothing here holds.
    pub generation: u32,
    /// When the work on its branch began.
    pub began: Option<Timestamp>,
    /// Its branch's former names, and the other branches from which it opened a pull request.
    pub branches: BTreeSet<String>,
    /// Whether its pull requests were last listed with its issue closed.
    pub listed_since_closing: bool,
    /// The probe's digest when the remarks were last read, and when that was.
    pub remarks_read: Option<(String, Timestamp)>,
    /// For each failed check, the run that was looked into and how many tries are left.
    pub explained: BTreeMap<String, (String, u8)>,
    /// Only for a token that may not read checks.
    pub pages: BTreeMap<String, Page>,
}

impl Watch {
    /// The item's own among them, by number. A name that the agent chose may have been used before.
    pub fn adopt(&mut self, mut found: Vec<Found>) -> Vec<PullRequest> {
        // The forge counts whole seconds.
        let is_earlier = |time: Timestamp| self.began.is_some_and(|began| time.as_second() < began.as_second());
        found.retain(|found| naming::is_ours(&found.branch) || !found.closed_at.is_some_and(is_earlier));
        found.sort_by_key(|found| found.pull.number);
        let opened: Vec<_> = found.iter().filter(|found| !is_earlier(found.opened_at)).collect();
        self.branches.extend(opened.into_iter().map(|found| found.branch.clone()));
        found.into_iter().map(|found| found.pull).collect()
    }

    pub fn needs_remarks(&self, digest: &str, any: bool, now: Timestamp) -> bool {
        let stands =
            |(read, at): &(String, Timestamp)| read == digest && !(any && now.duration_since(*at).abs() >= REFRESH);
        !self.remarks_read.as_ref().is_some_and(stands)
    }
}

/// The newest that is open.
pub fn open_among(pulls: &[PullRequest]) -> Option<u32> {
    pulls.iter().filter(|pull| pull.state == PullState::Open).map(|pull| pull.number).max()
}

/// What is known of the merge of a `done` item that still has its branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// It may have been merged unseen, and a cleanup now would keep a squashed branch for good.
    Unread,
    /// A pull request is still open, and may yet be merged.
    Possible,
    Settled,
}

impl Proof {
    pub fn of(watch: &Watch, pulls: &[PullRequest], done_for: SignedDuration) -> Self {
        let (open, merged) = (open_among(pulls).is_some(), pulls.iter().any(|pull| pull.state == PullState::Merged));
        match (watch.listed_since_closing, open) {
            _ if done_for >= PROOF_SOUGHT || (merged && !open) => Self::Settled,
            (false, _) => Self::Unread,
            (true, true) => Self::Possible,
            (true, false) => Self::Settled,
        }
    }
}
