//! `status --json` against pueue's, from the start of the process to its exit.

use crate::Result;
use crate::fleet::{self, SESSIONS};
use crate::measure::{interleaved, output, time};
use crate::pueue::Pueue;
use crate::table::Line;

const REPOS: usize = 50;
const QUEUED: usize = 1000;
const ROUNDS: usize = 101;

pub fn measure() -> Result<Vec<Line>> {
    let pueue = Pueue::start()?;
    pueue.queue(QUEUED)?;
    let sandbox = fleet::sandbox(REPOS, QUEUED + SESSIONS)?;
    let daemon = fleet::start_daemon(&sandbox, SESSIONS, QUEUED)?;
    let compare = |what: &str| -> Result<Line> {
        let mut ours = || time(|| output(&mut sandbox.command(&["status", "--json"])));
        let [ours, theirs] = interleaved(ROUNDS, [&mut ours, &mut || time(|| output(&mut pueue.status()))])?;
        Ok(Line::ratio(format!("1,000 queued items, daemon {what}"), ours, ("pueue", theirs), 0.35))
    };
    let up = compare("up")?;
    daemon.stop()?;
    Ok(vec![up, compare("down")?])
}
