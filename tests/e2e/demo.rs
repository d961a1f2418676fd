//! `robot-army demo`, run from a sandbox that stands for the user's machine.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use robot_army::sandbox::{Ran, Signal, wait_for};
use serde_json::Value;

use crate::support::{World, assert_says, column, list};

fn files_below(directory: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { [files_below(&path), vec![path]].concat() } else { vec![path] }).collect()
}

/// Every process of a demo has its directory in `HOME`.
#[track_caller]
fn assert_no_trace(world: &World) {
    let prefix = world.root().join("tmp/robot-army-demo-").display().to_string();
    assert!(!files_below(&world.root().join("tmp")).iter().any(|file| file.display().to_string().starts_with(&prefix)));
    let with_environments = if cfg!(target_os = "linux") { "axeww" } else { "-AEww" };
    let listed = std::process::Command::new("ps").arg(with_environments).output().unwrap().stdout;
    let listed = String::from_utf8_lossy(&listed);
    assert!(listed.contains("PATH=") && !listed.contains(&prefix), "a process is left");
}

#[test]
fn it_meets_the_six_ways_in_turn_mends_a_red_check_and_touches_nothing_of_the_users() {
    let world = World::with(&[]);
    world.start_own_session(world.root()).unwrap();
    for broken in [world.config_file(), world.root().join(".gitconfig"), world.root().join(".tmux.conf")] {
        fs::write(broken, "[not valid").unwrap();
    }
    let before = files_below(world.root());
    let mut demo = world.command(&["demo"]);
    demo.env("GH_TOKEN", "the-users-own").env("CLAUDECODE", "1").env("GIT_DIR", world.bin());
    demo.env("TMUX", format!("{},1,0", world.tmux_socket().display()));
    demo.env("XDG_STATE_HOME", world.bin()).env("HTTP_PROXY", world.github.url());
    let story = Ran::of(&mut demo).unwrap().success().unwrap().stdout;

    let ways = [
        "5 paused",
        "held (1)",
        "\n      not_labelled  ",
        "others     : 1",
        "#1 is awaiting_review and has not landed",
        "Change issue-1.md",
        "\n      off_column  ",
        "PR #4 checks_failed",
        "> A check failed on your pull request",
        "> expected 10.80, got 10.79",
        "PR #4 ready",
        "each is decided as it was then",
        "$ robot-army report",
        "1 to answer, 1 to merge",
        "Bash: npm run migrate",
        "Landed (2)",
    ];
    let at = ways.map(|way| story.find(way));
    assert!(at[0].is_some() && at.is_sorted() && !story.contains('\u{1b}'), "{story}");
    assert_eq!((files_below(world.root()), world.github.requests().len()), (before, 0));
    assert_no_trace(&world);
}

#[test]
fn kept_it_answers_any_command_and_stays_lively_until_interrupted() {
    let world = World::with(&[]);
    let mut demo = world.spawn(&mut world.command(&["demo", "--keep", "--json"])).unwrap();
    // The story comes first, which on a busy machine may outlast one wait.
    let mut printed = || {
        wait_for("the document", || {
            serde_json::from_str(&demo.stdout()).ok().or_else(|| (!demo.is_running()).then_some(Value::Null))
        })
    };
    let document = printed().or_else(|_| printed()).unwrap();
    assert_eq!(document["schema"], 1, "{}", demo.stderr());
    assert!(column(&document["story"], "command").contains(&"robot-army status".to_owned()));
    assert_says(&document["kept"]["web"], &["http://127.0.0.1:", "?token="]);

    let config = document["kept"]["config"].as_str().unwrap();
    let status = || world.json(&["status", "--config", config]).unwrap();
    let items = status()["items"].clone();
    assert!(column(&items, "state").contains(&"failed".to_owned()));
    let waiting = list(&items).iter().find(|item| item["activity"] == "needs_you").unwrap()["id"].to_string();
    let request = || world.json(&["show", &waiting, "--config", config]).unwrap()["request"].take();
    world.json(&["allow", &waiting, "--request", request()["id"].as_str().unwrap(), "--config", config]).unwrap();
    assert_eq!(request(), Value::Null);
    world.json(&["cancel", &waiting, "--yes", "--config", config]).unwrap();
    world.json(&["resume", &waiting, "--force", "--config", config]).unwrap();
    assert_eq!(files_below(&world.claude_dir().join("sessions")), [""; 0].map(PathBuf::from));
    let pulls = || {
        let items = world.json(&["items", "--all", "--config", config]).unwrap();
        list(&items["items"]).iter().filter(|item| !item["pull_request"].is_null()).cloned().collect::<Vec<_>>()
    };
    // The story leaves three: two that are merged, and one that it mended.
    world.until("a new pull request", || pulls().len() > 3);
    world.until("the story's last pull request to be merged", || {
        pulls().iter().any(|item| item["repo"] == "octo/shop" && item["issue"] == 2 && item["state"] == "done")
    });
    world.until("another red check to be mended", || {
        pulls().iter().any(|item| item["feedback"]["rounds"] == 1 && item["pull_request"]["standing"] == "ready")
    });

    demo.signal(Signal::INT);
    assert_eq!(demo.wait().unwrap().code, 0);
    assert_no_trace(&world);
}

#[test]
fn a_signal_or_a_closed_pipe_ends_it_early_and_leaves_nothing() {
    let world = World::with(&[]);
    let demo = world.spawn(&mut world.command(&["demo", "--keep"])).unwrap();
    world.until("sessions to be running", || demo.stdout().contains("3 of 6"));
    assert_eq!(demo.stop().unwrap().code, 0);
    assert_no_trace(&world);

    let mut demo = world.command(&["demo", "--keep"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(demo.stdout.take());
    assert_eq!(demo.wait().unwrap().code(), Some(0));
    assert_no_trace(&world);
}

#[test]
fn a_missing_program_is_named_with_its_fix() {
    let world = World::with(&[]);
    for missing in ["git", "tmux"] {
        let ran = Ran::of(world.command(&["demo"]).env("PATH", world.bin())).unwrap();
        assert_eq!((ran.code, ran.stdout.as_str()), (1, ""));
        assert_says(ran.stderr, &[&format!("{missing} is not on PATH"), "install"]);
        symlink(which::which(missing).unwrap(), world.bin().join(missing)).unwrap();
    }
}
