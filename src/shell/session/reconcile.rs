//! Brings the stored sessions in line with the machine. Any process may do it, at any time, any number of times.

use std::fs;

use serde_json::json;

use super::census::{self, Machine, Seen};
use super::launch;
use crate::core::item::activity::{Doing, hold_after};
use crate::core::item::backoff::Fault;
use crate::core::item::reconcile::{Aftermath, Ending, Exit, Finding, Life, Phase, SessionFacts, aftermath};
use crate::core::item::stop::Stop;
use crate::core::snapshot::Presence;
use crate::core::text::instant;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{AnomalyKind, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// What reconciling found to do that cannot be done inside a transaction.
#[derive(Default)]
#[must_use]
pub struct Chores {
    revoked: Vec<SessionRow>,
    stuck: Vec<SessionRow>,
}

pub fn all(app: &App, in_force: &InForce) -> Result<()> {
    let (_, chores) = app.store.write(|tx| within(tx, app, in_force))?;
    chores.finish(app)
}

/// Returns the machine as it stands afterwards.
pub fn within(tx: &Tx, app: &App, in_force: &InForce) -> Result<(Machine, Chores)> {
    let (machine, before) = (census::look(tx, app, in_force)?, tx.revision()?);
    sweep(app, &machine);
    let mut chores = Chores::default();
    for seen in &machine.sessions {
        let mut session = SessionRow { conversation: seen.conversation.clone(), ..seen.session.clone() };
        note_limit(tx, seen, &mut session)?;
        let unattended = session.phase == Phase::Claimed && app.state.lock_item(session.item)?.is_some();
        // Nothing can come of preparing for an issue that has been closed, however long its steps would take.
        let launcher = if unattended || seen.item.state.is_terminal() { Life::Dead } else { Life::Alive };
        match (SessionFacts { launcher, ..seen.facts }).finding() {
            Finding::Unchanged => watch(tx, seen, session, &mut chores)?,
            Finding::Orphaned => chores.revoked.push(launch::revoke(tx, session)?),
            Finding::Registered => launch::confirm(tx, &mut session, seen.live.clone().map(|live| live.process))?,
            Finding::Ended(exit) => ended(tx, app, seen, session, exit)?,
        }
    }
    tx.clear_finished_items()?;
    let machine = if tx.revision()? == before { machine } else { census::look(tx, app, in_force)? };
    Ok((machine, chores))
}

/// Removes the files of attempts that are over. A file is only ever made after its session is stored.
fn sweep(app: &App, machine: &Machine) {
    for file in fs::read_dir(app.state.sessions()).into_iter().flatten().flatten() {
        let name = file.file_name();
        if !machine.sessions.iter().any(|seen| name.to_string_lossy().starts_with(&seen.session.attempt)) {
            crash::point("exit.before_sweep");
            let _ = fs::remove_file(file.path());
        }
    }
}

/// Also of a session that has ended: the subscription is spent all the same.
fn note_limit(tx: &Tx, seen: &Seen, session: &mut SessionRow) -> Result<()> {
    let (now, about) = (seen.watched.limit, seen.item.about());
    let earlier = std::mem::replace(&mut session.usage_limit, now);
    if earlier == now {
        return Ok(());
    }
    tx.update_meta(|meta| meta.usage_limit_until = hold_after(meta.usage_limit_until, earlier, now))?;
    match now {
        Some(limit) => tx.log("usage_limit.reached", about, json!({"until": instant(limit.until())})),
        None => tx.log("usage_limit.lifted", about, json!({"reason": "the model answered again"})),
    }
}

/// Notes what a live session is doing, so that each event is acted on once.
fn watch(tx: &Tx, seen: &Seen, mut session: SessionRow, chores: &mut Chores) -> Result<()> {
    let about = seen.item.about();
    let activity = seen.watched.activity(tx.now);
    // A look that caught the entry half-written must not make the next one news again.
    if activity.doing != Doing::Unknown {
        session.needs_you = activity.doing == Doing::NeedsYou;
    }
    // It has gone back to work, so the signal was never sent or did nothing, and its exit will be its own.
    if matches!(activity.doing, Doing::Working | Doing::NeedsYou) {
        session.ending.take_if(|ending| *ending != Ending::Cancel);
    }
    if session.needs_you && !seen.session.needs_you {
        tx.log("session.needs_you", about, json!({"reason": activity.detail}))?;
    }
    if session != seen.session {
        tx.save(&session)?;
    }
    if seen.watched.presence == Presence::Stuck && tx.anomaly(AnomalyKind::LaunchUnconfirmed, about)?.is_none() {
        chores.stuck.push(session);
    }
    Ok(())
}

fn ended(tx: &Tx, app: &App, seen: &Seen, mut session: SessionRow, exit: Exit) -> Result<()> {
    crash::point("exit.before_reconcile");
    if session.phase == Phase::Started && seen.record.as_ref().is_some_and(|record| record.registered) {
        launch::confirm(tx, &mut session, None)?;
    }
    session.exit = Some(exit);
    let mut item = tx.item(session.item)?;
    let output = seen.record.as_ref().map(|record| &record.last_lines).filter(|lines| !lines.is_empty());
    let output = output.map(|lines| format!(": {lines}")).unwrap_or_default();
    match aftermath(item.state, exit, session.ending) {
        Aftermath::FailedLaunch => {
            let why = format!("the worker {exit} before it registered{output}");
            // A reboot says nothing about the worker, and must not back the machine off.
            let stop = if exit == Exit::Unrecorded { Stop::Failed(why) } else { Stop::Fault(Fault::Worker, why) };
            launch::abort(tx, &app.state, session, &stop)
        }
        Aftermath::Event(event) => {
            let why = session.ending.map_or_else(|| format!("the worker {exit}{output}"), |ending| ending.to_string());
            item.dispatched = true;
            launch::close(tx, &app.state, &mut session, &mut item)?;
            tx.log("session.ended", item.about(), json!({"exit": exit, "ending": session.ending}))?;
            tx.transition(&mut item, event, &why)?;
            crash::point("exit.before_commit");
            Ok(())
        }
    }
}

impl Chores {
    /// The part of `finish` that frees slots.
    pub fn recover(&self, app: &App) -> Result<()> {
        self.revoked.iter().try_for_each(|session| launch::recover(app, session))
    }

    pub fn finish(self, app: &App) -> Result<()> {
        self.recover(app)?;
        for session in &self.stuck {
            let (screen, id) = (app.host().last_lines(&session.host_name()), session.item);
            let detail = format!(
                "the worker of item {id} has not registered, and seems stuck at a dialog: {screen}; \
                 answer it with `robot-army attach {id}`, or give up with `robot-army cancel {id}`"
            );
            app.store.write(|tx| {
                let now = tx.session(session.id)?;
                let still = now.is_open() && now.phase == Phase::Started;
                tx.track(AnomalyKind::LaunchUnconfirmed, tx.item(id)?.about(), still.then_some(&detail))
            })?;
        }
        Ok(())
    }
}
