//! An item's states, what moves it between them, and which verbs are legal where.

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::core::ids::{IssueRef, ItemId};

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr, strum::Display, VariantArray,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Ready,
    Dispatching,
    Active,
    AwaitingReview,
    Interrupted,
    Failed,
    Done,
    Abandoned,
}

impl State {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Only `reset` leaves a terminal state.
    pub fn is_terminal(self) -> bool {
        matches!(self, Self::Done | Self::Abandoned)
    }

    /// Whether `resume` and `restart` start from here.
    fn can_relaunch(self) -> bool {
        matches!(self, Self::Interrupted | Self::AwaitingReview)
    }
}

/// How a session begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    Dispatch,
    Resume,
    Restart,
}

impl Mode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Something that happened to an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    Claimed,
    /// Its worker is in the registry.
    Confirmed,
    /// A launch or a waiting relaunch was called off, and the item goes back to where it came from.
    Returned(State),
    /// Its worker exited 0, or was released.
    Finished,
    Interrupted,
    Failed,
    /// Its issue is closed.
    Closed,
    Retried,
    Reset,
    Abandoned,
    RelaunchQueued,
}

/// The state that follows, or None where the event cannot move the item.
pub fn next(state: State, event: Event) -> Option<State> {
    use State::{Abandoned, Active, AwaitingReview, Dispatching, Done, Failed, Interrupted, Ready};
    match (state, event) {
        (Ready | Interrupted | AwaitingReview, Event::Claimed) => Some(Dispatching),
        (Dispatching, Event::Confirmed) => Some(Active),
        (Dispatching, Event::Returned(Ready)) => Some(Ready),
        (Dispatching | Ready, Event::Returned(origin)) if origin.can_relaunch() => Some(origin),
        (Active, Event::Finished) => Some(AwaitingReview),
        (Dispatching | Active, Event::Interrupted) => Some(Interrupted),
        (Dispatching | Active, Event::Failed) => Some(Failed),
        (_, Event::Closed) if !state.is_terminal() => Some(Done),
        (Failed, Event::Retried) => Some(Ready),
        (Failed | Interrupted | AwaitingReview | Done | Abandoned, Event::Reset) => Some(Ready),
        (_, Event::Abandoned) if !state.is_terminal() => Some(Abandoned),
        (Interrupted | AwaitingReview, Event::RelaunchQueued) => Some(Ready),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum Verb {
    Attach,
    Cancel,
    Resume,
    Restart,
    Retry,
    Reset,
    Abandon,
    Keep,
    Unkeep,
}

impl Verb {
    /// Whether it leads to a new session, now or by way of the queue.
    pub fn launches(self) -> bool {
        matches!(self, Self::Resume | Self::Restart | Self::Retry | Self::Reset)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What an item's open session offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// No worker has been started yet.
    Preparing,
    Simulated,
    Terminal,
}

/// All that decides which verbs are legal for an item.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Situation {
    pub state: State,
    pub slot: Option<Slot>,
    pub kept: bool,
    pub waiting_relaunch: bool,
}

impl Situation {
    pub fn allows(self, verb: Verb) -> bool {
        let moves = |event| self.slot.is_none() && next(self.state, event).is_some();
        match verb {
            Verb::Attach => self.slot == Some(Slot::Terminal),
            Verb::Cancel => self.slot.is_some() || self.waiting_relaunch,
            Verb::Resume | Verb::Restart => moves(Event::RelaunchQueued),
            Verb::Retry => moves(Event::Retried),
            Verb::Reset => moves(Event::Reset),
            Verb::Abandon => {
                matches!(self.slot, None | Some(Slot::Preparing)) && next(self.state, Event::Abandoned).is_some()
            }
            Verb::Keep | Verb::Unkeep => self.slot.is_some() || !self.state.is_terminal() || self.kept,
        }
    }

    /// The verbs worth offering: the legal ones, less whichever of `keep` and `unkeep` would change nothing.
    pub fn verbs(self) -> Vec<Verb> {
        let idle = if self.kept { Verb::Keep } else { Verb::Unkeep };
        Verb::VARIANTS.iter().copied().filter(|&verb| verb != idle && self.allows(verb)).collect()
    }

    /// Why the verb is not legal, and what to do instead.
    pub fn check(self, id: ItemId, issue: &IssueRef, verb: Verb) -> Result<(), Refusal> {
        if self.allows(verb) {
            return Ok(());
        }
        let situation = match (verb, self.slot) {
            (Verb::Attach, Some(_)) => " and its session has no terminal",
            (_, Some(_)) => " and its session is still open",
            (Verb::Attach | Verb::Cancel, None) => " and has no session",
            (_, None) => "",
        };
        Err(Refusal {
            why: format!("cannot {} item {id} ({issue}): it is {}{situation}", verb.name(), self.state),
            instead: alternatives(id, &self.verbs()),
        })
    }
}

/// The hint of a refusal.
pub fn alternatives(id: ItemId, verbs: &[Verb]) -> String {
    let moves = verbs.iter().filter(|verb| !matches!(verb, Verb::Keep | Verb::Unkeep));
    match moves.map(|verb| format!("`robot-army {} {id}`", verb.name())).collect::<Vec<_>>().join(", ") {
        commands if commands.is_empty() => format!("`robot-army show {id}` says where it stands"),
        commands => format!("from here you can use {commands}"),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub why: String,
    pub instead: String,
}
