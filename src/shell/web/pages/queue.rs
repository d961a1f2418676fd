//! `/queue`: what waits for the user, what waits for a slot and why, and what is held.

use std::collections::BTreeMap;

use askama::Template;
use http::StatusCode;

use super::{Frame, Problem, Visit};
use crate::core::ids::RepoName;
use crate::core::item::lifecycle::State;
use crate::core::item::outlook::Outlook;
use crate::core::text::counted;
use crate::shell::adapters::store::Tx;
use crate::shell::app::InForce;
use crate::shell::error::{Error, Result};
use crate::shell::report::{BoardView, Entry, ItemView, Status, Time};
use crate::shell::session::observe::Observation;
use crate::shell::web::reply::{self, Reply};

const ROWS: usize = 500;
/// How many are spelled out of the items that need the user, of a reason's messages, and of a message's items.
const FEW: usize = 3;

#[derive(Template)]
#[template(path = "queue.html", config = "src/shell/web/askama.toml")]
struct QueuePage<'a> {
    frame: &'a Frame,
    answer: String,
    needing: Vec<&'a ItemView>,
    /// How many pull requests wait to be merged.
    ready: usize,
    causes: Vec<Cause<'a>>,
    entries: &'a [Entry],
    page: usize,
    pages: usize,
    repos: Vec<RepoLine>,
    blocked: Vec<&'a ItemView>,
    boards: Vec<&'a BoardView>,
    /// Held or kept, and not in the queue.
    set_aside: Vec<ItemView>,
}

/// The items that wait for one reason.
struct Cause<'a> {
    reason: &'static str,
    items: usize,
    /// Each with the items that it is about, in the order of the queue.
    messages: Vec<(&'a str, Vec<&'a Entry>)>,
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
    let gathered = Frame::with(visit, |tx, in_force, seen| Ok((repos(seen), set_aside(tx, &in_force, seen)?)));
    let (frame, (repos, set_aside)) = gathered?;
    let status = &frame.status;
    let pages = status.queue.len().div_ceil(ROWS).max(1);
    let page = page.clamp(1, pages);
    let view = QueuePage {
        frame: &frame,
        answer: answer(status),
        needing: frame.needing_you(),
        ready: status.items.iter().filter(|item| item.outlook == Some(Outlook::Ready)).count(),
        set_aside,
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
    /// A reason's only message is `shared`, and is said in its first row alone. Where there are several, each row has its own.
    fn message_style(&self, entry: &Entry) -> Option<&'static str> {
        match &self.causes.iter().find(|cause| Some(cause.reason) == entry.reason)?.messages[..] {
            [(_, entries)] => (entries[0].id == entry.id).then_some("shared"),
            _ => Some("own"),
        }
    }
}

fn answer(status: &Status) -> String {
    let next = status.queue.iter().filter(|entry| entry.reason.is_none()).count();
    match (next, status.queue.len() - next) {
        (0, 0) => "The queue is empty".to_owned(),
        _ if !status.daemon.responding => format!("Nothing starts, because the daemon is {}", status.daemon.word()),
        _ if status.paused => "Nothing starts, because dispatch is paused".to_owned(),
        (0, waiting) => format!("{} waiting in the queue", counted(waiting, "item")),
        (next, 0) => format!("{} about to start", counted(next, "item")),
        (next, waiting) => format!("{} about to start, {waiting} waiting", counted(next, "item")),
    }
}

/// The reason that stops the most comes first.
fn causes(queue: &[Entry]) -> Vec<Cause<'_>> {
    let mut groups: BTreeMap<&'static str, BTreeMap<&str, Vec<&Entry>>> = BTreeMap::new();
    for entry in queue {
        if let Some((reason, message)) = entry.reason.zip(entry.detail.as_deref()) {
            groups.entry(reason).or_default().entry(message).or_default().push(entry);
        }
    }
    let mut causes = Vec::new();
    for (reason, messages) in groups {
        let mut messages = Vec::from_iter(messages);
        messages.sort_by_key(|(_, entries)| entries[0].position);
        causes.push(Cause { reason, items: messages.iter().map(|(_, entries)| entries.len()).sum(), messages });
    }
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

/// A hold or a keep outlasts an item's time in the queue, and has to be found to be lifted.
fn set_aside(tx: &Tx, in_force: &InForce, seen: &Observation) -> Result<Vec<ItemView>> {
    let marked = tx.held_items()?.into_iter().chain(tx.kept_items()?);
    let mut marked: BTreeMap<_, _> = marked.map(|item| (item.id, item)).collect();
    seen.snapshot.queued().for_each(|(_, queued)| drop(marked.remove(&queued.id)));
    marked.values().map(|item| ItemView::of(tx, in_force, &seen.machine, item)).collect()
}
