use jiff::Timestamp;

use super::{at, table};
use crate::core::item::activity::{
    ErrorKind, Limit, Report, Response, Responses, SignIn, Status, Task, TurnError, Watched,
};
use crate::core::snapshot::Presence;

/// An active session that has had this status since noon.
pub fn session(status: Status) -> Watched {
    Watched {
        presence: Presence::Registered,
        phase_since: at(-50),
        report: Some(Report { status, since: Some(at(0)), prompted: true }),
        limit: None,
        error: None,
        answered_at: None,
        wrote_at: None,
        relayed: false,
        pending_for: None,
        worktree_gone: false,
        attached: false,
    }
}

pub fn idle() -> Watched {
    session(Status::Idle)
}

pub fn died(kind: ErrorKind) -> Watched {
    Watched { error: Some(TurnError { at: at(0), kind, name: "some_error".into() }), ..idle() }
}

pub fn reporting(since: Option<Timestamp>, prompted: bool) -> Option<Report> {
    Some(Report { status: Status::Idle, since, prompted })
}

pub fn limit(resets: Option<i64>) -> Option<Limit> {
    Some(Limit { hit_at: at(-10), resets_at: resets.map(at) })
}

#[test]
fn silence_needs_the_user_after_ten_minutes() {
    let stories = [
        ("being launched", Watched { presence: Presence::Starting, report: None, ..idle() }),
        ("at a dialog", Watched { presence: Presence::Stuck, report: None, ..idle() }),
        ("not in the registry", Watched { presence: Presence::Unlisted, report: None, ..idle() }),
        ("before its first prompt", Watched { report: reporting(Some(at(0)), false), ..idle() }),
        ("busy", session(Status::Busy)),
        ("in a shell", session(Status::Shell)),
        ("asking", session(Status::Waiting(Some("permission\nprompt".into())))),
        ("waiting", session(Status::Waiting(None))),
        ("an unknown status", session(Status::Other)),
        ("idle", idle()),
        ("idle, delivered", idle()),
        ("limited until noon", Watched { limit: limit(Some(0)), ..idle() }),
        ("limited, no reset announced", Watched { limit: limit(None), ..idle() }),
    ];
    let rows = stories.map(|(story, watched)| {
        let task = Task { delivered: story == "idle, delivered", ..Task::default() };
        let [before, after] = [599, 600].map(|seconds| watched.activity(task, at(seconds)));
        let since = after.since.strftime("%T").to_string();
        vec![
            story.into(),
            before.doing.name().into(),
            after.doing.name().into(),
            since,
            after.detail.unwrap_or_default(),
        ]
    });
    let head = super::strings(&["session", "at 12:09:59", "at 12:10:00", "since", "detail"]);
    pinned!("activities", table(&[[head].as_slice(), &rows].concat()));
}

#[test]
fn a_limit_at_the_end_of_time_ends_there() {
    assert_eq!(Limit { hit_at: Timestamp::MAX, resets_at: None }.until(), Timestamp::MAX);
}

#[test]
fn a_session_that_cannot_work_needs_the_user_and_says_why() {
    let said = |watched: Watched, task, now| {
        let activity = watched.activity(task, at(now));
        format!("{}: {}", activity.doing.name(), activity.detail.unwrap_or_default())
    };
    let (none, nudgeable) = (Task::default(), Task { has_a_nudge_left: true, ..Task::default() });
    let busy = |wrote| Watched { wrote_at: Some(at(wrote)), ..session(Status::Busy) };
    let lines = [
        said(died(ErrorKind::SignedOut), nudgeable, 0),
        said(died(ErrorKind::Lasting), nudgeable, 0),
        said(died(ErrorKind::Passing), none, 0),
        said(died(ErrorKind::Passing), nudgeable, 0),
        said(Watched { error: died(ErrorKind::Passing).error, ..busy(0) }, none, 0),
        said(Watched { worktree_gone: true, ..busy(0) }, none, 0),
        said(busy(1), none, 3600),
        said(busy(-9000), none, 3599),
        said(busy(0), none, 3600),
        said(busy(0), Task { unwanted: true, ..none }, 0),
        said(idle(), nudgeable, 9000),
        said(idle(), Task { delivered: true, unanswered_since: Some(at(0)), ..none }, 600),
    ];
    pinned!("broken_sessions", lines.join("\n"));
    assert_eq!(busy(5).activity(none, at(9000)).since, at(3605), "it needs the user from the end of the silent hour");
}

#[test]
fn being_signed_out_lasts_until_a_later_answer_or_unpause_and_each_refusal_counts_once() {
    let (refused, answered) = (died(ErrorKind::SignedOut), |time| Watched { answered_at: Some(at(time)), ..idle() });
    let mut out = SignIn::default().after(&died(ErrorKind::Passing)).after(&refused);
    assert_eq!(
        [idle(), answered(-1), answered(0), answered(1)].map(|next| out.after(&next).lost_since()),
        [Some(at(0)), Some(at(0)), Some(at(0)), None]
    );
    out.lift();
    assert!(SignIn::default().is_untried() && !out.is_untried(), "a refusal that is lifted is still to be stored");
    assert_eq!(out.after(&refused).lost_since(), None);
    let again = Watched { error: refused.error.map(|error| TurnError { at: at(5), ..error }), ..idle() };
    assert_eq!(out.after(&again).lost_since(), Some(at(5)));
}

#[test]
fn what_stopped_an_earlier_session_of_the_conversation_does_not_count() {
    let responses = Responses { last: limit(None).map(Response::Limited), error: died(ErrorKind::Passing).error };
    assert_eq!(
        [None, Some(at(-10)), Some(at(-9))].map(|resumed| responses.limit(None, resumed)),
        [limit(None), limit(None), None]
    );
    assert_eq!([at(0), at(1)].map(|resumed| responses.error(Some(resumed)).is_some()), [true, false]);
    assert_eq!(Responses::default().limit(limit(None), None), limit(None));
}

#[test]
fn each_limit_arms_the_hold_once_and_an_answer_lifts_it() {
    use crate::core::item::activity::hold_after;
    let limit = |hit_at| Some(Limit { hit_at: at(hit_at), resets_at: Some(at(500)) });
    assert_eq!(hold_after(None, None, limit(1)), Some(at(500)));
    assert_eq!(hold_after(Some(at(900)), None, limit(1)), Some(at(900)));
    assert_eq!(hold_after(None, limit(1), limit(1)), None);
    assert_eq!(hold_after(None, limit(1), limit(2)), Some(at(500)));
    assert_eq!(hold_after(Some(at(500)), None, None), Some(at(500)));
    assert_eq!(hold_after(Some(at(500)), limit(1), None), None);
}
