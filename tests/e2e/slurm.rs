//! Against a real Slurm, with the stand-in as the agent. `make test-slurm` installs one and runs these.

mod cluster;
mod waiting;

use std::fs;
use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use robot_army::sandbox::{Order, Ran, Worker};
use serde_json::{Value, json};

use self::cluster::{Cluster, NODES, node_of, order};
use crate::isolation::Machine;
use crate::support::{APP, Kill, PROGRAM, assert_says, column, list};
use crate::terminal::Terminal;

const LIB: &str = "octo/lib";

fn end_turn(worker: &Worker) {
    order(worker, &Order::EndTurn { error: None, at: Timestamp::now() });
}

fn open_issues(cluster: &Cluster, count: u32) {
    (0..count).for_each(|_| _ = cluster.open_issue(APP, "Task"));
}

#[test]
#[ignore = "needs Slurm"]
fn sessions_fill_both_nodes_and_the_next_job_waits_in_its_slot() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.set("daemon.max_concurrent_sessions", 3).unwrap();
    cluster.set("daemon.confirm_timeout_seconds", 8).unwrap();
    // Both nodes hand out the same pids, after which the registry's files are named.
    NODES.iter().for_each(|node| _ = Machine(node).run("echo 5000 >/proc/sys/kernel/ns_last_pid"));
    open_issues(&cluster, 2);
    let daemon = cluster.start_daemon().unwrap();
    let workers = [1, 2].map(|issue| cluster.until_working(issue));
    assert_ne!(node_of(&workers[0]).0, node_of(&workers[1]).0);
    assert_ne!(workers[0].pid(), workers[1].pid(), "they share one entry in the registry");
    assert_says(&workers[0].prompt, &["octo/app#1", "Please see to this"]);

    open_issues(&cluster, 2);
    let is_pending = |issue| {
        let item = cluster.item(APP, issue);
        item["activity"] == "pending" && item["activity_detail"].to_string().contains("Resources")
    };
    cluster.eventually("the third job to wait for a node", || is_pending(3));
    let overdue = Timestamp::now() + SignedDuration::from_secs(12);
    cluster.eventually("a launch to be overdue", || Timestamp::now() > overdue);
    let is_unchanged = || {
        assert!(is_pending(3) && cluster.item(APP, 3)["node"].is_null(), "{}", cluster.item(APP, 3));
        assert_eq!((cluster.counted()[0], cluster.counted()[2]), (3, 0));
        assert_eq!((cluster.queue(), cluster.anomalies()), (vec!["octo/app#4 global_cap".into()], vec![]));
        cluster.until_jobs(&["PENDING", "RUNNING", "RUNNING"]);
    };
    is_unchanged();
    daemon.kill().unwrap();
    cluster.once();
    let _daemon = cluster.start_daemon().unwrap();
    is_unchanged();

    cluster.ok("cancel 3 --yes");
    cluster.eventually("the fourth job to wait for a node", || is_pending(4));
    cluster.until_jobs(&["PENDING", "RUNNING", "RUNNING"]);
    cluster.ok("cancel 1 --yes");
    assert_eq!(node_of(&cluster.until_working(4)).0, node_of(&workers[0]).0);
    assert_eq!(cluster.counted(), [2, 2, 0]);
    cluster.ok("cancel 2 4 --yes");
    cluster.until_nothing_is_left(&NODES);
    assert_eq!(column(&cluster.get("items")["items"], "state"), ["interrupted"; 4]);
    assert_eq!(cluster.starts(), [1, 1, 0, 1]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_session_on_a_node_is_attached_told_given_feedback_released_and_resumed() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.add_onboarded([LIB]).unwrap();
    cluster.set("worker.place", Value::Null).unwrap();
    cluster.set_repo(APP, "place", "slurm").unwrap();
    cluster.set_repo(APP, "env", json!({"STAGE": "test"})).unwrap();
    cluster.set("slurm.args", ["--partition=build", "--comment=from the file"]).unwrap();
    cluster.set("feedback.deliver", ["checks"]).unwrap();
    cluster.set("dispatch.release_idle_seconds", 0).unwrap();
    open_issues(&cluster, 1);
    let daemon = cluster.start_daemon().unwrap();
    let worker = cluster.until_working(1);
    assert_eq!(
        (worker.env["STAGE"].as_str(), cluster.slurm("squeue -h -o%k").stdout.trim()),
        ("test", "from the file")
    );
    cluster.open_issue(LIB, "On the head");
    cluster.until_item(LIB, 1, "state", "active");
    assert_eq!((&cluster.item(LIB, 1)["node"], cluster.counted()), (&Value::Null, [2, 2, 0]));
    cluster.ok("cancel 2 --yes");
    cluster.ok("doctor");

    let terminal = Terminal::run(&cluster, &["attach", "1"]);
    terminal.until_shows("Ctrl-b d leaves this session running.");
    end_turn(&worker);
    terminal.until_shows("[idle]");
    terminal.press(&["C-b", "d"]);
    terminal.until_shows("exit=0");
    cluster.until_item(APP, 1, "activity", "idle");

    daemon.stop().unwrap();
    let _daemon = cluster.start_daemon().unwrap();
    cluster.verb("tell", APP, 1, &["Add some quince."]).success().unwrap();
    assert_says(cluster.until_heard(&worker, 1), &["Add some quince."]);
    cluster.until_item(APP, 1, "activity", "working");
    let pull = cluster.open_pull(APP, 1).unwrap();
    cluster.github.fail_check(APP, pull, "taste", "It is too sour.");
    end_turn(&worker);
    assert_says(cluster.until_heard(&worker, 2), &["It is too sour."]);
    cluster.github.pass_check(APP, pull, "taste");
    end_turn(&worker);
    cluster.until_item(APP, 1, "state", "awaiting_review");
    cluster.until_nothing_is_left(&NODES);

    cluster.ok("resume 1");
    let resumed = cluster.until_working(1);
    assert_eq!(resumed.option("--resume").unwrap(), worker.option("--session-id").unwrap());
    assert_eq!((cluster.counted(), cluster.workers_of(APP, 1).len()), ([1, 1, 0], 2));

    let mut tmux = cluster.tool("tmux");
    Ran::of(tmux.arg("-S").arg(cluster.tmux_socket()).arg("kill-server")).unwrap().success().unwrap();
    cluster.until_item(APP, 1, "state", "interrupted");
    cluster.until_nothing_is_left(&NODES);
}

#[test]
#[ignore = "needs Slurm"]
fn only_the_agents_own_exit_is_a_success_or_a_failure() {
    let Some(cluster) = Cluster::start() else { return };
    open_issues(&cluster, 4);
    let _daemon = cluster.start_daemon().unwrap();
    order(&cluster.until_working(1), &Order::Exit(0));
    order(&cluster.until_working(2), &Order::Exit(7));
    let job = |issue| cluster.until_working(issue).env["SLURM_JOB_ID"].clone();
    cluster.slurm(&format!("scancel {}", job(3))).success().unwrap();
    cluster.slurm(&format!("scontrol update JobId={} EndTime=now+1", job(4))).success().unwrap();
    cluster.until_nothing_is_left(&NODES);
    let states = column(&cluster.get("items")["items"], "state");
    assert_eq!(states, ["awaiting_review", "failed", "interrupted", "interrupted"]);
    assert_says(&cluster.item(APP, 2)["failure"], &["7"]);
    assert_says(cluster.ok("show 4").stdout, &["time limit"]);
    assert_eq!(cluster.starts(), [1; 4]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_lost_node_interrupts_its_item_which_only_force_launches_again() {
    let Some(cluster) = Cluster::with_node_timeout(20) else { return };
    open_issues(&cluster, 1);
    let _daemon = cluster.start_daemon().unwrap();
    let worker = cluster.until_working(1);
    let lost = node_of(&worker);
    lost.kill();
    cluster.eventually("the loss to be seen", || cluster.item(APP, 1)["state"] != "active");
    assert_eq!(cluster.item(APP, 1)["state"], "interrupted");
    cluster.until_nothing_is_left(&[]);
    assert_says(cluster.ok("show 1").stdout, &["lost with its node"]);
    assert_says(&cluster.get("show 1")["history"], &[&format!("it ran on {}", lost.0)]);
    cluster.refuses("resume 1", &["may still be alive", "--force"]);
    cluster.refuses("restart 1", &["may still be alive", "--force"]);
    assert!(!cluster.ok("status").stdout.contains("resume"));
    // Whether these are refused or wait, neither may launch it.
    for line in [&["resume", "1", "--wait"][..], &["tell", "1", "Go on."]] {
        cluster.run(line).unwrap();
    }
    cluster.open_issue(APP, "Behind any relaunch");
    cluster.until_working(2);
    cluster.ok("cancel 2 --yes");
    assert_eq!(cluster.starts(), [1, 1]);

    cluster.ok("resume 1 --force");
    let resumed = cluster.until_working(1);
    assert_ne!(node_of(&resumed).0, lost.0);
    assert_eq!(resumed.option("--resume").unwrap(), worker.option("--session-id").unwrap());
    assert_eq!(cluster.counted(), [1, 1, 0]);
    cluster.ok("cancel 1 --yes");
    cluster.until_nothing_is_left(&[node_of(&resumed).0]);
    assert_eq!(cluster.starts(), [2, 1]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_lost_controller_changes_nothing() {
    let Some(mut cluster) = Cluster::start() else { return };
    open_issues(&cluster, 1);
    let daemon = cluster.start_daemon().unwrap();
    let worker = cluster.until_working(1);
    cluster.kill_controller();
    assert_ne!(cluster.slurm("squeue").code, 0);
    daemon.kill().unwrap();
    cluster.once();
    let _daemon = cluster.start_daemon().unwrap();
    end_turn(&worker);
    cluster.until_item(APP, 1, "activity", "idle");
    cluster.verb("tell", APP, 1, &["Add some quince."]).success().unwrap();
    assert_says(cluster.until_heard(&worker, 1), &["Add some quince."]);
    assert_eq!((&cluster.item(APP, 1)["state"], cluster.counted()), (&json!("active"), [1, 1, 0]));

    cluster.start_controller();
    cluster.until_jobs(&["RUNNING"]);
    assert_eq!(cluster.until_working(1).pid(), worker.pid());
    cluster.ok("cancel 1 --yes");
    cluster.until_nothing_is_left(&NODES);
    assert_eq!(cluster.starts(), [1]);
}

#[test]
#[ignore = "needs Slurm"]
fn what_ends_or_arrives_while_the_controller_is_away_is_seen_to_on_its_return() {
    let Some(mut cluster) = Cluster::start() else { return };
    cluster.set("daemon.max_concurrent_sessions", 3).unwrap();
    open_issues(&cluster, 2);
    let _daemon = cluster.start_daemon().unwrap();
    let workers = [1, 2].map(|issue| cluster.until_working(issue));
    cluster.kill_controller();
    order(&workers[0], &Order::Exit(0));
    cluster.open_issue(APP, "Meanwhile");
    // It may not call a session ended that still runs.
    if cluster.run(&["cancel", "2", "--yes"]).unwrap().code == 0 {
        node_of(&workers[1]).run(format!("test ! -e /proc/{}", workers[1].pid()));
    }
    cluster.until_item(APP, 3, "title", "Meanwhile");
    assert_ne!(cluster.slurm("squeue").code, 0);

    cluster.start_controller();
    cluster.until_item(APP, 1, "state", "awaiting_review");
    cluster.run(&["cancel", "2", "--yes"]).unwrap();
    cluster.until_item(APP, 2, "state", "interrupted");
    cluster.until_working(3);
    cluster.ok("cancel 3 --yes");
    cluster.until_nothing_is_left(&NODES);
    assert_eq!(cluster.starts(), [1; 3]);
}

#[test]
#[ignore = "needs Slurm"]
fn jobs_that_outlive_the_head_are_ended_before_their_items_go_on() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.set("daemon.max_concurrent_sessions", 3).unwrap();
    open_issues(&cluster, 2);
    let _daemon = cluster.start_daemon().unwrap();
    let [first, _] = [1, 2].map(|issue| cluster.until_working(issue));
    open_issues(&cluster, 1);
    cluster.until_jobs(&["PENDING", "RUNNING", "RUNNING"]);
    cluster.power_cut().unwrap();
    cluster.ok("pause");
    cluster.until_jobs(&["PENDING", "RUNNING", "RUNNING"]);

    let _daemon = cluster.start_daemon().unwrap();
    cluster.until_item(APP, 1, "state", "interrupted");
    node_of(&first).run(format!("test ! -e /proc/{}", first.pid()));
    cluster.until_nothing_is_left(&NODES);
    assert_eq!(cluster.starts(), [1, 1, 0]);
    cluster.ok("hold 3");
    cluster.ok("unpause");
    cluster.ok("resume 1");
    cluster.until_working(1);
    assert_eq!((cluster.counted(), cluster.starts()), ([1, 1, 0], [2, 1, 0]));
}

#[test]
#[ignore = "needs Slurm"]
fn a_session_that_outlives_its_nodes_slurmd_is_not_started_beside_itself() {
    let Some(cluster) = Cluster::with_node_timeout(20) else { return };
    open_issues(&cluster, 1);
    let _daemon = cluster.start_daemon().unwrap();
    let worker = cluster.until_working(1);
    let node = node_of(&worker);
    node.run(format!("kill -KILL $(cat slurm/{}.pid)", node.0));
    cluster.until_item(APP, 1, "state", "interrupted");
    cluster.refuses("resume 1", &["may still be alive", "--force"]);
    cluster.refuses("reset 1 --yes", &["may still be alive"]);
    assert_eq!((cluster.counted(), cluster.starts()), ([0, 0, 0], [1]));
}

/// No job can run. The queue backs off with most of it left, for a reason that has these words of a cause and a fix.
#[track_caller]
fn assert_backs_off(cluster: &Cluster, words: &[&str]) {
    cluster.set("daemon.max_concurrent_sessions", 1).unwrap();
    open_issues(cluster, 8);
    let _daemon = cluster.start_daemon().unwrap();
    let mut status = Value::Null;
    cluster.eventually("a back-off", || {
        status = cluster.get("status");
        status["queue"][0]["reason"] == "preparation_failed"
    });
    assert_says(&status["queue"][0]["detail"], words);
    assert!(list(&status["queue"]).len() >= 5, "{status:#}");
    assert!(column(&status["items"], "state").iter().all(|state| state == "failed"), "{status:#}");
    cluster.until_nothing_is_left(&NODES);
    assert_eq!(cluster.workers().len(), 0);
}

#[test]
#[ignore = "needs Slurm"]
fn a_missing_srun_is_explained() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.sh(r#"for tool in git tmux sh env squeue; do ln -s "$(command -v $tool)" bin; done"#, &[]);
    cluster.set_variable("PATH", cluster.bin());
    assert_says(cluster.exits(4, "doctor").stdout, &["srun", "PATH"]);
    assert_backs_off(&cluster, &["srun", "PATH"]);
}

#[test]
#[ignore = "needs Slurm"]
fn arguments_that_slurm_refuses_are_explained_and_can_be_mended() {
    let Some(cluster) = Cluster::start() else { return };
    let words = ["nvalid partition", "[slurm]", "args"];
    cluster.set("slurm.args", ["--partition=nowhere"]).unwrap();
    assert_says(cluster.exits(4, "doctor").stdout, &words);
    assert_backs_off(&cluster, &words);

    let _daemon = cluster.start_daemon().unwrap();
    cluster.set("slurm.args", ["--partition=build"]).unwrap();
    cluster.ok("reload --yes");
    cluster.eventually("a session", || cluster.counted() == [1, 1, 0] && cluster.workers().len() == 1);
}

#[test]
#[ignore = "needs Slurm"]
fn doctor_names_a_stray_word_among_the_arguments_and_submits_no_job() {
    let Some(cluster) = Cluster::start() else { return };
    cluster.set("slurm.args", ["--comment", "mine", "-p", "build"]).unwrap();
    cluster.ok("doctor");
    cluster.set("slurm.args", ["-p", "build", "hostname", "--comment=mine"]).unwrap();
    assert_says(cluster.exits(4, "doctor").stdout, &["\"hostname\"", "[slurm] args"]);
    assert_eq!(cluster.slurm("squeue -h -t all").success().unwrap().stdout, "");
}

/// `path` is what the nodes lack.
#[track_caller]
fn assert_unseen(cluster: &Cluster, path: &Path) {
    fs::create_dir_all(path).unwrap();
    cluster.hide(path);
    assert_backs_off(cluster, &[path.to_str().unwrap(), "every node", "same paths"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_home_that_the_nodes_cannot_see_is_explained() {
    let Some(cluster) = Cluster::start() else { return };
    assert_unseen(&cluster, cluster.root());
}

#[test]
#[ignore = "needs Slurm"]
fn a_worktree_that_the_nodes_cannot_see_is_explained() {
    let Some(cluster) = Cluster::start() else { return };
    assert_unseen(&cluster, &cluster.root().join("worktrees"));
}

#[test]
#[ignore = "needs Slurm"]
fn an_agent_that_the_nodes_cannot_see_is_explained() {
    let Some(cluster) = Cluster::start() else { return };
    assert_unseen(&cluster, cluster.worker_program.parent().unwrap());
}

#[test]
#[ignore = "needs Slurm"]
fn a_robot_army_that_the_nodes_cannot_see_is_explained() {
    let Some(cluster) = Cluster::start() else { return };
    assert_unseen(&cluster, &Path::new(PROGRAM).parent().unwrap().canonicalize().unwrap());
}
