use jiff::Timestamp;

use super::{at, table};
use crate::core::item::activity::{Limit, Report, Status, Watched};
use crate::core::item::lifecycle::State;
use crate::core::item::reconcile::Ending;
use crate::core::snapshot::Presence;

/// An active session that has had this status since noon.
fn session(status: Status) -> Watched {
    Watched {
        presence: Presence::Registered,
        phase_since: at(-50),
        report: Some(Report { status, since: Some(at(0)), prompted: true }),
        limit: None,
        state: State::Active,
        kept: false,
        open_pull: false,
        merged_pull: false,
    }
}

fn idle() -> Watched {
    session(Status::Idle)
}

fn reporting(since: Option<Timestamp>, prompted: bool) -> Option<Report> {
    Some(Report { status: Status::Idle, since, prompted })
}

fn limit(resets: Option<i64>) -> Option<Limit> {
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
        ("idle, pull request open", Watched { open_pull: true, ..idle() }),
        ("idle, pull request merged", Watched { merged_pull: true, ..idle() }),
        ("idle, item done", Watched { state: State::Done, ..idle() }),
        ("limited until noon", Watched { limit: limit(Some(0)), ..idle() }),
        ("limited, no reset announced", Watched { limit: limit(None), ..idle() }),
    ];
    let rows = stories.map(|(story, watched)| {
        let [before, after] = [599, 600].map(|seconds| watched.activity(at(seconds)));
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
fn a_done_items_session_retires_at_once_after_a_merge_and_otherwise_after_a_wait() {
    let done = Watched { state: State::Done, ..idle() };
    assert_eq!([59, 60].map(|now| done.ending(at(now), 60, Some(0))), [None, Some(Ending::Retire)]);
    assert_eq!(Watched { merged_pull: true, ..done }.ending(at(0), 60, None), Some(Ending::Retire));
}

#[test]
fn a_session_is_released_only_on_request_and_with_an_open_pull_request() {
    let delivered = Watched { open_pull: true, ..idle() };
    assert_eq!([29, 30].map(|now| delivered.ending(at(now), 0, Some(30))), [None, Some(Ending::Release)]);
    assert_eq!(delivered.ending(at(9000), 0, None), None);
    assert_eq!(Watched { merged_pull: true, ..idle() }.ending(at(9000), 0, Some(30)), None);
}

#[test]
fn any_doubt_leaves_a_session_running() {
    for state in [State::Done, State::Active] {
        let due = || Watched { state, open_pull: true, ..idle() };
        let ending = |watched: &Watched| watched.ending(at(9000), 60, Some(60));
        assert!(ending(&due()).is_some());
        let statuses = [Status::Busy, Status::Shell, Status::Waiting(None), Status::Other];
        let reports = [None, reporting(Some(at(0)), false), reporting(None, true), reporting(Some(at(9999)), true)];
        let reports = statuses.map(|status| session(status).report).into_iter().chain(reports);
        let others = [Watched { kept: true, ..due() }, Watched { limit: limit(None), ..due() }];
        for doubtful in reports.map(|report| Watched { report, ..due() }).chain(others) {
            assert_eq!(ending(&doubtful), None, "{doubtful:?}");
        }
    }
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
