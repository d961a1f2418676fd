//! Whose a worktree is, which commit it is cut from, and the last look before it is removed.

use std::fs;
use std::path::PathBuf;

use robot_army::sandbox::Background;
use serde_json::json;

use crate::support::{APP, World, assert_says, executable};

/// One item whose session has exited with `code`, and its worktree.
fn ended(code: u8) -> (World, PathBuf) {
    let (world, workers) = World::running(1);
    world.end(&workers[0], code);
    world.once();
    (world, workers[0].cwd.clone())
}

/// From now on, the first git command that holds `words` runs `line` first. `$GIT` is the real program.
fn before_git(world: &World, words: &str, line: &str) {
    let (git, once) = (world.sh("readlink -f \"$(command -v git)\"", &[]).stdout, world.root().join("once"));
    let first = format!("if mkdir '{}' 2>/dev/null; then {line}; fi", once.display());
    let script = format!("GIT='{}'; case \"$*\" in *'{words}'*) {first};; esac; exec \"$GIT\" \"$@\"", git.trim());
    let _ = fs::remove_file(world.bin().join("git"));
    executable(&world.bin().join("git"), &script);
}

/// Starts a command, and returns once it stands at a git command that holds `words`, until `let_go`.
fn held_at(world: &World, words: &str, args: &[&str]) -> Background {
    let go = world.root().join("go");
    before_git(world, words, &format!("until [ -e '{}' ]; do sleep 0.02; done", go.display()));
    let command = world.spawn(&mut world.command(args)).unwrap();
    world.until(words, || world.root().join("once").exists());
    command
}

fn let_go(world: &World) {
    fs::write(world.root().join("go"), "").unwrap();
}

#[test]
fn a_file_that_is_saved_while_a_removal_waits_for_the_remote_is_kept() {
    for verb in ["cleanup", "reset"] {
        let (world, worktree) = ended(0);
        world.ok("abandon 1");
        let removal = held_at(&world, "ls-remote", &[verb, "1", "--yes"]);
        fs::write(worktree.join("draft"), "mine").unwrap();
        let_go(&world);
        let ran = removal.wait().unwrap();
        assert_says(ran.stdout + &ran.stderr, &["1 uncommitted file (draft)"]);
        assert!(worktree.join("draft").exists(), "{verb}");
    }
}

#[test]
fn a_session_that_is_opened_during_the_last_look_keeps_its_directory() {
    for verb in ["cleanup", "reset"] {
        let (world, worktree) = ended(0);
        world.ok("abandon 1");
        let removal = held_at(&world, " status ", &[verb, "1", "--yes"]);
        world.start_own_session(&worktree).unwrap();
        let_go(&world);
        assert_says(removal.wait().unwrap().stderr, &["is running in"]);
        assert!(worktree.exists(), "{verb}");
    }
}

#[test]
fn an_abandoned_item_is_cleaned_up_only_on_request() {
    let (world, worktree) = ended(0);
    world.set("cleanup.on_issue_close", true).unwrap();
    world.ok("abandon 1");
    world.github.close(APP, 1);
    world.once();
    assert!(worktree.exists());
    world.ok("cleanup");
    assert!(!worktree.exists() && world.item(APP, 1)["branch"].is_null());
}

#[test]
fn an_issue_that_a_launch_finds_closed_is_cleaned_up() {
    let (world, worktree) = ended(0);
    world.set("cleanup.on_issue_close", true).unwrap();
    world.github.close(APP, 1);
    world.refuses("restart 1", &["closed"]);
    world.once();
    assert!(!worktree.exists());
}

/// The configuration of a second state directory, with the same clone onboarded.
fn other_state(world: &World) -> String {
    let (ours, file) = (world.config_file(), world.root().join("other.toml"));
    let before = fs::read(&ours).unwrap();
    world.set("paths.state_dir", world.root().join("other")).unwrap();
    fs::copy(&ours, &file).unwrap();
    fs::write(&ours, before).unwrap();
    world.ok(&format!("--config {} onboard {APP} --yes", file.display()));
    format!("--config {}", file.display())
}

#[test]
fn a_second_state_directory_never_takes_over_a_worktree_that_it_has_on_record() {
    let world = World::with_issues(1);
    let other = other_state(&world);
    // Its launch stores the worktree, and then fails to make it.
    before_git(&world, "worktree add", "exit 1");
    world.ok(&format!("{other} run --once"));
    assert!(world.get(&format!("{other} show 1"))["item"]["worktree"].is_string());
    world.once();
    world.end(&world.worker(APP, 1).unwrap(), 0);

    let taken = ["belong to the state directory"];
    assert_says(&world.get(&format!("{other} show 1"))["blocked"], &taken);
    world.refuses(&format!("{other} retry 1"), &taken);
    world.refuses(&format!("{other} reset 1 --force --yes"), &taken);
    world.ok(&format!("{other} abandon 1"));
    world.refuses(&format!("{other} cleanup 1"), &taken);
    assert!(world.worktree_of(APP, 1).exists());
    world.ok("abandon 1");
    world.ok("cleanup 1");
    world.ok(&format!("{other} reset 1 --yes"));
}

#[test]
fn a_second_state_directory_starts_no_issue_again_under_other_names() {
    let (world, _) = World::running(1);
    world.set("daemon.max_concurrent_sessions", 4).unwrap();
    world.set("paths.worktree_root", world.root().join("elsewhere")).unwrap();
    world.github.edit_issue(APP, 1, "Renamed", "");
    let other = other_state(&world);
    world.ok(&format!("{other} run --once"));
    assert_says(&world.get(&format!("{other} show 1"))["blocked"], &["belong to the state directory", "same"]);
    assert!(!world.ok(&format!("{other} repos")).stdout.contains("belong to"), "it blocks the item alone");
    assert_eq!(world.workers().len(), 1);
}

#[test]
fn a_branch_that_appears_just_before_it_is_made_does_not_become_the_items() {
    let world = World::with_issues(1);
    let clone = world.clone_of(APP);
    before_git(&world, "worktree add", &format!("\"$GIT\" -C '{}' branch robot-army/issue-1-task-1", clone.display()));
    world.once();
    assert_says(&world.item(APP, 1)["failure"], &["is not this item's"]);
    assert!(world.item(APP, 1)["branch"].is_null());
}

#[test]
fn the_approved_commit_is_launched_although_the_remote_moves_on() {
    let world = World::with_issues(1);
    world.set_repo(APP, "wait_for_merge", true).unwrap();
    let approved = world.push_upstream(APP, ".claude/robot-army.md", "Approved rules.");
    world.push_upstream(APP, ".claude/robot-army.md", "Later rules.");
    let later = world.push_upstream(APP, ".mcp.json", "{}");
    let clone = world.clone_of(APP);
    world.git(&clone, &["fetch"]).unwrap();
    world.git(&world.remote_of(APP), &["update-ref", "refs/heads/main", &approved]).unwrap();
    let moved = format!("\"$GIT\" -C '{}' update-ref refs/remotes/origin/main {later}", clone.display());
    before_git(&world, "symbolic-ref", &moved);
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    let heads = [&worker.cwd, &clone].map(|dir| world.git(dir, &["rev-parse", "HEAD"]).unwrap());
    assert_eq!(world.git(&clone, &["rev-parse", "origin/main"]).unwrap(), later);
    assert_eq!(heads, [approved.as_str(); 2]);
    assert_says(&worker.prompt, &["Approved rules."]);
}

#[test]
fn a_new_branch_takes_a_name_that_the_remote_does_not_have() {
    let world = World::with_issues(1);
    for taken in ["robot-army/issue-1-task-1", "robot-army/issue-1-task-1-2/old"] {
        world.git(&world.remote_of(APP), &["branch", taken, "main"]).unwrap();
    }
    world.once();
    assert_eq!(world.item(APP, 1)["branch"], "robot-army/issue-1-task-1-3");
    world.end(&world.worker(APP, 1).unwrap(), 0);
    world.ok("reset 1 --yes");
    world.once();
    assert_eq!(world.item(APP, 1)["branch"], "robot-army/issue-1-task-1-4");
}

#[test]
fn onboarding_a_moved_clone_repairs_its_worktrees_and_a_fresh_clone_blocks_them() {
    let (world, worktree) = ended(1);
    let (old, new) = (world.clone_of(APP), world.root().join("moved"));
    fs::write(worktree.join("draft"), "mine").unwrap();
    fs::rename(&old, &new).unwrap();
    world.set_trust(&new, true).unwrap();
    world.set_repo(APP, "path", &new).unwrap();
    world.onboard(APP).unwrap();
    assert_eq!(world.git(&worktree, &["status", "-s"]).unwrap(), "?? draft");
    assert_eq!(world.get("show 1")["blocked"]["verdict"], "clear");

    world.sh("git clone -q \"$1\" \"$2\"", &[&world.remote_of(APP), &old]);
    world.set_trust(&old, true).unwrap();
    world.set_repo(APP, "path", &old).unwrap();
    world.onboard(APP).unwrap();
    assert_says(&world.get("show 1")["blocked"]["text"], &["is not a worktree of", "move it away"]);
    world.refuses("retry 1", &["is not a worktree of"]);
}

#[test]
fn copied_files_are_no_work_until_they_are_edited() {
    let world = World::with_issues(1);
    world.sh("cd \"$1\"; mkdir a b; touch a/1 a/2 b/1", &[&world.clone_of(APP)]);
    world.set("hooks.post_create", json!([{"copy": "a"}, {"copy": "b"}, {"copy": "a"}])).unwrap();
    world.once();
    assert_eq!(world.get("show 1")["work"], json!([]));
    fs::write(world.worktree_of(APP, 1).join("a/2"), "mine").unwrap();
    assert_eq!(world.get("show 1")["work"], json!(["1 uncommitted file (a/2)"]));
}
