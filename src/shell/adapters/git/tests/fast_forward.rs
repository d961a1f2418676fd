//! The user's clone moves only when nothing of theirs is at stake.

use super::{BRANCH, GUARDED, World, assert_passing};
use crate::shell::adapters::git::fast_forward::FastForward;

#[test]
fn a_clean_clone_advances_whatever_its_merge_settings() {
    let world = World::new();
    let from = Some(world.start());
    let to = world.publish("rm -r README src; mkdir README; echo a > README/a; echo b > src");
    world.publish("echo unchecked > src");
    world.in_clone("echo mine > .env; git config merge.ff false; git config branch.main.mergeOptions --squash");
    assert_eq!(world.git.fast_forward("main", &to), FastForward { from, skipped: None });
    assert_eq!(world.in_clone("cat .env README/a src; git status -s"), "mine\na\nb");
    assert_eq!(world.git.fast_forward("main", &to), FastForward { from: Some(to), skipped: None });
}

#[test]
fn a_busy_clone_is_left_exactly_as_it_was() {
    let side = "git switch -c side; echo s > README; git commit -am s; git switch main";
    for (script, reason) in [
        ("git config --remove-section remote.origin", "no remote named origin"),
        ("git switch -c other", "is on other"),
        ("git switch --detach", "detached HEAD"),
        ("git commit --allow-empty -m mine", "main has 1 commit"),
        ("GIT_SEQUENCE_EDITOR='echo break >' git rebase -i HEAD~1", "a rebase is"),
        (&format!("{side}; git merge --no-ff --no-commit side"), "a merge is"),
        ("! git cherry-pick HEAD", "a cherry-pick is"),
        ("mkdir .git/sequencer", "a cherry-pick or revert is"),
        ("git bisect start", "a bisect is"),
        ("git config merge.autoStash true; echo mine > README", "1 modified file (README)"),
        ("git update-index --assume-unchanged README; echo mine > README", "1 modified file (README)"),
        ("git config status.showUntrackedFiles no; touch notes", "1 untracked file (notes)"),
        ("echo mine > .env", "1 ignored file (.env) would be overwritten"),
        ("echo new >> .git/info/exclude; echo mine > new", "1 ignored file (new) would be overwritten"),
        ("mkdir .env; echo mine > .env/key", "git merge failed"),
        ("touch .git/index.lock", "index.lock"),
    ] {
        let world = World::new();
        let to = world.publish("echo theirs > .env; mkdir new; echo theirs > new/file");
        world.in_clone(script);
        let state =
            || world.in_clone("git rev-parse HEAD main; git stash list; grep -r --exclude-dir=.git '' . | sort");
        let before = state();
        let skipped = world.git.fast_forward("main", &to).skipped.unwrap_or_default();
        assert!(skipped.contains(reason), "{script}: {skipped}");
        assert_eq!(state(), before, "{script}");
    }
}

/// Somebody else has added a commit to the item's branch, in which they ran `script`.
fn pushed_to(script: &str) -> World {
    let world = World::new().launched();
    world.sh(&format!("cd upstream; git switch -c $BRANCH; {script}; git add -Af; git commit -m theirs"));
    world
}

#[test]
fn a_worktree_catches_up_with_its_branch_and_is_left_alone_when_it_lacks_nothing() {
    let world = pushed_to("echo theirs > new");
    let catch_up = || world.git.catch_up(&world.tree, BRANCH, GUARDED);
    assert_eq!((catch_up(), world.in_tree("cat new; git status -s")), (Ok(None), "theirs".into()));
    let ahead = world.in_tree("git commit -q --allow-empty -m mine; touch draft; git rev-parse HEAD");
    assert_eq!(catch_up(), Ok(None));
    world.sh(
        "cd upstream; git commit --allow-empty -m more; git -C ../clone fetch; git switch main; git branch -D $BRANCH",
    );
    assert_eq!((catch_up(), world.in_tree("git rev-parse HEAD")), (Ok(None), ahead));
    world.sh("mv upstream away");
    assert_passing(catch_up(), "git fetch failed");
}

#[test]
fn a_worktree_that_cannot_safely_catch_up_is_told_why() {
    for (theirs, ours, reason) in [
        ("touch new", "git commit --allow-empty -m mine", "has 1 commit that origin/"),
        ("touch new", "echo mine > README", "the worktree has 1 modified file (README)"),
        ("touch new", "git bisect start", "a bisect is in progress"),
        ("touch new", "git branch -m other", "the worktree is on other"),
        ("touch .env", "echo mine > .env", "1 ignored file (.env) would be overwritten"),
        ("touch .env", "mkdir .env; echo mine > .env/key", "git merge failed"),
        ("touch .mcp.json", ":", "would change .mcp.json"),
    ] {
        let world = pushed_to(theirs);
        let state = || world.in_tree("git rev-parse HEAD; grep -r '' . | sort");
        world.in_tree(ours);
        let before = state();
        let told = world.git.catch_up(&world.tree, BRANCH, GUARDED).unwrap().unwrap().to_string();
        assert!(told.starts_with(&format!("origin/{BRANCH} has 1 commit that")) && told.contains(reason), "{told}");
        assert_eq!(state(), before, "{ours}");
    }
}
