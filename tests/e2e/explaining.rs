//! `why`, `what-if`, `snapshot`, `decide` and `replay`.

use std::fs;
use std::io::Read;

use robot_army::sandbox::{FakeGitHub, Fault, Ran, Sandbox};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::{APP, Kill, World, assert_says, column, entries, list};

#[test]
fn why_lists_every_gate_and_the_first_that_applies_is_the_one_in_status() {
    let (world, _) = World::running(1);
    world.open_issue(APP, "Queued");
    world.once();
    world.set("dispatch.wait_for_merge", true).unwrap();
    world.ok("hold 2");
    let why = world.get("why octo/app#2");
    let ranking = "paused held not_labelled outside_hours usage_limit over_budget capacity_unobservable global_cap \
                   repo_cap not_onboarded awaiting_merge off_column blocked_by preparation_failed";
    assert_eq!(column(&why["gates"], "reason").join(" "), ranking);
    let applying = json!(list(&why["gates"]).iter().filter(|gate| gate["applies"] == true).collect::<Vec<_>>());
    assert_eq!(column(&applying, "reason"), ["held", "global_cap", "repo_cap", "awaiting_merge"]);
    assert_eq!(applying[0]["detail"], world.first_detail());
    assert_says(world.ok("why 1").stdout, &["active", "robot-army attach 1", "robot-army cancel 1"]);
    assert_says(world.ok("why").stdout, &["held (1)", "no daemon"]);
}

#[test]
fn why_says_what_would_make_an_untracked_issue_tracked() {
    let world = World::with(&[APP]);
    let why = |issue: &str| world.ok(&format!("why {issue}")).stdout;
    assert_says(why("octo/lib#1"), &["robot-army onboard octo/lib"]);
    assert_says(why("octo/app#1"), &["not been polled"]);
    world.once();
    assert_says(why("octo/app#1"), &["add the label", Sandbox::LABEL]);
    world.github.fail(Fault::on("/issues").status(503));
    world.exits(1, "run --once");
    assert_says(why("octo/app#1"), &["failing", "503"]);
}

#[test]
fn what_if_tries_each_change_and_makes_none() {
    let (world, _) = World::running(1);
    (2..=3).for_each(|_| _ = world.open_issue(APP, "Queued"));
    world.once();
    let roomy =
        "[github]\nauthor = 'octo'\n[daemon]\nmax_concurrent_sessions = 9\n[repos.'octo/app']\nmax_sessions = 9";
    fs::write(world.root().join("roomy.toml"), roomy).unwrap();
    let starts = |flags: &str| world.get(&format!("what-if {flags}"))["starts"].clone();
    let before = (world.ok("log").stdout, world.github.requests().len(), world.queue());
    for (flags, expected) in [
        ("", json!([])),
        ("--finish 1", json!([2])),
        ("--finish 1 --set dispatch.wait_for_merge=true", json!([2])),
        ("--set daemon.max_concurrent_sessions=3", json!([])),
        ("--set daemon.max_concurrent_sessions=3 --set repos.octo/app.max_sessions=2", json!([2])),
        ("--with roomy.toml", json!([2, 3])),
        ("--with roomy.toml --hold 2", json!([3])),
        ("--with roomy.toml --hold-repo octo/app", json!([])),
        ("--with roomy.toml --pause", json!([])),
        ("--with roomy.toml --set github.label=other", json!([])),
    ] {
        assert_eq!(starts(flags), expected, "{flags}");
    }
    assert_says(world.ok("what-if --finish 1").stdout, &["1 item would start", "global_cap -> starts"]);
    assert_says(world.exits(2, "what-if --set dispatch.ordr=x").stderr, &["order"]);
    world.exits(2, "what-if --set daemon.max_concurrent_sessions=0");
    world.exits(2, "what-if --with missing.toml");
    world.refuses("what-if --hold 99", &["99"]);
    assert_eq!((world.ok("log").stdout, world.github.requests().len(), world.queue()), before);

    ["pause", "hold 2", "hold --repo octo/app"].iter().for_each(|line| _ = world.ok(line));
    assert_eq!(starts("--with roomy.toml --unpause --unhold-repo octo/app"), json!([3]));
    assert_eq!(starts("--with roomy.toml --unpause --unhold-repo octo/app --unhold 2"), json!([2, 3]));
}

#[test]
fn a_snapshot_holds_no_secret_and_is_decided_the_same_with_nothing_else() {
    let world = World::with_issues(1);
    world.github.open_issue(APP, "Second", "a private body", &[Sandbox::LABEL]);
    world.set_repo(APP, "env", json!({"KEY": "a private value"})).unwrap();
    world.poll_only();
    let snapshot = world.ok("snapshot").stdout;
    assert!(!snapshot.contains("private") && !snapshot.contains(FakeGitHub::TOKEN), "{snapshot}");

    let elsewhere = World::with(&[]);
    fs::remove_file(elsewhere.config_file()).unwrap();
    fs::remove_dir_all(elsewhere.state_dir()).unwrap();
    let decide = |input: &str| Ran::with_input(&mut elsewhere.command(&["decide", "--json"]), input).unwrap();
    assert_eq!(decide(&snapshot).json().unwrap()["queue"], world.get("status")["queue"]);
    fs::write(elsewhere.root().join("bug.json"), &snapshot).unwrap();
    assert_eq!(entries(&elsewhere.get("decide bug.json")), ["octo/app#1 next", "octo/app#2 repo_cap"]);
    assert!(!elsewhere.state_dir().exists());

    for bad in ["", "[]", &snapshot[..snapshot.len() / 2]] {
        assert_eq!(decide(bad).code, 2, "{bad}");
    }
    fs::File::create(elsewhere.root().join("huge.json")).unwrap().set_len((256 << 20) + 1).unwrap();
    assert_says(elsewhere.exits(2, "decide huge.json").stderr, &["256 MiB"]);
}

#[test]
fn replay_proves_the_recorded_passes_and_shows_what_another_policy_would_do() {
    let world = World::with_issues(2);
    (0..3).for_each(|_| _ = world.once());
    let replay = world.get("replay");
    assert_eq!((&replay["passes"], &replay["differing"]), (&json!(2), &json!(0)), "the third pass changed nothing");
    let other = world.get("replay --set dispatch.default_repo_max_sessions=2");
    assert_eq!(other["differing"], 2);
    assert_eq!(column(&other["differences"][0]["changes"], "id"), ["2"]);
    assert_eq!(world.get("replay --since 0s")["passes"], 0);
    assert_says(world.ok("snapshot --pass 1").stdout, &["Task 1"]);
}

#[test]
fn replay_fails_on_a_pass_that_was_decided_otherwise() {
    let world = World::with_issues(1);
    world.ok("pause");
    world.once();
    let recorded = format!("[[1,null]]\n{}", world.ok("snapshot --pass 1").stdout);
    let mut data = Vec::new();
    flate2::read::GzEncoder::new(recorded.as_bytes(), flate2::Compression::fast()).read_to_end(&mut data).unwrap();
    world.database().execute("UPDATE passes SET data = ?", [data]).unwrap();
    assert_says(world.exits(1, "replay").stdout, &["pass 1", "starts -> paused"]);
}

#[test]
fn the_load_is_unknown_from_a_killed_daemons_last_heartbeat_on() {
    let world = World::with(&[]);
    let samples = || {
        let sql = "SELECT group_concat(load IS NOT NULL, '' ORDER BY time) FROM samples";
        world.database().query_row(sql, [], |row| row.get::<_, Option<String>>(0)).unwrap().unwrap_or_default()
    };
    let daemon = world.start_daemon().unwrap();
    world.until("a sample", || samples() == "1");
    daemon.kill().unwrap();
    world.once();
    assert_eq!(samples(), "1010");
}

#[test]
fn recorded_passes_stay_under_their_bound_and_the_oldest_go_first() {
    let world = World::with(&[APP]);
    world.set("daemon.replay_max_mib", 1).unwrap();
    // Titles of hex digits compress to no less than half: over 150 KiB a pass.
    for number in 0..1200 {
        let digits = (0..4).map(|part| hex::encode(Sha256::digest(format!("{number} {part}"))));
        world.open_issue(APP, &digits.collect::<String>());
    }
    world.ok("hold --repo octo/app");
    let _daemon = world.start_daemon().unwrap();
    for (passes, line) in (1..=8).zip(["pause", "unpause"].iter().cycle()) {
        world.until("a pass", || world.logged("dispatch.pass").len() == passes);
        world.ok(line);
    }
    world.until("the last pass", || world.logged("dispatch.pass").len() == 9);
    let kept = world.get("replay")["passes"].as_u64().unwrap();
    assert!((2..=6).contains(&kept), "{kept}");
    world.refuses("snapshot --pass 1", &["no recorded pass"]);
    world.ok("snapshot --pass 9");
}
