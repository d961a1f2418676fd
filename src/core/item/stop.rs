//! Why a launch came to nothing, and where that leaves its item.

use std::fmt;

use super::backoff::{Blame, Fault};
use super::issue::Ineligible;
use super::lifecycle::{Event, State};
use crate::core::safety::blocker::Blocker;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    Cancelled,
    /// Nothing is wrong: a pause or a hold came first, or the launcher died.
    CalledOff(&'static str),
    Ineligible(Ineligible),
    /// The issue was deleted or transferred.
    Vanished(String),
    Blocked(Blocker),
    /// A fault that the next item may meet too.
    Fault(Fault, String),
    /// A fault that concerns this item alone.
    Failed(String),
}

impl fmt::Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cancelled => f.write_str("cancelled"),
            Self::CalledOff(why) => f.write_str(why),
            Self::Ineligible(why) => why.fmt(f),
            Self::Blocked(blocker) => blocker.fmt(f),
            Self::Vanished(why) | Self::Fault(_, why) | Self::Failed(why) => f.write_str(why),
        }
    }
}

/// Where a launch began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    /// The item's state before the claim.
    pub origin: State,
    /// For `resume` and `restart`, the state in which they were asked for.
    pub relaunch_from: Option<State>,
}

impl Stop {
    /// The fault to count against the repository or the machine, if any.
    ///
    /// A relaunch's failures are its own, but a waiting one must not meet a passing fault again at once.
    pub fn strike(&self, start: Start) -> Option<Fault> {
        match *self {
            Self::Fault(Fault::Passing, _) if start.origin == State::Ready => Some(Fault::Passing),
            Self::Fault(fault, _) if start.relaunch_from.is_none() => Some(fault),
            _ => None,
        }
    }

    /// What happens to the item, in order.
    pub fn events(&self, start: Start, blame: Blame) -> Vec<Event> {
        let back = Event::Returned(start.origin);
        match (self, start.relaunch_from) {
            (Self::Cancelled, _) => vec![Event::Interrupted],
            (Self::Ineligible(Ineligible::Closed), _) => vec![Event::Closed],
            (Self::CalledOff(_) | Self::Fault(Fault::Passing, _), _) => vec![back],
            (_, Some(from)) => vec![Event::Returned(from)],
            (Self::Ineligible(Ineligible::Unlabelled(_)), None) => vec![back],
            (Self::Vanished(_), None) => vec![back, Event::Abandoned],
            (Self::Fault(..) | Self::Blocked(_), None) if blame == Blame::Surroundings => vec![back],
            (Self::Ineligible(_) | Self::Blocked(_) | Self::Fault(..) | Self::Failed(_), None) => vec![Event::Failed],
        }
    }

    /// Whether an item that this leaves in `state` now holds its repository under `wait_for_merge`.
    pub fn leaves_unfinished(&self, state: State) -> bool {
        state != State::Ready && !matches!(self, Self::Ineligible(_))
    }
}
