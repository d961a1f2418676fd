//! What goes on under `demo --keep`: sessions deliver, checks fail and are mended, pull requests merge, and issues arrive.
//!
//! The user may cancel, hold or reset anything meanwhile, so each turn starts from the status and not from a plan.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::Line;
use super::sandbox::{Background, Sandbox, Worker, wait_for};
use super::stage::{Halt, Issue, Stage, Step};
use super::story::{API, Aftermath, DOCS, SHOP};
use crate::shell::adapters::os::console;
use crate::shell::error::{Error, Result};

/// Claude Code does not trust its clone.
const INFRA: &str = "octo/infra";
/// Its `post_create` step fails.
const MOBILE: &str = "octo/mobile";

const TURN: Duration = Duration::from_secs(2);
const WORKING_TIME: SignedDuration = SignedDuration::from_secs(12);
const REVIEW_TURNS: u64 = 6;
/// A check fails on one in this many new pull requests.
const RED_EVERY: u64 = 3;
/// Once in this many turns the user's own sessions fill the machine, and later the subscription runs out.
const CYCLE: u64 = 60;

const TITLES: [(&str, [&str; 4]); 3] = [
    (SHOP, ["Remember the basket", "Accept gift cards", "Sort by price", "Warn when stock is low"]),
    (API, ["Paginate the orders", "Retry failed webhooks", "Rate-limit sign-ins", "Return 404 for a lost order"]),
    (DOCS, ["Document the webhooks", "Add a search box", "Explain refunds", "Update the screenshots"]),
];

pub struct Life {
    daemon: Background,
    _web: Background,
    board: u32,
    turn: u64,
    pulls_opened: u64,
    /// Each pull request that is ready, and the turn in which it is merged.
    reviews: BTreeMap<(Issue, u32), u64>,
    arrivals: BTreeMap<&'static str, usize>,
    own_sessions: Vec<Worker>,
    limited: Option<Worker>,
}

impl Life {
    pub fn begin(stage: &mut Stage, aftermath: Aftermath, program: PathBuf) -> Step<Self> {
        let (sandbox, Aftermath { daemon, board }) = (stage.sandbox, aftermath);
        stage.chapter("Kept running")?;
        stage.say("More repositories and issues arrive, and with them the other things that can go wrong.")?;
        daemon.stop()?;
        widen(sandbox)?;
        let held = stall(sandbox, board);
        let unlabelled = (API, sandbox.open_issue(API, "Try another message queue"));
        sandbox.run(&["pause"])?.success()?;
        let (web, link) = serve(sandbox)?;
        let mut life = Self {
            daemon: sandbox.start_daemon()?,
            _web: web,
            board,
            turn: 0,
            pulls_opened: 0,
            reviews: BTreeMap::new(),
            arrivals: BTreeMap::new(),
            own_sessions: Vec::new(),
            limited: None,
        };
        [SHOP, API, API].into_iter().for_each(|repo| life.open_next(sandbox, repo));
        let id = stage.until_waiting(held, "paused")?;
        sandbox.run(&["hold", &id.to_string()])?.success()?;
        stage.take_label_off(unlabelled)?;
        sandbox.run(&["unpause"])?.success()?;
        stage.until("every reason to show", |status| {
            let shows =
                |reason| status["queue"].as_array().is_some_and(|all| all.iter().any(|e| e["reason"] == reason));
            ["not_onboarded", "preparation_failed"].into_iter().all(shows).then_some(())
        })?;
        stage.show("status")?;
        stage.tell(Line::Kept { program, config: sandbox.config_file(), web: link })?;
        Ok(life)
    }

    /// Until it is interrupted.
    pub fn go_on(mut self, stage: &Stage) -> Step {
        loop {
            stage.rest(TURN)?;
            if !self.daemon.is_running() {
                return Err(Error::failed("the demo's daemon has ended").into());
            }
            self.turn += 1;
            match self.take_turn(stage) {
                // Most likely the user has just ended a session, or removed a worktree.
                Err(Halt::Failed(error)) => console::warn(error),
                other => other?,
            }
        }
    }

    fn take_turn(&mut self, stage: &Stage) -> Step {
        let sandbox = stage.sandbox;
        let status = sandbox.json(&["status"])?;
        let mut working = working(sandbox, &status);
        match self.turn % CYCLE {
            20 | 21 => self.own_sessions.push(sandbox.start_own_session(sandbox.root())?),
            28 => self.own_sessions.drain(..).try_for_each(|session| session.exit(0))?,
            45 => {
                self.limited = working.pop().map(|(_, worker)| worker);
                let reset = Timestamp::now() + TURN * 5;
                self.limited.iter().try_for_each(|worker| worker.hit_limit(Some(reset)))?;
            }
            50 => self.limited.take().iter().try_for_each(Worker::answer)?,
            _ => {}
        }
        // One at a time, which spreads the sessions out.
        let tired = |(_, worker): &(Issue, Worker)| Timestamp::now().duration_since(worker.started_at) > WORKING_TIME;
        if let Some((issue, _)) = working.into_iter().find(tired) {
            self.finish_turn(stage, issue, &status)?;
        }
        self.merge_reviewed(sandbox, &status)
    }

    /// A session that is at work on an open pull request was sent feedback or a `tell`, and adds to that one.
    fn finish_turn(&mut self, stage: &Stage, issue: Issue, status: &Value) -> Step {
        if let Some(pull) = items(status).find(|(own, _)| *own == issue).and_then(|(_, item)| open_pull(item)) {
            return stage.mend(issue, pull);
        }
        let pull = stage.deliver(issue)?;
        self.pulls_opened += 1;
        if self.pulls_opened % RED_EVERY == 1 {
            stage.fail_check(issue.0, pull);
        }
        Ok(())
    }

    fn merge_reviewed(&mut self, sandbox: &Sandbox, status: &Value) -> Step {
        let ready = items(status).filter(|(_, item)| item["pull_request"]["standing"] == "ready");
        let ready = ready.filter_map(|(issue, item)| Some((issue, open_pull(item)?)));
        let turn = self.turn;
        self.reviews =
            ready.map(|pull| (pull, self.reviews.get(&pull).map_or(turn + REVIEW_TURNS, |due| *due))).collect();
        let approved: Vec<_> = self.reviews.extract_if(.., |_, due| *due <= turn).collect();
        for (((repo, issue), pull), _) in approved {
            sandbox.merge(repo, issue, pull)?;
            self.open_next(sandbox, repo);
        }
        Ok(())
    }

    fn open_next(&mut self, sandbox: &Sandbox, repo: &'static str) {
        let count = self.arrivals.entry(repo).or_default();
        let titles = TITLES.iter().filter(|(own, _)| *own == repo).flat_map(|(_, titles)| titles);
        let Some(title) = titles.cycle().nth(*count) else { return };
        *count += 1;
        let issue = sandbox.open_issue(repo, title);
        if repo == DOCS {
            sandbox.github.place_bottom(self.board, repo, issue, "Ready");
        }
    }
}

/// Leaves slots to spare, since a cap that is met hides every reason that ranks below it.
fn widen(sandbox: &Sandbox) -> Result<()> {
    sandbox.set("daemon.max_concurrent_sessions", 5)?;
    sandbox.set("daemon.poll_seconds", TURN.as_secs())?;
    sandbox.set("dispatch.default_repo_max_sessions", 2)?;
    sandbox.set("dispatch.release_idle_seconds", 4)?;
    sandbox.set("dispatch.respect_dependencies", true)?;
    sandbox.set("cleanup.on_issue_close", true)?;
    sandbox.set_repo(INFRA, "max_sessions", 1)?;
    sandbox.set_repo(MOBILE, "max_sessions", 1)?;
    sandbox.set_repo(MOBILE, "post_create", json!([{"run": "echo 'the SDK is not installed' >&2; exit 1"}]))?;
    sandbox.add_onboarded([INFRA, MOBILE])?;
    sandbox.set_trust(&sandbox.clone_of(INFRA), false)
}

/// Opens the issues that will wait for good, each for another reason. Gives the one to hold.
fn stall(sandbox: &Sandbox, board: u32) -> Issue {
    for (repo, title) in [
        (INFRA, "Rotate the certificates"),
        (INFRA, "Halve the build time"),
        (MOBILE, "Support dark mode"),
        (MOBILE, "Stop the crash on rotation"),
        (MOBILE, "Shrink the download"),
    ] {
        sandbox.open_issue(repo, title);
    }
    let parked = sandbox.open_issue(DOCS, "Translate the manual");
    sandbox.github.place_bottom(board, DOCS, parked, "Backlog");
    let held = sandbox.open_issue(API, "Drop the v1 endpoints");
    sandbox.github.block_on(DOCS, sandbox.open_issue(DOCS, "Remove the v1 reference"), API, held);
    (API, held)
}

/// The running web view, and the link that it printed.
fn serve(sandbox: &Sandbox) -> Result<(Background, String)> {
    let mut web = sandbox.spawn(&mut sandbox.command(&["serve"]))?;
    let link = wait_for("the web view's link", || {
        let (running, printed) = (web.is_running(), web.stdout() + &web.stderr());
        let link = printed.split_inclusive(char::is_whitespace).find(|word| word.contains("?token="));
        match link.filter(|link| link.ends_with(char::is_whitespace)) {
            Some(link) => Some(Ok(link.trim_end().to_owned())),
            None => (!running).then(|| Err(Error::failed(format!("the web view did not start: {printed}")))),
        }
    })??;
    Ok((web, link))
}

/// The items whose work has begun, in the repositories where work gets done.
fn items(status: &Value) -> impl Iterator<Item = (Issue, &Value)> {
    status["items"].as_array().into_iter().flatten().filter_map(|item| {
        let repo = [SHOP, API, DOCS].into_iter().find(|repo| item["repo"] == *repo)?;
        Some(((repo, u32::try_from(item["issue"].as_u64()?).ok()?), item))
    })
}

fn open_pull(item: &Value) -> Option<u32> {
    let pull = Some(&item["pull_request"]).filter(|pull| pull["state"] == "open")?;
    u32::try_from(pull["number"].as_u64()?).ok()
}

/// The sessions that are at work.
fn working(sandbox: &Sandbox, status: &Value) -> Vec<(Issue, Worker)> {
    let with_worker = |((repo, issue), _): (Issue, &Value)| {
        Some(((repo, issue), sandbox.workers_of(repo, issue).into_iter().rfind(Worker::is_alive)?))
    };
    items(status).filter(|(_, item)| item["activity"] == "working").filter_map(with_worker).collect()
}
