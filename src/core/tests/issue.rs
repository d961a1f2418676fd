use super::{at, strings};
use crate::core::item::issue::{BlockedBy, Dependencies, Ineligible, Issue, PullSize, PullState};
use crate::core::policy::Policy;

pub fn issue(author: Option<&str>, label: &str, open: bool) -> Issue {
    let (author, labels) = (author.map(str::to_owned), strings(&["bug", label]));
    Issue {
        id: 1,
        number: 1,
        title: String::new(),
        author,
        labels,
        created_at: at(0),
        open,
        unwanted: false,
        open_dependencies: None,
        comments: 0,
    }
}

#[test]
fn the_authors_open_labelled_issue_may_start_whatever_the_case() {
    assert_eq!(issue(Some("KIM"), "Robot-Army", true).may_start(&Policy::new("kim")), Ok(()));
}

#[test]
fn no_other_author_passes_however_alike() {
    // The last begins with the Kelvin sign, whose lower case is a plain k.
    for author in [None, Some(""), Some("kim2"), Some("kim "), Some("kim[bot]"), Some("\u{212a}im")] {
        let (issue, policy) = (issue(author, "robot-army", true), Policy::new("kim"));
        assert!(matches!(issue.may_start(&policy), Err(Ineligible::OtherAuthor { .. })), "{author:?}");
        assert_eq!(issue.may_continue(&policy), issue.may_start(&policy));
    }
}

#[test]
fn work_already_begun_needs_no_label() {
    assert_eq!(issue(Some("me"), "other", true).may_continue(&Policy::new("me")), Ok(()));
}

#[test]
fn closed_comes_before_the_author_and_the_author_before_the_label() {
    let issues = [(Some("you"), false), (Some("you"), true), (None, true), (Some("me"), true)];
    let refusals = issues.map(|(author, open)| issue(author, "other", open).may_start(&Policy::new("me")).unwrap_err());
    pinned!("ineligible", refusals.map(|refusal| refusal.to_string()).join("\n"));
}

#[test]
fn a_pull_requests_state_is_stored_under_the_name_that_is_shown() {
    for state in [PullState::Open, PullState::Merged, PullState::Closed] {
        assert_eq!(serde_json::to_value(state).unwrap(), state.name());
    }
}

#[test]
fn blockers_that_were_read_win_over_their_count_and_a_failed_read_keeps_the_last_answer() {
    let by = |issues: &[&str]| BlockedBy { issues: issues.iter().map(|issue| issue.parse().unwrap()).collect() };
    let (old, new) = (by(&["o/a#1"]), by(&["o/b#2"]));
    let after = |counted, read: Option<Dependencies>| BlockedBy::after(Some(&old), counted, read.as_ref());
    assert_eq!(after(Some(0), Some(Dependencies::Open(new.issues.clone()))), Some(new));
    assert_eq!(after(Some(1), Some(Dependencies::Open(Vec::new()))), None);
    assert_eq!(after(None, Some(Dependencies::Hidden)), Some(by(&[])));
    for unread in [None, Some(Dependencies::Unread)] {
        let believed = [Some(0), Some(1), None].map(|counted| after(counted, unread.clone()));
        assert_eq!(believed, [None, Some(old.clone()), Some(old.clone())]);
    }
    assert_eq!([Some(1), None].map(|counted| BlockedBy::after(None, counted, None)), [Some(by(&[])), None]);
}

#[test]
fn a_pull_requests_size_is_in_lines_and_files() {
    assert_eq!(PullSize { additions: 24, deletions: 7, files: 2 }.to_string(), "+24 -7 in 2 files");
}
