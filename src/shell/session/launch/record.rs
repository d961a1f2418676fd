//! What is stored at each turn of a launch: its claim, and then its confirmation or its end.

use serde_json::json;
use uuid::Uuid;

use super::Attempt;
use crate::core::agent::AgentKind;
use crate::core::brakes::Brakes;
use crate::core::item::backoff::{Blame, Failure, Fault, Strikes, needs_a_person};
use crate::core::item::lifecycle::{Event, Mode, State};
use crate::core::item::reconcile::{Exit, Phase, Process};
use crate::core::item::stop::{SinceClaim, Start, Stop};
use crate::core::reason::Holds;
use crate::core::safety::blocker::FailedOn;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::StateDir;
use crate::shell::adapters::store::{
    About, AnomalyKind, Closed, Hosted, ItemRow, Meta, Registration, SessionRow, Stage, Tx,
};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::session::messages;
use crate::shell::worktree::blockers;

/// Takes the item and a slot, in the transaction that counted the slots. None while someone else is at the item.
pub fn claim(
    tx: &Tx,
    state: &StateDir,
    mut item: ItemRow,
    in_force: &InForce,
    forced: bool,
) -> Result<Option<Attempt>> {
    let Some(lock) = state.lock_item(item.id)? else { return Ok(None) };
    let mode = item.relaunch.as_ref().map_or(Mode::Dispatch, |relaunch| relaunch.mode);
    let (origin, comment_due) = (item.state, in_force.level.may_post() && !item.is_relaunched_for_messages());
    if !tx.transition(&mut item, Event::Claimed, mode.name())? {
        return Ok(None);
    }
    let resumed = item.conversation.clone().filter(|_| mode == Mode::Resume);
    let session = tx.add_session(SessionRow {
        id: 0,
        item: item.id,
        attempt: Uuid::new_v4().to_string(),
        agent: item.agent_for(mode, &in_force.policy),
        mode,
        origin,
        forced,
        claimed_at: tx.now,
        stage: Stage::Claimed,
        stage_since: tx.now,
        conversation: resumed.unwrap_or_else(|| Uuid::new_v4().to_string()),
        comment_due,
        ending: None,
        closed: None,
    })?;
    if !item.simulated {
        tx.meter(&session)?;
    }
    let message = item.relaunch.as_ref().and_then(|relaunch| relaunch.message.clone());
    Ok(Some(Attempt { session, item, message, _lock: lock }))
}

/// Why an attempt must not start its agent after all.
pub fn called_off(tx: &Tx, session: &SessionRow, respect_usage_limit: bool) -> Result<Option<Stop>> {
    let item = tx.item(session.item)?;
    let (repo, Meta { paused_since, accounts, .. }) = (tx.repo(&item.repo)?, tx.meta()?);
    let holds = Holds {
        item: item.held_since.map(|since| (item.id, since)),
        repo: repo.held_since.map(|since| (repo.name, since)),
    };
    // A limit that was over at the claim stays over, whatever the clock has done since.
    let now = tx.now.max(session.claimed_at);
    let since_claim = SinceClaim {
        revoked: !session.is_open() || session.phase() == Phase::Revoked,
        state: item.state,
        offboarded: !repo.onboarded && session.mode == Mode::Dispatch,
        brakes: (!session.forced).then_some(Brakes {
            now,
            paused_since,
            holds,
            agent: session.agent,
            usage_limit_until: accounts[session.agent].usage_limit_until,
            respect_usage_limit,
        }),
    };
    Ok(since_claim.called_off().map(Stop::CalledOff))
}

/// The worker is in the registry, as `process` if that is known. A rehearsal has no worker.
pub fn confirm(tx: &Tx, session: &mut SessionRow, process: Option<Process>) -> Result<()> {
    let mut item = tx.item(session.item)?;
    let stage = session.hosted().map_or(Stage::Simulated, |hosted| {
        Stage::Confirmed(Hosted { needs_you: false, ..hosted.clone() }, Registration { process, usage_limit: None })
    });
    session.enter(stage, tx.now);
    tx.save(session)?;
    messages::confirm_comments(tx, &item)?;
    (item.dispatched, item.follow_up.asked_for, item.follow_up.may_be_alive) = (true, None, false);
    item.relaunch = None;
    let why = if item.simulated { "simulated" } else { "the worker registered" };
    tx.transition(&mut item, Event::Confirmed, why)?;
    tx.update_repo(&item.repo, |repo| repo.strikes = Strikes::default())?;
    let all_launch = tx.update_meta(|meta| {
        meta.accounts[session.agent].strikes = Strikes::default();
        meta.accounts.iter().all(|(_, account)| account.strikes.failing_since.is_none())
    })?;
    tx.clear(AnomalyKind::LaunchFailing, About::Repo(&item.repo))?;
    if all_launch {
        tx.clear(AnomalyKind::LaunchFailing, About::Machine)?;
    }
    tx.clear(AnomalyKind::RelaunchFailed, item.about())?;
    tx.clear(AnomalyKind::LaunchUnconfirmed, item.about())
}

/// Frees the slot. The caller saves the item.
pub fn close(tx: &Tx, state: &StateDir, session: &mut SessionRow, item: &mut ItemRow, closed: Closed) -> Result<()> {
    // It holds the prompt and the environment, and is still there if no pane ever read it.
    let _ = std::fs::remove_file(state.launch_file(&session.attempt));
    session.closed = Some(closed);
    if session.phase() == Phase::Confirmed {
        (item.agent, item.conversation) = (session.agent, Some(session.conversation.clone()));
    } else {
        session.comment_due = false;
    }
    tx.save(session)?;
    tx.end_relaunch(item)?;
    tx.clear(AnomalyKind::LaunchUnconfirmed, item.about())?;
    tx.clear(AnomalyKind::SessionSurvived, item.about())
}

/// Ends a launch that was never confirmed.
pub fn abort(tx: &Tx, state: &StateDir, mut session: SessionRow, stop: &Stop, exit: Option<Exit>) -> Result<()> {
    let (mut item, why) = (tx.item(session.item)?, stop.to_string());
    let start = Start { origin: session.origin, relaunch_from: item.relaunch.as_ref().map(|relaunch| relaunch.from) };
    close(tx, state, &mut session, &mut item, Closed { at: tx.now, exit, failure: Some(why.clone()) })?;
    messages::take_back(tx, &mut item, false)?;
    tx.log_outcome("launch.stopped", "failed", item.about(), json!({"reason": why}))?;
    let struck =
        stop.strike(start).map(|(fault, failure)| strike(tx, &item, session.agent, fault, failure)).transpose()?;
    let blame = stop.blame(struck, tx.repo(&item.repo)?.blocker.is_some());
    if let Stop::Blocked(blocker) = stop {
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
    if let (Stop::Blocked(blocker), State::Failed) = (stop, item.state) {
        item.failed_on = Some(FailedOn::Exactly(blocker.obstacle.clone()));
    }
    if let (Stop::Vanished(_), false) = (stop, item.state.is_terminal()) {
        tx.raise(AnomalyKind::IssueGone, item.about(), &why)?;
    } else if stop.goes_unseen(start, item.state) {
        item.follow_up.halted = true;
        let (verb, id) = (session.mode.name(), item.id);
        let detail = format!("the waiting {verb} of item {id} failed: {why}; then run `robot-army {verb} {id}` again");
        tx.raise(AnomalyKind::RelaunchFailed, item.about(), &detail)?;
    }
    tx.save(&item)
}

fn strike(tx: &Tx, item: &ItemRow, agent: AgentKind, fault: Fault, why: &Failure) -> Result<Blame> {
    let record = |strikes: &mut Strikes| (strikes.record(fault, why, tx.now), strikes.failing_since);
    let (about, (blame, since)) = match fault {
        Fault::Worker => (About::Machine, tx.update_meta(|meta| record(&mut meta.accounts[agent].strikes))?),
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
    if session.phase() == Phase::Claimed {
        session.enter(Stage::Revoked, tx.now);
        tx.save(&session)?;
    }
    Ok(session)
}

/// Ends what a revoked attempt left running, so that it cannot meet the next attempt, and then settles its item.
pub fn recover(app: &App, session: &SessionRow) -> Result<()> {
    crash::point("recovery.after_revoke");
    app.processes.end_leftovers(&session.attempt);
    crash::point("recovery.after_leftovers");
    app.change(|tx| settle_revoked(tx, &app.state, session.id))
}

pub fn settle_revoked(tx: &Tx, state: &StateDir, id: i64) -> Result<()> {
    let session = tx.session(id)?;
    let stop = Stop::of_revocation(session.ending, tx.item(session.item)?.state);
    if session.is_open() { abort(tx, state, session, &stop, None) } else { Ok(()) }
}
