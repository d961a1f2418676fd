//! Reading and fetching, in each kind of clone.

use std::time::Duration;

use super::{BRANCH, GUARDED, World, assert_failed, assert_passing};
use crate::core::safety::cleanup::WorkFacts;
use crate::core::safety::remotes::Remote;
use crate::shell::adapters::git::{Ensured, Git, enclosing_clone, version};

/// From the first look at the clone to the deletion of the branch.
fn whole_life(options: &str, worktree_holds: &str) {
    let world = World::cloned_with(options);
    let git = &world.git;
    assert_eq!(
        git.remote_urls(),
        Ok(Some([(Remote::default(), format!("file://{}/upstream", world.root.display()))].into()))
    );
    let start = world.publish("mkdir conf; echo '{}' > conf/settings.json; ln -s conf .claude");
    assert_eq!(start, world.sh("git -C upstream rev-parse HEAD"));
    assert_eq!(Vec::from_iter(git.fingerprint(&start, GUARDED).unwrap().into_keys()), [".claude/settings.json"]);
    assert_eq!(git.file_at(&start, ".claude/settings.json"), Ok(Some(b"{}\n".to_vec())));
    assert_eq!(git.fast_forward("main", &start).skipped, None);
    assert_eq!(world.in_clone("git rev-parse HEAD"), start);
    assert_eq!(git.branch_exists(BRANCH), Ok(false));
    world.sh("cd upstream; git branch a/7-x; git branch a/7-y/z; git branch a/70-x");
    git.fetch_with("main", Some("a/7-")).unwrap();
    let mut fetched = git.fetched_branches("a/7-").unwrap();
    fetched.sort();
    assert_eq!(fetched, ["a/7-x", "a/7-y/z"]);
    git.write_turn().unwrap().add_worktree(&world.tree, BRANCH, &start).unwrap();
    assert_eq!(world.in_tree("echo *"), worktree_holds);
    assert_eq!(world.ensure(), Ok(Ensured::Reused));
    world.in_clone("cd .git/worktrees/issue-7; echo initializing > locked; rm index");
    assert_eq!(world.ensure(), Ok(Ensured::Created));
    assert_eq!(world.work(), WorkFacts { branch_head: Some(start.clone()), ..WorkFacts::default() });
    git.write_turn().unwrap().remove_worktree(&world.tree).unwrap();
    git.write_turn().unwrap().delete_branch(BRANCH, &start).unwrap();
    assert_eq!(world.sh("ls -A trees; git -C clone branch"), "* main");
}

#[test]
fn an_ordinary_clone_serves() {
    whole_life("", "README conf src");
}

#[test]
fn a_shallow_clone_serves() {
    whole_life("--depth 1", "README conf src");
}

#[test]
fn partial_clones_serve() {
    whole_life("--filter=blob:none", "README conf src");
    whole_life("--filter=tree:0", "README conf src");
}

#[test]
fn a_sparse_clone_serves() {
    whole_life("--sparse -c index.sparse=true", "README");
}

#[test]
fn a_reftable_clone_serves() {
    let version: Vec<u32> = version().unwrap().split('.').take(2).map(|part| part.parse().unwrap()).collect();
    if version >= vec![2, 45] {
        whole_life("--ref-format=reftable", "README conf src");
    }
}

#[test]
fn only_the_top_of_a_working_tree_is_a_clone() {
    let world = World::new().launched();
    for dir in ["nowhere", "trees", "clone/src", "clone/.git", "clone/README"] {
        assert_eq!(Git::new(&world.root.join(dir)).remote_urls(), Ok(None), "{dir}");
    }
    for dir in ["clone", "clone/src", "trees/issue-7/src"] {
        assert_eq!(enclosing_clone(&world.root.join(dir)).as_ref(), Some(&world.clone), "{dir}");
    }
    assert_eq!(enclosing_clone(&world.root.join("nowhere")), None);
}

#[test]
fn the_origin_is_the_first_url_as_configured() {
    let world = World::new();
    world.in_clone(
        "git remote set-url origin a:o/n; git remote set-url --add origin b; git config url./x/.insteadOf a:",
    );
    assert_eq!(world.git.remote_urls(), Ok(Some([(Remote::default(), "a:o/n".into())].into())));
    world.in_clone("git remote remove origin");
    assert_eq!(world.git.remote_urls(), Ok(Some([].into())));
}

#[test]
fn a_fetch_moves_one_ref_whatever_the_clone_is_set_to_fetch() {
    let world = World::cloned_with("--single-branch");
    world.sh("cd upstream; git branch next; git tag v1; cd ../clone; git config remote.origin.fetch '+refs/*:refs/*'");
    assert_eq!(world.git.fetched_head("next"), Ok(None));
    world.git.fetch("next").unwrap();
    assert_eq!(world.git.fetched_head("next"), Ok(Some(world.start())));
    assert_eq!(world.in_clone("git tag; git branch; test ! -e .git/FETCH_HEAD"), "* main");
}

#[test]
fn a_fetch_tells_passing_faults_from_lasting_ones() {
    let world = World::new();
    assert_failed(world.git.fetch("gone"), "exit code 128: fatal: couldn't find remote ref refs/heads/gone");
    assert_failed(world.git.fetch("a:b"), "not a valid branch name");
    world.sh("git -C upstream commit --allow-empty -m new; touch clone/.git/refs/remotes/origin/main.lock");
    assert_passing(world.git.fetch("main"), "main.lock");
    world.sh("mv upstream away");
    assert_passing(world.git.fetch("main"), "Could not read from remote repository");
    world.in_clone("git config remote.origin.uploadpack 'echo no https://me:secret@host.invalid/o/n >&2; :'");
    assert_passing(world.git.fetch("main"), "no https://host.invalid/o/n");
    world.in_clone("git config remote.origin.uploadpack 'sleep 600; :'");
    assert_passing(
        world.git.fetch_from(&Remote::default(), Some("main"), None, Duration::from_millis(50)).map(drop),
        "timed out",
    );
}

#[test]
fn the_fingerprint_follows_what_would_be_read() {
    let world = World::new();
    let after = |script| world.git.fingerprint(&world.publish(script), GUARDED).unwrap();
    assert!(after("mkdir .claude; echo notes > .claude/notes").is_empty());
    let mut seen = vec![after("echo 1 > .claude/settings.json; echo 1 > real; ln -s src/../real .mcp.json")];
    assert_eq!(after("echo other > .claude/notes"), seen[0]);
    for script in [
        "echo 2 > real",
        "echo 2 > .claude/settings.json",
        "echo 1 > .claude/settings.local.json",
        "mv .claude conf; ln -s conf .claude",
        "echo 3 > conf/settings.json",
        "rm real",
        "ln -sf ../beside .mcp.json",
        "ln -sf /absolute .mcp.json",
        "ln -sf .mcp.json loop; ln -sf loop .mcp.json",
        "git rm .claude; git init .claude; git -C .claude commit --allow-empty -m a",
        "git -C .claude commit --allow-empty -m b",
    ] {
        let fingerprint = after(script);
        assert!(fingerprint.contains_key(".mcp.json") && !seen.contains(&fingerprint), "{script}");
        seen.push(fingerprint);
    }
}

#[test]
fn a_partial_clone_is_fingerprinted_offline() {
    let world = World::cloned_with("--filter=blob:none");
    let start = world.publish("echo '{}' > .mcp.json");
    world.sh("mv upstream away");
    assert_eq!(world.git.fingerprint(&start, GUARDED).unwrap().len(), 1);
    assert_passing(world.git.file_at(&start, ".mcp.json"), "promisor");
}

#[test]
fn only_a_file_of_modest_size_inside_the_commit_is_read() {
    let world = World::new();
    let start = world.publish("ln -s ../clone/README out; ln -s ../README src/in; head -c 1048577 /dev/zero > big");
    assert_eq!(world.git.file_at(&start, "src/in"), Ok(Some(b"hello\n".to_vec())));
    for path in ["out", "src", "absent", "README/below"] {
        assert_eq!(world.git.file_at(&start, path), Ok(None), "{path}");
    }
    assert_failed(world.git.file_at(&start, "big"), "over the limit of 1 MiB");
}

#[test]
fn any_change_in_a_guarded_folder_changes_its_digest() {
    let world = World::new();
    let after = |script| world.git.fingerprint(&world.publish(script), &["rules/"]).unwrap();
    let first = after("mkdir -p rules/deep; echo 1 > rules/deep/a");
    assert_eq!((first.len(), &after("echo 1 > other")), (1, &first));
    assert_ne!(after("echo 2 > rules/deep/a"), first);
}
