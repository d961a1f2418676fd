use super::strings;
use crate::core::agent::AgentKind::Claude;
use crate::core::item::lifecycle::State;
use crate::core::safety::blocker::{
    Blocker, Check, FailedOn, Fingerprint, Obstacle, ObstacleKind, blocked, changed_files,
};
use crate::core::safety::remotes::Remote;

fn blocker(obstacle: Obstacle) -> Blocker {
    Blocker { repo: "o/a".parse().unwrap(), obstacle }
}

fn obstacles() -> [Obstacle; 6] {
    let clone = || "/src/a".to_owned();
    [
        Obstacle::Offboarded,
        Obstacle::CloneMissing { approved: clone() },
        Obstacle::CloneElsewhere { approved: clone(), configured: "/opt/a".into() },
        Obstacle::OtherOrigin {
            remote: Remote::default(),
            clone: clone(),
            origin: "git@example.com:x/y".into(),
            configured: false,
        },
        Obstacle::Untrusted { agent: Claude, clone: clone() },
        Obstacle::SettingsChanged {
            remote: Remote::default(),
            base: "main".into(),
            files: strings(&[".claude/settings.json", ".mcp.json"]),
        },
    ]
}

#[test]
fn each_blocker_names_its_fix() {
    pinned!("blockers", obstacles().map(|obstacle| format!("{}\n", blocker(obstacle))).concat());
    assert_eq!(obstacles().map(|obstacle| obstacle.is_a_moved_clone()), [false, true, true, true, false, false]);
}

#[test]
fn only_what_stands_in_one_items_place_lets_the_rest_of_its_repository_through() {
    assert!(!obstacles().iter().any(Obstacle::concerns_one_item));
    assert!(Obstacle::ClaimedElsewhere { issue: 1, state_dir: "/state".into() }.concerns_one_item());
    assert!(Obstacle::ForeignWorktree { worktree: "/trees/a".into(), clone: "/src/a".into() }.concerns_one_item());
}

#[test]
fn added_removed_and_edited_files_have_all_changed() {
    let print = |files: [(&str, &str); 3]| -> Fingerprint { files.map(|(a, b)| (a.into(), b.into())).into() };
    let approved = print([("same", "1"), ("edited", "2"), ("removed", "3")]);
    let found = print([("same", "1"), ("edited", "4"), ("added", "3")]);
    assert_eq!(changed_files(&approved, &found), ["added", "edited", "removed"]);
}

#[test]
fn a_failed_item_is_checked_now_and_never_shown_its_stored_sentence_in_place_of_that() {
    let offboarded = || blocker(Obstacle::Offboarded);
    let sentence = offboarded().to_string();
    let shown = |failed_on: Option<FailedOn>, check| {
        let blocked = blocked(State::Failed, Some("as it was worded then"), failed_on.as_ref(), || check).unwrap();
        format!("{}: {}", blocked.verdict, blocked.text)
    };
    assert_eq!(
        shown(Some(FailedOn::Kind(ObstacleKind::Offboarded)), Check::Blocked(offboarded())),
        format!("same: {sentence} (checked now)")
    );
    assert_eq!(
        shown(Some(FailedOn::Kind(ObstacleKind::Untrusted)), Check::Blocked(offboarded())),
        format!("different: {sentence} (checked now; not the reason recorded when it failed)")
    );
    let changed = |file: &str| Obstacle::SettingsChanged {
        remote: Remote::default(),
        base: "main".into(),
        files: vec![file.into()],
    };
    let verdicts =
        ["a", "b"].map(|file| shown(Some(FailedOn::Exactly(changed("a"))), Check::Blocked(blocker(changed(file)))));
    assert!(verdicts[0].starts_with("same") && verdicts[1].starts_with("different"), "{verdicts:?}");
    assert_eq!(shown(None, Check::Clear), "clear: nothing on this machine blocks it now");
    assert_eq!(shown(None, Check::Unknown("no git".into())), "unknown: could not be checked now: no git");
}

#[test]
fn in_any_other_state_nothing_is_checked() {
    let shown = |failure| blocked(State::Done, failure, None, || panic!("checked")).map(|b| (b.verdict, b.text));
    assert_eq!(shown(Some("it broke")), Some(("recorded", "it broke (recorded, not re-checked)".into())));
    assert_eq!(shown(None), None);
}
