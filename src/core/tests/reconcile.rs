use jiff::SignedDuration;

use super::activity::session;
use super::at;
use crate::core::item::activity::{Doing, Status};
use crate::core::item::lifecycle::{Event, State};
use crate::core::item::reconcile::Life::{Alive, Dead, Unknown};
use crate::core::item::reconcile::{Aftermath, Ending, Exit, Finding, Phase, SessionFacts, aftermath};
use crate::core::snapshot::Presence;

/// Every process of it is gone.
pub fn gone(phase: Phase) -> SessionFacts {
    SessionFacts {
        phase,
        phase_since: at(0),
        launcher_lives: false,
        state: State::Dispatching,
        host: Dead,
        registered: Dead,
        wrapper: Dead,
        listed: false,
        exit: None,
        has_a_job: false,
        pending: false,
    }
}

#[test]
fn a_claim_is_orphaned_only_when_its_launcher_is_gone_or_its_item_has_ended() {
    let claimed = |state| SessionFacts { launcher_lives: true, state, ..gone(Phase::Claimed) }.finding();
    assert_eq!([State::Dispatching, State::Done].map(claimed), [Finding::Unchanged, Finding::Orphaned]);
    assert_eq!(gone(Phase::Claimed).finding(), Finding::Orphaned);
    assert_eq!(SessionFacts { launcher_lives: true, ..gone(Phase::Revoked) }.finding(), Finding::Orphaned);
}

#[test]
fn the_registry_confirms_a_launch_once() {
    let listed = |phase| SessionFacts { listed: true, registered: Alive, ..gone(phase) }.finding();
    assert_eq!([Phase::Started, Phase::Confirmed].map(listed), [Finding::Registered, Finding::Unchanged]);
}

#[test]
fn only_its_processes_prove_a_session_dead() {
    for phase in [Phase::Started, Phase::Confirmed] {
        assert_eq!(gone(phase).finding(), Finding::Ended(Exit::Unrecorded));
        for life in [Alive, Unknown] {
            assert_eq!(SessionFacts { host: life, ..gone(phase) }.finding(), Finding::Unchanged);
            assert_eq!(SessionFacts { registered: life, ..gone(phase) }.finding(), Finding::Unchanged);
        }
    }
    assert_eq!(gone(Phase::Simulated).finding(), Finding::Unchanged);
}

#[test]
fn a_recorded_exit_ends_a_session_unless_it_was_only_a_shims() {
    let exited = SessionFacts { exit: Some(Exit::Code(3)), host: Alive, ..gone(Phase::Confirmed) };
    assert_eq!(exited.finding(), Finding::Ended(Exit::Code(3)));
    assert_eq!(SessionFacts { registered: Alive, ..exited }.finding(), Finding::Unchanged);
}

#[test]
fn a_wrapper_that_lives_on_does_not_stand_for_its_agent() {
    let wrapped = SessionFacts { host: Alive, wrapper: Alive, ..gone(Phase::Confirmed) };
    assert_eq!(wrapped.finding(), Finding::AgentGone);
    assert_eq!(SessionFacts { listed: true, ..wrapped }.finding(), Finding::Restarted);
    assert_eq!(SessionFacts { exit: Some(Exit::Code(0)), ..wrapped }.finding(), Finding::Ended(Exit::Code(0)));
    for unproved in [
        SessionFacts { registered: Alive, ..wrapped },
        SessionFacts { registered: Unknown, listed: true, ..wrapped },
        SessionFacts { wrapper: Unknown, ..wrapped },
        SessionFacts { phase: Phase::Started, ..wrapped },
    ] {
        assert_eq!(unproved.finding(), Finding::Unchanged, "{unproved:?}");
    }
}

#[test]
fn a_live_worker_that_has_not_registered_in_time_is_stuck() {
    let after = |seconds, facts: SessionFacts| facts.presence(at(seconds), SignedDuration::from_secs(30));
    let started = SessionFacts { host: Alive, ..gone(Phase::Started) };
    assert_eq!(after(29, started), Presence::Starting);
    assert_eq!(after(30, started), Presence::Stuck);
    assert_eq!(after(-30, started), Presence::Stuck, "the clock was set back");

    assert_eq!(after(30, SessionFacts { listed: true, ..started }), Presence::Registered);
    assert_eq!(after(30, SessionFacts { host: Unknown, ..started }), Presence::Starting);
    assert_eq!(after(30, SessionFacts { exit: Some(Exit::Code(1)), ..started }), Presence::Starting);
    assert_eq!(after(30, SessionFacts { phase: Phase::Claimed, ..started }), Presence::Starting);
    assert_eq!(after(30, SessionFacts { phase: Phase::Confirmed, ..started }), Presence::Unlisted);
    assert_eq!(after(30, gone(Phase::Simulated)), Presence::Simulated);
}

#[test]
fn how_a_worker_ends_decides_its_items_state() {
    for (exit, ending, event) in [
        (Exit::Code(0), None, Event::Finished),
        (Exit::Code(1), None, Event::Failed),
        (Exit::Code(128), None, Event::Failed),
        (Exit::Code(129), None, Event::Interrupted),
        (Exit::Code(192), None, Event::Interrupted),
        (Exit::Code(255), None, Event::Failed),
        (Exit::Signal(9), None, Event::Interrupted),
        (Exit::Unrecorded, None, Event::Interrupted),
        (Exit::Code(0), Some(Ending::Cancel), Event::Interrupted),
        (Exit::Signal(15), Some(Ending::Release), Event::Finished),
        (Exit::Code(143), Some(Ending::Retire), Event::Finished),
    ] {
        assert_eq!(aftermath(State::Active, exit, ending), Aftermath::Event(event), "{exit:?} {ending:?}");
    }
}

#[test]
fn any_exit_before_registering_is_a_failed_launch_unless_it_was_cancelled() {
    let ended = |ending| aftermath(State::Dispatching, Exit::Code(0), ending);
    assert_eq!(ended(None), Aftermath::FailedLaunch);
    assert_eq!(ended(Some(Ending::Cancel)), Aftermath::Event(Event::Interrupted));
}

#[test]
fn an_exit_reads_as_the_end_of_a_sentence() {
    assert_eq!(
        [Exit::Code(2), Exit::Signal(9), Exit::Unrecorded].map(|exit| exit.to_string()),
        ["exited with code 2", "was killed by signal 9", "is gone and left no record of its exit"]
    );
}

#[test]
fn an_ending_says_why() {
    assert_eq!(
        [Ending::Cancel, Ending::Retire, Ending::Release].map(|ending| ending.to_string()),
        ["cancelled", "retired, since its item is done", "released, since it was idle with a pull request open"]
    );
}

#[test]
fn a_session_that_has_gone_on_is_spared_any_ending_but_a_cancel() {
    for (status, doing, expected) in [
        (Status::Busy, Doing::Working, [false, true, true]),
        (Status::Idle, Doing::Idle, [false, true, false]),
        (Status::Waiting(None), Doing::NeedsYou, [false, false, true]),
        (Status::Other, Doing::Unknown, [false, false, false]),
    ] {
        let (session, endings) = (session(status), [Ending::Cancel, Ending::Stuck, Ending::Release]);
        assert_eq!(endings.map(|ending| ending.is_outdated_by(&session, doing)), expected, "{doing:?}");
    }
}
