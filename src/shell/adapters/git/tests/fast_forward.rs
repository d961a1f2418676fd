//! The user's clone moves only when nothing of theirs is at stake.

use super::World;
use crate::shell::adapters::git::fast_forward::FastForward;

#[test]
fn a_clean_clone_advances_whatever_its_merge_settings() {
    let world = World::new();
    let from = Some(world.start());
    let to = Some(world.publish("rm -r README src; mkdir README; echo a > README/a; echo b > src"));
    world.in_clone("echo mine > .env; git config merge.ff false; git config branch.main.mergeOptions --squash");
    assert_eq!(world.git.fast_forward("main"), FastForward { from, to: to.clone(), skipped: None });
    assert_eq!(world.in_clone("cat .env README/a src; git status -s"), "mine\na\nb");
    assert_eq!(world.git.fast_forward("main"), FastForward { from: to.clone(), to, skipped: None });
}

#[test]
fn a_busy_clone_is_left_exactly_as_it_was() {
    let side = "git switch -c side; echo s > README; git commit -am s; git switch main";
    for (script, reason) in [
        ("git config --remove-section remote.origin", "no remote named origin"),
        ("git update-ref -d refs/remotes/origin/main", "has not been fetched"),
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
        world.publish("echo theirs > .env; mkdir new; echo theirs > new/file");
        world.in_clone(script);
        let state =
            || world.in_clone("git rev-parse HEAD main; git stash list; grep -r --exclude-dir=.git '' . | sort");
        let before = state();
        let skipped = world.git.fast_forward("main").skipped.unwrap_or_default();
        assert!(skipped.contains(reason), "{script}: {skipped}");
        assert_eq!(state(), before, "{script}");
    }
}
