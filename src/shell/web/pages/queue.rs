//! `/queue`: why things wait, then what waits, then the repositories.

use std::collections::BTreeMap;

use askama::Template;
use http::StatusCode;

use super::{Frame, Problem, Visit};
use crate::core::ids::RepoName;
use crate::core::item::lifecycle::State;
use crate::core::text::counted;
use crate::shell::error::Error;
use crate::shell::report::{BoardView, Entry, ItemView, Status, Time};
use crate::shell::session::observe::Observation;
use crate::shell::web::reply::{self, Reply};

const ROWS: usize = 500;
/// How many of a reason's messages are said above the queue. The rest are said in their rows.
const MESSAGES: usize = 3;

#[derive(Template)]
#[template(path = "queue.html", config = "src/shell/web/askama.toml")]
struct QueuePage<'a> {
    frame: &'a Frame,
    answer: String,
    causes: Vec<Cause<'a>>,
    entries: &'a [Entry],
    page: usize,
    pages: usize,
    repos: Vec<RepoLine>,
    blocked: Vec<&'a ItemView>,
    boards: Vec<&'a BoardView>,
}

/// The items that wait for one reason.
struct Cause<'a> {
    reason: &'static str,
    items: usize,
    messages: Vec<&'a str>,
}

struct RepoLine {
    name: RepoName,
    queued: usize,
    sessions: usize,
    max_sessions: u32,
    held_since: Option<Time>,
}

pub fn page(visit: &Visit) -> Result<Reply, Problem> {
    let page = visit.query.get("page").map_or(Ok(1), str::parse::<usize>);
    let page = page.map_err(|_| Error::usage("`page` is not a number").with_hint("the first is `page=1`"))?;
    let (frame, repos) = Frame::with(visit, |_, _, seen| Ok(repos(seen)))?;
    let status = &frame.status;
    let pages = status.queue.len().div_ceil(ROWS).max(1);
    let page = page.clamp(1, pages);
    let view = QueuePage {
        frame: &frame,
        answer: answer(status),
        causes: causes(&status.queue),
        entries: status.queue.chunks(ROWS).nth(page - 1).unwrap_or_default(),
        page,
        pages,
        repos,
        blocked: status.items.iter().filter(|item| item.state == State::Failed).collect(),
        boards: status.boards.iter().filter(|board| board.governs || board.needs_attention).collect(),
    };
    Ok(reply::html(StatusCode::OK, &view))
}

impl QueuePage<'_> {
    /// An entry's message, unless it has been said above the queue.
    fn unsaid<'e>(&self, entry: &'e Entry) -> Option<&'e str> {
        entry.detail.as_deref().filter(|detail| !self.causes.iter().any(|cause| cause.messages.contains(detail)))
    }
}

fn answer(status: &Status) -> String {
    let next = status.queue.iter().filter(|entry| entry.reason.is_none()).count();
    match (next, status.queue.len() - next) {
        (0, 0) => "The queue is empty".to_owned(),
        _ if !status.daemon.running => "Nothing starts, because the daemon is not running".to_owned(),
        _ if status.paused => "Nothing starts, because dispatch is paused".to_owned(),
        (0, waiting) => format!("{} waiting", counted(waiting, "item")),
        (next, 0) => format!("{} about to start", counted(next, "item")),
        (next, waiting) => format!("{} about to start, {waiting} waiting", counted(next, "item")),
    }
}

/// The reason that stops the most comes first.
fn causes(queue: &[Entry]) -> Vec<Cause<'_>> {
    let mut causes = BTreeMap::new();
    for (reason, message) in queue.iter().filter_map(|entry| entry.reason.zip(entry.detail.as_deref())) {
        let cause = causes.entry(reason).or_insert(Cause { reason, items: 0, messages: Vec::new() });
        cause.items += 1;
        if cause.messages.len() < MESSAGES && !cause.messages.contains(&message) {
            cause.messages.push(message);
        }
    }
    let mut causes: Vec<Cause> = causes.into_values().collect();
    causes.sort_by_key(|cause| std::cmp::Reverse(cause.items));
    causes
}

/// A held repository is listed even with nothing queued, or there would be nowhere to release it.
fn repos(seen: &Observation) -> Vec<RepoLine> {
    let listed = seen.snapshot.repos.iter().filter(|repo| !repo.queue.is_empty() || repo.held_since.is_some());
    let lines = listed.map(|repo| RepoLine {
        name: repo.name.clone(),
        queued: repo.queue.len(),
        sessions: repo.sessions.len(),
        max_sessions: seen.snapshot.policy.for_repo(&repo.name).max_sessions,
        held_since: repo.held_since.map(Time),
    });
    lines.collect()
}
