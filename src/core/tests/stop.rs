use super::{strings, table};
use crate::core::item::backoff::{Blame, Fault};
use crate::core::item::issue::Ineligible;
use crate::core::item::lifecycle::{State, next};
use crate::core::item::stop::{Start, Stop};
use crate::core::safety::blocker::{Blocker, Obstacle};

const NEW: Start = Start { origin: State::Ready, relaunch_from: None };
const RESUME: Start = Start { origin: State::AwaitingReview, relaunch_from: Some(State::AwaitingReview) };
const WAITING_RESUME: Start = Start { origin: State::Ready, relaunch_from: Some(State::AwaitingReview) };

fn stranger() -> Stop {
    Stop::Ineligible(Ineligible::OtherAuthor { theirs: Some("you".into()), ours: "me".into() })
}

fn fault(fault: Fault) -> Stop {
    Stop::Fault(fault, format!("a fault of the kind {fault:?}"))
}

/// Every event on the way must be a legal transition.
fn outcome(stop: &Stop, start: Start, blame: Blame) -> State {
    stop.events(start, blame).into_iter().try_fold(State::Dispatching, next).expect("each event is legal")
}

#[test]
fn every_stop_meets_every_kind_of_launch() {
    let stops = [
        Stop::Cancelled,
        Stop::CalledOff("dispatch was paused"),
        Stop::Ineligible(Ineligible::Closed),
        Stop::Ineligible(Ineligible::Unlabelled("bot".into())),
        stranger(),
        Stop::Vanished("the issue was deleted".into()),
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
    let strikes = |stop: Stop| [NEW, RESUME, WAITING_RESUME].map(|start| stop.strike(start));
    assert_eq!(strikes(fault(Fault::Passing)), [Some(Fault::Passing), None, Some(Fault::Passing)]);
    assert_eq!(strikes(fault(Fault::Worker)), [Some(Fault::Worker), None, None]);
    assert_eq!(strikes(Stop::Failed("its own".into())), [None; 3]);
}

#[test]
fn a_strangers_issue_and_one_sent_back_to_the_queue_hold_nothing() {
    let holds = |stop: Stop| stop.leaves_unfinished(outcome(&stop, NEW, Blame::Item));
    assert_eq!([stranger(), fault(Fault::Passing), fault(Fault::Preparation)].map(holds), [false, false, true]);
}
