use crate::core::agent::AgentKind;
use crate::core::board::ProjectRef;
use crate::core::forge::ForgeKind;
use crate::core::policy::{EffectLevel, Feedback, Order, Policy, RepoOverrides, RepoPolicy, Source};

const PROJECT: ProjectRef = ProjectRef { owner: None, number: 3 };

/// The defaults, with a section for `o/a` that departs from every one of them.
fn with_a_section() -> Policy {
    let own = RepoOverrides {
        agent: Some(AgentKind::Codex),
        max_sessions: Some(4),
        priority: Some(-2),
        wait_for_merge: Some(true),
        project_ordering: Some(false),
        project: Some(PROJECT),
        project_column: Some("Next".into()),
        respect_dependencies: Some(true),
        release_idle_seconds: Some(30),
        nudge_idle_seconds: Some(31),
        release_stuck_seconds: Some(32),
        feedback: Some(vec![Feedback::Checks]),
    };
    Policy { repos: [("o/a".parse().unwrap(), own)].into(), ..Policy::new("me") }
}

#[test]
fn a_section_overrides_its_own_repository_whatever_the_case() {
    let policy = Policy { release_idle_seconds: Some(90), ..with_a_section() };
    let own = RepoPolicy {
        agent: AgentKind::Codex,
        max_sessions: 4,
        max_sessions_source: Source::Configured,
        priority: -2,
        wait_for_merge: true,
        wait_for_merge_source: Source::Configured,
        project_ordering: false,
        project: Some(&PROJECT),
        project_column: Some("Next"),
        respect_dependencies: true,
        release_idle_seconds: Some(30),
        nudge_idle_seconds: Some(31),
        release_stuck_seconds: Some(32),
        feedback: &[Feedback::Checks],
        item_usd: None,
    };
    let inherited = RepoPolicy {
        agent: AgentKind::Claude,
        max_sessions: 1,
        max_sessions_source: Source::Default,
        priority: 0,
        wait_for_merge: false,
        wait_for_merge_source: Source::Default,
        project_ordering: true,
        project: None,
        project_column: None,
        respect_dependencies: false,
        release_idle_seconds: Some(90),
        nudge_idle_seconds: None,
        release_stuck_seconds: None,
        feedback: &[],
        item_usd: None,
    };
    assert_eq!(["O/A", "o/b"].map(|name| policy.for_repo(&name.parse().unwrap())), [own, inherited]);
}

#[test]
fn each_effect_level_makes_one_more_thing_real() {
    let effects = |level: EffectLevel| (level.name(), level.makes_worktrees(), !level.rehearses(), level.may_post());
    let expected = [
        ("plan", false, false, false),
        ("local", true, false, false),
        ("no-remote", true, true, false),
        ("live", true, true, true),
    ];
    assert_eq!(EffectLevel::ALL.map(effects), expected);
    assert_eq!(EffectLevel::ALL.map(EffectLevel::may_push), [true, true, false, true]);
}

#[test]
fn settings_are_stored_under_the_names_that_are_shown() {
    Order::ALL.iter().for_each(|order| assert_eq!(serde_json::to_value(order).unwrap(), order.name()));
    EffectLevel::ALL.iter().for_each(|level| assert_eq!(serde_json::to_value(level).unwrap(), level.name()));
}

#[test]
fn only_github_has_boards_and_only_another_forge_is_stored() {
    for (forge, has_boards, stored) in [(ForgeKind::GitHub, true, None), (ForgeKind::Gitea, false, Some("gitea"))] {
        let policy = Policy { forge, ..Policy::new("me") };
        assert_eq!(policy.for_repo(&"o/a".parse().unwrap()).project_ordering, has_boards);
        assert_eq!(serde_json::to_value(policy).unwrap()["forge"].as_str(), stored);
    }
}
