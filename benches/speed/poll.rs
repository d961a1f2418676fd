//! One poll of 250 repositories on a slow GitHub, against making the same requests one after another.

use std::time::Duration;

use robot_army::sandbox::{Request, Sandbox};
use ureq::Agent;

use crate::measure::{ensure, interleaved, output, time};
use crate::table::Line;
use crate::{Result, fleet};

const REPOS: usize = 250;
const QUEUED: usize = 1000;
const LATENCY: Duration = Duration::from_millis(50);
const ROUNDS: usize = 3;

pub fn measure() -> Result<Vec<Line>> {
    let sandbox = fleet::sandbox(REPOS, QUEUED)?;
    let github = &sandbox.github;
    sandbox.run(&["pause"])?.success()?;
    sandbox.run(&["run", "--once"])?.success()?;
    let earlier = github.requests().len();
    sandbox.run(&["run", "--once"])?.success()?;
    let requests = github.requests().split_off(earlier);
    ensure(requests.len() >= REPOS, || format!("a poll made only {} requests", requests.len()))?;
    github.set_latency(LATENCY);
    let (mut connections, mut quota) = (0, 0);
    let mut poll = || {
        let (opened, spent) = (github.connections(), github.usage().rest);
        let took = time(|| output(&mut sandbox.command(&["run", "--once"])));
        connections = connections.max(github.connections() - opened);
        quota += github.usage().rest - spent;
        took
    };
    let [ours, floor] = interleaved(ROUNDS, [&mut poll, &mut || time(|| serially(&sandbox, &requests))])?;
    Ok(vec![
        Line::ratio(format!("250 repositories, {} requests", requests.len()), ours, ("serially", floor), 0.15),
        Line::bound("connections opened", connections.into(), 8.0, "", String::new()),
        Line::bound("REST quota spent with nothing changed", quota.into(), 0.0, "", String::new()),
    ])
}

/// On one connection that is kept alive.
fn serially(sandbox: &Sandbox, requests: &[Request]) -> Result<()> {
    let agent = Agent::config_builder().proxy(None).build().new_agent();
    for request in requests {
        let mut again =
            ureq::http::Request::builder().method(&*request.method).uri(sandbox.github.url() + &request.target);
        for (name, value) in ["authorization", "if-none-match"].map(|name| (name, request.headers.get(name))) {
            again = value.into_iter().fold(again, |again, value| again.header(name, value));
        }
        agent.run(again.body(&request.body)?)?.body_mut().read_to_vec()?;
    }
    Ok(())
}
