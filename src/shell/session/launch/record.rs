//! What is stored at each turn of a launch: its claim, and then its confirmation or its end.

use serde_json::json;
use uuid::Uuid;

use super::Attempt;
use crate::core::item::backoff::{Blame, Fault, Strikes, needs_a_person};
use crate::core::item::lifecycle::{Event, State};
use crate::core::item::reconcile::{Ending, Phase, Process};
use crate::core::item::stop::{Start, Stop};
use crate::core::policy::EffectLevel;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::StateDir;
use crate::shell::adapters::store::{About, AnomalyKind, ItemRow, Mode, SessionRow, Tx};
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::worktree::blockers;

/// Takes the item and a slot, in the transaction that counted the slots. None while someone else is at the item.
pub fn claim(
    tx: &Tx,
    state: &StateDir,
    mut item: ItemRow,
    level: EffectLevel,
    forced: bool,
) -> Result<Option<Attempt>> {
    let Some(lock) = state.lock_item(item.id)? else { return Ok(None) };
    let mode = item.relaunch.as_ref().map_or(Mode::Dispatch, |relaunch| relaunch.mode);
    let origin = item.state;
    if !tx.transition(&mut item, Event::Claimed, mode.name())? {
        return Ok(None);
    }
    let resumed = item.conversation.clone().filter(|_| mode == Mode::Resume);
    let session = tx.add_session(SessionRow {
        id: 0,
        item: item.id,
        attempt: Uuid::new_v4().to_string(),
        mode,
        origin,
        forced,
        claimed_at: tx.now,
        phase: Phase::Claimed,
        phase_since: tx.now,
        pane: None,
        worker: None,
        registered: None,
        conversation: resumed.unwrap_or_else(|| Uuid::new_v4().to_string()),
        comment_due: level.may_post(),
        needs_you: false,
        usage_limit: None,
        ending: None,
        closed_at: None,
        exit: None,
        failure: None,
    })?;
    let message = item.relaunch.as_ref().and_then(|relaunch| relaunch.message.clone());
    Ok(Some(Attempt { session, item, message, _lock: lock }))
}

/// Why an attempt must not start after all.
pub fn called_off(tx: &Tx, session: &SessionRow) -> Result<Option<Stop>> {
    let item = tx.item(session.item)?;
    let repo = tx.repo(&item.repo)?;
    let reasons = [
        (!session.is_claimed(), "the launch was revoked"),
        (item.state != State::Dispatching, "its issue was closed before the worker started"),
        (!repo.onboarded && session.mode == Mode::Dispatch, "its repository was offboarded before the worker started"),
        (!session.forced && tx.meta()?.paused_since.is_some(), "dispatch was paused before the worker started"),
        (!session.forced && item.held_since.or(repo.held_since).is_some(), "it was held before the worker started"),
    ];
    Ok(reasons.into_iter().find_map(|(applies, why)| applies.then_some(Stop::CalledOff(why))))
}

/// The worker is in the registry, as `process` if that is known.
pub fn confirm(tx: &Tx, session: &mut SessionRow, process: Option<Process>) -> Result<()> {
    let mut item = tx.item(session.item)?;
    session.enter(if item.simulated { Phase::Simulated } else { Phase::Confirmed }, tx.now);
    (session.registered, session.needs_you) = (process, false);
    tx.save(session)?;
    item.dispatched = true;
    let why = if item.simulated { "simulated" } else { "the worker registered" };
    tx.transition(&mut item, Event::Confirmed, why)?;
    tx.update_repo(&item.repo, |repo| repo.strikes = Strikes::default())?;
    tx.update_meta(|meta| meta.strikes = Strikes::default())?;
    tx.clear(AnomalyKind::LaunchFailing, About::Repo(&item.repo))?;
    tx.clear(AnomalyKind::LaunchFailing, About::Machine)?;
    tx.clear(AnomalyKind::RelaunchFailed, item.about())?;
    tx.clear(AnomalyKind::LaunchUnconfirmed, item.about())
}

/// Frees the slot. The caller saves the item.
pub fn close(tx: &Tx, state: &StateDir, session: &mut SessionRow, item: &mut ItemRow) -> Result<()> {
    // It holds the prompt and the environment, and is still there if no pane ever read it.
    let _ = std::fs::remove_file(state.launch_file(&session.attempt));
    session.closed_at = Some(tx.now);
    if session.phase == Phase::Confirmed {
        item.conversation = Some(session.conversation.clone());
    } else {
        session.comment_due = false;
    }
    tx.save(session)?;
    tx.clear(AnomalyKind::LaunchUnconfirmed, item.about())?;
    tx.clear(AnomalyKind::SessionSurvived, item.about())
}

/// Ends a launch that was never confirmed.
pub fn abort(tx: &Tx, state: &StateDir, mut session: SessionRow, stop: &Stop) -> Result<()> {
    let (mut item, why) = (tx.item(session.item)?, stop.to_string());
    let start = Start { origin: session.origin, relaunch_from: item.relaunch.as_ref().map(|relaunch| relaunch.from) };
    session.failure = Some(why.clone());
    close(tx, state, &mut session, &mut item)?;
    tx.log_outcome("launch.stopped", "failed", item.about(), json!({"reason": why}))?;
    let mut blame = stop.strike(start).map_or(Ok(Blame::Item), |fault| strike(tx, &item, fault, &why))?;
    if let Stop::Blocked(blocker) = stop {
        // Launches that were under way together all meet it, and it fails only the first.
        if tx.repo(&item.repo)?.blocker.is_some() {
            blame = Blame::Surroundings;
        }
        blockers::record(tx, &item.repo, Some(blocker))?;
        blockers::raise_if_moved(tx, blocker)?;
    }
    if let (Some(relaunch), Stop::Fault(Fault::Passing, _)) = (&mut item.relaunch, stop) {
        relaunch.faulted = true;
    }
    for event in stop.events(start, blame) {
        tx.transition(&mut item, event, &why)?;
    }
    item.dispatched |= stop.leaves_unfinished(item.state);
    // Nobody is at a terminal to see a waiting relaunch fail.
    if start.origin == State::Ready && start.relaunch_from == Some(item.state) && *stop != Stop::Cancelled {
        let (verb, id) = (session.mode.name(), item.id);
        let detail = format!("the waiting {verb} of item {id} failed: {why}; then run `robot-army {verb} {id}` again");
        tx.raise(AnomalyKind::RelaunchFailed, item.about(), &detail)?;
    }
    tx.save(&item)
}

fn strike(tx: &Tx, item: &ItemRow, fault: Fault, why: &str) -> Result<Blame> {
    let record = |strikes: &mut Strikes| (strikes.record(fault, why, tx.now), strikes.failing_since);
    let (about, (blame, since)) = match fault {
        Fault::Worker => (About::Machine, tx.update_meta(|meta| record(&mut meta.strikes))?),
        Fault::Passing | Fault::Preparation => {
            (About::Repo(&item.repo), tx.update_repo(&item.repo, |repo| record(&mut repo.strikes))?)
        }
    };
    if blame == Blame::Surroundings && since.is_some_and(|since| needs_a_person(since, tx.now)) {
        tx.raise(AnomalyKind::LaunchFailing, about, &format!("launches have been failing for 15 minutes: {why}"))?;
    }
    Ok(blame)
}

/// From this write on, no pane can start the attempt. Its slot stays taken until `recover` has run.
pub fn revoke(tx: &Tx, mut session: SessionRow) -> Result<SessionRow> {
    if session.phase == Phase::Claimed {
        session.enter(Phase::Revoked, tx.now);
        tx.save(&session)?;
    }
    Ok(session)
}

/// Ends what a revoked attempt left running, so that it cannot meet the next attempt, and then settles its item.
pub fn recover(app: &App, session: &SessionRow) -> Result<()> {
    crash::point("recovery.after_revoke");
    app.processes.end_leftovers(&session.attempt);
    crash::point("recovery.after_leftovers");
    app.change(|tx| {
        let session = tx.session(session.id)?;
        let stop = match session.ending {
            Some(Ending::Cancel) => Stop::Cancelled,
            _ if tx.item(session.item)?.state.is_terminal() => Stop::CalledOff("it was closed or abandoned first"),
            _ => Stop::CalledOff("the process that was launching it ended"),
        };
        if session.is_open() { abort(tx, &app.state, session, &stop) } else { Ok(()) }
    })
}
