//! Work is found wherever it hides.

use super::{Ensured, World};
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::safety::cleanup::{branch_work, worktree_work};
use crate::shell::adapters::git::Git;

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
    let unpushed = || world.work().unpushed_commits;
    world.in_tree("git commit --allow-empty -m a; git commit --allow-empty -m b");
    assert_eq!(unpushed(), 2);
    world.in_tree("git push origin HEAD");
    assert_eq!(unpushed(), 0);
    world.sh("git -C upstream branch -f $BRANCH $BRANCH~1");
    assert_eq!(unpushed(), 1);
    world.sh("git -C upstream branch -D $BRANCH");
    assert_eq!(unpushed(), 2);
    world.in_tree("git push origin HEAD:wip; git update-ref refs/remotes/origin/wip HEAD");
    assert_eq!(unpushed(), 0);
    world.sh(
        "git -C upstream branch -m wip merged; git -C upstream reset --hard merged~1; git -C upstream branch -D merged",
    );
    assert_eq!(unpushed(), 1, "origin/wip is stale, and one commit has landed on main");
    world.sh("mv upstream away");
    assert!(world.work().unverified.unwrap().contains("git ls-remote failed"));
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
        "git commit --allow-empty -m a; git tag mine; git switch --detach HEAD~1; git reflog expire --expire=now --all",
        "git tag -a -m notes mine",
        "git commit --allow-empty -m a; git switch --detach HEAD~1",
        "git commit --allow-empty -m a; git push origin HEAD:refs/heads/x; git -C \"$ROOT/lib\" branch -D x",
        "git worktree add \"$ROOT/outside\"",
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
    world.git.write_turn().unwrap().remove_worktree(&world.tree).unwrap();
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

fn lost(world: &World) -> String {
    let facts = world.work();
    worktree_work(&facts).into_iter().chain(branch_work(&facts)).map(|work| format!("{work}; ")).collect()
}

const COMMIT: &str = "c() { echo $1 > $1; git add $1; git commit -m $1; }";

#[test]
fn a_commit_is_found_wherever_the_worktree_alone_holds_it() {
    let unlogged = "git switch -; git reflog expire --expire=now --all";
    let stale = "git push origin HEAD:refs/heads/x; git -C \"$ROOT/upstream\" branch -D x";
    for (script, work) in [
        (&*format!("git switch --detach; c a; {stale}"), "1 commit on a detached HEAD"),
        (&format!("git switch --detach; c a; git update-ref refs/worktree/x HEAD; {unlogged}"), "(refs/worktree/x)"),
        (&format!("git switch --detach; c a; git update-ref refs/bisect/bad HEAD; {unlogged}"), "(refs/bisect/bad)"),
        ("git switch --detach; c a; git switch -", "only the reflog"),
        ("git switch --detach; c a; git commit --amend -m b; git switch -", "only the reflog"),
        ("git switch -c side; c a; git switch -; git branch -D side", "only the reflog"),
        ("c a; git reset --hard HEAD~1", "only the reflog"),
        ("c a; git reset --hard HEAD~1; git worktree remove .", "only the reflog"),
        ("c a; c b; GIT_SEQUENCE_EDITOR='sed -i 2d' git rebase -i HEAD~2; git push origin HEAD", "only the reflog"),
        (
            "c a; git reset --hard HEAD~1; touch b; git add b; git commit -C ORIG_HEAD; git push origin HEAD",
            "only the reflog",
        ),
        ("git worktree add --lock .env/inner", "(.env/inner)"),
        ("git worktree add --detach .env/inner; cd .env/inner; c a; git switch --detach HEAD~1", "(.env/inner)"),
        ("git worktree add .env/inner; rm -r \"$ROOT/clone/.git/worktrees/inner\"", "(.env/inner)"),
        ("git init .env/a; cd .env/a; c a; git clone --bare . ../b.git; cd ..; rm -rf a", "(.env/b.git)"),
        ("git init .env/a; cd .env/a; c a; git clone . ../b; git remote add origin ../b", "(.env/a, .env/b)"),
        ("git clone \"$ROOT/upstream\" .env/a; git -C .env/a remote set-url origin /nonexistent", "could not be asked"),
    ] {
        let world = World::new().launched();
        world.in_tree(&format!("{COMMIT}; {script}"));
        assert!(lost(&world).contains(work), "{script}: {}", lost(&world));
    }
}

#[test]
fn the_drafts_of_pushed_work_are_no_work() {
    let upstream = "(cd \"$ROOT/upstream\"; c theirs)";
    for script in [
        "c a; echo more >> a; git commit -a --amend -m better",
        &format!("c a; c b; git switch --detach HEAD~1; git switch -; {upstream}; git pull --rebase origin main"),
        "c a; c b; GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -i HEAD~2",
        "c a; c b; git reset --soft HEAD~2; git commit -m both",
        "git switch --detach; c a; A=$(git rev-parse HEAD); git switch -; c b; git cherry-pick $A",
        &format!("c a; {upstream}; git fetch; ! git rebase -x false origin/main; git rebase --abort"),
    ] {
        let world = World::new().launched();
        world.in_tree(&format!("{COMMIT}; {script}; git push origin HEAD"));
        assert_eq!(lost(&world), "", "{script}");
    }
}

#[test]
fn a_pick_that_is_over_is_no_operation_although_git_could_not_delete_its_ref() {
    let locked = "git config core.packedRefsTimeout 0; touch \"$ROOT/clone/.git/packed-refs.lock\"";
    let rival = "git switch --detach; echo rival > a; git add a; git commit -m rival; git tag rival; git switch -; c a";
    for (script, operation) in [
        ("git rebase -f HEAD~1", None),
        ("! git cherry-pick rival; git commit -am resolved", None),
        ("git revert --no-commit HEAD; git commit -m reverted", None),
        ("! git cherry-pick rival", Some("cherry-pick")),
        ("! git cherry-pick rival; git checkout HEAD a", Some("cherry-pick")),
        ("! git cherry-pick HEAD", Some("cherry-pick")),
        ("git revert --no-commit HEAD", Some("revert")),
    ] {
        let world = World::new().launched();
        world.in_tree(&format!("{COMMIT}; {rival}; {locked}; {script}"));
        assert_eq!(world.work().operation.as_deref(), operation, "{script}");
    }
}

#[test]
fn a_submodule_with_fetched_tags_is_no_work_although_its_remote_has_moved_on() {
    let world = with_submodule();
    world.sh("cd lib; git switch --detach; git commit --allow-empty -m release; git tag -am one v1; git switch main");
    world.in_tree("git submodule update --init");
    world.sh("git -C lib commit --allow-empty -m later");
    assert_eq!((world.in_tree("git -C lib tag"), lost(&world)), ("v1".into(), String::new()));
}

#[test]
fn a_merged_pull_request_is_proof_of_the_commits_that_it_contains() {
    let world = World::new().launched();
    world.in_tree(&format!("{COMMIT}; c a; git push origin HEAD"));
    let head_sha = world.sh("cd upstream; U=$(git commit-tree -p $BRANCH -p main -m update $BRANCH^{tree})
         git update-ref refs/pull/3/head $U; git branch -qD $BRANCH; echo $U");
    let merged = [PullRequest { number: 3, state: PullState::Merged, head_sha, url: String::new(), size: None }];
    assert_eq!((world.work().unpushed_commits, branch_work(&world.work_after(&merged))), (1, None));
    world.sh("mv upstream away");
    assert_eq!(branch_work(&world.work_after(&merged)), None);
    world.in_tree("git commit --allow-empty -m later");
    assert_eq!(world.work_after(&merged).unpushed_commits, 1);
}

#[test]
fn a_worktree_and_its_submodule_follow_a_moved_clone_but_not_a_copy() {
    let mut world = with_submodule();
    world.in_tree("git submodule update --init; echo mine > lib/file");
    world.sh("mkdir deeper; cp -r clone deeper/moved");
    world.git = Git::new(&world.root.join("deeper/moved"));
    assert_eq!(world.git.is_foreign(&world.tree), Ok(true));
    world.sh("rm -rf clone");
    assert_eq!((world.git.is_foreign(&world.tree), world.ensure()), (Ok(false), Ok(Ensured::Reused)));
    assert_eq!(world.in_tree("git status -s; git -C lib status -s"), "M file");
}
