//! From the poll that sees a red check to the idle session's inbox.
//!
//! The target allows a second beyond the poll's requests. Here GitHub answers at once, and they are not deducted.

use std::thread;
use std::time::Duration;

use robot_army::sandbox::{Sandbox, Worker};

use crate::measure::{ensure, interleaved, output, time, wait_for};
use crate::table::Line;
use crate::{Result, fleet};

const QUEUED: usize = 100;
const ROUNDS: usize = 9;
/// Polls are a minute apart, so each finds the daemon at rest.
const SETTLING: Duration = Duration::from_secs(3);

pub fn measure() -> Result<Vec<Line>> {
    let (sandbox, repo) = (fleet::sandbox(1, QUEUED + 1)?, fleet::repo(0));
    sandbox.set("feedback.max_rounds", ROUNDS + 1)?;
    let _daemon = fleet::start_daemon(&sandbox, 1, QUEUED)?;
    let (worker, pull) = (sandbox.worker(&repo, 1)?, sandbox.open_pull(&repo, 1)?);
    let [ours] = interleaved(ROUNDS, [&mut || go_red(&sandbox, &repo, pull, &worker)])?;
    Ok(vec![Line::bound(
        "red check to inbox, 100 queued items",
        ours.as_secs_f64() * 1e3,
        1e3,
        "ms",
        "requests included".into(),
    )])
}

/// From just before a poll is asked for until the session holds the log of a check that failed on a new head.
fn go_red(sandbox: &Sandbox, repo: &str, pull: u32, worker: &Worker) -> Result<Duration> {
    let round = worker.heard().len();
    let log = format!("the failure of round {round}");
    worker.end_turn()?;
    thread::sleep(SETTLING);
    sandbox.github.push_to_pull(repo, pull, &format!("{round:040}"));
    sandbox.github.fail_check(repo, pull, "test", &log);
    let took = time(|| {
        output(&mut sandbox.command(&["poll"]))?;
        wait_for("the session to hear", Duration::from_millis(2), || Ok(worker.heard().into_iter().nth(round)))
    })?;
    let heard = worker.heard().split_off(round);
    ensure(matches!(&heard[..], [message] if message.contains(&log)), || format!("the session heard {heard:?}"))?;
    Ok(took)
}
