//! Changing the configuration while the daemon runs, and breaking it.

use std::fs;

use robot_army::sandbox::{Fault, Signal};
use serde_json::json;

use crate::support::{APP, World, assert_says, entries, list};
use crate::terminal::Terminal;
use crate::web::{Web, controls};

const LIB: &str = "octo/lib";
const CAP: &str = "daemon.max_concurrent_sessions";

/// Under a cap of one, with an issue in each of two repositories.
fn crowded() -> World {
    let world = World::with(&[APP, LIB]);
    world.set(CAP, 1).unwrap();
    world.open_issue(APP, "First");
    world.once();
    world.open_issue(LIB, "Second");
    world
}

#[test]
fn a_reload_shows_what_would_start_asks_and_then_starts_it() {
    let world = crowded();
    world.refuses("reload --yes", &["no daemon"]);
    let _daemon = world.start_daemon().unwrap();
    world.until_queue(&["octo/lib#1 global_cap"]);
    assert_says(world.ok("reload").stdout, &["nothing to reload"]);
    world.set(CAP, 2).unwrap();
    assert_says(world.exits(3, "reload").stdout, &[CAP, "1 item would start", "octo/lib#1"]);
    assert_eq!(world.queue(), ["octo/lib#1 global_cap"]);

    let done = world.get("reload --yes");
    assert_eq!((&done["changed"], entries(&done)), (&json!([CAP]), vec!["octo/lib#1 next".to_owned()]));
    assert_eq!((&world.heartbeat().unwrap()["max_concurrent_sessions"], &*world.notices()), (&json!(2), "[]"));
    world.until_state(LIB, 1, "active");
}

#[test]
fn an_edit_made_after_the_preview_is_not_applied() {
    let world = crowded();
    let _daemon = world.start_daemon().unwrap();
    world.set("daemon.poll_seconds", 30).unwrap();
    let terminal = Terminal::run(&world, &["reload"]);
    terminal.until_shows("[y/N]");
    world.set(CAP, 2).unwrap();
    terminal.press(&["y", "Enter"]);
    terminal.until_shows("exit=3");
    assert_says(world.notices(), &["daemon.poll_seconds", "SESSION CAP MISMATCH"]);
}

#[test]
fn any_key_is_named_and_no_secret_is_published() {
    let world = World::with(&[APP]);
    let write = |secret: &str| {
        world.set("notifications.webhook_url", format!("{}/{secret}", world.github.url())).unwrap();
        world.set("notifications.command", ["true", secret]).unwrap();
        world.set("hooks.post_create", json!([{"run": format!("true {secret}")}])).unwrap();
        world.set("worker.args", [secret]).unwrap();
        world.set_repo(APP, "env", json!({"KEY": secret})).unwrap();
    };
    write("hunter-one");
    let _daemon = world.start_daemon().unwrap();
    write("hunter-two");
    let keys = ["webhook_url", "notifications.command", "hooks.post_create", "worker.args", r#"octo/app\".env"#];
    assert_says(world.notices(), &keys);
    let said = [world.notices(), world.ok("reload --yes").stdout, world.ok("log").stdout];
    let kept =
        ["heartbeat.json", "settings.json"].map(|file| fs::read_to_string(world.state_dir().join(file)).unwrap());
    said.iter().chain(&kept).for_each(|text| assert!(!text.contains("hunter"), "{text}"));
    assert_eq!(world.notices(), "[]");
}

#[test]
fn sighup_ends_the_back_off_of_a_mended_hook_and_survives_a_bad_file() {
    let world = World::with_issues(3);
    world.set("hooks.post_create", json!([{"run": "exit 1"}])).unwrap();
    let mut daemon = world.start_daemon().unwrap();
    world.until_queue(&["octo/app#3 preparation_failed"]);
    world.set(CAP, 3).unwrap();
    assert_eq!(entries(&world.get("reload --yes")), ["octo/app#3 preparation_failed"]);
    assert_eq!(world.queue(), ["octo/app#3 preparation_failed"]);

    world.set("hooks.post_create", "true").unwrap();
    daemon.signal(Signal::HUP);
    world.until("the refusal", || world.logged("daemon.reload").iter().any(|record| record["outcome"] == "failed"));
    world.set("hooks.post_create", json!([{"run": "true"}])).unwrap();
    assert_says(world.exits(3, "reload").stdout, &["preparation_failed -> starts"]);
    daemon.signal(Signal::HUP);
    world.until_state(APP, 3, "active");
}

#[test]
fn the_parts_built_at_start_take_the_new_settings() {
    let world = World::with_issues(1);
    let (right, wrong) = (world.root().join("token"), world.root().join("wrong"));
    fs::write(&wrong, "wrong").unwrap();
    world.set("github.token_file", &wrong).unwrap();
    world.set("daemon.poll_seconds", 3600).unwrap();
    let _daemon = world.start_daemon().unwrap();
    world.until("a poll to fail", || world.notices().contains("polling"));

    world.set("github.token_file", world.root().join("missing")).unwrap();
    assert_says(world.exits(2, "reload --yes").stderr, &["keeps its settings", "missing"]);
    world.github.fail(Fault::on("POST /hook").status(200));
    world.set("github.token_file", right).unwrap();
    world.set("daemon.poll_seconds", 1).unwrap();
    world.set("notifications.webhook_url", format!("{}/hook", world.github.url())).unwrap();
    world.set("notifications.events", ["dispatch"]).unwrap();
    world.ok("reload --yes");
    world.until("the notification", || world.logged("notify").iter().any(|record| record["outcome"] == "ok"));
    world.open_issue(APP, "Found by the next poll");
    world.until_state(APP, 2, "ready");
}

#[test]
fn the_preview_of_another_label_says_that_it_cannot_know_what_would_start() {
    let world = World::with(&[APP]);
    let _daemon = world.start_daemon().unwrap();
    world.set("daemon.poll_seconds", 30).unwrap();
    assert_eq!(world.get("reload --yes")["takes_other_issues"], false);
    world.set("github.label", "other").unwrap();
    assert_says(world.exits(3, "reload").stdout, &["already tracked"]);
    assert_says(Web::start(&world).page("/reload"), &["already tracked"]);
}

#[test]
fn another_token_does_not_wait_for_the_rate_limit_of_the_last() {
    let world = World::with(&[APP]);
    let _daemon = world.start_daemon().unwrap();
    for (issue, file) in [(1, "token"), (2, "elsewhere")] {
        world.github.fail(Fault::on("").answer(429, &[("retry-after", "3000")], "{}"));
        world.until("the limit", || world.ok("poll").code == 0 && world.notices().contains("REST rate limit"));
        world.github.clear_faults();
        world.open_issue(APP, "Waits for the limit");
        let (file, token) = (world.root().join(file), format!("token-{issue}"));
        world.github.set_token(&token);
        fs::write(&file, token).unwrap();
        world.set("github.token_file", file).unwrap();
        world.ok("reload --yes");
        world.until("the issue", || world.ok("poll").code == 0 && list(&world.get("items")["items"]).len() == issue);
    }
}

#[test]
fn what_needs_a_restart_is_named_and_the_rest_is_applied() {
    let world = World::with(&[APP]);
    let _daemon = world.start_daemon().unwrap();
    world.set("paths.state_dir", world.root().join("elsewhere")).unwrap();
    world.set("daemon.effect_level", "plan").unwrap();
    world.set("github.api_base", "http://127.0.0.1:9").unwrap();
    world.set(CAP, 5).unwrap();
    let done = world.get("reload --yes");
    assert_eq!(done["needs_restart"], json!(["daemon.effect_level", "github.api_base", "paths.state_dir"]));
    let status = world.get("status");
    assert_eq!((&status["capacity"]["cap"], &status["daemon"]["effect_level"]), (&json!(5), &json!("live")));
    assert_says(&status["notices"], &["github.api_base, paths.state_dir; that needs a restart", "effect_level"]);
    assert_says(world.run(&["doctor", "--json"]).unwrap().stdout, &["until it is restarted"]);
    world.open_issue(APP, "Still on the same forge");
    world.ok("poll");
    world.until_state(APP, 1, "active");
    world.refuses("run", &["already running"]);

    world.set("github", json!(null)).unwrap();
    world.set("gitea", json!({"author": "other", "api_base": "http://127.0.0.1:9/api/v1"})).unwrap();
    let done = world.get("reload --yes");
    assert_eq!(done["changed"], json!([]));
    assert_says(&done["needs_restart"], &["gitea.api_base", "github.author"]);
    world.ok("pause");
}

#[test]
fn a_broken_or_missing_file_leaves_the_brakes_on_a_state_directory_of_its_own() {
    let world = World::with(&[]);
    world.set("paths.state_dir", world.root().join("custom")).unwrap();
    world.set(CAP, 7).unwrap();
    world.add_repo(APP).unwrap();
    world.onboard(APP).unwrap();
    world.open_issue(APP, "Runaway");
    let daemon = world.spawn(&mut world.command(&["run"])).unwrap();
    world.until_state(APP, 1, "active");
    fs::write(world.config_file(), "[paths\n").unwrap();

    assert_says(world.ok("pause").stderr, &["config.toml:1"]);
    for line in ["health", "hold --repo octo/app", "cancel 1 --yes"] {
        world.ok(line);
    }
    for line in ["reload --yes", "restart 1 --force", "onboard octo/app --yes", "run"] {
        world.exits(2, line);
    }
    assert_says(world.ok("status").stdout, &["has 1 problem\n          /"]);
    let (status, web) = (world.get("status"), Web::start(&world));
    assert_eq!((&status["paused"], &status["capacity"]["cap"]), (&json!(true), &json!(7)));
    assert_says(&status["notices"], &["config.toml:1"]);
    assert_eq!(web.json("/queue.json")["notices"], status["notices"]);
    web.post("/unpause", "").is(303);

    fs::remove_file(world.config_file()).unwrap();
    assert_says(world.notices(), &["there is no configuration"]);
    daemon.stop().unwrap();
    world.exits(2, "status");
}

#[test]
fn the_web_reads_the_file_as_it_is_and_reloads_what_it_previewed() {
    let world = crowded();
    world.set("worker.permission_mode", "bypassPermissions").unwrap();
    let (_daemon, web) = (world.start_daemon().unwrap(), Web::start(&world));
    world.until_queue(&["octo/lib#1 global_cap"]);
    assert!(!web.page("/queue").contains("action=\"/reload\""));
    world.set(CAP, 2).unwrap();
    assert_says(web.page("/queue"), &["SESSION CAP MISMATCH", "action=\"/reload\""]);
    let page = web.page("/reload");
    assert_says(&page, &[CAP, "1 item would start", "octo/lib#1"]);
    assert!(controls(&page).contains(&"/reload"));

    let form = || format!("fingerprint={}", web.json("/reload.json")["fingerprint"].as_str().unwrap());
    let stale = form();
    world.set("worker.permission_mode", "manual").unwrap();
    web.post("/reload", &stale).is(409);
    web.post("/reload", &form()).is(303);
    world.until_state(LIB, 1, "active");

    world.set("worker.permission_mode", "plan").unwrap();
    world.ok("cancel 1 --yes");
    web.post("/item/1/restart", "").is(303);
    let workers = [LIB, APP].map(|repo| world.worker(repo, 1).unwrap());
    assert_eq!(workers.each_ref().map(|worker| worker.option("--permission-mode")), [Some("manual"), Some("plan")]);
}

#[test]
fn sighup_reloads_in_a_terminal_and_stops_the_daemon_when_that_closes() {
    let world = World::with(&[APP]);
    let terminal = Terminal::run(&world, &["run"]);
    world.until("the heartbeat", || world.heartbeat().is_some());
    world.sh(&format!("kill -HUP {}", world.heartbeat().unwrap()["pid"]), &[]);
    terminal.until_shows("daemon.reload");
    terminal.close();
    world.until("a clean stop", || world.logged("daemon.stop").len() == 1);
}

#[test]
fn a_daemon_that_writes_to_a_file_stops_with_its_terminal_too() {
    let world = World::with(&[APP]);
    let terminal = Terminal::shell(&world, world.root(), r#""$0" run >said 2>&1 </dev/null; true"#, &[]);
    world.until("the heartbeat", || world.heartbeat().is_some());
    terminal.close();
    world.until("a clean stop", || world.logged("daemon.stop").len() == 1);
}

#[test]
fn under_nohup_it_outlives_its_terminal_and_the_first_sighup_after_that_reloads() {
    // Only a job in the foreground is signalled when the terminal goes.
    for script in [r#"nohup "$0" run >said 2>&1; true"#, r#"set -m; nohup "$0" run >said 2>&1 & sleep 600"#] {
        let world = World::with(&[APP]);
        let terminal = Terminal::shell(&world, world.root(), script, &[]);
        world.until("the heartbeat", || world.heartbeat().is_some());
        terminal.close();
        world.until("it to go on", || fs::read_to_string(world.root().join("said")).unwrap().contains("has gone"));
        assert!(world.logged("daemon.reload").is_empty());
        world.sh(&format!("kill -HUP {}", world.heartbeat().unwrap()["pid"]), &[]);
        world.until("the reload", || world.logged("daemon.reload").len() == 1);
    }
}

#[test]
fn a_launch_under_way_begins_again_only_if_its_own_settings_change() {
    let world = World::with_issues(1);
    let (began, gate) = (world.root().join("began"), world.root().join("gate"));
    let step = format!("echo >> {}; until [ -e {} ]; do sleep 0.05; done", began.display(), gate.display());
    world.set("hooks.post_create", json!([{"run": step}])).unwrap();
    world.set("worker.permission_mode", "bypassPermissions").unwrap();
    let _daemon = world.start_daemon().unwrap();
    let runs = || fs::read(&began).unwrap_or_default().len();
    world.until("the step", || runs() == 1);
    world.set(CAP, 5).unwrap();
    world.set_repo(LIB, "model", "other").unwrap();
    world.ok("reload --yes");
    world.set("worker.permission_mode", "manual").unwrap();
    world.ok("reload --yes");
    world.until("the step again", || runs() == 2);
    fs::write(gate, "").unwrap();
    world.until_state(APP, 1, "active");
    assert_eq!(world.worker(APP, 1).unwrap().option("--permission-mode"), Some("manual"));
    assert_eq!(world.logged("launch.stopped").len(), 1);
}
