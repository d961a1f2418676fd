//! What the daemon costs between polls, against a `pueued` that has nothing to do.

use std::time::Duration;
use std::{fs, thread};

use robot_army::sandbox::Sandbox;

use crate::Result;
use crate::fleet::{self, SESSIONS};
use crate::measure::{memory_mib, thread_time, wait_for};
use crate::pueue::Pueue;
use crate::table::Line;

const REPOS: usize = 250;
const QUEUED: usize = 1000;
/// Enough for the allocator to have reached its working size.
const POLLS: usize = 10;
/// Most of the minute that lies between two polls by default.
const WINDOW: Duration = Duration::from_secs(48);

pub fn measure() -> Result<Vec<Line>> {
    let pueue = Pueue::start()?;
    let (empty, working) = (fleet::sandbox(REPOS, 0)?, fleet::sandbox(REPOS, QUEUED + SESSIONS)?);
    let daemons = [fleet::start_daemon(&empty, 0, 0)?, fleet::start_daemon(&working, SESSIONS, QUEUED)?];
    (0..POLLS).try_for_each(|_| poll(&empty).and_then(|()| poll(&working)))?;
    let pids = [pueue.pid(), daemons[0].pid(), daemons[1].pid()];
    let cpu = window(pids)?;
    let mut lines = Vec::new();
    for (process, what) in [(1, "nothing to do"), (2, "1,000 queued, 2 sessions")] {
        let beside = format!("{:.1} MiB pueued", resident_mib(pids[0])?);
        lines.push(Line::bound(format!("memory, {what}"), resident_mib(pids[process])?, 10.0, "MiB", beside));
        lines.push(Line::ratio(format!("CPU in 48 s, {what}"), cpu[process], ("pueued", cpu[0]), 0.5));
    }
    Ok(lines)
}

fn poll(sandbox: &Sandbox) -> Result<()> {
    let earlier = sandbox.github.requests().len();
    sandbox.run(&["poll"])?.success()?;
    let mut seen = earlier;
    wait_for("a poll to end", Duration::from_millis(300), || {
        let before = std::mem::replace(&mut seen, sandbox.github.requests().len());
        Ok((seen == before && seen >= earlier + REPOS).then_some(()))
    })
}

/// The processor time that each of them uses in the same stretch of time.
fn window(pids: [u32; 3]) -> Result<Vec<Duration>> {
    let read = || pids.into_iter().map(processor_time).collect::<Result<Vec<_>>>();
    let before = read()?;
    thread::sleep(WINDOW);
    let used = |(after, before): (Duration, Duration)| after.checked_sub(before).ok_or("a thread ended in a window");
    Ok(read()?.into_iter().zip(before).map(used).collect::<std::result::Result<_, _>>()?)
}

/// Summed over its threads, since the total in `/proc/PID/stat` counts in steps of 10 ms.
fn processor_time(pid: u32) -> Result<Duration> {
    fs::read_dir(format!("/proc/{pid}/task"))?.map(|thread| thread_time(&thread?.path())).sum()
}

fn resident_mib(pid: u32) -> Result<f64> {
    memory_mib(pid, "status", "VmRSS")
}
