//! Which group of the report an item is in, and what the user would do next.

use jiff::Timestamp;

use super::activity::session;
use super::follow::{delivered, red, world};
use crate::core::feedback::followed::{Followed, Memory, Notice};
use crate::core::feedback::message::Outbox;
use crate::core::feedback::pull::Standing;
use crate::core::item::activity::Status;
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::{State, Verb};
use crate::core::item::outlook::{Fault, Need, Next, Outlook};
use crate::core::item::reconcile::Exit;
use crate::core::item::request::{Asks, Request};
use crate::core::policy::Policy;
use crate::core::snapshot::{Repo, Snapshot};

fn outlook_under(item: &Followed, standing: Option<Standing>, change: fn(&mut Policy)) -> Option<Outlook> {
    outlook_in(&world(item.clone(), 600).policy(change).0, standing)
}

fn outlook_in(snapshot: &Snapshot, standing: Option<Standing>) -> Option<Outlook> {
    let repo = &snapshot.repos[0];
    let (item, settings) = (&repo.followed[0], snapshot.policy.for_repo(&repo.name));
    Outlook::of(item, standing, repo.stall(item, &settings), &snapshot.policy, &settings, snapshot.now)
}

fn outlook(item: &Followed, standing: Option<Standing>) -> Option<Outlook> {
    outlook_under(item, standing, |_| ())
}

fn ended(state: State, item: Followed) -> Followed {
    Followed { state, session: None, ..item }
}

fn needs(need: Need) -> Option<Outlook> {
    Some(Outlook::NeedsYou(need))
}

#[test]
fn a_ready_pull_request_is_to_be_merged_unless_its_item_has_stopped_or_finished() {
    for (state, expected) in [
        (State::Ready, Some(Outlook::Ready)),
        (State::Dispatching, Some(Outlook::Ready)),
        (State::Active, Some(Outlook::Ready)),
        (State::AwaitingReview, Some(Outlook::Ready)),
        (State::Interrupted, needs(Need::Interrupted)),
        (State::Failed, Some(Outlook::Failed)),
        (State::Done, Some(Outlook::Landed)),
        (State::Abandoned, None),
    ] {
        assert_eq!(outlook(&ended(state, delivered()), Some(Standing::Ready)), expected, "{state}");
    }
}

#[test]
fn a_session_that_needs_the_user_comes_before_all_else() {
    for state in [State::Active, State::Done] {
        let asking = Followed { state, session: Some(session(Status::Waiting(Some("input".into())))), ..delivered() };
        assert_eq!(outlook(&asking, Some(Standing::Ready)), needs(Need::Session("input".into())));
    }
}

#[test]
fn an_interrupted_item_says_what_stopped_it() {
    for (memory, need) in [
        (Memory { may_be_alive: true, cancelled: true, ..Memory::default() }, Need::MayBeAlive),
        (Memory { cancelled: true, ..Memory::default() }, Need::Cancelled),
        (Memory { cut_off: Some(Exit::TimeLimit), ..Memory::default() }, Need::CutOff(Exit::TimeLimit)),
        (Memory { asked_for: Some("input".into()), ..Memory::default() }, Need::Unanswered("input".into())),
    ] {
        let outlook = outlook(&ended(State::Interrupted, Followed { memory, ..delivered() }), None).unwrap();
        assert_eq!(outlook.need(), Some(&need));
    }
}

#[test]
fn a_review_without_an_open_pull_request_needs_the_user() {
    let (closed, merged) = (PullState::Closed, PullState::Merged);
    for (pulls, need) in
        [(vec![], Need::NoPull), (vec![closed], Need::PullClosed), (vec![closed, merged], Need::IssueOpen)]
    {
        assert_eq!(outlook(&ended(State::AwaitingReview, Followed { pulls, ..delivered() }), None), needs(need));
    }
}

#[test]
fn a_fault_needs_the_user_only_if_nothing_is_going_to_mend_it() {
    let (item, failed) = (ended(State::AwaitingReview, red()), Some(Standing::ChecksFailed));
    let unmended = needs(Need::Fault(Fault::FailedCheck));
    assert_eq!(outlook(&item, failed), Some(Outlook::InProgress));
    assert_eq!(outlook_under(&item, failed, |policy| policy.feedback.deliver.clear()), unmended);
    assert_eq!(
        outlook_under(&item, failed, |policy| policy.feedback.max_rounds = 0),
        needs(Need::Left(Notice::RoundsSpent))
    );
    assert_eq!(
        outlook(&Followed { memory: Memory { halted: true, ..Memory::default() }, ..item.clone() }, failed),
        unmended
    );

    let sent = Outbox { sent: vec![(item.pieces[0].id.clone(), None)], ..Outbox::default() };
    assert_eq!(outlook(&Followed { outbox: sent.clone(), ..item.clone() }, failed), unmended);
    let told = Followed { outbox: Outbox { tells: 1, ..sent }, ..item.clone() };
    assert_eq!(outlook(&told, failed), Some(Outlook::InProgress));
    assert_eq!(outlook(&item, Some(Standing::Conflicting)), needs(Need::Fault(Fault::Conflict)));
    assert_eq!(outlook(&item, Some(Standing::ChangesRequested)), needs(Need::Fault(Fault::ChangesRequested)));
}

#[test]
fn a_fault_whose_round_waits_for_a_hold_or_a_blocker_needs_the_user() {
    let stalls: [fn(&mut Repo); 3] = [
        |repo| repo.followed[0].held_since = Some(Timestamp::UNIX_EPOCH),
        |repo| repo.held_since = Some(Timestamp::UNIX_EPOCH),
        |repo| repo.blocker = Some("its clone is gone".into()),
    ];
    for (stall, fix) in stalls.into_iter().zip(["unhold 1", "unhold --repo o/a", "its clone is gone"]) {
        let snapshot = world(ended(State::AwaitingReview, red()), 600).repo("o/a", stall).0;
        let need = outlook_in(&snapshot, Some(Standing::ChecksFailed)).unwrap().need().unwrap().to_string();
        assert!(need.contains("has a failed check") && need.contains(fix), "{need}");
        assert_eq!(outlook_in(&snapshot, Some(Standing::Ready)), Some(Outlook::Ready));
    }
}

#[test]
fn what_passes_by_itself_or_has_a_session_is_in_progress() {
    for standing in [Standing::ChecksPending, Standing::Unknown] {
        assert_eq!(outlook(&ended(State::AwaitingReview, delivered()), Some(standing)), Some(Outlook::InProgress));
    }
    assert_eq!(outlook(&delivered(), Some(Standing::Draft)), Some(Outlook::InProgress));
}

#[test]
fn the_next_step_is_a_verb_only_where_that_is_legal() {
    let stopped = Outlook::NeedsYou(Need::Interrupted);
    let next = |verbs: &[Verb]| stopped.next(State::Interrupted, verbs, None);
    assert_eq!(next(&[Verb::Restart, Verb::Resume]), Some(Next::Verb(Verb::Resume)));
    assert_eq!(next(&[Verb::Restart, Verb::Reset]), Some(Next::Verb(Verb::Restart)));
    assert_eq!(next(&[Verb::Reset]), Some(Next::Show));
    assert_eq!(Outlook::InProgress.next(State::Ready, &[], None), Some(Next::Why));
    assert_eq!(Outlook::InProgress.next(State::Active, &[Verb::Attach], None), Some(Next::Verb(Verb::Attach)));
    assert_eq!(Outlook::Landed.next(State::Done, &[Verb::Reset], None), None);
}

#[test]
fn a_request_is_answered_from_outside_unless_only_the_terminal_can() {
    let next = |asks, answerable| {
        let request = Request { id: "r1".into(), tool: "T".into(), input: ().into(), answerable, asks };
        Outlook::NeedsYou(Need::Session(String::new())).next(State::Active, &[Verb::Attach], Some(&request))
    };
    assert_eq!(next(Asks::Permission(Vec::new()), true), Some(Next::Allow));
    assert_eq!(next(Asks::Questions(Vec::new()), true), Some(Next::Reply("r1".into())));
    assert_eq!(next(Asks::Permission(Vec::new()), false), Some(Next::Verb(Verb::Attach)));
}
