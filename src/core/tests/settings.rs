use std::collections::BTreeMap;

use crate::core::ids::RepoName;
use crate::core::settings::{Difference, Key};

fn repo(name: &str) -> RepoName {
    name.parse().unwrap()
}

fn setting(keys: &[Key]) -> Difference {
    Difference::between(&BTreeMap::new(), &keys.iter().map(|key| (key.clone(), ())).collect())
}

#[test]
fn a_key_differs_when_it_is_added_removed_or_changed() {
    let [added, changed, removed, same] = ["a", "b", "c", "d"].map(|name| Key::global("any", name));
    let running = [(changed.clone(), 1), (removed.clone(), 1), (same.clone(), 1)].into();
    let file = [(added.clone(), 1), (changed.clone(), 2), (same, 1)].into();
    assert_eq!(Difference::between(&running, &file).reloadable, [added, changed, removed]);
}

#[test]
fn the_forges_keys_wait_for_a_restart_only_with_its_address() {
    let (token, level) = (Key::global("github", "token_env"), Key::global("daemon", "effect_level"));
    let state = Key::global("paths", "state_dir");
    assert_eq!(setting(&[token.clone(), level.clone(), state.clone()]).needs_restart, [level, state]);
    let address = Key::global("gitea", "api_base");
    let moved = setting(&[token, address, Key::of_repo(&repo("o/a.b"), "priority")]);
    assert_eq!(moved.names(), [&[r#"repos."o/a.b".priority"#][..], &["gitea.api_base", "github.token_env"]]);
}

#[test]
fn a_back_off_ends_only_with_a_setting_that_can_have_caused_it() {
    let (a, b) = (repo("o/a"), repo("o/b"));
    let ended = |changed: Difference| {
        (changed.changes_the_worker(), changed.changes_the_preparation(&a), changed.changes_the_preparation(&b))
    };
    assert_eq!(ended(setting(&[Key::global("daemon", "poll_seconds")])), (false, false, false));
    assert_eq!(ended(setting(&[Key::of_repo(&a, "priority")])), (false, false, false));
    assert_eq!(ended(setting(&[Key::global("worker", "args")])), (true, false, false));
    assert_eq!(ended(setting(&[Key::global("slurm", "args")])), (true, true, true));
    assert_eq!(ended(setting(&[Key::of_repo(&a, "env")])), (true, true, false));
    assert_eq!(ended(setting(&[Key::global("paths", "worktree_root")])), (false, true, true));

    let own_steps = (Key::of_repo(&a, "post_create"), 1);
    let file = [own_steps.clone(), (Key::global("hooks", "post_create"), 1)].into();
    assert_eq!(ended(Difference::between(&[own_steps].into(), &file)), (false, false, true));
}

#[test]
fn a_launch_begins_again_only_if_its_worker_or_its_preparation_has_changed() {
    let (own, other) = (repo("o/a"), repo("o/b"));
    for (key, expected) in [
        (Key::global("worker", "permission_mode"), true),
        (Key::of_repo(&own, "permission_mode"), true),
        (Key::of_repo(&own, "base_branch"), true),
        (Key::of_repo(&other, "permission_mode"), false),
        (Key::global("daemon", "poll_seconds"), false),
    ] {
        assert_eq!(setting(std::slice::from_ref(&key)).outdates_a_launch(&own), expected, "{key}");
    }
}

#[test]
fn only_the_label_and_the_author_change_which_issues_are_taken() {
    let keys = [("github", "label"), ("gitea", "author"), ("github", "token_env"), ("other", "label")];
    let changes = keys.map(|(section, name)| setting(&[Key::global(section, name)]).changes_the_issues());
    assert_eq!(changes, [true, true, false, false]);
}
