//! What follows from reading, on its own, the issue of an item that a complete listing lacks.

use jiff::Timestamp;

use super::issue::Issue;
use super::lifecycle::State;
use crate::core::ids::IssueRef;

/// What a read of an item's issue found. `T` is whatever was read along with it.
pub enum Located<T = ()> {
    Here(Issue, T),
    Vanished(Vanished),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Vanished {
    #[error("the issue {0} was deleted")]
    Deleted(IssueRef),
    #[error("the issue {0} was transferred to another repository")]
    Transferred(IssueRef),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Conclusion<'a> {
    StillOpen(&'a Issue),
    /// Somebody has read the issue since, and may have found it reopened.
    Outdated,
    Closed(&'a Issue),
    /// Nothing has been begun for it, so it is given up.
    Abandon(&'a Vanished),
    /// It may have work that only the user can judge.
    AskUser(&'a Vanished),
}

/// What is known of the item when the answer is stored.
pub struct ItemFacts {
    pub state: State,
    /// Work on it has begun, though it may be queued again.
    pub dispatched: bool,
    pub state_since: Timestamp,
    pub last_claimed: Option<Timestamp>,
    pub asked_at: Timestamp,
    pub now: Timestamp,
}

impl ItemFacts {
    pub fn conclude<'a>(&self, found: &'a Located) -> Conclusion<'a> {
        // Whoever queues or launches an item reads its issue. A time in the future is from before the clock was set back.
        let mut read_at = (self.state == State::Ready).then_some(self.state_since).into_iter().chain(self.last_claimed);
        match found {
            Located::Here(issue, ()) if issue.open => Conclusion::StillOpen(issue),
            _ if read_at.any(|time| self.asked_at < time && time <= self.now) => Conclusion::Outdated,
            Located::Here(issue, ()) => Conclusion::Closed(issue),
            Located::Vanished(why) if self.state == State::Ready && !self.dispatched => Conclusion::Abandon(why),
            Located::Vanished(why) => Conclusion::AskUser(why),
        }
    }
}
