//! Work is found wherever it hides.

use super::{BRANCH, World, assert_passing};
use crate::core::safety::cleanup::worktree_work;

#[test]
fn every_changed_file_is_listed_whatever_hides_it() {
    let world = World::new().launched();
    world.in_tree("git update-index --assume-unchanged README; git update-index --skip-worktree src/*; touch .env");
    assert_eq!(worktree_work(&world.work()), []);
    world.in_tree(
        "git config status.showUntrackedFiles no; echo edit | tee README src/*
         mkdir new; touch new/a new/b staged; git add staged",
    );
    assert_eq!(world.work().changed, ["README", "new/a", "new/b", "src/é b", "staged"]);
}

#[test]
fn a_detached_head_an_operation_and_a_lock_are_seen_even_once_the_directory_is_gone() {
    let world = World::new().launched();
    world.in_tree("git switch --detach");
    assert_eq!(world.work().detached_commits, 0);
    world.in_tree("git commit --allow-empty -m a; git bisect start; git worktree lock .; touch new; git add new");
    let facts = world.work();
    assert_eq!((facts.detached_commits, facts.operation.as_deref(), facts.locked), (1, Some("bisect"), true));
    world.sh("rm -r trees");
    assert_eq!(world.work(), facts);
}

#[test]
fn only_a_remote_that_still_has_the_commits_is_proof() {
    let world = World::cloned_with("--single-branch").launched();
    let unpushed = || world.git.commits_not_on_remote(BRANCH, "main").map(|(_, count)| count);
    world.in_tree("git commit --allow-empty -m a; git commit --allow-empty -m b");
    assert_eq!(unpushed(), Ok(2));
    world.in_tree("git push origin HEAD");
    assert_eq!(unpushed(), Ok(0));
    world.sh("git -C upstream branch -f $BRANCH $BRANCH~1");
    assert_eq!(unpushed(), Ok(1));
    world.sh("git -C upstream branch -D $BRANCH");
    assert_eq!(unpushed(), Ok(2));
    world.in_tree("git push origin HEAD:wip; git update-ref refs/remotes/origin/wip HEAD");
    assert_eq!(unpushed(), Ok(0));
    world.sh(
        "git -C upstream branch -m wip merged; git -C upstream reset --hard merged~1; git -C upstream branch -D merged",
    );
    assert_eq!(unpushed(), Ok(1), "origin/wip is stale, and one commit has landed on main");
    world.sh("mv upstream away");
    assert_passing(unpushed(), "git fetch failed");
}

fn with_submodule() -> World {
    let world = World::new();
    world.sh("git init -b main lib; cd lib; echo lib > file; git add .; git commit -m lib");
    world.publish("git submodule add \"$ROOT/lib\" lib; git config -f .gitmodules submodule.lib.ignore all");
    world.launched()
}

#[test]
fn work_in_a_submodule_is_found() {
    let side = "git switch -c side; git commit --allow-empty -m a; git switch --detach HEAD~1";
    for script in [
        "echo edit > file",
        "git config status.showUntrackedFiles no; touch new",
        "git commit --allow-empty -m a",
        "echo edit > file; git stash",
        side,
        &format!("{side}; cd ..; git submodule deinit lib"),
        &format!("{side}; rm -r \"$ROOT/trees\""),
    ] {
        let world = with_submodule();
        world.in_tree(&format!("git submodule update --init; cd lib; {script}"));
        assert_eq!(world.work().submodule_work, ["lib"], "{script}");
    }
}

#[test]
fn a_clean_submodule_is_no_work_and_goes_with_the_worktree() {
    let world = with_submodule();
    world.in_tree("touch lib/stray");
    assert_eq!(world.work().changed, ["lib"]);
    world.in_tree("rm lib/stray; git submodule update --init");
    assert_eq!(worktree_work(&world.work()), []);
    world.git.remove_worktree(&world.tree).unwrap();
    assert_eq!(world.sh("ls -A trees; ls -A clone/.git/worktrees"), "");
}

#[test]
fn an_ignored_repository_counts_only_while_it_holds_something_of_its_own() {
    let world = World::new().launched();
    world.in_clone("echo vendor >> .git/info/exclude");
    world.in_tree(
        "git clone \"$ROOT/upstream\" vendor/dep; git worktree add vendor/inner; mkdir -p vendor/fixture/.git",
    );
    assert_eq!(worktree_work(&world.work()), []);
    world.in_tree("git -C vendor/dep commit --allow-empty -m mine; touch vendor/inner/new");
    assert_eq!(world.work().submodule_work, ["vendor/dep", "vendor/inner"]);
}

#[test]
fn files_behind_a_filter_are_checked_out_through_it_and_read_as_unchanged() {
    let world = World::cloned_with("-c filter.big.smudge='tr a-z A-Z' -c filter.big.clean='tr A-Z a-z'");
    world.publish("echo '*.bin filter=big' > .gitattributes; echo pointer > a.bin");
    let world = world.launched();
    world.in_clone("cd .git/worktrees/issue-7; echo initializing > locked; rm index");
    world.in_tree("printf POI > a.bin");
    world.ensure().unwrap();
    assert_eq!(world.in_tree("touch -d 2001-01-01 a.bin; cat a.bin"), "POINTER");
    assert_eq!(worktree_work(&world.work()), []);
}
