//! SIGKILL at seeded random moments, while issues stream through. `ROBOT_ARMY_KILLS` sets how many.

use std::time::Instant;
use std::{env, fs, thread};

use proptest::strategy::{Strategy, ValueTree};
use proptest::test_runner::TestRunner;
use robot_army::sandbox::{Ran, Signal, Worker};
use rustix::process::{Pid, kill_process};

use crate::support::{APP, Kill, World, list};

const CAP: usize = 2;
/// Each batch has a world of its own, and is accounted for at its end.
const BATCH: usize = 25;

#[derive(Debug, Default)]
struct Tally {
    daemons_killed: usize,
    panes_killed: usize,
    issues: usize,
    launches_stopped: usize,
}

/// Every live worker leaves a file and then exits, or is left idle on a closed issue to be retired.
fn finish_work(world: &World) {
    let workers = world.workers();
    let live: Vec<&Worker> = workers.iter().filter(|worker| worker.is_alive()).collect();
    assert!(live.len() <= CAP, "the cap was passed");
    for worker in live {
        let issue: u32 = worker.cwd.to_str().unwrap().rsplit('-').next().unwrap().parse().unwrap();
        if world.item(APP, issue)["state"] != "active" || worker.cwd.join("draft.txt").exists() {
            continue;
        }
        fs::write(worker.cwd.join("draft.txt"), "work").unwrap();
        fs::write(world.root().join(format!("drafted-{issue}")), "").unwrap();
        if issue.is_multiple_of(2) {
            worker.exit(0).unwrap();
        } else if worker.set_status_since("idle", jiff::Timestamp::UNIX_EPOCH).is_ok() {
            world.github.close(APP, issue);
        }
    }
}

/// Says whether there was one.
fn kill_newest_pane(world: &World) -> bool {
    let mut tmux = world.tool("tmux");
    tmux.arg("-S").arg(world.tmux_socket()).args(["list-panes", "-a", "-F", "#{pane_pid}"]);
    let panes = Ran::of(&mut tmux).unwrap().stdout;
    let pane = panes.lines().filter_map(|pid| pid.parse().ok()).max().and_then(Pid::from_raw);
    pane.is_some_and(|pane| kill_process(pane, Signal::KILL).is_ok())
}

fn run_batch(kills: usize, random: &mut TestRunner, tally: &mut Tally) {
    let world = World::with(&[APP]);
    world.set("daemon.max_concurrent_sessions", CAP).unwrap();
    world.set("daemon.poll_seconds", 1).unwrap();
    world.set("dispatch.default_repo_max_sessions", CAP).unwrap();
    world.set("hooks.post_create", serde_json::json!([{"run": "touch prepared"}])).unwrap();
    let (mut issues, mut daemons, mut panes) = (world.open_issue(APP, "Survive") as usize, 0, 0);
    // Kills are spread over the time that a launch takes here and now, or a slow machine would see only early ones.
    let began = Instant::now();
    world.once();
    let one_launch = began.elapsed();
    while daemons + panes < kills {
        while issues < world.workers().len() + panes + CAP {
            issues = world.open_issue(APP, "Survive") as usize;
        }
        let (launches, at_a_pane) = (0.0..2.0, proptest::bool::weighted(0.3)).new_tree(random).unwrap().current();
        let daemon = world.start_daemon().unwrap();
        // This waits for nothing: it is what makes the moment a random one.
        thread::sleep(one_launch.mul_f64(launches));
        panes += usize::from(at_a_pane && daemons + panes + 1 < kills && kill_newest_pane(&world));
        assert_eq!(daemon.kill().unwrap().code, 137);
        daemons += 1;
        finish_work(&world);
    }

    let _daemon = world.start_daemon().unwrap();
    let states =
        || list(&world.get("items --all")["items"]).iter().map(|item| item["state"].clone()).collect::<Vec<_>>();
    let count = |states: &[serde_json::Value], of: &[&str]| {
        states.iter().filter(|state| of.iter().any(|of| *state == of)).count()
    };
    for over in 1..=issues {
        world.until("one more issue to have had its turn", || {
            finish_work(&world);
            count(&states(), &["awaiting_review", "done", "interrupted", "failed"]) >= over
        });
    }
    world.until_slots_taken(0);
    let broken = count(&states(), &["interrupted", "failed"]);
    assert!(broken <= panes, "{broken} items broke, for {panes} killed panes\n{}", world.ok("log").stdout);
    for issue in 1..=issues as u32 {
        let (starts, worktree) = (world.workers_of(APP, issue).len(), world.worktree_of(APP, issue));
        assert!(
            starts == 1 || (starts == 0 && world.item(APP, issue)["state"] == "failed"),
            "#{issue}: {starts} starts"
        );
        assert!(world.github.comments(APP, issue).len() <= starts);
        assert!(worktree.join("README.md").exists() && worktree.join("prepared").exists());
        assert_eq!(worktree.join("draft.txt").exists(), world.root().join(format!("drafted-{issue}")).exists());
    }
    tally.daemons_killed += daemons;
    tally.panes_killed += panes;
    tally.issues += issues;
    tally.launches_stopped += world.logged("launch.stopped").len();
}

#[test]
fn random_kills_lose_nothing_and_start_nothing_twice() {
    let kills: usize = env::var("ROBOT_ARMY_KILLS").map_or(6, |kills| kills.parse().expect("ROBOT_ARMY_KILLS"));
    let (mut random, mut tally) = (TestRunner::deterministic(), Tally::default());
    for done in (0..kills).step_by(BATCH) {
        run_batch(BATCH.min(kills - done), &mut random, &mut tally);
        println!("{tally:?}");
    }
}
