//! `resume` and `restart`: a new session for work already begun, through the same gate as the queue.

use std::thread;
use std::time::Duration;

use serde_json::json;

use super::requeue::require_unblocked;
use super::{Confirm, item_for, items_in, legal};
use crate::core::decide::launch_gate;
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Event, Mode, State, Verb};
use crate::core::item::stop::Stop;
use crate::core::snapshot::{Presence, Queued};
use crate::core::text::counted;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::console;
use crate::shell::adapters::state::Wake;
use crate::shell::adapters::store::{Closed, ItemRow, Relaunch, SessionRow, Source, Stage, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Kind, Result};
use crate::shell::ops::programs;
use crate::shell::ops::target::Target;
use crate::shell::session::launch::{self, Attempt, Launcher};
use crate::shell::session::observe::observe;
use crate::shell::session::{census, messages, reconcile};
use crate::shell::worktree::blockers::Rechecked;
use crate::shell::worktree::discard::busy;

#[derive(Clone, Debug)]
pub struct Request {
    /// `Resume` or `Restart`.
    pub mode: Mode,
    /// The next prompt of a resumed session, or the end of the first prompt of a restarted one.
    pub message: Option<String>,
    pub timing: Timing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Now, or be refused.
    Now,
    /// Now, whatever the gate says.
    Force,
    /// At the head of the queue.
    Wait,
}

impl Request {
    fn verb(&self) -> Verb {
        if self.mode == Mode::Resume { Verb::Resume } else { Verb::Restart }
    }

    fn message(&self) -> Option<String> {
        self.message.clone().filter(|message| !message.trim().is_empty())
    }

    /// The item with this request on it, if nobody else is in its worktree.
    fn placed_on(&self, tx: &Tx, id: ItemId, machine: &census::Machine) -> Result<ItemRow> {
        let item = legal(tx, id, self.verb())?;
        machine.require_vacant(&item)?;
        if self.timing != Timing::Force {
            item.require_no_stray()?;
        }
        let relaunch = Relaunch {
            mode: self.mode,
            message: self.message(),
            from: item.state,
            requested_at: tx.now,
            faulted: false,
            for_messages: false,
        };
        Ok(ItemRow { relaunch: Some(relaunch), ..item })
    }
}

pub fn relaunch(app: &App, target: &Target, request: &Request) -> Result<String> {
    let (in_force, item) = item_for(app, target, request.verb())?;
    start(app, &in_force, &item, request).map_err(|error| item.naming(error))
}

fn start(app: &App, in_force: &InForce, item: &ItemRow, request: &Request) -> Result<String> {
    let id = item.id;
    require_unblocked(app, in_force, request.mode, item, false)?;
    if request.timing == Timing::Wait {
        return enqueue(app, in_force, id, request);
    }
    // Before anything that can fail for want of a token, so that a refusal is the first thing heard.
    app.store.read(|tx| pass_gate(tx, app, in_force, id, request))?;
    programs::require(app, in_force.level)?;
    let forge = app.forge()?;
    let attempt = app.change(|tx| claim(tx, app, in_force, id, request))?;
    let session = attempt.session.id;
    console::progress(format_args!("starting {}", item.name()));
    let stop = Launcher { app, in_force, forge: &forge }.launch(attempt);
    app.state.wake(Wake::Look);
    match stop? {
        None => await_outcome(app, in_force, &forge, session, request),
        Some(stop @ (Stop::Fault(..) | Stop::Failed(_))) => {
            Err(Error::failed(stop).with_hint(format!("item {id} is as it was")))
        }
        Some(stop) => Err(Error::refused(stop)),
    }
}

/// Returns the item ready to be claimed, and the gates that force has passed.
fn pass_gate(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    id: ItemId,
    request: &Request,
) -> Result<(ItemRow, Vec<&'static str>)> {
    let seen = observe(tx, in_force, census::look(tx, app, in_force)?, &Rechecked::new())?;
    let item = tx.item(id)?;
    let queued = Queued::relaunch(id, item.agent_for(request.mode, &in_force.policy), item.held_since, tx.now);
    let reasons = launch_gate(&seen.snapshot, &item.repo, &queued);
    if let Some(reason) = reasons.first().filter(|_| request.timing != Timing::Force) {
        let verb = request.mode.name();
        let force = if app.source == Source::Web { "" } else { ", or pass the gate with --force" };
        let refusal = Error { at_gate: true, ..Error::refused(format!("{}: {reason}", reason.code())) };
        return Err(refusal.with_hint(format!("queue it with `robot-army {verb} {id} --wait`{force}")));
    }
    Ok((request.placed_on(tx, id, &seen.machine)?, reasons.iter().map(|reason| reason.code()).collect()))
}

/// Counting, gating and claiming are one transaction, so two commands never share the last slot.
pub(in crate::shell) fn claim(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    id: ItemId,
    request: &Request,
) -> Result<Attempt> {
    let (mut item, passed) = pass_gate(tx, app, in_force, id, request)?;
    if !passed.is_empty() {
        tx.log("launch.forced", item.about(), json!({"passed": passed}))?;
    }
    messages::start_afresh(tx, &mut item)?;
    // Only a request that waits has to store its message.
    let message = item.relaunch.as_mut().and_then(|relaunch| relaunch.message.take());
    let attempt = launch::claim(tx, &app.state, item, in_force, request.timing == Timing::Force)?;
    let mut attempt = attempt.ok_or_else(|| busy(id))?;
    attempt.message = message;
    Ok(attempt)
}

fn await_outcome(app: &App, in_force: &InForce, forge: &Forge, session: i64, request: &Request) -> Result<String> {
    loop {
        let (row, presence, chores) = app.store.write(|tx| {
            let (machine, chores) = reconcile::within(tx, app, in_force)?;
            let row = tx.session(session)?;
            let presence = machine.session_of(row.item).map(|seen| seen.watched.presence);
            // A launch that waits for a node, or at a dialog, outlasts this command, and may yet come to nothing.
            if matches!(presence, Some(Presence::Pending | Presence::Stuck)) {
                let mut item = tx.item(row.item)?;
                item.relaunch.iter_mut().for_each(|relaunch| relaunch.message = request.message());
                tx.save(&item)?;
            }
            Ok((row, presence, chores))
        })?;
        chores.iter().try_for_each(|chore| chore.finish(app))?;
        let id = row.item;
        match row {
            SessionRow { stage: Stage::Confirmed(..) | Stage::Simulated, .. } => {
                let comments =
                    app.change(
                        |tx| if in_force.level.may_post() { launch::take_due_comments(tx) } else { Ok(Vec::new()) },
                    )?;
                comments.iter().try_for_each(|session| launch::post_comment(app, forge, session))?;
                let item = app.store.read(|tx| tx.item(id))?.mention();
                return Ok(format!("{item} is active; join it with `robot-army attach {id}`"));
            }
            SessionRow { closed: Some(Closed { failure, .. }), .. } => {
                app.state.wake(Wake::Look);
                return Err(Error::failed(
                    failure.unwrap_or_else(|| format!("the launch of item {id} was called off")),
                ));
            }
            _ if presence == Some(Presence::Pending) => {
                let item = app.store.read(|tx| tx.item(id))?.mention();
                return Ok(format!("{item} waits for a node; `robot-army show {id}` says why"));
            }
            _ if presence == Some(Presence::Stuck) => {
                return Err(Error::failed(format!(
                    "the worker of item {id} has not registered, and seems stuck at a dialog"
                ))
                .with_hint(format!("answer it with `robot-army attach {id}`")));
            }
            _ => thread::sleep(Duration::from_millis(20)),
        }
    }
}

pub(in crate::shell) fn enqueue(app: &App, in_force: &InForce, id: ItemId, request: &Request) -> Result<String> {
    let item = app.change(|tx| {
        let mut item = request.placed_on(tx, id, &census::look(tx, app, in_force)?)?;
        app.state.lock_item(id)?.ok_or_else(|| busy(id))?;
        messages::start_afresh(tx, &mut item)?;
        tx.transition(&mut item, Event::RelaunchQueued, &format!("{} --wait", request.mode.name()))
            .map(|_| item.mention())
    })?;
    let daemon = if in_force.daemon.is_some() { "" } else { "; it starts once `robot-army run` is running" };
    Ok(format!("{item} waits ahead of the queue for a slot{daemon}"))
}

/// Queues every interrupted item, and those that the user cancelled only if `confirm` agrees.
pub fn resume_all(app: &App, message: Option<String>, confirm: Confirm) -> Result<String> {
    let mut items = items_in(app, State::Interrupted)?;
    let cancelled = items.iter().filter(|item| item.follow_up.cancelled);
    let cancelled = cancelled.map(|item| item.name().to_string()).collect::<Vec<_>>().join(", ");
    if !cancelled.is_empty() && confirm(&format!("Also resume what you cancelled ({cancelled})?")).is_err() {
        items.retain(|item| !item.follow_up.cancelled);
    }
    resume_each(app, items.iter().map(|item| item.id), message, |_| Ok(()))
}

/// Queues each item that is `still_wanted`. One that is refused does not stop the others.
pub fn resume_each(
    app: &App,
    items: impl IntoIterator<Item = ItemId>,
    message: Option<String>,
    still_wanted: impl Fn(ItemId) -> Result<()>,
) -> Result<String> {
    let request = Request { mode: Mode::Resume, message, timing: Timing::Wait };
    let (mut lines, mut queued) = (Vec::new(), Vec::new());
    for id in items {
        let item = app.store.read(|tx| tx.item(id))?;
        match still_wanted(id).and_then(|()| relaunch(app, &Target::Id(id), &request)) {
            Ok(_) => queued.push(item.name().to_string()),
            Err(refusal) if refusal.kind == Kind::Refused => {
                lines.push(format!("item {id} is left as it is: {}", item.naming(refusal)))
            }
            Err(error) => return Err(error),
        }
    }
    if queued.is_empty() && !lines.is_empty() {
        return Err(Error::refused(lines.join("\n")));
    }
    let mut summary = format!("{} queued to resume", counted(queued.len(), "interrupted item"));
    if !queued.is_empty() {
        let daemon = if app.in_force()?.daemon.is_none() { "; start the daemon with `robot-army run`" } else { "" };
        summary += &format!(": {}{daemon}", queued.join(", "));
    }
    lines.push(summary);
    Ok(lines.join("\n"))
}
