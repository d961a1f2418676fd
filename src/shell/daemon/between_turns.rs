//! What one turn tells the next.

use std::time::Instant;

use jiff::Timestamp;

use super::Job;
use super::metering::Metering;
use crate::core::ids::ItemId;
use crate::core::item::activity::Doing;
use crate::core::snapshot::{Census, Presence};
use crate::shell::adapters::state::Heartbeat;
use crate::shell::adapters::store::Revision;

/// All that a snapshot is made from, apart from the time. While it stays the same, so do the decisions.
#[derive(Clone, PartialEq)]
pub struct Inputs {
    pub revision: Revision,
    pub census: Census,
    pub presences: Vec<Presence>,
    /// No decision rests on these, but a pass is what records them.
    pub doings: Vec<Doing>,
}

#[derive(Default)]
pub struct Memory {
    pub paused: bool,
    /// Whether anything is queued or running, so that what sessions do could matter.
    pub attentive: bool,
    /// Whether some launch has been neither confirmed, nor failed, nor timed out.
    pub starting: bool,
    /// A changed setting can only be seen to be changed back by fetching, which is done once a poll.
    pub fetch_for_recheck: bool,
    /// Some while time alone changes nothing: the processes whose end would.
    pub steady: Option<Vec<u32>>,
    pub metering: Metering,
    pub queue_is_empty: bool,
    /// The inputs of the last pass, when it was made, and when time alone will outdate it.
    pub decided: Option<(Inputs, Timestamp, Option<Timestamp>)>,
    /// The jobs that `start_if_rested` began in the last `PATIENCE`.
    pub tried: Vec<(Job, Instant)>,
    /// Still due, because their cleanup is under way or its end could not be stored.
    pub tried_to_clean: Vec<ItemId>,
    /// Every heartbeat has its turn, so a long time without one is time in which nothing was seen.
    pub last_turn: Option<Timestamp>,
}

impl Memory {
    /// `now`, unless the daemon has been away since its last turn, as on a laptop that has slept.
    pub fn watched_until(&self, now: Timestamp) -> Timestamp {
        self.last_turn.filter(|&last| Heartbeat::is_missed(last, now)).unwrap_or(now)
    }

    /// For when the policy changes, which is the one input that is not compared.
    pub fn forget_decision(&mut self) {
        self.decided = None;
    }
}
