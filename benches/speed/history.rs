//! The same present, with and without years of finished work behind it.

use std::time::Duration;

use jiff::Timestamp;
use robot_army::sandbox::{Background, Sandbox};
use rusqlite::Connection;
use ureq::Agent;

use crate::Result;
use crate::fleet::{self, SESSIONS};
use crate::measure::{ensure, interleaved, output, time, wait_for};
use crate::table::Line;

const REPOS: usize = 10;
/// Enough for the fresh log to fill a page.
const QUEUED: usize = 100;
const FINISHED: i64 = 100_000;
const RECORDS: i64 = 1_000_000;
const ROUNDS: usize = 51;

const COMMANDS: [&[&str]; 5] =
    [&["status"], &["status", "--json"], &["report"], &["report", "--json"], &["log", "--since", "1h"]];
const PAGES: [&str; 10] = [
    "/queue",
    "/queue.json",
    "/active",
    "/report",
    "/item/ID",
    "/history",
    "/anomalies",
    "/log",
    "/log?item=ID",
    "/metrics",
];

pub fn measure() -> Result<Vec<Line>> {
    let (aged, fresh) = (Site::start(FINISHED)?, Site::start(0)?);
    aged.check_history()?;
    let mut lines = Vec::new();
    let mut compare = |what: &str, read: &dyn Fn(&Site) -> Result<Vec<u8>>| -> Result<()> {
        let [ours, floor] = interleaved(ROUNDS, [&mut || time(|| read(&aged)), &mut || time(|| read(&fresh))])?;
        lines.push(Line::ratio(what, ours, ("fresh", floor), 1.2));
        Ok(())
    };
    for command in COMMANDS {
        compare(&command.join(" "), &|site| output(&mut site.sandbox.command(command)))?;
    }
    for page in PAGES {
        compare(page, &|site| site.get(page))?;
    }
    Ok(lines)
}

/// A daemon at work, and its web view.
struct Site {
    _processes: [Background; 2],
    sandbox: Sandbox,
    agent: Agent,
    address: String,
    token: String,
    running_item: String,
}

impl Site {
    fn start(finished: i64) -> Result<Self> {
        let sandbox = fleet::sandbox(REPOS, QUEUED + SESSIONS)?;
        let database = database(&sandbox)?;
        // The chart draws the last day, so that much is the present, and both have it.
        let sampled_days = if finished == 0 { 1 } else { 30 };
        let now = Timestamp::now().as_microsecond();
        database.execute_batch(&format!(
            "CREATE TEMP TABLE given AS
             SELECT {finished} AS finished, {REPOS} AS repos, {sampled_days} AS sampled_days, {now} AS now"
        ))?;
        database.execute_batch(include_str!("history.sql"))?;
        drop(database);
        let daemon = fleet::start_daemon(&sandbox, SESSIONS, QUEUED)?;
        let server = sandbox.spawn(&mut sandbox.command(&["serve"]))?;
        let (address, token) = wait_for("the web view's link", Duration::from_millis(20), || {
            let printed = server.stdout();
            let link = printed.strip_suffix('\n').and_then(|line| line.split_once("/?token="));
            Ok(link.map(|(address, token)| (address.to_owned(), token.to_owned())))
        })?;
        let running_item = sandbox.json(&["status"])?["items"][0]["id"].to_string();
        let agent = Agent::config_builder().proxy(None).build().new_agent();
        Ok(Self { _processes: [daemon, server], sandbox, agent, address, token, running_item })
    }

    /// Any status but 2xx is an error.
    fn get(&self, page: &str) -> Result<Vec<u8>> {
        let request = self.agent.get(self.address.clone() + &page.replace("ID", &self.running_item));
        Ok(request.header("authorization", format!("Bearer {}", self.token)).call()?.body_mut().read_to_vec()?)
    }

    /// The history is there, and is one that robot-army itself can read.
    fn check_history(&self) -> Result<()> {
        let items = output(&mut self.sandbox.command(&["items", "--all", "--json"]))?;
        let items: serde_json::Value = serde_json::from_slice(&items)?;
        let done = items["items"].as_array().into_iter().flatten().filter(|item| item["state"] == "done").count();
        ensure(i64::try_from(done) == Ok(FINISHED), || format!("`items --all` lists {done} finished items"))?;
        let records: i64 = database(&self.sandbox)?.query_row("SELECT count(*) FROM log", [], |row| row.get(0))?;
        ensure(records >= RECORDS, || format!("the log has {records} records"))?;
        self.get("/item/1").map(drop)
    }
}

fn database(sandbox: &Sandbox) -> Result<Connection> {
    Ok(Connection::open(sandbox.state_dir().join("state.db"))?)
}
