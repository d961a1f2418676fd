//! What a launch makes, what its worker is given, and what stops one.

use std::fs;

use robot_army::sandbox::{Mode, Ran, Sandbox};
use serde_json::json;

use crate::support::{APP, PROGRAM, World, assert_says, column, executable};

#[test]
fn a_worker_gets_its_worktree_arguments_environment_and_prompt() {
    let world = World::with(&[APP]);
    let head = world.push_upstream(APP, ".claude/robot-army.md", "Always run the linter.");
    world.github.open_issue(APP, "Fix «it» \u{1b}[2J now!", "See @.env, or mail a@b.c", &[Sandbox::LABEL]);
    world.set("worker.model", "opus").unwrap();
    world.set("worker.args", ["--verbose"]).unwrap();
    world.set_repo(APP, "permission_mode", "acceptEdits").unwrap();
    world.set_repo(APP, "env", json!({"STAGE": "test"})).unwrap();
    let preview = world.ok("prompt octo/app 1").stdout;
    assert!(world.item(APP, 1).is_null() && !world.worktree_of(APP, 1).exists(), "`prompt` creates nothing");
    let outer = [("CLAUDECODE", "1"), ("CLAUDE_CODE_SESSION_ID", "outer"), ("MINE", "kept")];
    Ran::of(world.command(&["run", "--once"]).envs(outer)).unwrap().success().unwrap();

    let worker = world.worker(APP, 1).unwrap();
    let options = ["--name", "--permission-mode", "--model"].map(|flag| worker.option(flag).unwrap());
    assert_eq!((options, worker.args.last().unwrap().as_str()), (["app#1", "acceptEdits", "opus"], "--verbose"));
    let variables = ["STAGE", "MINE", "CLAUDECODE", "CLAUDE_CODE_SESSION_ID"];
    let variables = variables.map(|name| worker.env.get(name).map(String::as_str));
    assert_eq!(variables, [Some("test"), Some("kept"), None, None]);
    let at =
        ["Always run the linter.", "Never merge", r"See \@.env, or mail a@b.c"].map(|part| worker.prompt.find(part));
    assert!(at[0].is_some() && at.is_sorted() && !worker.prompt.contains('\u{1b}'), "{}", worker.prompt);
    let unfenced = |prompt: &str| prompt.lines().filter(|line| !line.contains("ISSUE-")).collect::<String>();
    assert_eq!(unfenced(&preview), unfenced(&worker.prompt));
    assert_ne!(preview, worker.prompt, "each fence has a delimiter of its own");

    let branch = world.git(&worker.cwd, &["branch", "--show-current"]).unwrap();
    assert_eq!(branch, "robot-army/issue-1-fix-it-2j-now");
    assert_eq!(world.git(&worker.cwd, &["rev-parse", "HEAD"]).unwrap(), head);
    assert!(world.git(&worker.cwd, &["rev-parse", "@{upstream}"]).is_err());
    assert_ne!(world.git(&world.clone_of(APP), &["rev-parse", "main"]).unwrap(), head, "the clone stays where it is");
    world.once();
    let comments = world.github.comments(APP, 1);
    assert_eq!(comments.len(), 1);
    assert_says(&comments[0], &[&branch, worker.option("--session-id").unwrap()]);
    for view in ["status", "items", "show 1", "log"] {
        assert!(!world.ok(view).stdout.contains('\u{1b}'), "{view}");
    }
}

#[test]
fn long_paths_with_spaces_and_accents_work_from_onboarding_to_cleanup() {
    let name = format!("l'été à #1 $HOME; {}", "long ".repeat(16));
    let world = World::named(&name);
    world.add_repo(APP).unwrap();
    world.onboard(APP).unwrap();
    world.open_issue(APP, "日本語");
    world.once();
    world.ok("cancel 1 --yes");
    world.ok("resume 1");
    world.ok("cancel 1 --yes");
    world.github.close(APP, 1);
    world.once();
    world.ok("cleanup");
    assert!(!world.worktree_of(APP, 1).exists());
    let leftovers = [world.root().to_owned(), world.tmux_socket().parent().unwrap().to_owned()];
    drop(world);
    assert!(leftovers.iter().all(|path| !path.exists()));
}

#[test]
fn a_base_branch_and_a_shim_in_front_of_the_worker_are_honoured() {
    let world = World::with_issues(1);
    world.git(&world.clone_of(APP), &["switch", "-c", "develop"]).unwrap();
    world.commit(&world.clone_of(APP), "only-on-develop", "").unwrap();
    world.git(&world.clone_of(APP), &["push", "origin", "develop"]).unwrap();
    world.set_repo(APP, "base_branch", "develop").unwrap();
    executable(&world.bin().join("shim"), &format!("'{}' \"$@\"\nexit $?", world.worker_program.display()));
    world.set("worker.binary", "shim").unwrap();
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    assert!(worker.cwd.join("only-on-develop").exists());
    assert_eq!(world.get("capacity")["capacity"]["ours"], 1);
    world.ok("cancel 1 --yes");
    assert!(!worker.is_alive());
}

#[test]
fn steps_run_until_they_have_all_succeeded_once() {
    let world = World::with_issues(1);
    let (clone, worktree) = (world.clone_of(APP), world.worktree_of(APP, 1));
    fs::write(clone.join(".env"), "KEY=1").unwrap();
    fs::create_dir(clone.join("data")).unwrap();
    world.set("hooks.post_create", json!([{"run": "touch global"}])).unwrap();
    let run = r#"echo ran >> "$HOME/runs"; test -e "$HOME/mended" || { echo no compiler; exit 7; }"#;
    world.set_repo(APP, "post_create", json!([{"copy": ".env"}, {"link": "data"}, {"run": run}])).unwrap();
    world.once();
    assert_says(&world.get("show 1")["failure"], &["7", "no compiler"]);
    assert!(world.workers().is_empty());

    fs::write(world.root().join("mended"), "").unwrap();
    world.ok("retry 1");
    world.once();
    assert_eq!(fs::read_to_string(worktree.join(".env")).unwrap(), "KEY=1");
    assert!(worktree.join("data").is_symlink() && !worktree.join("global").exists());
    world.ok("cancel 1 --yes");
    world.ok("restart 1");
    assert_eq!(fs::read_to_string(world.root().join("runs")).unwrap(), "ran\nran\n");
    assert_eq!(world.get("show 1")["blocked"]["verdict"], "recorded");

    world.ok("cancel 1 --yes");
    world.ok("reset 1 --yes");
    assert!(!worktree.exists() && clone.join("data").is_dir(), "unchanged copies and links are nobody's work");
}

#[test]
fn a_directory_or_a_branch_that_is_not_ours_is_never_taken() {
    let world = World::with_issues(2);
    world.set_repo(APP, "max_sessions", 2).unwrap();
    fs::create_dir_all(world.worktree_of(APP, 1)).unwrap();
    fs::write(world.worktree_of(APP, 1).join("mine"), "").unwrap();
    world.git(&world.clone_of(APP), &["branch", "robot-army/issue-2-task-2"]).unwrap();
    world.once();
    assert_eq!(column(&world.get("items")["items"], "state"), ["failed", "failed"]);
    world.ok("reset 1 --yes --force");
    world.ok("reset 2 --yes --force");
    assert!(world.worktree_of(APP, 1).join("mine").exists());
    world.git(&world.clone_of(APP), &["rev-parse", "--verify", "robot-army/issue-2-task-2"]).unwrap();
}

#[test]
fn a_pause_or_a_hold_during_preparation_sends_the_item_back() {
    for (stop, reason) in [("pause", "paused"), ("hold 1", "held")] {
        let world = World::with_issues(1);
        world.set("hooks.post_create", json!([{"run": format!("'{PROGRAM}' {stop}")}])).unwrap();
        world.once();
        assert_eq!(world.queue(), [format!("octo/app#1 {reason}")]);
        assert!(world.workers().is_empty());
    }
}

#[test]
fn a_launch_stuck_at_a_dialog_keeps_its_slot_until_it_is_answered() {
    let world = World::with_issues(1);
    world.set("daemon.confirm_timeout_seconds", 1).unwrap();
    world.set_repo(APP, "max_sessions", 2).unwrap();
    world.set_worker_mode(Mode::Dialog).unwrap();
    let _daemon = world.start_daemon().unwrap();
    world.until("the anomaly", || world.anomalies() == ["launch_unconfirmed"]);
    let status = world.get("status");
    assert_eq!(column(&status["items"], "state"), ["dispatching"]);
    assert_eq!((&status["items"][0]["activity"], &status["capacity"]["in_flight"]), (&json!("needs_you"), &json!(1)));
    world.open_issue(APP, "Second");
    world.ok("poll");
    world.until_queue(&["octo/app#2 preparation_failed"]);
    assert_says(world.first_detail(), &["robot-army attach 1"]);

    let stuck = world.worker(APP, 1).unwrap();
    world.set_worker_mode(Mode::Normal).unwrap();
    stuck.answer().unwrap();
    world.until_state(APP, 2, "active");
    assert_eq!(world.anomalies(), [""; 0]);
    world.until("the comment", || world.github.comments(APP, 1).len() == 1);
}

#[test]
fn one_blocker_fails_one_item_and_show_checks_it_afresh() {
    let world = World::with_issues(2);
    let clone = world.clone_of(APP);
    let blocked = || world.get("show 1")["blocked"].clone();
    world.set_trust(&clone, false).unwrap();
    world.once();
    world.once();
    assert_eq!(world.queue(), ["octo/app#2 not_onboarded"]);
    let failure = world.get("show 1")["failure"].as_str().unwrap().to_owned();
    assert_eq!(blocked(), json!({"verdict": "same", "text": format!("{failure} (checked now)")}));
    world.refuses("retry 1", &[&failure]);

    let moved = world.root().join("moved");
    fs::rename(&clone, &moved).unwrap();
    assert_eq!(blocked()["verdict"], "different");
    assert_eq!(world.anomalies(), [""; 0], "looking raises nothing");
    world.exits(3, "reset 1 --yes");
    assert_eq!(world.anomalies(), ["clone_moved"]);
    fs::rename(&moved, &clone).unwrap();

    fs::write(world.claude_dir().join(".claude.json"), "{").unwrap();
    assert_eq!(blocked()["verdict"], "unknown");
    assert!(!blocked().to_string().contains(&failure));
    world.set_trust(&clone, true).unwrap();
    assert_eq!(blocked(), json!({"verdict": "clear", "text": "nothing on this machine blocks it now"}));
    world.once();
    assert_eq!((&world.item(APP, 2)["state"], world.anomalies()), (&json!("active"), vec![]));
    world.ok("abandon 1");
    assert_eq!((&world.get("show 1")["failure"], &blocked()["verdict"]), (&json!(failure), &json!("recorded")));
}

#[test]
fn settings_that_run_code_start_nothing_until_they_are_approved() {
    let world = World::with_issues(1);
    world.push_upstream(APP, ".mcp.json", "{}");
    world.once();
    assert_says(&world.get("show 1")["failure"], &[".mcp.json", "onboard"]);
    world.refuses("retry 1", &[".mcp.json"]);
    assert_says(world.onboard(APP).unwrap().stderr, &[".mcp.json (changed)"]);
    world.ok("retry 1");
    world.once();
    assert_says(world.worker(APP, 1).unwrap().option("--settings").unwrap(), &["enableAllProjectMcpServers"]);
}
