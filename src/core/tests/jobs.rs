//! A session on a cluster is over only once something proves that.

use jiff::SignedDuration;

use super::activity::idle;
use super::at;
use super::reconcile::gone;
use crate::core::feedback::followed::Unanswered;
use crate::core::feedback::message::Trace;
use crate::core::item::activity::{Doing, Task, Watched};
use crate::core::item::backoff::Fault;
use crate::core::item::job::JobEnd::{ByItself, NodeLost, OutOfMemory, Preempted, Stopped, TimeLimit};
use crate::core::item::job::JobState::{self, Ended, Forgotten, Running, Unknown, Waiting};
use crate::core::item::job::exit_of;
use crate::core::item::lifecycle::{Event, State};
use crate::core::item::reconcile::{Aftermath, Ending, Exit, Finding, Life, Phase, SessionFacts, aftermath};
use crate::core::item::stop::Stop;
use crate::core::snapshot::Presence;

#[test]
fn without_word_from_the_node_only_the_cluster_can_end_a_job_and_never_as_a_success() {
    for state in [Waiting("Resources".into()), Running, JobState::Ending, Unknown] {
        assert_eq!(exit_of(None, &state), None, "{state:?}");
    }
    let ended = [Ended(ByItself), Ended(Stopped), Ended(TimeLimit), Ended(NodeLost), Forgotten];
    let exits = ended.map(|state| exit_of(None, &state).unwrap());
    assert_eq!(exits, [Exit::Unrecorded, Exit::Unrecorded, Exit::TimeLimit, Exit::NodeLost, Exit::JobForgotten]);
    assert_eq!(exits.map(Exit::proves_no_death), [false, false, false, true, true]);
    assert_eq!(exits.map(|exit| aftermath(State::Active, exit, None)), [Aftermath::Event(Event::Interrupted); 5]);
}

#[test]
fn the_nodes_word_needs_no_controller_and_a_clean_exit_that_was_forced_is_no_success() {
    let after = |state| exit_of(Some(Exit::Code(0)), &state);
    assert_eq!([Unknown, Forgotten, Running, Ended(ByItself), Ended(NodeLost)].map(after), [Some(Exit::Code(0)); 5]);
    assert_eq!(
        [Ended(TimeLimit), Ended(Stopped), JobState::Ending].map(after),
        [Some(Exit::TimeLimit), Some(Exit::Signal(15)), None]
    );
}

#[test]
fn a_lost_node_interrupts_even_a_launch_or_a_release_since_either_would_start_it_again() {
    for (state, ending) in [(State::Dispatching, None), (State::Active, Some(Ending::Release))] {
        assert_eq!(aftermath(state, Exit::NodeLost, ending), Aftermath::Event(Event::Interrupted));
    }
}

#[test]
fn a_job_that_never_ran_its_agent_is_no_fault_of_its_item_or_of_this_machine() {
    for exit in [Exit::NeverRan, Exit::Code(127)] {
        assert!(matches!(Stop::of_early_exit(exit, "not found", true), Stop::Fault(Fault::Passing, _)));
    }
    let said = Stop::of_early_exit(Exit::NeverRan, "", true).to_string();
    assert!(said.starts_with("the worker was not run on any node (unless"), "{said}");
}

#[test]
fn running_out_of_memory_is_the_cause_unless_the_agent_outlived_it() {
    let after = |recorded| exit_of(recorded, &Ended(OutOfMemory)).unwrap();
    assert_eq!(
        [None, Some(Exit::Signal(9)), Some(Exit::Code(0))].map(after),
        [Exit::OutOfMemory, Exit::OutOfMemory, Exit::Code(0)]
    );
    assert_eq!(exit_of(Some(Exit::Code(0)), &Ended(Preempted)), Some(Exit::Preempted));
}

#[test]
fn the_end_of_a_pane_does_not_end_its_job() {
    assert_eq!(SessionFacts { has_a_job: true, ..gone(Phase::Confirmed) }.finding(), Finding::JobUnattended);
}

#[test]
fn a_pending_job_is_never_stuck_and_says_why_it_waits() {
    let facts = SessionFacts { has_a_job: true, pending: true, host: Life::Alive, ..gone(Phase::Started) };
    let presence = facts.presence(at(86_400), SignedDuration::from_secs(45));
    let activity = Watched { presence, report: None, pending_for: Some("Resources".into()), ..idle() }
        .activity(Task::default(), at(86_400));
    assert_eq!(
        (presence, activity.doing, activity.detail.as_deref()),
        (Presence::Pending, Doing::Pending, Some("Resources"))
    );
}

#[test]
fn a_relayed_report_from_before_a_message_does_not_say_that_its_turn_is_over() {
    let trace = |relayed, sent, now| {
        let message = Unanswered { sent_at: at(sent), deadline: at(sent + 45), by_inbox: true, seen: false };
        message.trace(Trace::Answered, &Watched { relayed, ..idle() }, at(now))
    };
    assert_eq!(trace(true, 1, 2), Trace::Seen);
    // Idle since the message, no relay, and a node whose clock is behind.
    assert_eq!([trace(true, 0, 2), trace(false, 1, 2), trace(true, 1, 46)], [Trace::Answered; 3]);
}

#[test]
fn the_cluster_ends_a_session_at_its_limits_or_for_another_job() {
    let exits = [Exit::TimeLimit, Exit::OutOfMemory, Exit::Preempted, Exit::Signal(9), Exit::NodeLost];
    assert_eq!(exits.map(Exit::is_by_the_cluster), [true, true, true, false, false]);
}
