//! From a worker's exit to the next worker's start, against the three commands that any launch needs.

use std::process::Command;
use std::thread;
use std::time::Duration;

use jiff::Timestamp;
use robot_army::sandbox::Sandbox;

use crate::measure::{interleaved, output, time};
use crate::table::Line;
use crate::{Result, fleet};

const QUEUED: usize = 100;
const ROUNDS: usize = 31;
/// Looking for the next worker any sooner would take the processor from its launch.
const SETTLING: Duration = Duration::from_millis(250);
const BARE: &str = "acme/bare";

pub fn measure() -> Result<Vec<Line>> {
    let (sandbox, repo) = (fleet::sandbox(1, QUEUED + 1)?, fleet::repo(0));
    sandbox.set("daemon.max_concurrent_sessions", 1)?;
    sandbox.add_repo(BARE)?;
    let _daemon = fleet::start_daemon(&sandbox, 1, QUEUED)?;
    // The daemon's tmux server is running already, so this one must be too.
    output(tmux(&sandbox).args(["new-session", "-d", "sleep", "3600"]))?;
    let (mut ours, mut theirs) = (1.., 1..);
    let [ours, floor] = interleaved(
        ROUNDS,
        [&mut || hand_over(&sandbox, &repo, ours.next().unwrap_or_default()), &mut || {
            by_hand(&sandbox, theirs.next().unwrap_or_default())
        }],
    )?;
    Ok(vec![Line::ratio("exit to next start, 100 queued items", ours, ("git and tmux", floor), 1.25)])
}

/// From just before a worker is told to exit until the next one's own clock says that it runs.
fn hand_over(sandbox: &Sandbox, repo: &str, issue: u32) -> Result<Duration> {
    let worker = sandbox.worker(repo, issue)?;
    let told = Timestamp::now();
    worker.exit(0)?;
    thread::sleep(SETTLING);
    Ok(sandbox.worker(repo, issue + 1)?.started_at.duration_since(told).try_into()?)
}

fn by_hand(sandbox: &Sandbox, issue: u32) -> Result<Duration> {
    let (name, worktree) = (format!("issue-{issue}"), sandbox.worktree_of(BARE, issue));
    let git = || {
        let mut git = sandbox.tool("git");
        git.current_dir(sandbox.clone_of(BARE));
        git
    };
    let took = time(|| {
        output(git().args(["fetch", "origin", "main"]))?;
        output(git().args(["worktree", "add", "-b", &name]).arg(&worktree).arg("origin/main"))?;
        output(tmux(sandbox).args(["new-session", "-d", "-s", &name, "-c"]).arg(&worktree).args(["sleep", "3600"]))
    })?;
    output(tmux(sandbox).args(["kill-session", "-t", &format!("={name}")]))?;
    thread::sleep(SETTLING);
    Ok(took)
}

fn tmux(sandbox: &Sandbox) -> Command {
    let mut tmux = sandbox.tool("tmux");
    tmux.args(["-f", "/dev/null", "-S"]).arg(sandbox.root().join("bare.sock"));
    tmux
}
