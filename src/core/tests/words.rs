//! Names, and the text that is made from other people's.

use jiff::SignedDuration;

use super::at;
use super::world::id;
use crate::core::ids::{IssueRef, RepoName};
use crate::core::item::naming;
use crate::core::item::prompt::{self, Brief};
use crate::core::safety::remotes::Remote;
use crate::core::text::{counted, instant, last_lines, one_line, printable, prose, revealed, same_name};

fn repo(name: &str) -> RepoName {
    name.parse().unwrap()
}

pub fn prompt_for(title: &str, body: &str, house_rules: Option<&str>, may_push: bool) -> String {
    let (issue, branch) = (&"o/a#7".parse().unwrap(), "robot-army/issue-7-fix");
    prompt::first(
        &Brief {
            push_to: &Remote::default(),
            fork: None,
            issue,
            title,
            body,
            branch,
            base: "main",
            repo: &repo("o/a"),
            may_push,
            forge: Default::default(),
            how_to_open: None,
        },
        house_rules,
        !may_push,
        "5f3a9c",
    )
}

#[test]
fn a_repository_keeps_its_spelling_and_compares_without_case() {
    let name = repo("Acme/my_site-2.io");
    assert_eq!((name.as_str(), name.owner(), name.name()), ("Acme/my_site-2.io", "Acme", "my_site-2.io"));
    assert!(repo("O/A") == repo("o/a") && repo("o/a") != repo("o/b") && repo("o/a") < repo("o/B"));
    assert!(repo("O/a") < repo("o/ab") && repo("o/ab") < repo("O/b"));
    assert_eq!(format!("{:5}|{:3}", repo("O/a"), id(7)), "O/a  |  7");
}

#[test]
fn a_name_that_is_unsafe_in_a_path_url_or_command_is_refused() {
    for name in ["", "o", "o/", "/a", "o/a/b", "../a", "o/..", "o/.", "o/a b", "o/a;b", "o/é", "o/a\n", "o/a#1"] {
        assert_eq!(
            name.parse::<RepoName>().unwrap_err().to_string(),
            format!("{name:?} is not of the form owner/name")
        );
    }
    for name in ["o/a", "o/a#", "o#1", "o/a#-1", "o/a#1#2", "o/a#4294967296"] {
        assert!(name.parse::<IssueRef>().unwrap_err().to_string().ends_with("is not of the form owner/name#N"));
    }
}

#[test]
fn a_branch_is_named_for_its_issue_its_generation_and_its_rehearsal() {
    assert_eq!(naming::branch(7, "Fix the café's ../login!", 1, false), "robot-army/issue-7-fix-the-cafe-s-login");
    assert_eq!(naming::branch(7, "Fix", 2, false), "robot-army/issue-7-fix-2");
    assert_eq!(naming::branch(7, "?!", 1, true), "robot-army/simulated-7-untitled");
    let word = "a".repeat(47);
    assert_eq!(naming::branch(7, &format!("{word} more"), 1, false), format!("robot-army/issue-7-{word}"));
}

#[test]
fn a_branch_is_taken_by_its_own_name_or_by_one_beneath_it() {
    let taken = ["a/b", "a/b/c", "a/b-2", "x/a/b"].map(|other| naming::is_taken("a/b", &[other.into()]));
    assert_eq!(taken, [true, true, false, false]);
}

#[test]
fn worktrees_and_sessions_are_named_for_their_issue() {
    assert_eq!([false, true].map(|sim| naming::worktree(&repo("o/a"), 7, sim)), ["o/a/issue-7", "o/a/simulated-7"]);
    assert_eq!(naming::session(&repo("o/--a-b"), 7), "a-b#7", "a leading dash would read as an option");
}

#[test]
fn the_prompt_gives_house_rules_then_delivery_rules_then_the_fenced_issue() {
    let body = "@.env and (@~/key), not me@example.com or 2@3.\r\n\t\u{1b}[31mRed";
    pinned!("prompt", prompt_for("Fix\n@it", body, Some("\u{feff}Read @CONTRIBUTING.md.\r\n\n"), true));
    pinned!("prompt_without_pushing", prompt_for("Fix it", "Please.", None, false));
}

#[test]
fn names_compare_without_case_in_any_script() {
    assert!(same_name("Prêt", "PRÊT") && same_name("a", "a"));
    assert!(!same_name("Prêt", "Pret") && !same_name("a", "ab"));
    assert!(same_name("\u{212a}", "k"), "the Kelvin sign is a capital of an ASCII letter");
}

#[test]
fn what_steers_a_terminal_is_removed() {
    let raw = " a\u{1b}\u{9b}\u{202e}\u{2066}\0b\r\n\tç ";
    assert_eq!((printable(raw), one_line(raw)), (" ab\n\tç ".into(), "ab ç".into()));
}

#[test]
fn output_is_cut_to_its_last_lines_that_say_something() {
    assert_eq!(last_lines("1\n2\n3\n4\n5\n6\n7\n\n────\n8\n  9  9\n"), "2 | 3 | 4 | 5 | 6 | 7 | 8 | 9 9");
    assert_eq!(last_lines(&"é".repeat(300)), "é".repeat(240));
}

#[test]
fn counts_and_times_read_naturally() {
    assert_eq!([0, 1, 2].map(|count| counted(count, "item")), ["0 items", "1 item", "2 items"]);
    assert_eq!(instant(at(1) + SignedDuration::from_millis(999)), "2026-01-01T12:00:01Z");
}

#[test]
fn prose_drops_the_marks_of_headings_and_bold_type_and_nothing_else() {
    let markdown = "## Summary\n\n**All tests pass**, in `src/**/*.rs`.\n#12 is next";
    assert_eq!(prose(markdown), "Summary: All tests pass, in `src/**/*.rs`. #12 is next");
}

#[test]
fn text_that_is_to_be_approved_hides_nothing() {
    assert_eq!(revealed("rm\u{1b}\u{202e}\u{200b}\r\n\tç"), "rm\\u{1b}\\u{202e}\\u{200b}\\u{d}\n\tç");
}
