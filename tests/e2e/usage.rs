//! Tokens and cost, from transcripts and the status line, and the budgets that go by them.

use std::fs;
use std::io::Write;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Order, Ran, Worker};
use serde_json::{Value, json};

use crate::support::{APP, Kill, World, assert_says, end_turn, minutes_ago};
use crate::web::Web;

pub fn append(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::File::options().create(true).append(true).open(file).unwrap().write_all(text.as_bytes()).unwrap();
}

pub fn answer(id: &str, output: u32) -> String {
    let usage = json!({"input_tokens": 100, "output_tokens": output, "cache_read_input_tokens": 1000});
    format!("{}\n", json!({"type": "assistant", "message": {"id": id, "usage": usage}}))
}

fn state_cost(worker: &Worker, dollars: f64, at: Timestamp) {
    let line = json!({"type": "cost-state", "totalCostUSD": dollars, "timestamp": at});
    append(&worker.transcript().unwrap(), &format!("{line}\n"));
}

/// Runs the session's status line as Claude Code does, and gives what it shows.
pub fn status_line(world: &World, worker: &Worker, dollars: f64, used_percent: Option<u32>) -> String {
    let settings: Value = worker.option("--settings").unwrap().parse().unwrap();
    let resets_at = Timestamp::now().as_second() + 3600;
    let input = json!({
        "session_id": worker.transcript().unwrap().file_stem().unwrap().to_str(),
        "cost": {"total_cost_usd": dollars},
        "rate_limits": used_percent.map(|used| json!({"five_hour": {"used_percentage": used, "resets_at": resets_at}})),
    });
    let mut shell = world.tool("sh");
    shell.args(["-c", settings["statusLine"]["command"].as_str().unwrap()]);
    Ran::with_input(&mut shell, &input.to_string()).unwrap().success().unwrap().stdout
}

/// Item 1's input tokens, output tokens and cost, after a cycle.
fn counted(world: &World) -> Value {
    world.once();
    let usage = &world.item(APP, 1)["usage"];
    json!([usage["input_tokens"], usage["output_tokens"], usage["cost_usd"]])
}

fn rows(world: &World, table: &str) -> u32 {
    world.database().query_row(&format!("SELECT count(*) FROM {table}"), [], |row| row.get(0)).unwrap()
}

#[test]
fn each_response_counts_once_across_subagents_clear_and_resume() {
    let (world, workers) = World::running(1);
    let (worker, first) = (&workers[0], workers[0].transcript().unwrap());
    append(&first, &(answer("a", 1) + &answer("a", 7) + &answer("a", 0)));
    let subagents = first.with_extension("").join("subagents");
    append(&subagents.join("agent-1.jsonl"), &(answer("a", 7) + &answer("b", 5)));
    let compaction = json!({"type": "attachment", "attachment": {"came": {"usage": {"output_tokens": 30}}}});
    append(&subagents.join("model-calls/calls.jsonl.record"), &format!("{compaction}\n"));
    assert_eq!(counted(&world), json!([200, 42, null]));

    fs::write(&first, answer("a", 8)).unwrap();
    state_cost(worker, 1.5, Timestamp::now());
    worker.order(&Order::Clear).unwrap();
    world.once();
    append(&worker.transcript().unwrap(), &(answer("b", 5) + &answer("c", 100)));
    state_cost(worker, 0.25, Timestamp::now());
    world.end(worker, 0);
    assert_eq!(counted(&world), json!([300, 143, 1.75]));

    world.ok("resume 1");
    let resumed = world.worker(APP, 1).unwrap();
    append(&resumed.transcript().unwrap(), &answer("d", 1000));
    state_cost(&resumed, 0.5, Timestamp::now());
    assert_eq!(counted(&world), json!([400, 1143, 2.0]));
    assert_says(world.ok("show 1").stdout, &["400 in, 1.1k out", "; $2.00"]);
    let web = Web::start(&world);
    assert_says(web.page("/item/1"), &["400 in, 1.1k out", "; $2.00"]);
    assert_says(web.page("/metrics"), &["robot_army_tokens{kind=\"output\"} 1143\n", "robot_army_cost_usd 2\n"]);
}

#[test]
fn a_session_from_before_usage_was_counted_keeps_its_first_conversation_at_clear() {
    let (world, workers) = World::running(1);
    world.database().execute("DELETE FROM conversations", []).unwrap();
    append(&workers[0].transcript().unwrap(), &answer("a", 1));
    workers[0].order(&Order::Clear).unwrap();
    assert_eq!(counted(&world), json!([100, 1, null]));
}

#[test]
fn the_status_line_is_the_users_own_and_a_killed_sessions_cost_is_kept() {
    let world = World::with_issues(1);
    let own = json!({"statusLine": {"type": "command", "command": "grep -o total_cost_usd"}});
    append(&world.clone_of(APP).join(".claude/settings.local.json"), &own.to_string());
    world.once();
    let worker = world.worker(APP, 1).unwrap();
    let figures = world.state_dir().join(format!("sessions/{}.figures", worker.env["ROBOT_ARMY_SESSION"]));
    assert!(world.tool("mkfifo").arg(&figures).status().unwrap().success());
    assert_eq!(status_line(&world, &worker, 2.0, None), "total_cost_usd\n", "a helper that hangs hides nothing");
    std::fs::remove_file(figures).unwrap();
    assert_eq!(status_line(&world, &worker, 3.0, Some(10)), "total_cost_usd\n");
    worker.kill().unwrap();
    world.until("the resume", || world.run(&["resume", "1"]).unwrap().code == 0);
    let resumed = world.worker(APP, 1).unwrap();
    status_line(&world, &resumed, 1.0, None);
    world.end(&resumed, 0);
    assert_eq!(counted(&world), json!([0, 0, 4.0]));
    assert_says(world.ok("show 1").stdout, &["would have cost $4.00"]);
    world.until_slots_taken(0);
}

#[test]
fn an_ended_sessions_cost_counts_before_its_slot_is_given_away_and_for_a_day() {
    let world = World::with_issues(2);
    world.set("budget.daily_usd", 5).unwrap();
    let _daemon = world.start_daemon().unwrap();
    world.until_state(APP, 1, "active");
    let worker = world.worker(APP, 1).unwrap();
    state_cost(&worker, 6.25, Timestamp::now());
    worker.exit(0).unwrap();
    world.until_queue(&["octo/app#2 over_budget"]);
    assert_says(world.first_detail(), &["$6.25", "$5.00"]);
    assert!(world.workers_of(APP, 2).is_empty());

    let almost_a_day = (SignedDuration::from_hours(24) - SignedDuration::from_secs(2)).as_micros() as i64;
    let earlier = "UPDATE spending SET time = ?1, minute = ?1 / 60000000";
    world.database().execute(earlier, [Timestamp::now().as_microsecond() - almost_a_day]).unwrap();
    world.until_state(APP, 2, "active");
}

#[test]
fn a_running_sessions_allowance_holds_the_queue_and_its_own_nudge() {
    let (world, workers) = World::running(1);
    world.set("budget.usage_percent", 80).unwrap();
    world.set("dispatch.nudge_idle_seconds", 60).unwrap();
    world.open_issue(APP, "Behind");
    status_line(&world, &workers[0], 0.1, Some(80));
    end_turn(&workers[0], None, 2);
    (0..2).for_each(|_| _ = world.once());
    assert_eq!(world.queue(), ["octo/app#2 over_budget"]);
    assert_eq!((workers[0].heard().len(), world.logged("feedback.needs_you").len()), (0, 1));
    assert_says(json!(world.logged("feedback.needs_you")), &["80% of the five-hour allowance", "lifts at"]);
    for line in ["why 1", "report"] {
        assert_says(world.ok(line).stdout, &["waits until the budget allows it"]);
    }

    world.ok("tell 1 Finish");
    world.until_heard(&workers[0], 1);
    let events_after_a_turn = |used_percent| {
        status_line(&world, &workers[0], 0.1, Some(used_percent));
        end_turn(&workers[0], None, 2);
        (0..2).for_each(|_| _ = world.once());
        world.logged("feedback.needs_you").len()
    };
    assert_eq!([81, 1].map(events_after_a_turn), [1, 1]);
    world.until_heard(&workers[0], 2);
    assert!(!world.ok("why 1").stdout.contains("budget allows"));
    assert_eq!(events_after_a_turn(90), 2, "it is spent again");
}

#[test]
fn an_item_that_has_cost_its_budget_is_not_resumed_for_a_round_but_for_the_user() {
    let (world, workers) = World::running(1);
    world.set("budget.item_usd", 10).unwrap();
    world.set("feedback.deliver", ["reviews"]).unwrap();
    world.github.comment_as("octo", APP, world.open_pull(APP, 1).unwrap(), "Rename it.");
    state_cost(&workers[0], 10.0, Timestamp::now());
    world.end(&workers[0], 0);
    (0..2).for_each(|_| _ = world.once());
    assert_eq!(world.item(APP, 1)["state"], "awaiting_review");
    assert_says(json!(world.logged("feedback.needs_you")), &["$10.00"]);
    assert_eq!(world.logged("feedback.needs_you").len(), 1);
    world.ok("tell 1 Finish");
    world.once();
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Finish"]);
}

#[test]
fn what_is_stored_shrinks_and_the_totals_stay() {
    let (world, workers) = World::running(2);
    let dated = |minutes: i64| {
        let line = answer(&minutes.to_string(), 1);
        line.replacen('{', &format!("{{\"timestamp\":\"{}\",", minutes_ago(minutes)), 1)
    };
    let month = 30 * 24 * 60;
    append(&workers[0].transcript().unwrap(), &(month..month + 1200).map(dated).collect::<String>());
    append(&workers[1].transcript().unwrap(), &answer("running", 1));
    world.once();
    assert_eq!([rows(&world, "responses"), rows(&world, "spending")], [1201, 1201]);
    world.end(&workers[0], 0);
    world.ok("abandon 1");
    assert_eq!(counted(&world), json!([120_000, 1200, null]));
    assert_eq!([rows(&world, "responses"), rows(&world, "metered")], [1, 1]);
    assert!(rows(&world, "spending") <= 3);
    assert_says(Web::start(&world).page("/metrics"), &["{kind=\"output\"} 1201\n"]);
}
