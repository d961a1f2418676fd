//! One poll with 100 open pull requests on a slow GitHub, against the same poll with none.

use std::time::Duration;

use robot_army::sandbox::Sandbox;

use crate::Result;
use crate::fleet;
use crate::measure::{ensure, interleaved, output, time};
use crate::table::Line;

const REPOS: usize = 50;
const ITEMS: usize = 100;
const LATENCY: Duration = Duration::from_millis(200);
const ROUNDS: usize = 5;

pub fn measure() -> Result<Vec<Line>> {
    let (busy, quiet) = (world(true)?, world(false)?);
    let poll = |sandbox: &Sandbox| time(|| output(&mut sandbox.command(&["run", "--once"])));
    let [ours, floor] = interleaved(ROUNDS, [&mut || poll(&busy), &mut || poll(&quiet)])?;
    Ok(vec![Line::ratio(format!("{ITEMS} open pull requests"), ours, ("none", floor), 1.5)])
}

/// Its items await review, each with a green pull request and a comment on that, or else they are all queued.
fn world(with_pulls: bool) -> Result<Sandbox> {
    let sandbox = fleet::sandbox(REPOS, ITEMS)?;
    sandbox.run(&["pause"])?.success()?;
    sandbox.run(&["run", "--once"])?.success()?;
    let database = rusqlite::Connection::open(sandbox.state_dir().join("state.db"))?;
    if with_pulls {
        database
            .execute("UPDATE items SET state = 'awaiting_review', dispatched = 1, branch = 'work/' || issue", [])?;
        for index in 0..ITEMS {
            let repo = fleet::repo(index % REPOS);
            let pull = sandbox.github.open_pull(&repo, &format!("work/{}", index / REPOS + 1), "abc");
            sandbox.github.pass_check(&repo, pull, "test");
            sandbox.github.comment_as("visitor", &repo, pull, "Thanks!");
        }
    }
    sandbox.run(&["run", "--once"])?.success()?;
    let read: u32 = database.query_row("SELECT count(*) FROM open_pulls", [], |row| row.get(0))?;
    ensure(read as usize == if with_pulls { ITEMS } else { 0 }, || format!("{read} pull requests were read"))?;
    sandbox.github.set_latency(LATENCY);
    Ok(sandbox)
}
