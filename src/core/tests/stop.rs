use super::{strings, table};
use crate::ItemId;
use crate::core::agent::AgentKind::Claude;
use crate::core::brakes::Brakes;
use crate::core::item::backoff::{Blame, Failure, Fault};
use crate::core::item::issue::Ineligible;
use crate::core::item::lifecycle::{Mode, State, next};
use crate::core::item::poll::Vanished;
use crate::core::item::reconcile::{Ending, Exit};
use crate::core::item::stop::{CalledOff, SinceClaim, SinceRead, Start, Stop};
use crate::core::reason::Holds;
use crate::core::safety::blocker::{Blocker, Obstacle};
use crate::core::tests::at;

const NEW: Start = Start { origin: State::Ready, relaunch_from: None };
const RESUME: Start = Start { origin: State::AwaitingReview, relaunch_from: Some(State::AwaitingReview) };
const WAITING_RESUME: Start = Start { origin: State::Ready, relaunch_from: Some(State::AwaitingReview) };

fn stranger() -> Stop {
    Stop::Ineligible(Ineligible::OtherAuthor { theirs: Some("you".into()), ours: "me".into() })
}

fn fault(fault: Fault) -> Stop {
    Stop::Fault(fault, Failure::new(format!("a fault of the kind {fault:?}"), ""))
}

/// Every event on the way must be a legal transition.
fn outcome(stop: &Stop, start: Start, blame: Blame) -> State {
    stop.events(start, blame).into_iter().try_fold(State::Dispatching, next).expect("each event is legal")
}

#[test]
fn every_stop_meets_every_kind_of_launch() {
    let stops = [
        Stop::Cancelled,
        Stop::CalledOff(CalledOff::Paused),
        Stop::Ineligible(Ineligible::Closed),
        Stop::Ineligible(Ineligible::Unlabelled("bot".into())),
        stranger(),
        Stop::Vanished(Vanished::Deleted("o/a#1".parse().unwrap())),
        Stop::Blocked(Blocker { repo: "o/a".parse().unwrap(), obstacle: Obstacle::Offboarded }),
        fault(Fault::Passing),
        fault(Fault::Preparation),
        fault(Fault::Worker),
        Stop::Failed("the branch is not ours".into()),
    ];
    let launches =
        [(NEW, Blame::Item), (NEW, Blame::Surroundings), (RESUME, Blame::Item), (WAITING_RESUME, Blame::Item)];
    let rows = stops.map(|stop| {
        let outcomes = launches.map(|(start, blame)| outcome(&stop, start, blame).to_string());
        outcomes.into_iter().chain([stop.to_string()]).collect()
    });
    let head = strings(&["new work", "if not blamed", "resume", "resume --wait", "stopped by"]);
    pinned!("stopped_launches", table(&[[head].as_slice(), &rows].concat()));
}

#[test]
fn a_relaunch_counts_against_its_surroundings_only_if_it_would_try_again_at_once() {
    let strikes = |stop: Stop| [NEW, RESUME, WAITING_RESUME].map(|start| stop.strike(start).map(|(fault, _)| fault));
    assert_eq!(strikes(fault(Fault::Passing)), [Some(Fault::Passing), None, Some(Fault::Passing)]);
    assert_eq!(strikes(fault(Fault::Worker)), [Some(Fault::Worker), None, None]);
    assert_eq!(strikes(Stop::Failed("its own".into())), [None; 3]);
}

#[test]
fn a_strangers_issue_and_one_sent_back_to_the_queue_hold_nothing() {
    let holds = |stop: Stop| stop.leaves_unfinished(outcome(&stop, NEW, Blame::Item));
    assert_eq!([stranger(), fault(Fault::Passing), fault(Fault::Preparation)].map(holds), [false, false, true]);
}

#[test]
fn a_reboot_and_a_blocker_that_is_already_known_are_blamed_on_no_machine_and_no_second_item() {
    assert!(matches!(Stop::of_early_exit(Exit::Code(1), "", false), Stop::Fault(Fault::Worker, _)));
    assert!(matches!(Stop::of_early_exit(Exit::Unrecorded, "", false), Stop::Failed(_)));
    let blocked = Stop::Blocked(Blocker { repo: "o/a".parse().unwrap(), obstacle: Obstacle::Offboarded });
    assert_eq!([false, true].map(|known| blocked.blame(None, known)), [Blame::Item, Blame::Surroundings]);
    assert_eq!(stranger().blame(None, true), Blame::Item);
}

#[test]
fn an_agent_that_is_not_ready_fails_no_item() {
    let obstacle = Obstacle::AgentUnready { problem: "it is signed out".into() };
    assert_eq!(
        Stop::Blocked(Blocker { repo: "o/a".parse().unwrap(), obstacle }).blame(None, false),
        Blame::Surroundings
    );
}

#[test]
fn a_launch_that_was_revoked_says_by_what() {
    assert_eq!(Stop::of_revocation(Some(Ending::Cancel), State::Dispatching), Stop::Cancelled);
    assert_eq!(Stop::of_revocation(None, State::Done), Stop::CalledOff(CalledOff::ItemEnded));
    assert_eq!(Stop::of_revocation(None, State::Dispatching), Stop::CalledOff(CalledOff::LauncherLeft));
}

#[test]
fn only_a_waiting_relaunch_that_is_given_up_against_the_users_will_goes_unseen() {
    let unseen = |stop: Stop| {
        [NEW, RESUME, WAITING_RESUME].map(|start| stop.goes_unseen(start, outcome(&stop, start, Blame::Item)))
    };
    assert_eq!(unseen(fault(Fault::Worker)), [false, false, true]);
    for stop in [fault(Fault::Passing), Stop::Cancelled, Stop::CalledOff(CalledOff::NothingToSay)] {
        assert_eq!(unseen(stop), [false; 3]);
    }
}

#[test]
fn every_brake_of_the_queue_calls_a_launch_off() {
    let called_off = |brake: fn(&mut Brakes)| {
        let (holds, now) = (Holds { item: None, repo: None }, at(0));
        let mut brakes = Brakes {
            agent: Claude,
            now,
            paused_since: None,
            holds,
            usage_limit_until: Some(now),
            respect_usage_limit: true,
        };
        brake(&mut brakes);
        SinceClaim { revoked: false, state: State::Dispatching, offboarded: false, brakes: Some(brakes) }.called_off()
    };
    assert_eq!(called_off(|_| {}), None);
    assert_eq!(called_off(|brakes| brakes.paused_since = Some(at(0))), Some(CalledOff::Paused));
    assert_eq!(called_off(|brakes| brakes.holds.item = Some((ItemId(1), at(0)))), Some(CalledOff::Held));
    assert_eq!(called_off(|brakes| brakes.usage_limit_until = Some(at(1))), Some(CalledOff::UsageLimit));
}

#[test]
fn a_waiting_job_needs_its_issue_and_only_new_work_needs_the_label() {
    let called_off =
        |labelled, gone| [Mode::Dispatch, Mode::Resume].map(|mode| SinceRead { mode, labelled, gone }.called_off());
    assert_eq!(called_off(true, false), [None, None]);
    assert_eq!(called_off(false, false), [Some(CalledOff::Unlabelled), None]);
    assert_eq!(called_off(true, true), [Some(CalledOff::IssueGone); 2]);
}

#[test]
fn a_shortage_passes_whichever_step_met_it() {
    for said in ["Too many open files (os error 24)", "sh: 1: Cannot fork", "Error: spawn git ENOMEM"] {
        assert!(matches!(Stop::of_early_exit(Exit::Code(1), said, false), Stop::Fault(Fault::Passing, _)), "{said}");
    }
    let own = Failure::new("the step (echo cannot fork) failed", "JavaScript heap out of memory");
    assert!(matches!(Stop::of_fault(Fault::Preparation, own), Stop::Fault(Fault::Preparation, _)));
}
