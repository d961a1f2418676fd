//! What the user can do to one item, and when that is refused.

use std::fs;

use robot_army::sandbox::{Mode, Order, Sandbox};
use serde_json::json;

use crate::support::{APP, World, assert_says, column, list};
use crate::terminal::Terminal;

#[test]
fn each_way_to_end_leads_to_its_state_and_each_state_allows_only_its_verbs() {
    let (world, workers) = World::running(6);
    world.open_issue(APP, "Queued");
    [(1, 0), (2, 137), (3, 2), (4, 0), (5, 0)].into_iter().for_each(|(at, code)| world.end(&workers[at], code));
    world.github.close(APP, 5);
    world.poll_only();
    world.ok("abandon octo/app#6");
    let expected = [
        ("active", "attach cancel keep"),
        ("awaiting_review", "resume restart reset abandon keep"),
        ("interrupted", "resume restart reset abandon keep"),
        ("failed", "retry reset abandon keep"),
        ("done", ""),
        ("abandoned", "reset"),
        ("ready", "abandon keep"),
    ];
    let log = world.ok("log").stdout;
    for ((state, legal), id) in expected.into_iter().zip(1..) {
        let shown = world.get(&format!("show {id}"));
        let legal: Vec<&str> = legal.split_whitespace().collect();
        assert_eq!((&shown["item"]["state"], &shown["actions"]), (&json!(state), &json!(legal)));
        for verb in ["attach", "cancel", "resume", "restart", "retry", "reset", "abandon", "keep"] {
            if !legal.contains(&verb) {
                let says = if (verb, state) == ("reset", "done") { ["closed", "reopen"] } else { [verb, state] };
                world.refuses(&format!("{verb} {id} --yes"), &says);
            }
        }
    }
    for unknown in ["show 99", "cancel 99 --yes", "why 99", "cleanup 99", "retry octo/app#99", "log --item 99"] {
        world.refuses(unknown, &["99"]);
    }
    assert_eq!(world.ok("log").stdout, log, "a refused verb changes nothing");
    assert_says(&world.get("show 4")["failure"], &["exited", "2"]);
    assert_eq!(column(&world.get("items")["items"], "id"), ["1", "2", "3", "4", "7"]);
    assert_eq!(column(&world.get("status")["items"], "id").len(), 4);
}

#[test]
fn cancel_asks_first_and_ends_one_session_only() {
    let (world, workers) = World::running(2);
    world.refuses("cancel 1", &["--yes"]);
    let terminal = Terminal::run(&world, &["cancel", "1"]);
    terminal.until_shows("[y/N]");
    terminal.press(&["Enter"]);
    terminal.until_shows("exit=3");
    assert!(workers[0].is_alive());

    let terminal = Terminal::run(&world, &["cancel", "octo/app#1"]);
    terminal.until_shows("[y/N]");
    terminal.press(&["y", "Enter"]);
    terminal.until_shows("exit=0");
    assert_eq!((workers[0].is_alive(), workers[1].is_alive()), (false, true));
    assert_eq!(world.item(APP, 1)["state"], "interrupted");
}

#[test]
fn attach_works_from_inside_tmux_and_whoever_is_attached_keeps_the_session() {
    let (world, workers) = World::running(2);
    let terminal = Terminal::run(&world, &["attach", "1"]);
    terminal.until_shows("Title: Task 1");
    world.set("daemon.retire_idle_seconds", 0).unwrap();
    for (worker, issue) in workers.iter().zip(1..) {
        worker.set_status("idle").unwrap();
        world.github.close(APP, issue);
    }
    world.once();
    assert_eq!((workers[0].is_alive(), workers[1].is_alive()), (true, false));

    terminal.press(&["C-b", "d"]);
    terminal.until_shows("exit=0");
    assert!(workers[0].is_alive());
    world.once();
    assert!(!workers[0].is_alive());
}

#[test]
fn resume_restores_the_last_conversation_and_restart_begins_another() {
    let (world, workers) = World::running(1);
    let first = workers[0].option("--session-id").unwrap();
    workers[0].order(&Order::Clear).unwrap();
    let entry = fs::read(world.claude_dir().join(format!("sessions/{}.json", workers[0].pid()))).unwrap();
    let cleared = serde_json::from_slice::<serde_json::Value>(&entry).unwrap()["sessionId"].clone();
    world.ok("cancel 1 --yes");

    // Work already begun ignores the label.
    world.github.set_labels(APP, 1, &[]);
    world.run(&["resume", "1", "--message", "-- mind the tests"]).unwrap().success().unwrap();
    let resumed = world.worker(APP, 1).unwrap();
    assert_eq!((resumed.option("--resume"), resumed.prompt.as_str()), (cleared.as_str(), "-- mind the tests"));
    assert_eq!(world.item(APP, 1)["state"], "active");
    world.end(&resumed, 0);

    fs::remove_dir_all(world.claude_dir().join("projects")).unwrap();
    world.refuses("resume 1", &["transcript", "robot-army restart 1"]);
    world.ok("restart 1");
    let fresh = world.worker(APP, 1).unwrap();
    assert!(fresh.option("--session-id").is_some_and(|id| id != first && cleared != id));
    assert_says(&fresh.prompt, &["Title: Task 1"]);
    assert_eq!(column(&world.get("show 1")["sessions"], "mode").len(), 3);
}

#[test]
fn a_relaunch_meets_the_queues_gate_and_force_passes_it_on_the_record() {
    let (world, _) = World::running(1);
    world.ok("cancel 1 --yes");
    world.start_own_session(world.root()).unwrap();
    world.refuses("resume 1", &["global_cap", "1 of 1 sessions running (0 ours, 1 other)", "--wait"]);
    world.ok("hold 1");
    world.refuses("restart 1", &["held", "robot-army unhold 1"]);
    world.ok("pause");
    world.refuses("resume 1", &["paused", "robot-army unpause"]);
    world.ok("resume 1 --force");
    assert_eq!(world.logged("launch.forced")[0]["detail"]["passed"], json!(["paused", "held", "global_cap"]));
    assert_eq!(world.logged("launch.forced")[0]["source"], "cli");
    assert_says(&world.worker(APP, 1).unwrap().prompt, &["Continue"]);
}

#[test]
fn a_relaunch_that_fails_leaves_the_item_as_it_was() {
    let (world, workers) = World::running(1);
    world.end(&workers[0], 0);
    world.set_worker_mode(Mode::Crash).unwrap();
    assert_says(world.exits(1, "restart 1").stderr, &["before it registered"]);
    assert_eq!(world.item(APP, 1)["state"], "awaiting_review");
    world.set_worker_mode(Mode::Normal).unwrap();
    world.ok("resume 1");
    assert_eq!(world.worker(APP, 1).unwrap().option("--resume"), workers[0].option("--session-id"));
}

#[test]
fn no_force_passes_someone_elses_session_in_the_worktree() {
    let (world, _) = World::running(1);
    world.ok("cancel 1 --yes");
    let inside = world.worktree_of(APP, 1).join("src");
    fs::create_dir(&inside).unwrap();
    let pid = world.start_own_session(&inside).unwrap().pid().to_string();
    for verb in ["resume 1 --force", "restart 1 --force", "resume 1 --wait", "reset 1 --force --yes"] {
        world.refuses(verb, &[&pid]);
    }
    world.github.close(APP, 1);
    world.once();
    world.refuses("cleanup 1", &[&pid]);
    assert_says(world.ok("cleanup").stdout, &[&pid]);
    assert!(inside.exists());
}

#[test]
fn retry_reads_the_issue_again_and_keeps_the_worktree() {
    let (world, workers) = World::running(1);
    fs::write(workers[0].cwd.join("half-done"), "").unwrap();
    world.end(&workers[0], 1);
    world.github.set_labels(APP, 1, &[]);
    world.refuses("retry 1", &["label"]);
    world.github.set_labels(APP, 1, &[Sandbox::LABEL]);
    world.github.close(APP, 1);
    world.refuses("retry 1", &["closed"]);
    world.github.reopen(APP, 1);
    world.github.edit_issue(APP, 1, "A better title", "A better body");
    world.ok("retry 1");
    world.once();
    let second = world.worker(APP, 1).unwrap();
    assert!(second.cwd.join("half-done").exists());
    assert_says(&second.prompt, &["A better title", "A better body", "robot-army/issue-1-task-1"]);
}

#[test]
fn reset_drops_no_work_unasked_and_forgets_the_old_pull_request() {
    let (world, workers) = World::running(1);
    workers[0].commit("work", "").unwrap();
    world.open_pull(APP, 1).unwrap();
    world.end(&workers[0], 0);
    world.once();
    assert_eq!(column(&world.get("show 1")["pull_requests"], "state"), ["open"]);
    world.refuses("reset 1", &["--yes"]);
    world.refuses("reset 1 --yes", &["1 unpushed commit", "--force"]);
    world.ok("reset 1 --yes --force");
    world.once();
    world.once();
    let shown = world.get("show 1");
    assert_eq!(shown["item"]["branch"], "robot-army/issue-1-task-1-2");
    assert!(list(&shown["pull_requests"]).is_empty() && !workers[0].cwd.join("work").exists());
    assert_eq!(world.git(&world.clone_of(APP), &["branch", "--list", "robot-army/issue-1-task-1"]).unwrap(), "");
}
