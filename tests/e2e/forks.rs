//! A clone whose `origin` is the user's fork, and whose `upstream` has the issues.

use robot_army::sandbox::{Ran, Worker};
use serde_json::json;

use crate::support::{APP, World, assert_says, column};
use crate::terminal::Terminal;

const ACME: &str = "acme/app";
const BRANCH: &str = "robot-army/issue-1-task";

/// Not onboarded. Gives the id of the fork, which is `APP`.
fn forked() -> (World, i64) {
    let world = World::with(&[]);
    let clone = world.add_repo(ACME).unwrap();
    let script =
        r#"git clone -q --bare "$1" "$2"; cd "$3"; git remote rename origin upstream; git remote add origin "$2""#;
    world.sh(script, &[&world.remote_of(ACME), &world.remote_of(APP), &clone]);
    world.open_issue(ACME, "Task");
    let fork = world.github.add_fork(ACME, APP);
    (world, fork)
}

fn launch(world: &World) -> Worker {
    world.onboard(ACME).unwrap();
    world.once();
    world.worker(ACME, 1).unwrap()
}

/// Commits, pushes to the fork and opens a pull request from there.
fn deliver(world: &World, worker: &Worker, fork: i64) -> u32 {
    let head = world.commit(&worker.cwd, "work", "done").unwrap();
    world.git(&worker.cwd, &["push", "origin", "HEAD"]).unwrap();
    world.github.open_pull_from(ACME, fork, BRANCH, &head)
}

#[test]
fn the_base_comes_from_upstream_and_the_branch_is_new_to_the_fork() {
    let (world, _) = forked();
    assert_says(world.onboard(ACME).unwrap().stderr, &["upstream/main", "origin, the fork octo/app"]);
    let head = world.push_upstream(ACME, "new", "new");
    world.git(&world.remote_of(APP), &["branch", BRANCH, "main"]).unwrap();
    world.set("dispatch.wait_for_merge", true).unwrap();
    let worker = launch(&world);
    for checkout in [&worker.cwd, &world.clone_of(ACME)] {
        assert_eq!(world.git(checkout, &["rev-parse", "HEAD"]).unwrap(), head);
    }
    let branch = world.item(ACME, 1)["branch"].as_str().unwrap().to_owned();
    assert_ne!(branch, BRANCH);
    assert_says(
        &worker.prompt,
        &["Push the branch to origin", "pull request in acme/app", &format!("`octo:{branch}`")],
    );
    assert_eq!(worker.env["GH_REPO"], ACME);
    assert_says(world.run(&["doctor"]).unwrap().stdout, &["upstream/main is as approved", "the fork octo/app"]);
}

#[test]
fn only_the_forks_pull_request_counts_whatever_the_fork_is_called_now() {
    let (world, fork) = forked();
    let ours = deliver(&world, &launch(&world), fork);
    world.github.open_fork_pull(ACME, BRANCH, "a stranger's");
    world.github.open_pull(ACME, BRANCH, "a maintainer's");
    world.github.rename_repo(APP, "octo/renamed");
    world.once();
    let shown = world.get("show 1");
    assert_eq!(column(&shown["pull_requests"], "number"), [ours.to_string()]);

    world.git(&world.clone_of(ACME), &["remote", "set-url", "origin", "/nowhere/octo/unknown"]).unwrap();
    world.once();
    assert_says(world.notices(), &["octo/unknown", "push_remote"]);
    assert_eq!(world.item(ACME, 1)["pull_request"]["number"], ours);
}

#[test]
fn a_conflict_is_with_upstream_and_a_relaunch_catches_up_with_the_fork() {
    let (world, fork) = forked();
    world.set("feedback.deliver", ["conflicts"]).unwrap();
    world.set("daemon.poll_seconds", 1).unwrap();
    let worker = launch(&world);
    let pull = deliver(&world, &worker, fork);
    worker.end_turn().unwrap();
    world.github.set_conflicting(ACME, pull, true);
    let daemon = world.start_daemon().unwrap();
    assert_says(world.until_heard(&worker, 1), &["merge `upstream/main`"]);
    daemon.stop().unwrap();

    world.ok("cancel 1 --yes");
    let pushed = world.git(&worker.cwd, &["rev-parse", "HEAD"]).unwrap();
    world.git(&worker.cwd, &["reset", "--hard", "HEAD^"]).unwrap();
    world.ok("restart 1");
    assert_eq!(world.git(&worker.cwd, &["rev-parse", "HEAD"]).unwrap(), pushed);
}

#[test]
fn cleanup_takes_the_word_of_either_remote_and_keeps_what_neither_has() {
    for remote in ["origin", "upstream"] {
        let (world, _) = forked();
        world.push_upstream(ACME, "new", "the fork is behind");
        let worker = launch(&world);
        world.commit(&worker.cwd, "work", "done").unwrap();
        world.ok("cancel 1 --yes");
        world.ok("abandon 1");
        world.run(&["cleanup", "1"]).unwrap();
        world.git(&world.clone_of(ACME), &["rev-parse", "--verify", BRANCH]).unwrap();
        world.git(&world.clone_of(ACME), &["push", remote, BRANCH]).unwrap();
        assert_eq!(world.get("cleanup 1")["items"][0]["removed_branch"], BRANCH, "{remote}");
    }
}

#[test]
fn the_section_overrides_both_remotes_and_a_wrong_one_blocks_the_launch() {
    let (world, _) = forked();
    world.onboard(ACME).unwrap();
    world.set_repo(ACME, "push_remote", "mine").unwrap();
    assert_says(world.exits(4, "doctor").stdout, &["no remote named mine", "push_remote"]);
    world.set_repo(ACME, "push_remote", "upstream").unwrap();
    world.set_repo(ACME, "remote", "origin").unwrap();
    assert_says(world.exits(4, "doctor").stdout, &["should lead to acme/app", "correct `remote`"]);
    world.refuses("onboard acme/app --yes", &["not a clone of acme/app"]);

    let mirror = world.remote_of(ACME).to_string_lossy().into_owned();
    world.git(&world.clone_of(ACME), &["remote", "add", "mirror", &mirror]).unwrap();
    world.set_repo(ACME, "remote", "mirror").unwrap();
    world.once();
    let prompt = world.worker(ACME, 1).unwrap().prompt.clone();
    assert!(prompt.contains("Push the branch to upstream") && !prompt.contains("octo:"), "{prompt}");
    world.git(&world.clone_of(ACME), &["rev-parse", "mirror/main"]).unwrap();
    let pull = world.open_pull(ACME, 1).unwrap();
    world.once();
    assert_eq!(world.item(ACME, 1)["pull_request"]["number"], pull);
}

#[test]
fn init_in_a_fork_asks_which_has_the_issues() {
    let onboarded = |world: &World| world.get("repos")["repos"][0]["repo"].clone();
    let (world, _) = forked();
    let in_clone = |args| Ran::of(world.command(args).current_dir(world.clone_of(ACME))).unwrap();
    in_clone(&["init", "--yes"]);
    assert_eq!(onboarded(&world), json!(ACME));
    assert_says(in_clone(&["onboard", "--yes"]).stdout, &["acme/app is onboarded"]);

    let (world, _) = forked();
    world.github.add_label(APP, "robot-army");
    let terminal = Terminal::run_in(&world, &world.clone_of(ACME), &["init"]);
    terminal.until_shows("Are the issues in acme/app");
    terminal.press(&["n", "Enter"]);
    terminal.until_shows("Onboard octo/app?");
    terminal.press(&["y", "Enter"]);
    terminal.until_shows("exit=");
    assert_eq!(onboarded(&world), json!(APP));
}

#[test]
fn init_in_a_fork_with_no_remote_for_its_parent_names_that() {
    let (world, _) = forked();
    let clone = world.clone_of(ACME);
    world.git(&clone, &["remote", "remove", "upstream"]).unwrap();
    let said = Ran::of(world.command(&["init", "--yes"]).current_dir(&clone)).unwrap().stderr;
    assert_says(said, &["octo/app is a fork", "robot-army onboard acme/app"]);
}

#[test]
fn init_takes_no_other_remote_for_a_parent() {
    let world = World::with(&[]);
    let clone = world.add_repo(APP).unwrap();
    world.github.add_fork(APP, "mate/app");
    world.github.add_repo("acme/template");
    for (remote, repo) in [("mate", "mate/app"), ("upstream", "acme/template")] {
        world.git(&clone, &["remote", "add", remote, &world.remote_of(repo).to_string_lossy()]).unwrap();
    }
    Ran::of(world.command(&["init", "--yes"]).current_dir(&clone)).unwrap();
    assert_eq!(column(&world.get("repos")["repos"], "repo"), [APP]);
}
