//! Ends a session of ours: one that the core finds due, where any doubt means not yet, or one that was cancelled.

use std::time::Duration;

use rustix::process::Signal;
use serde_json::json;

use super::census::Seen;
pub use super::leftovers::GRACE;
use super::{job, leftovers, observe};
use crate::core::feedback::step::Step;
use crate::core::ids::ItemId;
use crate::core::item::reconcile::{Ending, Life};
use crate::shell::adapters::os::{crash, process};
use crate::shell::adapters::store::{AnomalyKind, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// The items whose sessions may be ended now. One that has already outlasted the signal is left to the user.
pub fn candidates(tx: &Tx, app: &App, in_force: &InForce, sessions: &[Seen], due: &[ItemId]) -> Result<Vec<ItemId>> {
    let mut items = Vec::new();
    for seen in sessions.iter().filter(|_| !in_force.level.rehearses()) {
        let wanted = match seen.session.ending {
            // A `cancel` that died before it was through.
            Some(Ending::Cancel) => seen.session.hosted().is_some() && app.state.lock_item(seen.item.id)?.is_some(),
            // One that is no longer due has its intent taken back.
            ending => due.contains(&seen.item.id) || (ending.is_some() && seen.live.is_some()),
        };
        if wanted && tx.anomaly(AnomalyKind::SessionSurvived, seen.item.about())?.is_none() {
            items.push(seen.item.id);
        }
    }
    Ok(items)
}

/// Looks again, and stores why the session is to be ended, or that it no longer is. Says whether it is.
pub fn intend(tx: &Tx, app: &App, in_force: &InForce, session: &SessionRow, attached: bool) -> Result<bool> {
    let Some((seen, step)) = observe::step_of(tx, app, in_force, session.item, attached)? else { return Ok(false) };
    if seen.session.id != session.id || seen.session.ending == Some(Ending::Cancel) {
        return Ok(false);
    }
    let ending = if let Some(Step::End(ending)) = step { Some(ending) } else { None };
    // One that has left the registry may be on its way out at an earlier signal.
    if ending != seen.session.ending && (ending.is_some() || seen.live.is_some()) {
        tx.save(&SessionRow { ending, ..seen.session.clone() })?;
        let asked_for = seen.activity(&in_force.policy, tx.now).and_then(|activity| activity.detail);
        let mut item = seen.item;
        item.follow_up.asked_for = asked_for.filter(|_| ending == Some(Ending::Stuck));
        tx.save(&item)?;
        if let Some(ending) = ending {
            tx.log("session.ending", item.about(), json!({"ending": ending, "reason": ending.to_string()}))?;
        }
    }
    Ok(ending.is_some())
}

pub fn retire(app: &App, in_force: &InForce, item: ItemId) -> Result<()> {
    let Some(session) = app.store.read(|tx| tx.open_session(item))? else { return Ok(()) };
    let Some((hosted, worker)) = session.hosted().zip(session.agent_process()) else { return Ok(()) };
    // A pane passes the signal on to the cluster.
    let (signalled, grace) = if session.has_a_job() { (&hosted.pane, job::GRACE) } else { (worker, GRACE) };
    // An earlier release's pane neither marks nor ends them, and once it is gone nothing tells whose they were.
    let started = leftovers::find(&session);
    if session.ending == Some(Ending::Cancel) {
        end_tree(app, &session);
    } else {
        let attached = match app.host().is_attached(&session.host_name()) {
            Ok(attached) => attached,
            Err(_) if process::life(worker) == Life::Dead => return Ok(()),
            Err(cause) => return survived(app, &session, &format!("may have someone attached ({cause})")),
        };
        let intend = |tx: &Tx| intend(tx, app, in_force, &session, attached);
        crash::point("retire.before_intent");
        if !app.store.write(intend)? {
            return Ok(());
        }
        crash::point("retire.before_signal");
        // Storing the intent took time, so idleness is read once more, with `keep` locked out until the signal is sent.
        if app.store.write(|tx| Ok(intend(tx)?.then(|| process::signal(signalled, Signal::TERM))))?.is_none() {
            return Ok(());
        }
        crash::point("retire.after_signal");
    }
    if process::wait_until_gone(std::slice::from_ref(worker), grace) {
        // Only its pane's end frees the slot, and a wrapper around the worker may still be keeping that.
        if !process::wait_until_gone(std::slice::from_ref(&hosted.pane), GRACE) {
            end_tree(app, &session);
        }
        process::end(&started, GRACE);
        return Ok(());
    }
    survived(app, &session, &format!("(pid {}) was asked to end and has not", worker.pid))
}

fn survived(app: &App, session: &SessionRow, why: &str) -> Result<()> {
    let item = session.item;
    let detail = format!(
        "the session of item {item} {why}, so its slot stays taken; \
         look with `robot-army attach {item}`, or end it with `robot-army cancel {item}`"
    );
    app.store.write(|tx| {
        let open = tx.session(session.id)?.is_open();
        tx.track(AnomalyKind::SessionSurvived, tx.item(item)?.about(), open.then_some(&detail))
    })
}

/// Ends all of a session's processes. The pane is spared so that it can record the exit, and then goes by itself.
pub fn end_tree(app: &App, session: &SessionRow) {
    if session.has_a_job() {
        return job::end(&app.state, session);
    }
    let Some(hosted) = session.hosted() else { return };
    let pane = std::slice::from_ref(&hosted.pane);
    // More than once, because a pane that has only just started may not have had a worker the first time.
    for _ in 0..3 {
        leftovers::end(session);
        if process::wait_until_gone(pane, Duration::from_secs(1)) {
            return;
        }
    }
    process::end(pane, Duration::ZERO);
}
