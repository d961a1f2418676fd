//! One poll with 100 open pull requests on a slow GitHub, against the same poll with none.

use std::time::Duration;

use robot_army::sandbox::Sandbox;

use crate::measure::{ensure, interleaved, output, time};
use crate::table::Line;
use crate::{Result, fleet};

const REPOS: usize = 50;
const ITEMS: usize = 100;
const LATENCY: Duration = Duration::from_millis(200);
const ROUNDS: usize = 5;

pub fn measure() -> Result<Vec<Line>> {
    let ((busy, pulls), (quiet, _)) = (world(true)?, world(false)?);
    let poll = |sandbox: &Sandbox| time(|| output(&mut sandbox.command(&["run", "--once"])));
    let [ours, floor] = interleaved(ROUNDS, [&mut || poll(&busy), &mut || poll(&quiet)])?;
    // Only a poll that reads every pull request can know of this.
    for (repo, pull) in &pulls {
        busy.github.set_conflicting(repo, *pull, true);
    }
    poll(&busy)?;
    ensure_standing(&busy, "conflicting", ITEMS)?;
    Ok(vec![Line::ratio(format!("{ITEMS} open pull requests"), ours, ("none", floor), 1.5)])
}

/// Its items await review, each with a green pull request and a comment on that, or else they are all queued.
fn world(with_pulls: bool) -> Result<(Sandbox, Vec<(String, u32)>)> {
    let sandbox = fleet::sandbox(REPOS, ITEMS)?;
    sandbox.run(&["pause"])?.success()?;
    sandbox.run(&["run", "--once"])?.success()?;
    let database = rusqlite::Connection::open(sandbox.state_dir().join("state.db"))?;
    let mut pulls = Vec::new();
    if with_pulls {
        database
            .execute("UPDATE items SET state = 'awaiting_review', dispatched = 1, branch = 'work/' || issue", [])?;
        for index in 0..ITEMS {
            let repo = fleet::repo(index % REPOS);
            let pull = sandbox.github.open_pull(&repo, &format!("work/{}", index / REPOS + 1), "abc");
            sandbox.github.pass_check(&repo, pull, "test");
            sandbox.github.comment_as("visitor", &repo, pull, "Thanks!");
            pulls.push((repo, pull));
        }
    }
    sandbox.run(&["run", "--once"])?.success()?;
    ensure_standing(&sandbox, "ready", pulls.len())?;
    sandbox.github.set_latency(LATENCY);
    Ok((sandbox, pulls))
}

fn ensure_standing(sandbox: &Sandbox, standing: &str, expected: usize) -> Result<()> {
    let items = sandbox.json(&["items", "--all"])?;
    let items = items["items"].as_array().into_iter().flatten();
    let found = items.filter(|item| item["pull_request"]["standing"] == standing).count();
    ensure(found == expected, || format!("{found} pull requests are {standing}, and not {expected}"))
}
