//! `init`, `onboard`, `doctor`, the service, and what every command has in common.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Stdio;

use robot_army::sandbox::{FakeGitHub, Ran, Signal};
use serde_json::{Value, json};

use crate::support::{APP, World, assert_says, column, list};

/// Each check that is not `ok`, as `status name: detail`.
pub fn complaints(world: &World, code: i32) -> Vec<String> {
    let report = world.exits(code, "doctor --json").json().unwrap();
    let text = |check: &Value| {
        let [status, name, detail] = ["status", "name", "detail"].map(|key| check[key].as_str().unwrap());
        format!("{status} {name}: {detail}")
    };
    list(&report["checks"]).iter().filter(|check| check["status"] != "ok").map(text).collect()
}

#[test]
fn init_is_all_the_setting_up_and_never_overwrites() {
    let world = World::with(&[]);
    let clone = world.add_repo(APP).unwrap();
    world.open_issue(APP, "First");
    world.start_own_session(world.root()).unwrap();
    fs::remove_file(world.config_file()).unwrap();
    assert_says(world.exits(2, "status").stderr, &["robot-army init"]);
    let init = |directory, flags: &[&str]| {
        let mut command = world.command(&["init", "--api-base", &world.github.url()]);
        command.arg("--worker").arg(&world.worker_program).args(flags);
        Ran::of(command.current_dir(directory).env("GH_TOKEN", FakeGitHub::TOKEN)).unwrap()
    };
    assert_eq!((init(world.root(), &["--yes"]).code, init(&clone, &[]).code), (3, 3));
    assert!(!world.config_file().exists(), "a refusal changes nothing");

    assert_says(init(&clone, &["--yes"]).success().unwrap().stderr, &["1 issue would start"]);
    let written = fs::read_to_string(world.config_file()).unwrap();
    assert_says(&written, &["author = \"octo\"", "max_concurrent_sessions = 3", "# "]);
    assert!(!written.contains(FakeGitHub::TOKEN));
    Ran::of(world.command(&["run", "--once"]).env("GITHUB_TOKEN", FakeGitHub::TOKEN)).unwrap().success().unwrap();
    world.worker(APP, 1).unwrap();
    assert_eq!(fs::metadata(world.state_dir()).unwrap().permissions().mode() & 0o777, 0o700);

    world.set_trust(&clone, false).unwrap();
    assert_eq!(init(&clone, &["--yes"]).code, 4, "it exits as its doctor does");
    assert_eq!(fs::read_to_string(world.config_file()).unwrap(), written);
}

#[test]
fn onboarding_shows_what_it_found_and_reaches_a_running_daemon() {
    let world = World::with(&[]);
    let (clone, other) = (world.add_repo(APP).unwrap(), world.add_repo("octo/lib").unwrap());
    world.set("daemon.poll_seconds", 3600).unwrap();
    (1..=2).for_each(|_| _ = world.open_issue(APP, "Task"));
    world.refuses("onboard octo/typo --yes", &["not found"]);
    ["octo/missing", "stranger/lib"].iter().for_each(|repo| _ = world.github.add_repo(repo));
    world.refuses("onboard octo/missing --yes", &["no clone"]);
    world.refuses("onboard stranger/lib --yes", &["not a clone of stranger/lib"]);
    world.set_trust(&clone, false).unwrap();
    world.refuses("onboard octo/app", &["2 issues would start", "trust", "--yes"]);
    assert!(list(&world.get("repos")["repos"]).is_empty());

    world.set_trust(&clone, true).unwrap();
    let _daemon = world.start_daemon().unwrap();
    world.ok("onboard OCTO/App --hold --yes");
    world.until_queue(&["octo/app#1 held", "octo/app#2 held"]);
    Ran::of(world.command(&["onboard", "--yes"]).current_dir(other)).unwrap().success().unwrap();
    assert_eq!(column(&world.get("repos")["repos"], "repo"), [APP, "octo/lib"]);
    world.ok("unhold --repo octo/app");
    world.until_state(APP, 1, "active");
}

#[test]
fn offboarding_stops_new_work_and_follows_the_rest_to_its_end() {
    let world = World::with_issues(2);
    world.once();
    world.ok("offboard octo/app");
    world.refuses("offboard octo/typo", &["octo/typo"]);
    world.open_issue(APP, "Never found");
    world.end(&world.worker(APP, 1).unwrap(), 0);
    world.github.close(APP, 1);
    world.once();
    assert_eq!(column(&world.get("items --all")["items"], "state"), ["done", "ready"]);
    assert_eq!(world.queue(), ["octo/app#2 not_onboarded"]);
    assert_says(world.first_detail(), &["robot-army onboard"]);
    assert!(world.worktree_of(APP, 1).exists());
    world.onboard(APP).unwrap();
    assert_eq!(world.queue(), ["octo/app#2 next"]);
}

#[test]
fn doctor_gives_a_fix_for_each_thing_that_would_stop_a_launch() {
    let world = World::with(&[APP]);
    assert_eq!(complaints(&world, 0), [""; 0]);
    world.set("github.label", "new").unwrap();
    world.github.set_scopes(Some(&["repo"]));
    assert_says(complaints(&world, 0).join("\n"), &["warn octo/app label", "create it", "warn token", "read:project"]);

    fs::write(world.claude_dir().join(".claude.json"), "{}").unwrap();
    world.set("worker.binary", "no-such-worker").unwrap();
    world.set("worker.permission_mode", "bypassPermissions").unwrap();
    world.github.set_token("another");
    let expected =
        ["fail worker", "first-run", "skipDangerousModePermissionPrompt", "fail octo/app clone", "fail token"];
    assert_says(complaints(&world, 4).join("\n"), &expected);
    world.set("daemon.pol_seconds", 5).unwrap();
    assert_says(complaints(&world, 4).join("\n"), &["fail configuration", "poll_seconds"]);
}

#[test]
fn run_needs_only_the_programs_of_its_effect_level() {
    let world = World::with_issues(1);
    symlink(which::which("git").unwrap(), world.bin().join("git")).unwrap();
    let run = |level| Ran::of(world.command(&["run", "--once", "--effect-level", level]).env("PATH", world.bin()));
    let refusal = run("live").unwrap();
    assert_eq!(refusal.code, 1);
    assert_says(refusal.stderr, &["tmux", "install"]);
    run("local").unwrap().success().unwrap();
}

#[test]
fn there_is_one_daemon_and_stopping_it_leaves_the_sessions() {
    let world = World::with_issues(1);
    world.exits(4, "health");
    world.refuses("poll", &["no daemon"]);
    let mut daemon = world.start_daemon().unwrap();
    world.until("the comment", || world.logged("github.comment").len() == 1);
    world.ok("health");
    world.refuses("run --once", &[&daemon.pid().to_string()]);
    let heartbeat = world.heartbeat().unwrap();
    assert_eq!(heartbeat["registry"], json!(world.claude_dir().join("sessions")));
    assert!(heartbeat["policy"].is_object() && !heartbeat.to_string().contains(FakeGitHub::TOKEN));

    let log = world.ok("log").stdout;
    for _ in 0..2 {
        let requests = world.github.requests().len();
        world.ok("poll");
        world.until("a poll", || world.github.requests().len() > requests);
    }
    assert_eq!(world.ok("log").stdout, log, "an idle daemon writes no records");

    daemon.signal(Signal::INT);
    let ran = daemon.wait().unwrap();
    assert_eq!((ran.code, ran.stdout.as_str()), (0, ""));
    assert_says(ran.stderr, &["session.started"]);
    assert!(world.worker(APP, 1).unwrap().is_alive());
    world.exits(4, "health");
}

#[test]
fn the_log_is_filtered_by_item_and_age_and_can_be_followed() {
    let world = World::with_issues(2);
    world.poll_only();
    let follower = world.spawn(&mut world.command(&["log", "--follow", "--json", "--item", "octo/app#2"])).unwrap();
    world.ok("hold 1");
    world.ok("hold 2");
    world.until("the new record", || follower.stdout().contains("item.hold") && follower.stdout().ends_with('\n'));
    let records: Vec<Value> = follower.stdout().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(column(&json!(records), "item"), ["2", "2"]);
    assert_eq!(column(&json!(records), "source"), ["daemon", "cli"]);
    assert_eq!(world.ok("log --since 1h").stdout, world.ok("log").stdout);
    assert_eq!(world.ok("log --since 0s").stdout, "");
    world.exits(2, "log --since yesterday");
}

#[test]
fn the_unit_records_its_environment_and_satisfies_systemd() {
    let world = World::with(&[]);
    world.set("github.token_file", ()).unwrap();
    assert_says(world.ok("service install").stdout, &["token", "SSH agent", "linger"]);
    let file = world.root().join(".config/systemd/user/robot-army.service");
    let claude = format!("CLAUDE_CONFIG_DIR={}", world.claude_dir().display());
    assert_says(fs::read_to_string(&file).unwrap(), &["KillMode=process", "Environment=\"PATH=", &claude]);
    if !crate::tools::skipped_without("systemd-analyze", which::which("systemd-analyze").is_ok()) {
        let mut verify = world.tool("systemd-analyze");
        verify.args(["--user", "verify"]).arg(&file).env("XDG_RUNTIME_DIR", world.root().join("tmp"));
        let remarks = Ran::of(&mut verify).unwrap().success().unwrap().stderr;
        assert!(!remarks.contains("robot-army.service"), "{remarks}");
    }
}

#[test]
fn completions_and_the_example_need_no_configuration() {
    let world = World::with(&[]);
    fs::remove_file(world.config_file()).unwrap();
    for shell in ["bash", "zsh", "fish"] {
        assert_says(world.ok(&format!("completions {shell}")).stdout, &["purge-simulated", "effect-level"]);
    }
    world.exits(2, "completions cmd");
    fs::write(world.root().join("example.toml"), world.ok("example-config").stdout).unwrap();
    assert_eq!(world.get("capacity --config example.toml")["capacity"]["cap"], 2);
}

#[test]
fn every_document_has_its_keys_with_no_token_no_request_and_no_reader() {
    let (world, _) = World::running(1);
    world.open_issue(APP, "Queued");
    world.once();
    fs::remove_file(world.root().join("token")).unwrap();
    let requests = world.github.requests().len();
    let item = "id repo issue title state simulated kept branch worktree activity";
    let documents = [
        ("hold 2", "", ""),
        ("status", "", "daemon paused capacity queue items boards anomalies notices"),
        ("status", "/items/0", item),
        ("status", "/queue/0", "position id repo issue title reason detail"),
        ("status", "/boards/0", "repo governs project column read_at problem"),
        ("status", "/capacity", "observation total cap configured_cap ours kept others simulated in_flight"),
        ("capacity", "", "capacity order paused reasons notices repos"),
        ("capacity", "/repos/0", "repo sessions kept max_sessions max_sessions_source wait_for_merge_source"),
        ("items", "/items/1", item),
        ("holds", "/holds/0", "item repo since"),
        ("anomalies", "", "anomalies"),
        ("show 2", "", "item failure blocked actions sessions pull_requests"),
        ("why 2", "/gates/0", "reason applies detail"),
        ("what-if", "", "queue starts changes"),
        ("replay", "", "passes differing differences"),
        ("repos", "", "repos"),
        ("cleanup", "", ""),
        ("keep 1", "", ""),
        ("cancel 1 --yes", "", ""),
    ];
    for (command, pointer, keys) in documents {
        let document = world.get(command);
        assert_eq!(document["schema"], 1, "{command}");
        for key in keys.split_whitespace() {
            assert!(document.pointer(&format!("{pointer}/{key}")).is_some(), "{command} lacks {pointer}/{key}");
        }
    }
    for command in ["status", "log", "snapshot", "example-config"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = world.command(&[command]).stdin(Stdio::null()).stdout(writer).output().unwrap();
        assert_eq!((ran.status.code(), ran.stderr), (Some(0), vec![]), "{command}");
    }
    assert_eq!(world.github.requests().len(), requests);
}

#[test]
fn on_a_mac_missing_programs_come_from_homebrew_once_xcodes_tools_are_there() {
    let world = World::with(&[]);
    let fake = |name: &str, script: &str| crate::support::executable(&world.bin().join(name), script);
    fake("uname", "echo Darwin");
    fake("id", "echo 501");
    fake("brew", r#"echo "brew $*""#);
    let ensure = || {
        let mut ensure = world.tool(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/ensure"));
        Ran::of(ensure.args(["tmux", "faketime", "npm", "systemd-analyze"]).env("PATH", world.bin())).unwrap()
    };
    fake("xcode-select", r#"[ "$1" = --install ] && echo asked"#);
    let refused = ensure();
    assert_eq!((refused.code, refused.stdout.as_str()), (1, "asked\n"));
    fake("xcode-select", "true");
    assert_eq!(ensure().success().unwrap().stdout, "brew install tmux libfaketime node\n");
}
