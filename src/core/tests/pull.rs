//! Where a pull request stands, which ones are an item's, and what becomes of a long remark.

use jiff::{SignedDuration, Timestamp};

use crate::core::feedback::piece::Piece;
use crate::core::feedback::pull::{Check, CheckFailure, CheckState, OpenPull, Reading, Standing};
use crate::core::feedback::remark::{OWN_MARK, Remark, Subject};
use crate::core::feedback::watch::{Found, Proof, Watch};
use crate::core::item::issue::{PullRequest, PullState};

fn minute(count: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(count)
}

fn reading(head: &str, states: &[CheckState]) -> Reading {
    let checks = states.iter().map(|state| Check { name: format!("{state:?}"), state: state.clone() }).collect();
    Reading { head: head.into(), mergeable: Some(true), checks: Some(checks), ..Reading::default() }
}

/// After these readings, a minute apart.
fn after(readings: &[&Reading]) -> OpenPull {
    let next = |earlier: Option<OpenPull>, (reading, at): (&&Reading, i64)| {
        Some(OpenPull::after(earlier.as_ref(), 7, (*reading).clone(), minute(at)))
    };
    readings.iter().zip(0..).fold(None, next).unwrap()
}

fn pull(number: u32, state: PullState) -> PullRequest {
    PullRequest { number, state, head_sha: String::new(), url: String::new(), size: None }
}

#[test]
fn each_standing_outranks_those_before_it() {
    type Change = fn(&mut OpenPull);
    let steps: [(Standing, Change); 8] = [
        (Standing::Ready, |_| {}),
        (Standing::Unknown, |open| open.reading.mergeable = None),
        (Standing::ChecksPending, |open| open.reading.checks = reading("a", &[CheckState::Running]).checks),
        (Standing::Draft, |open| open.reading.draft = true),
        (Standing::ChangesRequested, |open| open.reading.changes_requested = true),
        (Standing::ChecksFailed, |open| {
            open.reading.checks = reading("a", &[CheckState::Failed(Box::default())]).checks
        }),
        (Standing::Conflicting, |open| open.reading.mergeable = Some(false)),
        (Standing::Unknown, |open| open.failure = Some("offline".into())),
    ];
    let mut open = after(&[&reading("a", &[])]);
    for (expected, change) in steps {
        change(&mut open);
        assert_eq!(open.standing(minute(0)), expected);
    }
    assert_eq!(after(&[&Reading { checks: None, ..reading("a", &[]) }]).standing(minute(0)), Standing::Unknown);
}

#[test]
fn a_new_head_waits_ten_minutes_for_the_checks_that_an_earlier_one_had() {
    let bare = reading("b", &[]);
    let open = after(&[&reading("a", &[CheckState::Passed]), &bare, &bare]);
    assert_eq!([10, 11].map(|at| open.standing(minute(at))), [Standing::ChecksPending, Standing::Ready]);
    assert_eq!(OpenPull::after(Some(&open), 8, bare, minute(2)).standing(minute(2)), Standing::Ready);
}

#[test]
fn a_failure_and_a_conflict_date_from_their_first_sight_on_the_head() {
    let bad = Reading { mergeable: Some(false), ..reading("a", &[CheckState::Failed(Box::default())]) };
    let (unknown, pushed) = (Reading { mergeable: None, ..bad.clone() }, Reading { head: "b".into(), ..bad.clone() });
    let since = |readings: &[&Reading]| (after(readings).failing_since, after(readings).conflicting_since);
    let both = |at| (Some(minute(at)), Some(minute(at)));
    assert_eq!(since(&[&bad, &unknown, &bad]), both(0));
    assert_eq!(since(&[&bad, &pushed]), both(1));
    assert_eq!(since(&[&bad, &reading("a", &[]), &bad]), both(2));
}

#[test]
fn statuses_alone_can_fail_a_pull_request_but_never_make_it_ready() {
    let standing = |state| after(&[&Reading { only_statuses: true, ..reading("a", &[state]) }]).standing(minute(0));
    let states = [CheckState::Failed(Box::default()), CheckState::Passed];
    assert_eq!(states.map(standing), [Standing::ChecksFailed, Standing::Unknown]);
}

#[test]
fn a_failure_waits_for_a_log_that_is_asked_for_again_but_no_longer_than_ten_minutes() {
    let ripe_at = |asks_again| {
        let failed = reading("a", &[CheckState::Failed(Box::new(CheckFailure { asks_again, ..Default::default() }))]);
        Piece::of_pull(&after(&[&failed, &failed]))[0].ripe_at
    };
    assert_eq!([true, false].map(ripe_at), [Some(minute(10)), None]);
}

fn remark(text: String) -> Remark {
    let (id, url) = (String::new(), String::new());
    Remark { id, author: None, editor: None, made_at: minute(0), on: Subject::Issue, text, url }.shortened()
}

#[test]
fn a_mark_in_inline_code_is_only_spoken_of() {
    let is_ours = |text: &&str| remark(text.replace('M', OWN_MARK)).is_ours();
    let theirs = ["It drops `M` lines.", "`é` and ``a ` M``", "`M`, `M`", "`` alone, `M`"];
    let ours = ["M", "`a`M`b`", "`M` M", "`M`\nM", "a ` alone M", "`` M `", "```\ncode\n``` M"];
    assert_eq!(theirs.into_iter().find(is_ours), None);
    assert_eq!(ours.into_iter().find(|text| !is_ours(text)), None);
}

#[test]
fn a_remark_that_is_cut_stays_ours_or_theirs() {
    for (ending, is_ours) in [(format!("\n{OWN_MARK}"), true), (format!("\n> {OWN_MARK}"), false)] {
        let longest = "a".repeat((16 << 10) - ending.len()) + &ending;
        assert_eq!(remark(longest.clone()).text, longest);
        let long = remark("€".repeat(9000) + &ending);
        assert_eq!(long.is_ours(), is_ours);
        assert!((16_300..=16 << 10).contains(&long.text.len()));
    }
}

#[test]
fn a_pull_request_that_had_ended_before_the_work_began_is_not_the_items() {
    let found = |number, branch: &str, opened, closed: Option<i64>| Found {
        pull: pull(number, closed.map_or(PullState::Open, |_| PullState::Merged)),
        branch: branch.into(),
        opened_at: minute(opened),
        closed_at: closed.map(minute),
    };
    let mut watch = Watch { began: Some(minute(10)), ..Watch::default() };
    let all = vec![found(3, "fix", 10, Some(12)), found(1, "fix", 1, Some(2)), found(2, "visited", 3, None)];
    assert_eq!(watch.adopt(all).iter().map(|pull| pull.number).collect::<Vec<_>>(), [2, 3]);
    assert_eq!(watch.adopt(vec![found(4, "robot-army/issue-7-fix", 1, Some(2))]).len(), 1, "we chose that name");
    assert_eq!(Vec::from_iter(watch.branches), ["fix"]);
}

#[test]
fn remarks_are_read_at_a_change_and_every_ten_minutes_if_there_are_any() {
    let watch = Watch { remarks_read: Some(("a".into(), minute(0))), ..Watch::default() };
    let cases = [("a", true, 9), ("a", false, 10), ("a", true, 10), ("b", false, 1)];
    assert_eq!(cases.map(|(digest, any, at)| watch.needs_remarks(digest, any, minute(at))), [false, false, true, true]);
}

#[test]
fn a_merge_is_looked_for_until_it_is_found_or_ruled_out_or_a_week_is_over() {
    let proof = |listed_since_closing, state, days: i64| {
        let watch = Watch { listed_since_closing, ..Watch::default() };
        Proof::of(&watch, &[pull(1, state)], SignedDuration::from_hours(24 * days))
    };
    assert_eq!(proof(false, PullState::Open, 6), Proof::Unread);
    assert_eq!(proof(false, PullState::Closed, 0), Proof::Unread);
    assert_eq!(proof(true, PullState::Open, 6), Proof::Possible);
    for settled in [(false, PullState::Open, 7), (false, PullState::Merged, 0), (true, PullState::Closed, 0)] {
        assert_eq!(proof(settled.0, settled.1, settled.2), Proof::Settled);
    }
}
