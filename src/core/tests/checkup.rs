use crate::core::checkup::CheckStatus::{Fail, Ok as Passed, Warn};
use crate::core::checkup::Checkup;

#[test]
fn every_finding_is_listed_once_and_a_warning_is_no_failure() {
    let mut checkup = Checkup::default();
    checkup.check("git", Ok::<_, &str>("2.39"));
    checkup.unknown_form("Codex", &"a.jsonl");
    assert!(!checkup.has_failures());
    checkup.check("tmux", Err::<&str, _>("not found"));
    assert!(checkup.has_failures());

    let found: Vec<_> = checkup.checks.iter().map(|check| (&*check.name, check.status)).collect();
    assert_eq!(found, [("git", Passed), ("agent's files", Warn), ("tmux", Fail)]);
    assert_eq!([&checkup.checks[0].detail, &checkup.checks[2].detail], ["2.39", "not found"]);
}
