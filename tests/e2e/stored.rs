//! The databases in `tests/fixtures`, which every later release must open whole, and how a new one is made.

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Fault, Mode, Order, Worker};
use serde_json::{Value, json};

use crate::support::{APP, Kill, World, assert_says, list};
use crate::usage;

const FOLLOWED: &str = "octo/followed";

fn fixture(format: u32) -> PathBuf {
    format!("{}/tests/fixtures/state-v{format}.db", env!("CARGO_MANIFEST_DIR")).into()
}

#[test]
fn format_1_is_shown_replayed_and_carried_on_from() {
    let world = World::with(&[]);
    fs::copy(fixture(1), world.state_dir().join("state.db")).unwrap();
    world.set_repo(APP, "project", "https://github.com/users/octo/projects/1").unwrap();
    let items = world.get("items --all");
    let shown: Vec<Value> =
        list(&items["items"]).iter().map(|item| world.get(&format!("show {}", item["id"]))).collect();
    let line = |shown: &Value| {
        let (item, sessions) = (&shown["item"], list(&shown["sessions"]).len());
        let pulls: Vec<_> = list(&shown["pull_requests"]).iter().map(|pull| pull["state"].as_str().unwrap()).collect();
        format!("{} {} {} sessions={sessions} pulls={pulls:?}\n", item["id"], item["title"], item["state"])
    };
    let mut seen: String = shown.iter().map(line).collect();
    let (status, replay) = (world.get("status"), world.get("replay"));
    seen += &format!("anomalies: {}\n", world.anomalies().join(" "));
    seen += &format!("holds: {}\n", list(&world.get("holds")["holds"]).len());
    seen += &format!("records: {}\n", world.ok("log --json").stdout.lines().count());
    seen += &format!("passes: {}, differing: {}\n", replay["passes"], replay["differing"]);
    let board = list(&status["boards"]).iter().find(|board| board["repo"] == APP).unwrap();
    seen += &format!("board: {} {}\npaused: {}\n", board["project"], board["column"], status["paused"]);
    insta::with_settings!({snapshot_path => "../../snapshots", prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("stored_v1", seen);
    });

    // Its sessions ran before a reboot, and this GitHub has none of its repositories.
    assert_says(world.exits(1, "run --once").stderr, &["could not be listed"]);
    assert_eq!(world.get("capacity")["capacity"]["total"], 1, "only the simulated session is left");
    assert_eq!(list(&world.get("items --all")["items"]).len(), shown.len());
}

/// Opens an issue, and has its worker started.
fn started(world: &World, title: &str) -> (u32, Worker) {
    let issue = world.open_issue(APP, title);
    world.once();
    (issue, world.worker(APP, issue).unwrap())
}

fn end_sessions_in_every_way(world: &World) {
    let (issue, worker) = started(world, "Rebooted, resumed, cancelled and restarted");
    world.power_cut().unwrap();
    assert!(!worker.is_alive());
    for verb in ["resume", "cancel --yes", "restart --force"] {
        world.ok(&format!("{verb} {APP}#{issue}"));
    }
    world.worker(APP, issue).unwrap().kill().unwrap();
    started(world, "Killed").1.kill().unwrap();
    started(world, "Exits with an error").1.exit(3).unwrap();
    let (issue, worker) = started(world, "Its pull request is closed");
    world.github.close(APP, world.open_pull(APP, issue).unwrap());
    worker.exit(0).unwrap();
    for (title, merged, mode) in
        [("Released", false, Mode::Normal), ("Retired", true, Mode::Normal), ("Survives", true, Mode::IgnoresSigterm)]
    {
        world.set_worker_mode(mode).unwrap();
        let (issue, worker) = started(world, title);
        worker.commit(&format!("{title}.txt"), "done").unwrap();
        worker.push().unwrap();
        let pull = world.open_pull(APP, issue).unwrap();
        if merged {
            world.merge(APP, issue, pull).unwrap();
        }
        worker.set_status_since("idle", Timestamp::now() - SignedDuration::from_hours(1)).unwrap();
        world.once();
    }
    world.set_worker_mode(Mode::Normal).unwrap();
}

/// Leaves messages of every kind, and gives the issue of a session that will never hear one.
fn follow_work_through(world: &World) -> u32 {
    let long_ago = Timestamp::now() - SignedDuration::from_hours(1);
    let end_turn = |worker: &Worker| worker.order(&Order::EndTurn { error: None, at: long_ago }).unwrap();
    let issue = world.open_issue(FOLLOWED, "Red, conflicting and reviewed");
    world.github.comment_as("octo", FOLLOWED, issue, "Mind the cache.");
    let start = |issue| {
        world.once();
        (issue, world.worker(FOLLOWED, issue).unwrap())
    };
    let ((_, worker), pull) = (start(issue), world.open_pull(FOLLOWED, issue).unwrap());
    world.github.pass_check(FOLLOWED, pull, "lint");
    world.github.fail_check(FOLLOWED, pull, "test", "1 failed");
    world.github.set_conflicting(FOLLOWED, pull, true);
    world.github.comment_as("stranger", FOLLOWED, pull, "First!");
    world.github.review(FOLLOWED, pull, "octo", "CHANGES_REQUESTED", "Not yet.", &[("a.rs", 1, "Why?")]);
    end_turn(&worker);
    world.once();
    world.github.start_check(FOLLOWED, pull, "deploy");
    world.ok(&format!("tell {FOLLOWED}#{issue} Later"));

    let (issue, worker) = start(world.open_issue(FOLLOWED, "Stuck"));
    let waiting_for = Some("permission prompt".into());
    worker.order(&Order::Status { status: "waiting".into(), waiting_for, since: long_ago }).unwrap();
    world.once();
    world.until_state(FOLLOWED, issue, "interrupted");

    let (issue, worker) = start(world.open_issue(FOLLOWED, "Ready, merged and reopened"));
    let pull = world.open_pull(FOLLOWED, issue).unwrap();
    worker.exit(0).unwrap();
    world.once();
    world.github.close(FOLLOWED, pull);
    world.github.close(FOLLOWED, issue);
    world.once();
    world.github.reopen(FOLLOWED, issue);

    world.set_worker_mode(Mode::Deaf).unwrap();
    world.set("daemon.confirm_timeout_seconds", 2).unwrap();
    let (issue, worker) = start(world.open_issue(FOLLOWED, "Stops short, and is deaf"));
    world.set_worker_mode(Mode::Normal).unwrap();
    end_turn(&worker);
    world.until("the resume", || world.once().code == 0 && world.workers_of(FOLLOWED, issue).len() == 2);
    world.set("daemon.confirm_timeout_seconds", 3600).unwrap();
    world.set_worker_mode(Mode::Deaf).unwrap();
    let (deaf, worker) = start(world.open_issue(FOLLOWED, "Told, and is deaf"));
    world.set_worker_mode(Mode::Normal).unwrap();
    worker.order(&Order::EndTurn { error: None, at: Timestamp::now() }).unwrap();
    deaf
}

fn leave_sessions_open(world: &World) {
    let (issue, worker) = started(world, "Kept, asking, and its issue deleted");
    worker.ask("permission prompt").unwrap();
    usage::append(&worker.transcript().unwrap(), &usage::answer("msg_1", 7));
    usage::status_line(world, &worker, 0.25, Some(40));
    world.ok(&format!("keep {APP}#{issue}"));
    world.github.delete_issue(APP, issue);
    let resets = Timestamp::now() + SignedDuration::from_hours(1);
    started(world, "Met the usage limit").1.hit_limit(Some(resets)).unwrap();
    world.set_worker_mode(Mode::Crash).unwrap();
    world.open_issue(APP, "Crashes at once");
    world.ok(&format!("restart --wait {APP}#1"));
    world.once();
    world.set("daemon.confirm_timeout_seconds", 1).unwrap();
    world.set_worker_mode(Mode::Dialog).unwrap();
    started(world, "Stuck at a dialog");
    world.set_worker_mode(Mode::Normal).unwrap();
}

fn make_items_wait(world: &World, board: u32) {
    // Pull requests, so many that the listing has a second page.
    for _ in 0..100 {
        world.github.set_labels(APP, world.github.open_fork_pull(APP, "patch", "0"), &["robot-army"]);
    }
    let [parked, blocked] = ["Parked", "Blocked"].map(|title| world.open_issue(APP, title));
    world.github.place_top(board, APP, parked, "Later");
    world.github.block_on(APP, blocked, APP, parked);
    world.github.open_issue_as("stranger", APP, "Someone else's", "", &["robot-army"]);
    world.ok("hold --repo octo/held");
    ["Held", "Abandoned"].into_iter().for_each(|title| _ = world.open_issue("octo/held", title));
    ["Step fails", "Step fails again"].into_iter().for_each(|title| _ = world.open_issue("octo/broken", title));
    fs::remove_dir_all(world.clone_of("octo/moved")).unwrap();
    world.open_issue("octo/moved", "Its clone is gone");
    world.once();
    world.ok(&format!("hold {}", world.item("octo/held", 1)["id"]));
    world.ok("abandon octo/held#2");
}

/// One attempt is revoked when its daemon stops, and the next is left claimed when its daemon is killed.
fn cut_launches_short(world: &World) {
    let issue = world.open_issue("octo/slow", "Never gets past its step");
    for last in [false, true] {
        let (daemon, mark) = (world.start_daemon().unwrap(), world.worktree_of("octo/slow", issue).join("begun"));
        world.until("the step", || fs::remove_file(&mark).is_ok());
        if last {
            world.ok("pause");
            world.ok(&format!("resume --wait --message Again {APP}#2"));
            world.ok(&format!("tell {APP}#3 Again"));
            world.github.rename_repo("octo/held", "octo/renamed");
            world.github.add_repo("octo/held");
            world.github.fail(Fault::on("/repos/octo/broken/").status(401));
            world.github.fail(Fault::on("graphql").status(404));
            world.open_issue("octo/held", "In another repository of the same name");
            world.ok("poll");
            world.until("the anomaly", || world.anomalies().contains(&"repo_replaced".into()));
            world.until("the failed read", || world.notices().contains(&format!("{FOLLOWED}#1")));
            world.github.fail(Fault::on("").answer(429, &[("retry-after", "60")], "{}"));
            world.until("the limit", || world.ok("poll").code == 0 && world.notices().contains("REST rate limit"));
        }
        if last { daemon.kill() } else { daemon.stop() }.unwrap();
    }
}

/// Adds what takes a quarter of an hour, a browser or a broken `/proc` to come about.
const RARE_ROWS: &str = "
    INSERT INTO anomalies (kind, repo, detail, raised_at, acknowledged)
    SELECT column1, column2, 'added to the fixture', (SELECT max(time) FROM log), column1 = 'poll_failing'
    FROM (VALUES ('capacity_unobservable', NULL), ('launch_failing', 'octo/broken'), ('poll_failing', 'octo/broken'),
                 ('token_rejected', NULL))
    WHERE column1 NOT IN (SELECT kind FROM anomalies);
    UPDATE items SET relaunch = json_set(relaunch, '$.for_messages', json('true')) WHERE relaunch IS NOT NULL;
    UPDATE repos SET remotes = json_object('fetch', 'upstream', 'push', 'origin') WHERE name = 'octo/former';
    UPDATE sessions SET place = 'slurm', exit = json_quote('node_lost')
    WHERE id = (SELECT min(id) FROM sessions WHERE phase = 'confirmed' AND exit ->> 'code' = 0 AND ending IS NULL);
    UPDATE sessions SET agent = 'codex' WHERE item = (SELECT max(id) FROM items WHERE state = 'done');
    UPDATE items SET agent = 'codex' WHERE id = (SELECT max(id) FROM items WHERE state = 'done');
    UPDATE meta SET value = replace(value, ',\"last_poll\"', ',\"other_agents\":' || json_object('codex',
        json_object('usage_limit_until', '2026-01-01T00:00:00Z', 'strikes', value -> 'strikes')) || ',\"last_poll\"')
    WHERE key = 'machine';
    UPDATE log SET source = 'web' WHERE id = (SELECT max(id) FROM log WHERE source = 'cli');";

/// Replaces all that is particular to this machine, in every text and every recorded pass.
fn anonymise(world: &World, database: &rusqlite::Connection) {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let (root, github) = (world.root().to_str().unwrap(), world.github.url());
    let changes = [(root, "/home/octo"), (boot.trim(), "an-earlier-boot"), (&github, "https://github.example")];
    let columns = "SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c WHERE c.type = 'TEXT'";
    let mut columns = database.prepare(columns).unwrap();
    let columns: Vec<(String, String)> = columns.query_map([], |row| row.try_into()).unwrap().flatten().collect();
    for ((table, column), change) in columns.iter().flat_map(|column| changes.map(|change| (column, change))) {
        database.execute(&format!("UPDATE {table} SET {column} = replace({column}, ?, ?)"), change).unwrap();
    }
    let mut passes = database.prepare("SELECT id, data FROM passes").unwrap();
    let passes: Vec<(i64, Vec<u8>)> = passes.query_map([], |row| row.try_into()).unwrap().flatten().collect();
    for (id, data) in passes {
        let (mut text, mut packed) = (String::new(), GzEncoder::new(Vec::new(), Compression::best()));
        GzDecoder::new(&data[..]).read_to_string(&mut text).unwrap();
        packed.write_all(changes.iter().fold(text, |text, (from, to)| text.replace(from, to)).as_bytes()).unwrap();
        database.execute("UPDATE passes SET data = ? WHERE id = ?", (packed.finish().unwrap(), id)).unwrap();
    }
    let total = "UPDATE meta SET value = (SELECT CAST(sum(length(data)) AS TEXT) FROM passes) WHERE key = 'pass_bytes'";
    database.execute(total, []).unwrap();
}

#[test]
#[ignore = "writes tests/fixtures/state-vN.db, once for each new format"]
fn make_the_fixture_of_this_format() {
    let world = World::with(&["octo/held", "octo/broken", "octo/moved", "octo/slow", "octo/former", FOLLOWED]);
    let format = world.database().pragma_query_value(None, "user_version", |row| row.get(0)).unwrap();
    assert!(!fixture(format).exists(), "a fixture stands for what users have, and is never made again");
    fs::write(world.add_repo(APP).unwrap().join(".env"), "PORT=1\n").unwrap();
    world.push_upstream(APP, ".claude/settings.json", "{}");
    let board = world.github.add_board("octo", "Work", &["Ready", "Later"]);
    let dispatch = json!({"default_repo_max_sessions": 20, "release_idle_seconds": 60, "respect_usage_limit": false});
    world.set("dispatch", dispatch).unwrap();
    world.set("daemon.max_concurrent_sessions", 20).unwrap();
    world.set("cleanup.on_issue_close", true).unwrap();
    world.set_repo(APP, "project", format!("https://github.com/users/octo/projects/{board}")).unwrap();
    world.set_repo(APP, "respect_dependencies", true).unwrap();
    world.set_repo(APP, "post_create", json!([{"copy": ".env"}])).unwrap();
    world.set_repo("octo/broken", "project", 99).unwrap();
    world.set_repo("octo/broken", "post_create", json!([{"run": "echo no compiler; exit 1"}])).unwrap();
    world.set_repo("octo/slow", "post_create", json!([{"run": "touch begun; sleep 200"}])).unwrap();
    world.set_repo(FOLLOWED, "feedback", json!(["checks", "conflicts", "reviews"])).unwrap();
    world.set_repo(FOLLOWED, "nudge_idle_seconds", 60).unwrap();
    world.set_repo(FOLLOWED, "release_stuck_seconds", 60).unwrap();
    world.onboard(APP).unwrap();
    world.open_issue("octo/former", "Rehearsed");
    world.ok("run --once --effect-level plan");
    world.ok("offboard octo/former");

    end_sessions_in_every_way(&world);
    let deaf = follow_work_through(&world);
    leave_sessions_open(&world);
    make_items_wait(&world, board);
    // Only now, when no wait will run out any more, or the message would be sent again.
    world.set("daemon.confirm_timeout_seconds", 3600).unwrap();
    world.ok(&format!("tell {FOLLOWED}#{deaf} Hello"));
    cut_launches_short(&world);
    world.power_cut().unwrap();

    let database = world.database();
    database.execute_batch(RARE_ROWS).unwrap();
    anonymise(&world, &database);
    database.execute("VACUUM INTO ?", [fixture(format).to_str().unwrap()]).unwrap();
    rusqlite::Connection::open(fixture(format)).unwrap().pragma_update(None, "journal_mode", "WAL").unwrap();
}
