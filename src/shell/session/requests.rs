//! What an item's session asks of the user. It reads files, so only `show`, `report`, an answer and a new wait ask.

use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::census::{self, Seen};
use super::launch::secrets::Secrets;
use crate::core::ids::ItemId;
use crate::core::item::activity::Report;
use crate::core::item::request::Request;
use crate::core::notify::event::News;
use crate::core::notify::quote::quote;
use crate::shell::adapters::store::{LogFilter, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// How far apart a dialog and the helper that holds its request may come and go.
const LAG: Duration = Duration::from_secs(2);

fn asking<'a>(in_force: &InForce, seen: &'a Seen) -> Option<&'a Report> {
    let requests = in_force.agents[seen.session.agent].requests()?;
    seen.watched.report.as_ref().filter(|report| requests.is_asking(report))
}

fn at_a_glance(app: &App, in_force: &InForce, seen: &Seen, report: &Report) -> Vec<Request> {
    let Seen { session, item, conversation, .. } = seen;
    let Some(requests) = in_force.agents[session.agent].requests() else { return Vec::new() };
    let transcript = in_force.transcript(session.agent, item, conversation);
    requests.pending(&app.state.session_files(&session.attempt), report, transcript.as_deref(), session.claimed_at)
}

/// Oldest first. Just after `answered_at`, or after the session began to wait, it may take a moment to be sure.
pub fn pending(app: &App, in_force: &InForce, id: ItemId, answered_at: Option<Timestamp>) -> Result<Vec<Request>> {
    let began = Instant::now();
    loop {
        let machine = app.store.read(|tx| census::look(tx, app, in_force))?;
        let Some((seen, report)) = machine.session_of(id).and_then(|seen| Some((seen, asking(in_force, seen)?))) else {
            return Ok(Vec::new());
        };
        let found = at_a_glance(app, in_force, seen, report);
        let changed_at = report.since.max(answered_at);
        let is_changing = changed_at.is_some_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < LAG);
        if found.iter().any(|request| request.answerable) || !is_changing || began.elapsed() > LAG {
            return Ok(found);
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// The request that it waits for now, and that in a line, with secrets blanked.
pub fn oldest(app: &App, in_force: &InForce, seen: &Seen) -> Option<(Request, String)> {
    let request = at_a_glance(app, in_force, seen, asking(in_force, seen)?).into_iter().next()?;
    let quoted = quote(&request, |text| Secrets::of(&app.config.repo(&seen.item.repo).env).redact(text));
    Some((request, quoted))
}

/// What to announce of a session that needs the user. Once they have been `told`, only a new request is news: one
/// may follow another so closely that nobody sees the session work in between.
pub fn news(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    seen: &Seen,
    reason: Option<String>,
    told: bool,
) -> Result<Option<News>> {
    let Some(((request, quoted), &Report { since, .. })) = oldest(app, in_force, seen).zip(asking(in_force, seen))
    else {
        return Ok((!told).then_some(News::NeedsYou { reason, request: None, since: None, id: None }));
    };
    let filter = LogFilter { item: Some(seen.item.id), action: Some(News::NEEDS_YOU.into()), ..LogFilter::default() };
    let last = tx.newest_records(&filter, 1)?.pop().and_then(|record| record.news());
    let is_repeat = match last {
        Some(News::NeedsYou { id: Some(id), .. }) if request.answerable || id == request.id => id == request.id,
        // Just before and after a helper holds it, a request is read from the transcript, under another id.
        Some(News::NeedsYou { request: Some(words), since: then, .. }) => told && words == quoted && then == since,
        _ => false,
    };
    let id = request.answerable.then_some(request.id);
    Ok((!is_repeat).then_some(News::NeedsYou { reason, request: Some(quoted), since, id }))
}
