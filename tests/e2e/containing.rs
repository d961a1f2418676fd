//! A session stays in its place: what it inherits, what ends with it, and what it survives.

use std::fs;

use robot_army::sandbox::{Ran, Signal, Worker};
use serde_json::json;

use crate::support::{APP, Kill, World, assert_says, executable};
use crate::terminal::Terminal;
use crate::tools::{PORTABLE, is_running, ps};

/// With one issue, whose worker is this script. In it, `agent` runs the stand-in.
fn wrapped(script: &str) -> World {
    let world = World::with_issues(1);
    let wrapper = world.bin().join("wrapper");
    executable(&wrapper, &format!("agent='{}'\n{script}", world.worker_program.display()));
    world.set("worker.binary", wrapper).unwrap();
    world
}

/// The pids in a file of the sandbox, once there are so many.
fn noted(world: &World, file: &str, count: usize) -> Vec<u32> {
    let read = || fs::read_to_string(world.root().join(file)).unwrap_or_default();
    world.until(&format!("{count} pids in {file}"), || read().lines().count() == count);
    read().lines().map(|pid| pid.parse().unwrap()).collect()
}

fn until_gone(world: &World, pids: &[u32]) {
    world.until(&format!("{pids:?} to end"), || pids.iter().all(|&pid| !is_running(pid)));
}

fn tmux(world: &World, args: &[&str]) -> String {
    Ran::of(world.tool("tmux").arg("-S").arg(world.tmux_socket()).args(args)).unwrap().success().unwrap().stdout
}

const SERVERS: &str = r#"
serve='echo $$ >> ~/servers; exec sleep 600'
nohup sh -c "$serve" >/dev/null 2>&1 &
setsid sh -c "$serve" &
(setsid sh -c "sh -c '$serve' &" &)
"#;

#[test]
fn what_a_session_started_ends_with_it_however_it_ends() {
    type Ending = fn(&World, &Worker);
    let endings: [Ending; 5] = [
        |_, worker| worker.exit(0).unwrap(),
        |_, worker| worker.kill().unwrap(),
        |world, _| drop(world.ok("cancel 1 --yes")),
        |world, worker| {
            worker.set_status("idle").unwrap();
            world.github.close(APP, 1);
            world.once();
        },
        |world, worker| {
            world.sh(&format!("kill -9 {}", ps(worker.pid(), "ppid").unwrap()), &[]);
            worker.wait_until_gone().unwrap();
            world.once();
        },
    ];
    for ending in endings {
        let world = wrapped(&format!("{SERVERS}exec \"$agent\" \"$@\""));
        world.set("daemon.retire_idle_seconds", 0).unwrap();
        world.once();
        let servers = noted(&world, "servers", 3);
        let users = world.start_own_session(&world.worktree_of(APP, 1)).unwrap();
        world.once();
        assert!(servers.iter().all(|&pid| is_running(pid)));
        ending(&world, &world.workers_of(APP, 1)[0]);
        until_gone(&world, &servers);
        assert!(users.is_alive());
    }
}

#[test]
fn a_leftover_that_has_no_mark_and_ignores_sigterm_ends_too() {
    let stubborn = r#"sh -c 'trap "" TERM; echo $$ > "$0"; exec sleep 600'"#;
    let orphans = format!("(env -i {stubborn} ~/orphan &)\n(env -i setsid {stubborn} ~/detached &)");
    let world = wrapped(&format!("{orphans}\nexec \"$agent\" \"$@\""));
    world.once();
    let (orphan, detached) = (noted(&world, "orphan", 1), noted(&world, "detached", 1));
    world.worker(APP, 1).unwrap().exit(0).unwrap();
    until_gone(&world, &orphan);
    if PORTABLE {
        // Without a subreaper, nothing ties it to the session any more.
        assert!(is_running(detached[0]));
        world.sh(&format!("kill -9 {}", detached[0]), &[]);
    }
    until_gone(&world, &detached);
}

#[test]
fn the_users_window_in_a_tmux_server_that_a_session_started_lives_on() {
    let window = "tmux -S ~/shared.sock -f /dev/null new-session -d";
    let world = wrapped(&format!("{window} 'echo $$ > ~/its; exec sleep 600'\nexec \"$agent\" \"$@\""));
    world.once();
    world.sh(&format!("{window} 'echo $$ > ~/mine; (setsid sleep 600 & echo $! >> ~/mine); exec sleep 600'"), &[]);
    let (its, mine) = (noted(&world, "its", 1), noted(&world, "mine", 2));
    world.ok("cancel 1 --yes");
    until_gone(&world, &its);
    assert!(mine.iter().all(|&pid| is_running(pid)));
}

#[test]
fn a_sessions_default_tmux_server_is_its_own_and_ends_with_it() {
    let window = "tmux -f /dev/null new-session -d";
    let world =
        wrapped(&format!("tmux kill-server\n{window} 'cd /; echo $$ > ~/its; exec sleep 600'\nexec \"$agent\" \"$@\""));
    let as_the_user = |script: &str| world.sh(&format!("export TMUX_TMPDIR=\"$1\"; {script}"), &[world.root()]);
    as_the_user(&format!("{window} 'echo $$ > ~/mine; exec sleep 600'"));
    Ran::of(world.command(&["run", "--once"]).env("TMUX_TMPDIR", world.root())).unwrap().success().unwrap();
    let (its, mine, worker) = (noted(&world, "its", 1), noted(&world, "mine", 1), world.worker(APP, 1).unwrap());
    worker.exit(0).unwrap();
    until_gone(&world, &its);
    world.until("its folder to go", || !fs::exists(&worker.env["TMUX_TMPDIR"]).unwrap());
    assert!(is_running(mine[0]));
    assert_eq!(as_the_user("tmux ls; tmux kill-server").stdout.lines().count(), 1);
}

#[test]
fn a_session_that_another_session_launched_outlives_it() {
    let inner = World::with_issues(1);
    let launch = format!(
        "HOME='{0}' TMPDIR='{0}/tmp' CLAUDE_CONFIG_DIR='{0}/.claude' '{1}' run --once </dev/null",
        inner.root().display(),
        crate::support::PROGRAM
    );
    let outer = wrapped(&format!("{launch}\nexec \"$agent\" \"$@\""));
    outer.once();
    let launched = inner.worker(APP, 1).unwrap();
    outer.end(&outer.worker(APP, 1).unwrap(), 0);
    outer.once();
    inner.once();
    assert!(launched.is_alive() && inner.item(APP, 1)["state"] == "active");
}

#[test]
fn an_agent_that_outlives_its_shim_is_the_session() {
    let world = wrapped(&format!("{SERVERS}exec 3<&0; \"$agent\" \"$@\" <&3 &"));
    world.once();
    let (worker, servers) = (world.worker(APP, 1).unwrap(), noted(&world, "servers", 3));
    world.once();
    assert!(world.item(APP, 1)["state"] == "active" && servers.iter().all(|&pid| is_running(pid)));
    world.end(&worker, 3);
    until_gone(&world, &servers);
    world.once();
    // Only a subreaper learns how an orphan exited. Without one, the shim's exit stands for it.
    assert_eq!(world.item(APP, 1)["state"], if PORTABLE { "awaiting_review" } else { "failed" });
}

#[test]
fn an_agent_that_dies_behind_a_wrapper_ends_its_session() {
    let world = wrapped("trap 'exit 0' TERM; \"$agent\" \"$@\"; sleep 600 & echo $! > ~/servers; wait");
    world.once();
    world.worker(APP, 1).unwrap().kill().unwrap();
    let servers = noted(&world, "servers", 1);
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "interrupted");
    until_gone(&world, &servers);
}

#[test]
fn a_wrapper_may_start_its_agent_again_and_tidy_up_after_it() {
    let world = wrapped("\"$agent\" \"$@\"; sleep 0.5; \"$agent\"; sleep 0.5; touch ~/tidied");
    world.once();
    world.worker(APP, 1).unwrap().kill().unwrap();
    world.once();
    let capacity = &world.get("capacity")["capacity"];
    assert!(capacity["total"] == 1 && capacity["ours"] == 1 && world.item(APP, 1)["state"] == "active");
    world.worker(APP, 1).unwrap().exit(0).unwrap();
    world.once();
    world.once();
    assert!(world.item(APP, 1)["state"] == "awaiting_review" && world.root().join("tidied").exists());
}

#[test]
fn a_stopped_session_goes_on() {
    for script in ["exec \"$agent\" \"$@\"", "\"$agent\" \"$@\"; exit"] {
        let world = wrapped(script);
        world.once();
        let worker = world.worker(APP, 1).unwrap();
        worker.signal(Signal::STOP);
        worker.set_status("idle").unwrap();
    }
    let suspends = "trap 'go=1' CONT; kill -TSTP 0; until [ \"$go\" ]; do sleep 0.01; done";
    let world = wrapped(&format!("{suspends}; exec \"$agent\" \"$@\""));
    world.once();
    assert_eq!(world.item(APP, 1)["state"], "active");
}

#[test]
fn a_session_and_its_steps_are_aimed_at_their_own_repository_and_at_no_tmux() {
    let world = World::with_issues(1);
    world.set_repo(APP, "post_create", json!([{"run": "env > ~/step"}])).unwrap();
    let inherited = ["TMUX", "TMUX_PANE", "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE"];
    let mut run = world.command(&["run", "--once"]);
    run.envs(inherited.map(|name| (name, world.root().join("elsewhere")))).env("GH_REPO", "stranger/app");
    Ran::of(&mut run).unwrap().success().unwrap();
    let worker = world.worker(APP, 1).unwrap();
    assert!(inherited.iter().all(|&name| !worker.env.contains_key(name)), "{:?}", worker.env);
    assert!(!fs::read_to_string(world.root().join("step")).unwrap().contains("elsewhere"));
    assert_eq!(worker.env["GH_REPO"], APP);

    world.set_repo(APP, "env", json!({"GH_REPO": "octo/fork"})).unwrap();
    world.ok("cancel 1 --yes");
    world.ok("restart 1");
    assert_eq!(world.worker(APP, 1).unwrap().env["GH_REPO"], "octo/fork");
}

#[test]
fn a_deleted_tmux_socket_is_made_again() {
    let (world, workers) = World::running(1);
    let server = tmux(&world, &["display", "-p", "#{pid}"]);
    fs::remove_file(world.tmux_socket()).unwrap();
    let terminal = Terminal::run(&world, &["attach", "1"]);
    terminal.until_shows("A stand-in for Claude Code");
    terminal.press(&["C-b", "d"]);
    terminal.until_shows("exit=0");

    fs::remove_file(world.tmux_socket()).unwrap();
    world.set("daemon.retire_idle_seconds", 0).unwrap();
    workers[0].set_status("idle").unwrap();
    world.github.close(APP, 1);
    world.once();
    assert!(!workers[0].is_alive());

    fs::remove_file(world.tmux_socket()).unwrap();
    world.open_issue(APP, "Next");
    world.once();
    assert_eq!(world.item(APP, 2)["state"], "active");
    assert_eq!(tmux(&world, &["display", "-p", "#{pid}"]), server);
    assert_eq!(tmux(&world, &["show", "-sv", "extended-keys"]), "on\n");
}

#[test]
fn the_scope_survives_an_out_of_memory_kill_where_systemd_takes_the_setting() {
    for (refusal, tries) in [("", vec![true]), ("case $* in *OOMPolicy*) exit 1; esac", vec![true, false])] {
        let world = World::with_issues(1);
        let script = format!("echo \"$*\" >> ~/scopes\n{refusal}\nuntil [ $1 = tmux ]; do shift; done; exec \"$@\"");
        executable(&world.bin().join("systemd-run"), &script);
        Ran::of(world.command(&["run", "--once"]).env("INVOCATION_ID", "1")).unwrap().success().unwrap();
        let scopes = fs::read_to_string(world.root().join("scopes")).unwrap();
        assert_eq!(Vec::from_iter(scopes.lines().map(|line| line.contains("OOMPolicy=continue"))), tries);
        assert_eq!(world.item(APP, 1)["state"], "active");
    }
}

#[test]
fn the_unit_holds_no_secret_and_says_which_it_left_out() {
    let world = World::with(&[]);
    world.set("github.token_file", ()).unwrap();
    world.set("github.token_env", "MY_GITHUB").unwrap();
    let secrets =
        [("http_proxy", "http://me:hunter2@127.0.0.1:9"), ("ANTHROPIC_API_KEY", "hunter2"), ("MY_GITHUB", "hunter2")];
    let mut install = world.command(&["service", "install"]);
    let said = Ran::of(install.envs(secrets).env("HTTPS_PROXY", "http://127.0.0.1:9")).unwrap().stdout;
    let unit = fs::read_to_string(world.root().join(".config/systemd/user/robot-army.service")).unwrap();
    let file = world.root().join(".config/robot-army/service.env").display().to_string();
    assert_says(&unit, &["\"HTTPS_PROXY=http://127.0.0.1:9\"", &format!("EnvironmentFile=-{file}\n")]);
    assert_says(&said, &["ANTHROPIC_API_KEY, MY_GITHUB, http_proxy", &file]);
    assert!(!(unit + &said).contains("hunter2"));
}

#[test]
fn a_locked_keyring_is_no_usage_error() {
    let world = World::with(&[]);
    world.set("github.token_file", ()).unwrap();
    executable(&world.bin().join("gh"), "echo 'no oauth token found for github.com' >&2; exit 1");
    world.exits(2, "run");
    assert_eq!(Ran::of(world.command(&["run"]).env("INVOCATION_ID", "1")).unwrap().code, 1);
    executable(&world.bin().join("gh"), "echo 'failed to unlock correct collection' >&2; exit 1");
    assert_says(world.exits(1, "run").stderr, &["keyring"]);
}

#[test]
fn no_limit_on_open_files_fails_an_item() {
    let mut started = Vec::new();
    for limit in 12..=40 {
        let world = World::with_issues(1);
        fs::write(world.clone_of(APP).join(".env"), "A=1").unwrap();
        world.set_repo(APP, "post_create", json!([{"copy": ".env"}, {"run": "true | cat"}])).unwrap();
        world.poll_only();
        let script = format!("ulimit -n {limit}; exec \"$0\" run --once");
        Ran::of(world.tool("sh").args(["-c", &script, crate::support::PROGRAM])).unwrap();
        let shown = world.get("show 1");
        assert_ne!(shown["item"]["state"], "failed", "at {limit}: {}", shown["failure"]);
        started.push(shown["item"]["state"] == "active");
        if started.ends_with(&[true]) {
            break;
        }
    }
    assert!(started.starts_with(&[false]) && started.ends_with(&[true]), "{started:?}");
}

#[test]
fn a_step_or_a_worker_that_meets_a_shortage_backs_off_and_leaves_no_lock_file() {
    let short = "echo 'sh: 1: Cannot fork' >&2; exit 2";
    let in_step = World::with_issues(1);
    in_step.set_repo(APP, "post_create", json!([{"run": short}])).unwrap();
    for world in [in_step, wrapped(short)] {
        world.once();
        assert_eq!(world.item(APP, 1)["state"], "ready");
        assert_says(&world.logged("launch.stopped")[0], &["Cannot fork"]);
        assert!(!world.state_dir().join("locks/item-1").exists());
    }
}

/// No other system lets one process lower another's limit. The portable code may run short sooner, as it counts the
/// sessions, and then gets to no launch.
#[test]
#[cfg(all(target_os = "linux", any(feature = "linux", not(feature = "portable"))))]
fn a_daemon_that_is_out_of_descriptors_backs_off() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let world = World::with_issues(1);
    world.ok("pause");
    let daemon = world.start_daemon().unwrap();
    world.until_queue(&["octo/app#1 paused"]);
    // That leaves room for the claim's lock, and not for all that a launch opens.
    let open = fs::read_dir(format!("/proc/{}/fd", daemon.pid())).unwrap().count() as u64 + 1;
    let limit = Rlimit { current: Some(open), maximum: Some(open) };
    prlimit(Pid::from_raw(daemon.pid() as i32), Resource::Nofile, limit).unwrap();
    world.ok("unpause");
    world.until_queue(&["octo/app#1 preparation_failed"]);
    assert!(!world.ok("log").stdout.contains("the process that was launching it ended"));
}
