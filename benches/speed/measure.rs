//! How a time or a size is taken.

use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use crate::Result;

const PATIENCE: Duration = Duration::from_secs(120);

/// The median of each contender's times. They take turns, so that a noisy moment costs all of them alike.
pub fn interleaved<const N: usize>(
    rounds: usize,
    mut contenders: [&mut dyn FnMut() -> Result<Duration>; N],
) -> Result<[Duration; N]> {
    let mut times = [const { Vec::new() }; N];
    // The first round warms the caches, and is not counted.
    for round in 0..=rounds {
        for (contender, times) in contenders.iter_mut().zip(&mut times) {
            times.extend(Some(contender()?).filter(|_| round > 0));
        }
    }
    Ok(times.map(median))
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort_unstable();
    times[times.len() / 2]
}

pub fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let began = Instant::now();
    black_box(work()?);
    Ok(began.elapsed())
}

/// The processor time of the thread that has this folder in `/proc`.
pub fn thread_time(thread: &Path) -> Result<Duration> {
    let times = fs::read_to_string(thread.join("schedstat"))?;
    Ok(Duration::from_nanos(times.split(' ').next().unwrap_or_default().parse()?))
}

/// One of the sizes that a file in `/proc` gives of a process.
pub fn memory_mib(pid: u32, file: &str, name: &str) -> Result<f64> {
    let sizes = fs::read_to_string(format!("/proc/{pid}/{file}"))?;
    let size = sizes.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    Ok(size.ok_or("the process has ended")?.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

/// Runs a program to its end, and gives what it printed. One that fails has measured nothing.
pub fn output(command: &mut Command) -> Result<Vec<u8>> {
    let done = command.stdin(Stdio::null()).output().map_err(|error| format!("cannot run {command:?}: {error}"))?;
    ensure(done.status.success(), || format!("{command:?} failed: {}", String::from_utf8_lossy(&done.stderr)))?;
    Ok(done.stdout)
}

/// Guards against measuring something other than what a row says.
pub fn ensure(holds: bool, otherwise: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(otherwise().into()) }
}

/// Asks again after each `pause` until there is an answer.
pub fn wait_for<T>(what: &str, pause: Duration, mut look: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let began = Instant::now();
    loop {
        if let Some(found) = look()? {
            return Ok(found);
        }
        ensure(began.elapsed() < PATIENCE, || format!("gave up waiting for {what}"))?;
        thread::sleep(pause);
    }
}
