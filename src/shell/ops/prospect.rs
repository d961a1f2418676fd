//! Gathers the facts by which a verb is offered or refused.

use super::require_daemons_level;
use crate::core::item::issue::{Ineligible, check_author, check_label};
use crate::core::item::lifecycle::{Situation, State, Verb};
use crate::core::item::prospect::Prospect;
use crate::core::item::withheld::Hindrance;
use crate::core::safety::blocker::Check;
use crate::shell::adapters::store::{ItemRow, RepoRow};
use crate::shell::app::{App, InForce};
use crate::shell::session::census::Machine;

/// From the item's row, which is cheap enough for a listing.
pub fn at_a_glance(in_force: &InForce, item: &ItemRow, situation: Situation) -> Prospect {
    let closed = (item.state == State::Done).then_some(Ineligible::Closed);
    Prospect {
        id: item.id,
        issue: item.name(),
        situation,
        simulated: item.simulated,
        level: in_force.level,
        has_transcript: situation.allows(Verb::Resume) && in_force.can_resume(item),
        ineligible: closed
            .or_else(|| check_author(item.author.as_deref(), &in_force.policy).err())
            .or_else(|| check_label(&item.labels, &in_force.policy).err()),
        barred: None,
        needs_force: item.require_no_stray().err().map(|stray| stray.to_string()),
    }
}

/// With what its repository's last poll found, and with who is in its worktree.
pub fn in_full(in_force: &InForce, machine: &Machine, repo: &RepoRow, item: &ItemRow) -> Prospect {
    let glance =
        at_a_glance(in_force, item, item.situation(machine.session_of(item.id).map(|seen| seen.session.slot())));
    let reopened = repo.withheld.iter().any(|issue| issue.item == item.id && issue.cause == Hindrance::Reopened);
    Prospect {
        ineligible: glance.ineligible.clone().filter(|_| !reopened),
        barred: machine.require_vacant(item).err().map(|occupied| occupied.to_string()),
        ..glance
    }
}

/// What else a verb that launches would meet. `check` is that of the item's blockers.
pub fn barrier(app: &App, in_force: &InForce, check: &Check) -> Option<String> {
    let blocker = if let Check::Blocked(blocker) = check { Some(blocker.to_string()) } else { None };
    require_daemons_level(app, in_force).err().map(|other_level| other_level.to_string()).or(blocker)
}
