//! The memory that each further session costs in robot-army's own processes.

use std::path::Path;
use std::time::Duration;
use std::{fs, thread};

use robot_army::sandbox::{Order, Worker};
use serde_json::json;

use crate::measure::{ensure, memory_mib};
use crate::table::Line;
use crate::{Result, fleet};

const SESSIONS: usize = 4;
/// Several of the looks that a pane and a helper take at their session.
const SETTLING: Duration = Duration::from_secs(3);

pub fn measure() -> Result<Vec<Line>> {
    let sandbox = fleet::sandbox(SESSIONS, SESSIONS)?;
    sandbox.set("daemon.max_concurrent_sessions", SESSIONS)?;
    let _daemon = fleet::start_daemon(&sandbox, SESSIONS, 0)?;
    let workers = (0..SESSIONS).map(|repo| Ok(sandbox.worker(&fleet::repo(repo), 1)?)).collect::<Result<Vec<_>>>()?;
    let working = largest(&workers, 1, "the pane")?;
    let give = |order: Order| workers.iter().try_for_each(|worker| worker.order(&order));
    let input = json!({"command": "make test"});
    give(Order::Call { tool: "Bash".into(), input: input.clone() })?;
    let asking = largest(&workers, 2, "pane and helper, at a prompt")?;
    give(Order::Escape)?;
    give(Order::Delegate { tool: "Bash".into(), input })?;
    Ok(vec![working, asking, largest(&workers, 2, "the same, for a subagent")?])
}

/// Of the sessions, each of which must have so many `processes`.
fn largest(workers: &[Worker], processes: usize, what: &str) -> Result<Line> {
    thread::sleep(SETTLING);
    let mut most = 0.0_f64;
    for worker in workers {
        let own = own_processes(worker)?;
        ensure(own.len() == processes, || format!("a session has {} processes, and not {processes}", own.len()))?;
        most = most.max(own.into_iter().map(private_mib).sum::<Result<_>>()?);
    }
    Ok(Line::bound(format!("memory, {what}"), most, 1.0, "MiB", format!("largest of {SESSIONS} sessions")))
}

/// They run the binary, and their arguments name the session's attempt. So do those of the stand-in for the agent.
fn own_processes(worker: &Worker) -> Result<Vec<u32>> {
    let program = Path::new(env!("CARGO_BIN_EXE_robot-army")).canonicalize()?;
    let attempt = worker.env.get("ROBOT_ARMY_SESSION").ok_or("the worker is not told its attempt")?;
    let is_own = |pid: &u32| {
        fs::read_link(format!("/proc/{pid}/exe")).is_ok_and(|runs| runs == program)
            && fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|words| words.contains(attempt))
    };
    let pids = fs::read_dir("/proc")?.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    Ok(pids.filter(|&pid| pid != worker.pid()).filter(is_own).collect())
}

fn private_mib(pid: u32) -> Result<f64> {
    ["Private_Clean", "Private_Dirty"].into_iter().map(|name| memory_mib(pid, "smaps_rollup", name)).sum()
}
