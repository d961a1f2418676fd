//! Why a launch came to nothing, and where that leaves its item.

use super::backoff::{Blame, Failure, Fault};
use super::issue::Ineligible;
use super::lifecycle::{Event, Mode, State};
use super::poll::Vanished;
use super::reconcile::{Ending, Exit};
use crate::core::brakes::Brakes;
use crate::core::safety::blocker::{Blocker, Obstacle};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Stop {
    #[error("cancelled")]
    Cancelled,
    #[error("{0}")]
    CalledOff(CalledOff),
    #[error("{0}")]
    Ineligible(Ineligible),
    #[error("{0}")]
    Vanished(Vanished),
    #[error("{0}")]
    Blocked(Blocker),
    /// A fault that the next item may meet too.
    #[error("{1}")]
    Fault(Fault, Failure),
    /// A fault that concerns this item alone.
    #[error("{0}")]
    Failed(String),
}

/// Why a launch that nothing was wrong with did not go on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CalledOff {
    #[error("the launch was revoked")]
    Revoked,
    #[error("its issue was closed before the worker started")]
    Closed,
    #[error("its issue lost its label before the worker started")]
    Unlabelled,
    #[error("its issue was deleted or transferred before the worker started")]
    IssueGone,
    #[error("its repository was offboarded before the worker started")]
    Offboarded,
    #[error("dispatch was paused before the worker started")]
    Paused,
    #[error("it was held before the worker started")]
    Held,
    #[error("the usage limit was reached before the worker started")]
    UsageLimit,
    #[error("what it was to be told is no longer so")]
    NothingToSay,
    #[error("it was closed or abandoned first")]
    ItemEnded,
    #[error("the process that was launching it ended, or took new settings")]
    LauncherLeft,
}

/// What may have happened to a launch between its claim and its worker's start.
pub struct SinceClaim {
    pub revoked: bool,
    pub state: State,
    /// Only new work minds it.
    pub offboarded: bool,
    /// None for a forced relaunch, which passes them.
    pub brakes: Option<Brakes>,
}

impl SinceClaim {
    pub fn called_off(&self) -> Option<CalledOff> {
        let braked = |brake: fn(&Brakes) -> Option<_>| self.brakes.as_ref().and_then(brake).is_some();
        let causes = [
            (self.revoked, CalledOff::Revoked),
            (self.state != State::Dispatching, CalledOff::Closed),
            (self.offboarded, CalledOff::Offboarded),
            (braked(Brakes::pause), CalledOff::Paused),
            (braked(Brakes::hold), CalledOff::Held),
            (braked(Brakes::usage_limit), CalledOff::UsageLimit),
        ];
        causes.into_iter().find_map(|(applies, cause)| applies.then_some(cause))
    }
}

/// What polls have learned of an issue while its job waited for a node, long after the launch read it.
pub struct SinceRead {
    pub mode: Mode,
    pub labelled: bool,
    pub gone: bool,
}

impl SinceRead {
    /// Work that has begun goes on without the label.
    pub fn called_off(&self) -> Option<CalledOff> {
        let unlabelled = !self.labelled && self.mode == Mode::Dispatch;
        self.gone.then_some(CalledOff::IssueGone).or(unlabelled.then_some(CalledOff::Unlabelled))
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
    /// The worker ended before it registered. A reboot says nothing about it, and must not back the machine off.
    /// What goes wrong on a node says nothing about the item or this machine.
    pub fn of_early_exit(exit: Exit, output: &str, had_a_job: bool) -> Self {
        const ADVICE: &str = "unless its job was cancelled, check `[slurm] args` with `robot-army doctor`, and that every \
                              node can run robot-army and the agent, and has your home, at the same paths";
        let what = format!("the worker {exit} before it registered");
        match exit {
            Exit::Unrecorded => Self::Failed(Failure::new(what, output).to_string()),
            Exit::NeverRan => {
                Self::Fault(Fault::Passing, Failure::new(format!("the worker {exit} ({ADVICE})"), output))
            }
            _ if had_a_job => Self::Fault(Fault::Passing, Failure::new(format!("{what} ({ADVICE})"), output)),
            _ => Self::of_fault(Fault::Worker, Failure::new(what, output)),
        }
    }

    /// A shortage is nothing that the item did, whichever step met it.
    pub fn of_fault(fault: Fault, failure: Failure) -> Self {
        Self::Fault(if failure.is_shortage() { Fault::Passing } else { fault }, failure)
    }

    pub fn of_revocation(ending: Option<Ending>, state: State) -> Self {
        match ending {
            Some(Ending::Cancel) => Self::Cancelled,
            _ if state.is_terminal() => Self::CalledOff(CalledOff::ItemEnded),
            _ => Self::CalledOff(CalledOff::LauncherLeft),
        }
    }

    /// `struck` is the verdict on its strike, if it was one. Launches that were under way together all meet a
    /// blocker, and it fails only the first.
    pub fn blame(&self, struck: Option<Blame>, blocker_was_known: bool) -> Blame {
        match self {
            Self::Blocked(_) if blocker_was_known => Blame::Surroundings,
            Self::Blocked(Blocker { obstacle: Obstacle::AgentUnready { .. }, .. }) => Blame::Surroundings,
            _ => struck.unwrap_or(Blame::Item),
        }
    }

    /// Whether it has ended a waiting relaunch, which nobody is at a terminal to see.
    pub fn goes_unseen(&self, start: Start, state: State) -> bool {
        start.origin == State::Ready
            && start.relaunch_from == Some(state)
            && !matches!(self, Self::Cancelled | Self::CalledOff(_))
    }

    /// The fault to count against the repository or the machine, if any.
    ///
    /// A relaunch's failures are its own, but a waiting one must not meet a passing fault again at once.
    pub fn strike(&self, start: Start) -> Option<(Fault, &Failure)> {
        let Self::Fault(fault, failure) = self else { return None };
        let would_try_again = *fault == Fault::Passing && start.origin == State::Ready;
        (would_try_again || start.relaunch_from.is_none()).then_some((*fault, failure))
    }

    /// What happens to the item, in order.
    pub fn events(&self, start: Start, blame: Blame) -> Vec<Event> {
        let back = Event::Returned(start.origin);
        match (self, start.relaunch_from) {
            (Self::Cancelled, _) => vec![Event::Interrupted],
            (Self::Ineligible(Ineligible::Closed), _) => vec![Event::Closed],
            (Self::CalledOff(CalledOff::NothingToSay), Some(from)) => vec![Event::Returned(from)],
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
