//! What counts as working, as waiting, and as a slot that idles.

use super::activity::session;
use super::follow::{delivered, world};
use super::world::{World, id};
use crate::core::feedback::followed::Followed;
use crate::core::item::activity::Status;
use crate::core::item::lifecycle::State;
use crate::core::snapshot::Census;
use crate::core::timesheet::{Spell, Timesheet};
use crate::core::what_if::outcomes;

fn with_session(status: Status) -> World {
    world(Followed { session: Some(session(status)), ..delivered() }, 0)
}

/// The working and the idle slots.
fn slots(world: &World) -> (u32, u32) {
    let outcomes = outcomes(&world.decisions());
    let sheet = Timesheet::of(&world.0, &outcomes);
    (sheet.working, sheet.idle)
}

#[test]
fn only_a_session_that_says_so_is_working() {
    for (status, spell, expected) in [
        (Status::Busy, Some(Spell::Working), (1, 0)),
        (Status::Idle, Some(Spell::Waiting("idle")), (0, 1)),
        (Status::Waiting(None), Some(Spell::Waiting("needs_you")), (0, 1)),
        (Status::Other, None, (0, 0)),
    ] {
        let world = with_session(status).cap(1).ready("o/b", [2]);
        let outcomes = outcomes(&world.decisions());
        let spells = Timesheet::of(&world.0, &outcomes).spells;
        assert_eq!((spells.get(&id(1)).copied(), spells[&id(2)]), (spell, Spell::Waiting("global_cap")));
        assert_eq!(slots(&world), expected);
    }
}

#[test]
fn a_slot_idles_only_while_an_item_waits_that_could_fill_it() {
    let busy = || with_session(Status::Busy).cap(4).repo_cap("o/a", 1);
    assert_eq!(slots(&busy()), (1, 0));
    assert_eq!(slots(&busy().ready("o/a", [2])), (1, 1));
    assert_eq!(slots(&busy().ready("o/a", 2..9)), (1, 3));
    assert_eq!(slots(&busy().ready("o/a", 2..9).ready("o/b", [9])), (1, 2), "one is being started");
    assert_eq!(slots(&busy().ready("o/a", 2..9).census(Census::Registry { others: 3 })), (1, 0));
    assert_eq!(slots(&busy().ready("o/a", 2..9).census(Census::Unobservable { cause: "".into() })).1, 0);
}

#[test]
fn an_item_waits_in_its_state_until_it_is_finished() {
    let spell = |item| Timesheet::of(&world(item, 0).0, &[]).spells.remove(&id(1));
    let in_review = Followed { state: State::AwaitingReview, session: None, ..delivered() };
    assert_eq!(spell(in_review), Some(Spell::Waiting("awaiting_review")));
    assert_eq!(spell(Followed { state: State::Done, ..delivered() }), None);
}
