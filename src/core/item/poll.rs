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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vanished_issue_ends_only_a_queued_item_and_only_if_nobody_has_read_it_since() {
        let (why, at) = (Vanished::Deleted("o/a#1".parse().unwrap()), |second| Timestamp::constant(second, 0));
        let found = Located::Vanished(why.clone());
        let conclude = |state, since, claimed: Option<i64>| {
            let (state_since, last_claimed) = (at(since), claimed.map(at));
            ItemFacts { state, dispatched: false, state_since, last_claimed, asked_at: at(10), now: at(20) }
                .conclude(&found)
        };
        assert_eq!(
            [10, 21].map(|since| conclude(State::Ready, since, None)),
            [(); 2].map(|()| Conclusion::Abandon(&why))
        );
        assert_eq!(conclude(State::Ready, 20, None), Conclusion::Outdated);
        assert_eq!(conclude(State::Active, 15, Some(5)), Conclusion::AskUser(&why));
        assert_eq!(conclude(State::Active, 15, Some(11)), Conclusion::Outdated);
    }
}
