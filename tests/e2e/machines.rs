//! Machines as people have them: their clones, paths, version managers, users and upgrades.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use robot_army::sandbox::{Ran, Sandbox};
use serde_json::json;

use crate::support::{APP, PROGRAM, World, assert_says, executable};
use crate::tools::{ps, skipped_without, works};

/// Onboards `octo/app`, and takes one issue from its label to its cleanup. `look` is shown the worktree.
#[track_caller]
fn whole_life(world: &World, look: impl FnOnce(&Path)) {
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.onboard(APP).unwrap();
    world.push_upstream(APP, "news.txt", "pushed since");
    let issue = world.open_issue(APP, "Réparer l'été");
    world.once();
    assert_eq!(world.item(APP, issue)["state"], "active", "{}", world.ok("log").stdout);
    let (worker, worktree) = (world.worker(APP, issue).unwrap(), world.worktree_of(APP, issue));
    assert!(worktree.join("news.txt").exists() && world.clone_of(APP).join("news.txt").exists());
    look(&worktree);
    world.ok("cancel 1 --yes");
    assert!(!worker.is_alive());
    world.ok("resume 1");
    let worker = world.worker(APP, issue).unwrap();
    worker.commit("fix.txt", "fixed").unwrap();
    worker.push().unwrap();
    worker.exit(0).unwrap();
    world.merge(APP, issue, world.open_pull(APP, issue).unwrap()).unwrap();
    world.until("the session to be over", || world.once().code == 0 && world.get("capacity")["capacity"]["total"] == 0);
    let cleanup = world.ok("cleanup").stdout;
    assert!(!worktree.exists(), "{cleanup}");
    assert_eq!(world.git(&world.clone_of(APP), &["branch", "--list", "robot-army/*"]).unwrap(), "", "{cleanup}");
}

fn unonboarded(name: &str) -> World {
    let world = World::named(name);
    world.add_repo(APP).unwrap();
    world
}

/// With a clone that was made with these options, of a remote that has a folder `deep`.
fn cloned_with(options: &str) -> World {
    let world = unonboarded("clone-");
    world.push_upstream(APP, "deep/file.txt", "deep");
    let script = format!(
        r#"git -C "$1" config uploadpack.allowFilter true; rm -rf "$2"; git clone {options} "file://$1" "$2"
           git config --global user.name Octo; git config --global user.email octo@example.invalid"#
    );
    world.sh(&script, &[&world.remote_of(APP), &world.clone_of(APP)]);
    world
}

#[test]
fn a_shallow_clone_serves_and_stays_shallow() {
    let world = cloned_with("--depth 1");
    whole_life(&world, |worktree| {
        assert_eq!(world.git(worktree, &["rev-parse", "--is-shallow-repository"]).unwrap(), "true");
    });
}

#[test]
fn a_partial_clone_serves() {
    whole_life(&cloned_with("--filter=tree:0"), |worktree| assert!(worktree.join("deep/file.txt").exists()));
}

#[test]
fn a_sparse_clone_gives_a_sparse_worktree() {
    whole_life(&cloned_with("--sparse"), |worktree| assert!(!worktree.join("deep").exists()));
}

#[test]
fn a_reftable_clone_serves() {
    let scratch = tempfile::tempdir().unwrap();
    let known = works("git", &["init", "--ref-format=reftable", scratch.path().to_str().unwrap()]);
    if !skipped_without("git 2.45 or later", known) {
        whole_life(&cloned_with("--ref-format=reftable"), |worktree| assert!(worktree.join("deep").exists()));
    }
}

#[test]
fn submodules_are_checked_out_by_a_step_and_cleaned_up() {
    let world = cloned_with("");
    world.add_repo("octo/lib").unwrap();
    let script = r#"git config --global protocol.file.allow always
                    cd "$1"; git submodule add "$2" lib; git commit -m "Add lib"; git push"#;
    world.sh(script, &[&world.clone_of(APP), &world.remote_of("octo/lib")]);
    world.set("hooks.post_create", json!([{"run": "git submodule update --init"}])).unwrap();
    whole_life(&world, |worktree| assert!(worktree.join("lib/README.md").exists()));
}

#[test]
fn large_files_arrive_whole_and_not_as_pointers() {
    if skipped_without("git-lfs", works("git-lfs", &["version"])) {
        return;
    }
    let world = cloned_with("");
    let script = r#"cd "$1"; git lfs install --local; git lfs track '*.bin'; printf weights > model.bin
                    git add .; git commit -m "Add a model"; git push; rm -r .git/lfs/objects"#;
    world.sh(script, &[&world.clone_of(APP)]);
    whole_life(&world, |worktree| assert_eq!(fs::read_to_string(worktree.join("model.bin")).unwrap(), "weights"));
}

#[test]
fn paths_may_hold_spaces_accents_and_what_tmux_or_a_shell_would_read() {
    let world = unonboarded("Zoë's #S $A %d; ");
    whole_life(&world, |worktree| assert_says(worktree.display(), &["Zoë's #S $A %d; "]));
}

#[test]
fn a_state_path_too_long_for_a_socket_needs_no_runtime_directory() {
    let world = unonboarded(&"long-".repeat(40));
    whole_life(&world, |_| assert!(!world.worker(APP, 1).unwrap().env.contains_key("XDG_RUNTIME_DIR")));
    // A service has the variable and a cron job has not, and the two must still find each other.
    let mut service = world.command(&["run"]);
    let _daemon = world.start_daemon_with(service.env("XDG_RUNTIME_DIR", world.root())).unwrap();
    let issue = world.open_issue(APP, "Found on request");
    world.until("the poll", || world.ok("poll").code == 0 && world.item(APP, issue)["state"] == "active");
}

#[test]
fn a_worker_behind_a_shim_is_found_counted_once_and_ended_whole() {
    let world = unonboarded("shim-");
    let (manager, shim) = (world.bin().join("manager"), world.bin().join("claude"));
    // Like a version manager, it goes by the name that it was run as, and stays between the pane and the worker.
    let script = format!(r#"test "${{0##*/}}" = claude || exit 9; '{}' "$@"; exit $?"#, world.worker_program.display());
    executable(&manager, &script);
    std::os::unix::fs::symlink(manager, shim).unwrap();
    world.set("worker.binary", "claude").unwrap();
    whole_life(&world, |_| {
        let capacity = &world.get("capacity")["capacity"];
        assert_eq!([&capacity["total"], &capacity["ours"]], [1, 1]);
    });
}

#[test]
fn a_terminal_without_the_daemons_claude_config_dir_still_sees_its_sessions() {
    let world = World::with(&[APP]);
    let profile = world.root().join("work profile");
    fs::rename(world.claude_dir(), &profile).unwrap();
    let issue = world.open_issue(APP, "Under another profile");
    let _daemon = world.start_daemon_with(world.command(&["run"]).env("CLAUDE_CONFIG_DIR", &profile)).unwrap();
    world.until_state(APP, issue, "active");
    assert_eq!(world.get("capacity")["capacity"]["observation"], "registry");
    assert_says(world.notices(), &["work profile/sessions", "not the registry here"]);
    world.ok("cancel 1 --yes");
    world.ok("resume 1");
    assert_eq!(Path::new(&world.worker(APP, issue).unwrap().env["CLAUDE_CONFIG_DIR"]), profile);
}

/// With a copy of the program, which can be replaced and which any user can reach.
fn installed(directory: &Path) -> World {
    let program = directory.join("robot-army");
    assert!(works("install", &["-m", "755", PROGRAM, program.to_str().unwrap()]));
    let world = World(Sandbox::new(&program, "robot-army-").unwrap());
    world.add_onboarded([APP]).unwrap();
    world
}

#[test]
fn a_user_who_is_not_root_needs_no_privilege_and_is_told_what_they_cannot_write() {
    const NOBODY: &str = "65534";
    let directory = tempfile::tempdir().unwrap();
    let world = installed(directory.path());
    let (program, root) = (directory.path().join("robot-army"), fs::metadata(world.root()).unwrap().uid() == 0);
    if root {
        if skipped_without("setpriv", works("setpriv", &["--reuid", NOBODY, "true"])) {
            return;
        }
        world.sh(r#"chown -R "$1:$1" . "$2""#, &[NOBODY.as_ref(), directory.path()]);
    }
    let run = |line: &str| {
        let mut command = world.tool(if root { "setpriv" } else { "env" });
        command.args(["--reuid", NOBODY, "--regid", NOBODY, "--clear-groups"].iter().filter(|_| root));
        Ran::of(command.arg(&program).args(line.split(' '))).unwrap()
    };
    let issue = world.open_issue(APP, "Unprivileged");
    assert_says(run("run --once").success().unwrap().stderr, &["the worker registered"]);
    let worker = world.worker(APP, issue).unwrap();
    assert_ne!(ps(worker.pid(), "uid").unwrap(), "0");
    run("cancel 1 --yes").success().unwrap();
    assert!(!worker.is_alive());

    world.sh(r#"chmod a-w "$1"/state.db*"#, &[&world.state_dir()]);
    let refused = run("pause");
    assert_says(format!("exit {}: {}", refused.code, refused.stderr), &["exit 1", "state.db", "check that you own it"]);
}

#[test]
fn the_program_may_be_replaced_or_deleted_under_its_daemon_and_panes() {
    let directory = tempfile::tempdir().unwrap();
    let world = World::with(&[APP]);
    let program = directory.path().join("robot-army");
    world.sh(r#"cp "$1" "$2""#, &[PROGRAM.as_ref(), &program]);
    let [first, second, third] = ["First", "Second", "Third"].map(|title| world.open_issue(APP, title));
    let daemon = world.start_daemon_with(world.tool(&program).arg("run")).unwrap();
    world.until_state(APP, first, "active");

    // A release whose pane this daemon could not talk to.
    executable(&program.with_extension("new"), "exit 2");
    fs::rename(program.with_extension("new"), &program).unwrap();
    world.worker(APP, first).unwrap().exit(0).unwrap();
    world.until_state(APP, second, "active");
    fs::remove_file(&program).unwrap();
    world.worker(APP, second).unwrap().exit(0).unwrap();
    world.until_state(APP, third, "active");

    assert_eq!(daemon.stop().unwrap().code, 0);
    world.worker(APP, third).unwrap().exit(0).unwrap();
    let _upgraded = world.start_daemon().unwrap();
    [first, second, third].into_iter().for_each(|issue| world.until_state(APP, issue, "awaiting_review"));
}

#[test]
fn a_reader_of_standard_error_who_has_stopped_reading_holds_nothing_up() {
    use std::io::{Read, Write};
    use std::os::unix::fs::OpenOptionsExt;

    let world = World::with(&[APP]);
    let fifo = world.root().join("stderr");
    world.sh(r#"mkfifo "$1""#, &[&fifo]);
    let flags = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let mut pipe = std::fs::File::options().read(true).write(true).custom_flags(flags).open(&fifo).unwrap();
    while pipe.write(b" ").is_ok() {}
    let mut run = world.tool("sh");
    run.args(["-c", r#"exec "$0" run 2>"$1""#, crate::support::PROGRAM]).arg(&fifo);
    let _daemon = world.start_daemon_with(&mut run).unwrap();
    let issue = world.open_issue(APP, "Starts all the same");
    world.ok("poll");
    world.until_state(APP, issue, "active");
    let mut said = Vec::new();
    world.until("what it had to say", || {
        pipe.read_to_end(&mut said).unwrap_err();
        String::from_utf8_lossy(&said).contains("session.started")
    });
}
