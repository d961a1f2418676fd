//! Takes the steps that the core finds due for items whose work has begun, apart from ending a session.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::census::Machine;
use super::{messages, observe};
use crate::core::feedback::followed::Notice;
use crate::core::feedback::step::{Step, follow};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Event, Mode};
use crate::core::notify::event::News;
use crate::core::reason::{Cause, Reason};
use crate::core::snapshot::Snapshot;
use crate::shell::adapters::agent::{Entry, Message, Sent};
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{ItemRow, Relaunch, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};

/// The steps that have to wait for tmux or for a session.
#[derive(Default)]
pub struct Due {
    pub sends: Vec<ItemId>,
    pub endings: Vec<ItemId>,
    /// Whether time alone makes a step due before `horizon` is over.
    pub more_soon: bool,
    /// Whether a step waits for the pull requests to be read again.
    pub wants_a_read: bool,
}

/// Takes the steps that are only writes, and returns the others. A rehearsal takes none.
///
/// `read_from` is when the last whole read of the pull requests began. Without one, what is stored may be days old.
pub fn take_steps(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    machine: &Machine,
    horizon: Duration,
    read_from: Option<Timestamp>,
) -> Result<Due> {
    let mut due = Due::default();
    if in_force.level.rehearses() {
        return Ok(due);
    }
    let mut snapshot = observe::without_queue(tx, in_force, machine)?;
    for (id, step) in follow(&snapshot) {
        let session = machine.session_of(id).map(|seen| &seen.watched);
        match step {
            _ if step.awaits_a_read(session, read_from, tx.now) => due.wants_a_read = true,
            Step::Send(_) => due.sends.push(id),
            Step::End(_) => due.endings.push(id),
            // Whoever holds the lock is resetting the item, or cleaning up.
            Step::Relaunch if app.state.lock_item(id)?.is_none() => {}
            Step::Relaunch => queue_relaunch(tx, in_force, tx.item(id)?)?,
            Step::Withdraw => {
                withdraw(tx, &mut tx.item(id)?, "what it was to be told is no longer so, or is over the budget")?
            }
            Step::Announce(notice) => announce(tx, &snapshot, tx.item(id)?, notice)?,
            Step::Forget(notice) => {
                let mut item = tx.item(id)?;
                item.follow_up.announced.remove(&notice);
                tx.save(&item)?;
            }
        }
    }
    snapshot.now += horizon;
    due.more_soon = !follow(&snapshot).is_empty();
    Ok(due)
}

/// With no transcript it begins a fresh conversation.
pub fn queue_relaunch(tx: &Tx, in_force: &InForce, mut item: ItemRow) -> Result<()> {
    let mode = if in_force.can_resume(&item) { Mode::Resume } else { Mode::Restart };
    let (from, requested_at) = (item.state, tx.now);
    item.relaunch = Some(Relaunch { mode, message: None, from, requested_at, faulted: false, for_messages: true });
    tx.transition(&mut item, Event::RelaunchQueued, "a message waits for it").map(drop)
}

/// Takes a waiting relaunch out of the queue.
pub fn withdraw(tx: &Tx, item: &mut ItemRow, why: &str) -> Result<()> {
    let from = item.relaunch.as_ref().map_or(item.state, |relaunch| relaunch.from);
    tx.transition(item, Event::Returned(from), why).map(drop)
}

fn announce(tx: &Tx, snapshot: &Snapshot, mut item: ItemRow, notice: Notice) -> Result<()> {
    let url = tx.open_pull_url(item.id)?;
    let news = match &notice {
        Notice::Ready { .. } => News::Ready { url: url.unwrap_or_default() },
        Notice::RoundsSpent | Notice::NotMended(_) | Notice::ItemBudgetSpent(_) => {
            News::LeftToUser { reason: notice.to_string(), url }
        }
        Notice::OverBudget => {
            let causes = Reason(Cause::OverBudget(
                snapshot.overspends(tx.open_session(item.id)?.map_or(item.agent, |session| session.agent)),
            ));
            News::LeftToUser { reason: format!("{notice}: {causes}"), url }
        }
    };
    tx.announce(item.about(), news)?;
    item.follow_up.announced.insert(notice);
    tx.save(&item)
}

/// Hands a live session what is due to it now, if anything is.
pub fn send(app: &App, in_force: &InForce, id: ItemId) -> Result<()> {
    let Some(session) = app.store.read(|tx| tx.open_session(id))? else { return Ok(()) };
    // In doubt, only the user's own words go.
    let attached = app.host().is_attached(&session.host_name()).unwrap_or(true);
    crash::point("deliver.before_record");
    let Some(Outgoing { to, text, marker }) = app.store.write(|tx| record(tx, app, in_force, id, attached))? else {
        return Ok(());
    };
    crash::point("deliver.before_send");
    let binary = app.config.agent(session.agent, None).binary;
    let file = app.state.session_files(&session.attempt).with_added_extension(&marker);
    let to = to.ok_or_else(|| Error::failed("the session has no inbox"));
    let sent = to.and_then(|to| match session.has_a_job() {
        true => app.state.job_files(&session.attempt).post(&text).map(|()| Sent::ToTheSession),
        false => in_force.agents[session.agent].send(Message { to: &to, text: &text, binary: &binary, file: &file }),
    });
    crash::point("deliver.after_send");
    app.change(|tx| match sent {
        Ok(Sent::ToTheSession) => Ok(()),
        Ok(Sent::ToTheConversation) => messages::note_kept(tx, id),
        // It stays handed over, and goes by a resume once it has failed to show in the transcript.
        Err(error) => {
            tx.log_outcome("message.sent", "failed", tx.item(id)?.about(), json!({"reason": error.to_string()}))
        }
    })
}

pub struct Outgoing {
    to: Option<Entry>,
    pub text: String,
    marker: String,
}

/// Decides again, and stores the delivery.
pub fn record(tx: &Tx, app: &App, in_force: &InForce, id: ItemId, attached: bool) -> Result<Option<Outgoing>> {
    let Some((seen, Some(Step::Send(parcel)))) = observe::step_of(tx, app, in_force, id, attached)? else {
        return Ok(None);
    };
    if seen.session.ending.is_some() {
        return Ok(None);
    }
    // What the transcript shows of earlier deliveries must be stored before there is a newer one.
    seen.trace.map_or(Ok(()), |trace| messages::advance(tx, &seen.item, trace))?;
    let delivery = messages::delivery(tx, in_force, &seen.item, seen.session.agent, &seen.conversation, true);
    let text = messages::hand_over(tx, app, in_force, &seen.item, seen.session.agent, &parcel, &delivery)?;
    Ok(Some(Outgoing { to: seen.live.and_then(|live| live.entry), text, marker: delivery.marker }))
}
