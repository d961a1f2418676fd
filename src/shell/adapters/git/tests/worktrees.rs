//! Making, repairing and removing worktrees and branches.

use std::thread;

use super::{BRANCH, World, assert_failed, assert_passing};
use crate::shell::adapters::git::{Ensured, Git, Proof};

/// Puts a finished worktree back to where git is about to check its files out.
const UNFINISHED: &str = "R=$ROOT/clone/.git/worktrees/issue-7; echo initializing > \"$R/locked\"; rm \"$R/index\"";

#[test]
fn a_new_branch_tracks_nothing_and_hooks_see_the_attempt() {
    let world = World::cloned_with("-c branch.autoSetupMerge=always");
    world.hook("post-checkout", "echo $ROBOT_ARMY_ATTEMPT > seen");
    Git::new(&world.clone)
        .for_attempt("try-1")
        .write_turn()
        .unwrap()
        .add_worktree(&world.tree, BRANCH, "origin/main")
        .unwrap();
    assert_eq!(world.in_tree("cat seen; git status -sb -uno"), format!("try-1\n## {BRANCH}"));
}

#[test]
fn a_failing_hook_is_told_and_leaves_a_worktree_to_reuse() {
    let world = World::new();
    world.hook("post-checkout", "echo no licence; exit 5");
    let outcome = world.git.write_turn().unwrap().add_worktree(&world.tree, BRANCH, &world.start());
    assert_failed(outcome, "git worktree add failed with exit code 5: no licence");
    assert_eq!(world.ensure(), Ok(Ensured::Reused));
}

#[test]
fn writes_to_one_clone_take_turns() {
    let world = World::new();
    world.hook("post-checkout", "mkdir ../busy && git status && rmdir ../busy");
    thread::scope(|scope| {
        for name in ["a", "b", "c", "d"] {
            let (git, tree, start) = (Git::new(&world.clone), world.tree.with_file_name(name), world.start());
            scope.spawn(move || git.write_turn().unwrap().add_worktree(&tree, name, &start).unwrap());
        }
    });
    assert_eq!(world.sh("echo trees/*"), "trees/a trees/b trees/c trees/d");
}

#[test]
fn a_lock_on_the_branch_is_a_passing_fault_until_the_branch_is_known_to_be_ours() {
    let world = World::new();
    world.in_clone("mkdir .git/refs/heads/robot-army; touch .git/refs/heads/$BRANCH.lock");
    assert_passing(world.git.write_turn().unwrap().add_worktree(&world.tree, BRANCH, &world.start()), ".lock");
    assert_eq!(world.ensure(), Ok(Ensured::Created));
}

#[test]
fn a_whole_worktree_is_reused_as_it_is() {
    let world = World::new().launched();
    world.in_tree("git switch -c elsewhere; rm README; git worktree lock .; ln -s trees \"$ROOT/alias\"");
    assert_eq!(
        world.git.write_turn().unwrap().ensure_worktree(&world.root.join("alias/issue-7"), BRANCH, "HEAD"),
        Ok(Ensured::Reused)
    );
    assert_eq!(world.in_tree("git status -sb"), "## elsewhere\n D README");
}

#[test]
fn a_deleted_worktree_comes_back_on_its_branch_and_other_stale_records_stay() {
    let world = World::new().launched();
    world.in_tree("touch mine; git add mine; git commit -m mine; git worktree add ../other; rm -r \"$ROOT/trees\"");
    assert_eq!(world.ensure(), Ok(Ensured::Created));
    assert_eq!(world.sh("ls trees/issue-7/mine; ls clone/.git/worktrees"), "trees/issue-7/mine\nissue-7\nother");
}

#[test]
fn a_worktree_is_repaired_from_each_stage_at_which_git_can_die() {
    let empty = "rm -r README src .gitignore";
    for stage in [
        &format!("{empty} .git; cd \"$R\"; rm gitdir HEAD commondir"),
        &format!("{empty} .git; cd \"$R\"; rm HEAD commondir"),
        &format!("{empty}; : > .git; cd \"$R\"; rm HEAD commondir"),
        &format!("{empty}; cd \"$R\"; printf '%040d\\n' 0 > HEAD; : > commondir"),
        &format!("{empty}; cd \"$R\"; printf '%040d\\n' 0 > HEAD"),
        &format!("{empty}; cd \"$R\"; echo 'ref: refs/heads/.invalid' > HEAD; touch HEAD.lock"),
        "rm -r src; printf hel > README; touch \"$R/index.lock\"",
        "git read-tree HEAD; touch \"$R/HEAD.lock\" \"$ROOT/clone/.git/refs/heads/$BRANCH.lock\"",
        "rm -r \"$R\" src",
        "rm -r \"$ROOT/trees\"",
    ] {
        let world = World::new().launched();
        world.in_tree(&format!("{UNFINISHED}; {stage}"));
        world.publish("echo later > later");
        assert_eq!(world.ensure(), Ok(Ensured::Created), "{stage}");
        let state = world.in_tree("git status -sb; cat README src/*; git commit -q --allow-empty -m works");
        assert_eq!(state, format!("## {BRANCH}\nhello\ncode"), "{stage}");
        assert_eq!(world.ensure(), Ok(Ensured::Reused), "{stage}");
    }
}

#[test]
fn a_checkout_that_is_really_killed_is_repaired() {
    let world = World::new();
    // Every git that the call starts is in the process group that it leads.
    world.in_clone("echo 'src/* filter=die' > .git/info/attributes; git config filter.die.smudge 'kill -KILL 0'");
    assert_failed(world.git.write_turn().unwrap().add_worktree(&world.tree, BRANCH, &world.start()), "SIGKILL");
    world.in_clone("rm .git/info/attributes");
    assert_eq!(world.ensure(), Ok(Ensured::Created));
    assert_eq!(world.in_tree("git status -s; cat src/*"), "code");
}

#[test]
fn remains_that_may_hold_work_are_left_untouched() {
    for (script, reason) in [
        (&*format!("{UNFINISHED}; echo mine > README"), "(README)"),
        (&format!("{UNFINISHED}; echo mine > .env"), "(.env)"),
        ("echo mine > new; git add new; rm new; git worktree lock --reason initializing .", "(new)"),
        ("rm -r \"$ROOT/clone/.git/worktrees\"; echo mine >> README", "(README)"),
        ("git switch --detach; git commit --allow-empty -m mine; rm -r \"$ROOT/trees\"", "detached HEAD"),
        ("git worktree lock .; mv \"$ROOT/trees\" \"$ROOT/unplugged\"", "git worktree lock"),
    ] {
        let world = World::new().launched();
        world.in_tree(script);
        let state = || world.sh("find . -type f -exec cksum {} + | sort");
        let before = state();
        assert_failed(world.ensure(), reason);
        assert_eq!(state(), before, "{script}");
    }
}

#[test]
fn what_is_not_this_clones_worktree_is_never_taken_or_removed() {
    for script in [
        "mkdir issue-7; touch issue-7/README",
        "touch issue-7",
        "git clone ../upstream issue-7",
        "git -C ../upstream worktree add ../trees/issue-7",
        "git -C ../clone worktree add ../other; ln -s ../other issue-7",
        "git -C ../clone worktree add ../other; cp -r ../other issue-7",
        "git -C ../clone worktree add ../trees/issue-7; rm issue-7/.git",
    ] {
        let world = World::new();
        world.sh(&format!("mkdir trees; cd trees; {script}"));
        let before = world.sh("find -L trees | sort");
        assert_failed(world.ensure(), "is not a worktree of");
        assert_failed(world.git.work_in(Some(&world.tree), BRANCH, &Proof::offline(&[])), "is not a worktree of");
        assert_failed(world.git.write_turn().unwrap().remove_worktree(&world.tree), "is not a worktree of");
        assert_eq!(world.sh("find -L trees | sort"), before, "{script}");
    }
    let world = World::new();
    assert_failed(world.git.write_turn().unwrap().remove_worktree(&world.clone), "is not a worktree of");
}

#[test]
fn a_removal_follows_no_link_and_finishes_after_a_crash() {
    let aside = "mv trees/issue-7 trees/.issue-7.robot-army-removing";
    let record_aside = format!("{aside}; cd clone/.git; mv worktrees/issue-7 robot-army-removing");
    for crash in [":", aside, &record_aside] {
        let world = World::new().launched();
        world.in_tree("mkdir -p cache/mod; ln -s \"$ROOT/clone/src\" cache/mod/out; chmod 555 cache/mod cache");
        world.sh(crash);
        world.git.write_turn().unwrap().remove_worktree(&world.tree).unwrap();
        world.git.write_turn().unwrap().remove_worktree(&world.tree).unwrap();
        assert_eq!(world.sh("find . -name '*issue-7' -o -name '*removing'; cat clone/src/*"), "code", "{crash}");
        assert_eq!(world.git.branch_exists(BRANCH), Ok(true));
    }
}

#[test]
fn a_branch_goes_only_at_the_expected_commit_and_when_nobody_uses_it() {
    let world = World::new().launched();
    let head = world.in_tree("git commit -q --allow-empty -m a; git push -qu origin HEAD >&2; git rev-parse HEAD");
    assert_failed(world.git.write_turn().unwrap().delete_branch(BRANCH, &head), "checked out");
    world.in_tree("GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD~1");
    assert_failed(world.git.write_turn().unwrap().delete_branch(BRANCH, &head), "checked out");
    world.git.write_turn().unwrap().remove_worktree(&world.tree).unwrap();
    assert_failed(world.git.write_turn().unwrap().delete_branch(BRANCH, &world.start()), "has moved");
    for _ in 0..2 {
        assert_eq!(world.git.write_turn().unwrap().delete_branch(BRANCH, &head), Ok(()));
    }
    assert_eq!(world.work().branch_head, None);
    assert!(!world.in_clone("git config --list").contains(BRANCH));
}

#[test]
fn a_sandbox_gets_what_a_commit_writes_and_a_record_that_it_has_redirected_is_not_used() {
    let world = World::new().launched();
    world.in_clone("git config rerere.enabled true");
    let (written, git) =
        (world.git.folders_written_from(&world.tree).unwrap(), world.clone.join(".git").canonicalize().unwrap());
    let is_writable = |name: &str| written.iter().any(|folder| git.join(name).starts_with(folder));
    assert_eq!(["objects", "rr-cache", "hooks", "config"].map(is_writable), [true, true, false, false]);
    world.in_tree("git init --bare planted; echo \"$PWD/planted\" > \"$(git rev-parse --git-dir)/commondir\"");
    assert_failed(world.ensure(), "left untouched");
}
