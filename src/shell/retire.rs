//! Ends an idle session of ours whose work is done or delivered. Any doubt means not yet.

use std::time::Duration;

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::json;

use super::app::{App, InForce};
use super::census::{self, Seen};
use super::crash;
use super::error::Result;
use super::host::process;
use super::store::{AnomalyKind, SessionRow, Tx};
use crate::core::ids::ItemId;
use crate::core::reconcile::Ending;

const PATIENCE: Duration = Duration::from_secs(5);

pub fn due(seen: &Seen, in_force: &InForce, now: Timestamp) -> Option<Ending> {
    let release = in_force.policy.for_repo(&seen.item.repo).release_idle_seconds;
    seen.watched.ending(now, in_force.policy.retire_idle_seconds, release)
}

/// The items whose sessions may be ended now. One that has already outlasted the signal is left to the user.
pub fn candidates(tx: &Tx, in_force: &InForce, sessions: &[Seen]) -> Result<Vec<ItemId>> {
    let mut items = Vec::new();
    for seen in sessions.iter().filter(|_| !in_force.level.rehearses()) {
        if due(seen, in_force, tx.now).is_some()
            && tx.anomaly(AnomalyKind::SessionSurvived, seen.item.about())?.is_none()
        {
            items.push(seen.item.id);
        }
    }
    Ok(items)
}

pub fn retire(app: &App, in_force: &InForce, item: ItemId) -> Result<()> {
    let Some(session) = app.store.read(|tx| tx.open_session(item))? else { return Ok(()) };
    if app.host().is_attached(&session.host_name()) != Ok(false) {
        return Ok(());
    }
    let still_due = |tx: &Tx| -> Result<Option<Ending>> {
        let machine = census::look(tx, app, in_force)?;
        let seen = machine.session_of(item).filter(|seen| seen.session.id == session.id);
        Ok(seen.filter(|seen| seen.session.ending != Some(Ending::Cancel)).and_then(|seen| due(seen, in_force, tx.now)))
    };
    let intend = |tx: &Tx, ending| tx.save(&SessionRow { ending, ..tx.session(session.id)? });
    let intended = app.store.write(|tx| {
        let Some(ending) = still_due(tx)? else { return Ok(false) };
        tx.log("session.ending", tx.item(item)?.about(), json!({"ending": ending, "reason": ending.to_string()}))?;
        intend(tx, Some(ending)).map(|()| true)
    })?;
    let Some(worker) = session.registered.as_ref().filter(|_| intended) else { return Ok(()) };
    crash::point("retire.before_signal");
    // Storing the intent took time, so idleness is read once more, with `keep` locked out until the signal is sent.
    let signalled = app.store.write(|tx| Ok(still_due(tx)?.map(|_| worker.signal(Signal::TERM)).is_some()))?;
    crash::point("retire.after_signal");
    if !signalled {
        return app.store.write(|tx| match tx.session(session.id)?.ending {
            Some(Ending::Retire | Ending::Release) => intend(tx, None),
            Some(Ending::Cancel) | None => Ok(()),
        });
    }
    if process::wait_until_gone(std::slice::from_ref(worker), PATIENCE) {
        // Its pane follows at once, and only then is the slot free.
        process::wait_until_gone(session.pane.as_slice(), Duration::from_secs(1));
        return Ok(());
    }
    let detail = format!(
        "the session of item {item} (pid {}) was asked to end and has not, so its slot stays taken; \
         look with `robot-army attach {item}`, or end it with `robot-army cancel {item}`",
        worker.pid
    );
    app.store.write(|tx| {
        let open = tx.session(session.id)?.is_open();
        tx.track(AnomalyKind::SessionSurvived, tx.item(item)?.about(), open.then_some(&detail))
    })
}
