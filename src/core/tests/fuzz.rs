//! Seeded noise for whatever reads other people's text.

use proptest::collection::vec;
use proptest::prelude::{Strategy, any, prop_oneof, proptest};
use proptest::sample::{Index, select};

use super::format::{SAMPLE, use_fully};
use super::seeded;
use super::words::prompt_for;
use crate::core::board::ProjectRef;
use crate::core::harness::snapshots;
use crate::core::ids::{IssueRef, RepoName};
use crate::core::item::naming;
use crate::core::snapshot::Snapshot;

/// Mostly the pieces that mean something to the reader, since uniform noise rarely gets past its first check.
fn made_of(pieces: &'static [&'static str], most: usize) -> impl Strategy<Value = String> {
    let piece = prop_oneof![9 => select(pieces).prop_map(str::to_owned), 1 => any::<char>().prop_map(String::from)];
    vec(piece, 0..=most).prop_map(|pieces| pieces.concat())
}

fn prose() -> impl Strategy<Value = String> {
    made_of(
        &["@", "a", "7", " ", "\n", "\\", "\u{1b}", "\u{202e}", "..", ".lock", "/", "-", "@{", "é", "漢字", "🎉"],
        60,
    )
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn an_accepted_name_is_two_safe_segments(text in made_of(&["o/a", "o", "/", ".", "-", "#", "#1", "0"], 4)) {
        if let Ok(repo) = text.parse::<RepoName>() {
            assert_eq!(format!("{}/{}", repo.owner(), repo.name()), text);
            for part in [repo.owner(), repo.name()] {
                assert!(part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)));
                assert!(!["", ".", ".."].contains(&part));
            }
        }
        if let Ok(issue) = text.parse::<IssueRef>() {
            assert_eq!(issue.to_string().parse(), Ok(issue));
        }
    }

    #[test]
    fn an_accepted_project_can_be_asked_for(
        text in made_of(&["h/users/", "orgs/o", "/projects/", "/projects/3", "/views/1", "/", "0", "2147483647", "?"], 4)
    ) {
        if let Ok(ProjectRef { owner, number }) = text.parse() {
            assert!((1..=i32::MAX.unsigned_abs()).contains(&number) && text.contains(&number.to_string()));
            assert!(owner.is_none_or(|owner| !owner.is_empty() && !owner.contains('/')));
        }
    }

    #[test]
    fn any_title_gives_a_short_valid_branch(title in prose(), issue: u32, generation: u32, simulated: bool) {
        let branch = naming::branch(issue, &title, generation, simulated);
        let words = branch.strip_prefix("robot-army/").unwrap().split('-');
        assert!(words.into_iter().all(|w| !w.is_empty() && w.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9'))));
        assert!(branch.len() <= 100, "{branch}");
    }

    #[test]
    fn no_issue_mentions_a_file_steers_a_terminal_or_leaves_its_fence(title in prose(), body in prose()) {
        let (prompt, empty) = (prompt_for(&title, &body, None, true), prompt_for("", "", None, true));
        let (opening, closing) = empty.split_once("Title: \n\n").unwrap();
        let fenced = prompt.strip_prefix(opening).unwrap().strip_suffix(closing).unwrap();
        assert!(fenced.chars().all(|c| matches!(c, '\n' | '\t') || !(c.is_control() || c == '\u{202e}')));
        for (at, _) in fenced.match_indices('@') {
            assert!(fenced[..at].ends_with(|c: char| c == '\\' || c.is_alphanumeric()), "{fenced:?}");
        }
        let letters = |text: &str| text.chars().filter(|c| c.is_alphanumeric()).collect::<String>();
        assert_eq!(letters(fenced), letters(&format!("Title{title}{body}")));
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_snapshot_survives_its_json(snapshot in snapshots()) {
        assert_eq!(Snapshot::from_json(&snapshot.to_json()), Ok(snapshot));
    }

    #[test]
    fn a_damaged_snapshot_is_refused_in_one_line_or_decided(
        place: Index,
        lost in 0..4usize,
        noise in made_of(&["9", "-", "4294967295", "null", "\"", ",", "[", "}", "\\u001b", "\\n", " "], 2),
    ) {
        let start = place.index(SAMPLE.len() - lost);
        match Snapshot::from_json(&format!("{}{noise}{}", &SAMPLE[..start], &SAMPLE[start + lost..])) {
            Ok(snapshot) => use_fully(&snapshot),
            Err(bad) => assert!(!bad.to_string().contains(char::is_control), "{bad:?}"),
        }
    }
}
