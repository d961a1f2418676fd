//! Open, labelled issues that a poll does not queue, and what the user can do about each.

use serde::{Deserialize, Serialize};

use super::lifecycle::{Situation, Verb};
use crate::core::ids::{IssueRef, ItemId};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Withheld {
    pub issue: u32,
    /// The item that stands in its way.
    pub item: ItemId,
    pub cause: Hindrance,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hindrance {
    /// The item is its own, and is done.
    Reopened,
    /// The item is unfinished, and began when the issue was there.
    TransferredFrom(IssueRef),
    /// That issue was opened in the same second by the same author, and could not be read.
    PerhapsTransferredFrom(IssueRef),
}

impl Withheld {
    /// `situation` is the item's.
    pub fn explain(&self, name: &IssueRef, situation: Situation) -> String {
        let (item, give_up) = (self.item, || how_to_abandon(self.item, situation));
        match &self.cause {
            Hindrance::Reopened if situation.allows(Verb::Reset) => format!(
                "{name} is open again, but item {item} is done and nothing restarts by itself; \
                 start it over with `robot-army reset {item}`, or remove its label"
            ),
            Hindrance::Reopened => format!(
                "{name} is open again, but item {item} is done and nothing restarts by itself; \
                 it can be reset once its session has ended, which `robot-army cancel {item}` does"
            ),
            Hindrance::TransferredFrom(old) => format!(
                "{name} was transferred from {old}, and waits while item {item} is unfinished there; to start it anew, {}",
                give_up()
            ),
            Hindrance::PerhapsTransferredFrom(old) => format!(
                "{name} may have been transferred from {old}, which cannot be read, and waits while item {item} is \
                 unfinished there; to start it all the same, {}",
                give_up()
            ),
        }
    }
}

/// The next step towards giving an item up. It names only a command that is legal now.
pub fn how_to_abandon(item: ItemId, situation: Situation) -> String {
    if situation.allows(Verb::Abandon) {
        format!("save any work of item {item}, then run `robot-army abandon {item}`")
    } else if situation.state.is_terminal() {
        format!("end its session with `robot-army cancel {item}`")
    } else {
        format!("end its session with `robot-army cancel {item}`, save its work, and then abandon the item")
    }
}
