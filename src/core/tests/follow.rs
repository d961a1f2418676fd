//! What is sent to an item's session, and when that session is ended.

use super::activity::{died, idle, limit, reporting, session};
use super::at;
use super::world::{World, id};
use crate::core::decide::{Decision, decide};
use crate::core::feedback::followed::{Followed, Memory, Notice, Unanswered};
use crate::core::feedback::message::Outbox;
use crate::core::feedback::piece::{Piece, PieceId};
use crate::core::feedback::step::{Parcel, Step, follow};
use crate::core::item::activity::{ErrorKind, Status, Watched};
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::State;
use crate::core::item::reconcile::Ending;
use crate::core::policy::Feedback;
use crate::core::snapshot::Presence;
use crate::core::what_if::follow_through;

/// Item 1, idle since noon with an open pull request.
pub fn delivered() -> Followed {
    Followed {
        item: id(1),
        issue: 1,
        agent: Default::default(),
        title: String::new(),
        state: State::Active,
        kept: false,
        held_since: None,
        unwanted: false,
        queued_for_messages: false,
        session: Some(idle()),
        pulls: vec![PullState::Open],
        ready_head: None,
        unread: false,
        pieces: Vec::new(),
        outbox: Outbox::default(),
        unanswered: None,
        cost: None,
        memory: Memory::default(),
    }
}

fn check() -> PieceId {
    PieceId::Check { head: "abc".into(), name: "test".into() }
}

pub fn red() -> Followed {
    Followed { pieces: vec![Piece { id: check(), writers: Vec::new(), ripe_at: None }], ..delivered() }
}

fn round() -> Step {
    Step::Send(Parcel { round: vec![check()], ..Parcel::default() })
}

pub fn sent(seen: bool) -> Option<Unanswered> {
    Some(Unanswered { sent_at: at(0), deadline: at(45), by_inbox: true, seen })
}

/// With all of it turned on: release and nudge after a minute, and release a stuck session after half an hour.
pub fn world(item: Followed, now: i64) -> World {
    let world = World::new().with(|snapshot| snapshot.now = at(now)).policy(|policy| {
        (policy.release_idle_seconds, policy.nudge_idle_seconds, policy.retire_idle_seconds) = (Some(60), Some(60), 60);
        policy.release_stuck_seconds = Some(1800);
        policy.feedback.deliver = vec![Feedback::Checks, Feedback::Conflicts, Feedback::Reviews];
    });
    let world = if item.session.is_some() { world.session("o/a", 1, Presence::Registered) } else { world };
    world.repo("o/a", |repo| repo.followed.push(item))
}

pub fn steps_in(world: World) -> Vec<Step> {
    follow(&world.0).into_iter().map(|(_, step)| step).collect()
}

pub fn steps(item: Followed, now: i64) -> Vec<Step> {
    steps_in(world(item, now))
}

#[test]
fn a_done_items_session_retires_at_once_after_a_merge_and_otherwise_after_a_wait() {
    let done = || Followed { state: State::Done, ..delivered() };
    assert_eq!([59, 60].map(|now| steps(done(), now)), [vec![], vec![Step::End(Ending::Retire)]]);
    assert_eq!(steps(Followed { pulls: vec![PullState::Merged], ..done() }, 0), [Step::End(Ending::Retire)]);
}

#[test]
fn a_session_is_released_only_on_request_and_with_a_pull_request() {
    for pull in [PullState::Open, PullState::Merged, PullState::Closed] {
        let item = || Followed { pulls: vec![pull], ..delivered() };
        assert_eq!([59, 60].map(|now| steps(item(), now)), [vec![], vec![Step::End(Ending::Release)]]);
    }
    assert_eq!(steps_in(world(delivered(), 9000).policy(|policy| policy.release_idle_seconds = None)), []);
}

#[test]
fn any_doubt_leaves_a_session_running() {
    for state in [State::Done, State::Active] {
        let due = || Followed { state, ..delivered() };
        assert_eq!(steps(due(), 500).len(), 1);
        let statuses = [Status::Busy, Status::Shell, Status::Waiting(None), Status::Other];
        let reports = [None, reporting(Some(at(0)), false), reporting(None, true), reporting(Some(at(9999)), true)];
        let reports = statuses.map(|status| session(status).report).into_iter().chain(reports);
        let others = [Watched { attached: true, ..idle() }, Watched { limit: limit(None), ..idle() }];
        for doubtful in reports.map(|report| Watched { report, ..idle() }).chain(others) {
            assert_eq!(steps(Followed { session: Some(doubtful.clone()), ..due() }, 500), [], "{doubtful:?}");
        }
        assert_eq!(steps(Followed { kept: true, ..due() }, 9000), []);
    }
}

#[test]
fn a_turn_that_died_is_nudged_if_that_may_help_and_is_never_released_as_finished() {
    let after = |kind, nudges, now| {
        steps(
            Followed { session: Some(died(kind)), outbox: Outbox { nudges, ..Outbox::default() }, ..delivered() },
            now,
        )
    };
    assert_eq!(after(ErrorKind::Passing, 1, 60), [Step::Send(Parcel { nudge: true, ..Parcel::default() })]);
    assert_eq!([after(ErrorKind::Passing, 2, 60), after(ErrorKind::Lasting, 0, 60)], [[], []]);
    assert_eq!(after(ErrorKind::Passing, 2, 1800), [Step::End(Ending::Stuck)]);
}

#[test]
fn a_round_goes_before_a_release_and_nothing_ends_a_session_that_has_yet_to_answer() {
    assert_eq!(steps(red(), 500), [round()]);
    assert_eq!(steps(Followed { unanswered: sent(true), ..red() }, 500), []);
    let unseen = || Followed { unanswered: sent(false), ..delivered() };
    assert_eq!([44, 45].map(|now| steps(unseen(), now)), [vec![], vec![Step::End(Ending::Resend)]]);
}

#[test]
fn a_pause_stops_a_round_and_not_the_users_own_words() {
    let paused = |item| steps_in(world(item, 0).with(|snapshot| snapshot.paused_since = Some(at(0))));
    let told = || Followed { outbox: Outbox { tells: 1, ..Outbox::default() }, ..red() };
    assert_eq!(paused(red()), []);
    assert_eq!(paused(told()), [Step::Send(Parcel { tells: true, ..Parcel::default() })]);
    assert_eq!(steps(told(), 0), [Step::Send(Parcel { tells: true, round: vec![check()], nudge: false })]);
}

#[test]
fn feedback_relaunches_only_an_item_that_awaits_review_and_is_withdrawn_once_it_is_untrue() {
    let ended = |state| Followed { state, session: None, ..red() };
    let states = [State::AwaitingReview, State::Interrupted, State::Failed];
    assert_eq!(states.map(|state| steps(ended(state), 0)), [vec![Step::Relaunch], vec![], vec![]]);
    let halted = Memory { halted: true, ..Memory::default() };
    assert_eq!(steps(Followed { memory: halted, ..ended(State::AwaitingReview) }, 0), []);
    let queued = || Followed { queued_for_messages: true, ..ended(State::Ready) };
    assert_eq!(
        [steps(queued(), 0), steps(Followed { pieces: Vec::new(), ..queued() }, 0)],
        [vec![], vec![Step::Withdraw]]
    );
    assert_eq!(steps(Followed { pieces: Vec::new(), unread: true, ..queued() }, 0), [], "a failed read changed it");
}

#[test]
fn the_user_is_told_once_of_what_is_ready_spent_or_not_mended() {
    let ended = |item| Followed { state: State::AwaitingReview, session: None, ..item };
    let answered =
        || ended(Followed { outbox: Outbox { sent: vec![(check(), Some(at(0)))], ..Outbox::default() }, ..red() });
    assert_eq!(steps(answered(), 299), []);
    for (mut item, notice) in [
        (answered(), Notice::NotMended(check())),
        (ended(Followed { outbox: Outbox { rounds: 5, ..Outbox::default() }, ..red() }), Notice::RoundsSpent),
        (ended(Followed { ready_head: Some("abc".into()), ..delivered() }), Notice::Ready { head: "abc".into() }),
    ] {
        assert_eq!(steps(item.clone(), 300), [Step::Announce(notice.clone())]);
        item.memory.announced.insert(notice);
        assert_eq!(steps(item, 300), []);
    }
}

#[test]
fn nothing_is_left_to_the_user_while_a_session_has_yet_to_answer_or_once_the_item_is_over() {
    let spent = || Followed { outbox: Outbox { rounds: 5, ..Outbox::default() }, ..red() };
    assert_eq!(steps(spent(), 0), [Step::Announce(Notice::RoundsSpent)]);
    assert_eq!(steps(Followed { unanswered: sent(true), ..spent() }, 0), []);
    assert_eq!(steps(Followed { state: State::Done, ..spent() }, 0), []);
}

#[test]
fn a_pull_request_is_announced_as_ready_only_once_nothing_more_may_be_pushed() {
    let with = |session| Followed { session: Some(session), ..delivered() };
    for (rule, item, expected) in [
        ("idle", delivered(), true),
        ("yet to answer", Followed { unanswered: sent(true), ..delivered() }, false),
        ("queued again", Followed { state: State::Ready, session: None, ..delivered() }, false),
        ("about to be sent a round", red(), false),
        ("busy", with(session(Status::Busy)), false),
        ("limited", with(Watched { limit: limit(None), ..idle() }), false),
        ("its turn died", with(died(ErrorKind::Lasting)), false),
    ] {
        let steps = steps(Followed { ready_head: Some("abc".into()), ..item }, 0);
        assert_eq!(steps.contains(&Step::Announce(Notice::Ready { head: "abc".into() })), expected, "{rule}");
    }
}

#[test]
fn a_cap_that_idle_sessions_fill_names_the_setting_and_what_if_predicts_the_release() {
    let behind = |item| world(item, 600).cap(1).ready("o/a", [2]);
    let off = |item| {
        let world = behind(item).policy(|policy| {
            (policy.release_idle_seconds, policy.nudge_idle_seconds, policy.release_stuck_seconds) = (None, None, None);
        });
        world.message()
    };
    let asking = Followed { session: Some(session(Status::Waiting(None))), ..delivered() };
    let messages = [
        off(delivered()),
        off(Followed { pulls: Vec::new(), ..delivered() }),
        off(asking),
        behind(delivered()).message(),
    ];
    pinned!("idle_slots", messages.join("\n"));
    for unreleased in [Followed { kept: true, ..delivered() }, Followed { state: State::Done, ..delivered() }] {
        assert_eq!(off(unreleased), messages[3], "no setting would release it");
    }
    let mut snapshot = behind(delivered()).0;
    assert_eq!((follow_through(&mut snapshot), decide(&snapshot)), (vec![id(1)], vec![Decision::Dispatch(id(2))]));
}

#[test]
fn what_rests_on_the_forge_waits_for_a_read_that_began_after_the_turn() {
    let waits =
        |step: &Step, read_from: Option<i64>, now| step.awaits_a_read(Some(&idle()), read_from.map(at), at(now));
    for step in [round(), Step::End(Ending::Release), Step::Announce(Notice::Ready { head: "abc".into() })] {
        assert_eq!([None, Some(-1), Some(0)].map(|read_from| waits(&step, read_from, 9)), [true, true, false]);
        assert!(!waits(&step, Some(-9), -5), "the clock was set back");
    }
    for step in [Step::Send(Parcel { tells: true, ..Parcel::default() }), Step::End(Ending::Retire)] {
        assert!(!waits(&step, None, 9));
    }
}

#[test]
fn a_session_has_not_stopped_short_while_its_pull_requests_cannot_be_listed() {
    for nudges in [0, 2] {
        let outbox = || Outbox { nudges, ..Outbox::default() };
        let due = |unread| steps(Followed { pulls: Vec::new(), unread, outbox: outbox(), ..delivered() }, 9000).len();
        assert_eq!([false, true].map(due), [1, 0]);
    }
}

#[test]
fn a_limited_session_is_sent_its_round_once_the_limit_has_reset_and_is_never_ended() {
    let limited = |item| Followed { session: Some(Watched { limit: limit(Some(100)), ..idle() }), ..item };
    assert_eq!([99, 100].map(|now| steps(limited(red()), now)), [vec![], vec![round()]]);
    assert_eq!(steps(limited(delivered()), 9000), []);
}
