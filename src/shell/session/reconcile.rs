//! Brings the stored sessions in line with the machine. Any process may do it, at any time, any number of times.

use std::time::{Duration, Instant};
use std::{fs, thread};

use serde_json::json;

use super::census::{self, Machine, Seen};
use super::{job, launch, leftovers, messages, requests};
use crate::core::feedback::message::{Body, Progress, Trace};
use crate::core::item::activity::{Doing, hold_after};
use crate::core::item::backoff::Failure;
use crate::core::item::issue::has_label;
use crate::core::item::lifecycle::Event;
use crate::core::item::reconcile::{
    Aftermath, Ending, Exit, Finding, Phase, SessionFacts, WRAPPER_PATIENCE, aftermath,
};
use crate::core::item::stop::{SinceRead, Stop};
use crate::core::notify::event::News;
use crate::core::policy::Policy;
use crate::core::snapshot::{Census, Presence};
use crate::core::text::instant;
use crate::shell::adapters::agent::figures::FiguresFile;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::Wake;
use crate::shell::adapters::store::{AnomalyKind, Closed, SessionRow, Stage, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// What reconciling found to do that waits for a process, and so cannot be done inside a transaction.
pub enum Chore {
    /// End what this revoked attempt left running, and settle its item.
    Recover(SessionRow),
    /// Read this worker's screen, and raise the anomaly.
    ReportStuck(SessionRow),
    /// See whether this session's wrapper exits or starts another agent, and end the session if it does neither.
    AwaitWrapper(SessionRow),
    /// Take back this session's job, whose launch has been called off while it waited for a node.
    WithdrawJob(SessionRow),
    /// End the job of this session, whose pane is gone, and record how it ended.
    SettleJob(SessionRow),
    /// End what this closed session left running. Unlike the others, it is handed out only once.
    EndLeftovers(SessionRow),
}

pub fn all(app: &App, in_force: &InForce) -> Result<()> {
    let (_, chores) = app.store.write(|tx| within(tx, app, in_force))?;
    chores.iter().try_for_each(|chore| chore.finish(app))
}

/// Takes back the jobs that have been called off while they wait for a node, and gives their sessions. It waits for
/// nothing, and with no such job it only reads the open sessions.
pub fn withdraw_jobs(app: &App) -> Result<Vec<SessionRow>> {
    let mut sessions = app.store.read(|tx| tx.open_sessions())?;
    sessions.retain(|session| session.has_a_job() && session.phase() == Phase::Started);
    let mut withdrawn = Vec::new();
    for session in sessions {
        let policy = app.in_force()?.policy;
        if app.store.read(|tx| job_called_off(tx, &session, &policy))?.is_some() && job::withdraw(&app.state, &session)
        {
            withdrawn.push(session);
        }
    }
    Ok(withdrawn)
}

/// Sees those jobs to their end. Once the cause is gone, such an end would look like a fault of the cluster.
pub fn settle_withdrawn_jobs(app: &App) -> Result<()> {
    let withdrawn = withdraw_jobs(app)?;
    withdrawn.iter().for_each(|session| job::end(&app.state, session));
    if withdrawn.is_empty() { Ok(()) } else { all(app, &app.in_force()?) }
}

/// Shows `look` the store and the machine as reconciling would leave them, and changes nothing. With no daemon, a
/// session that has ended would otherwise go on being shown as running.
pub fn preview<T>(app: &App, in_force: &InForce, look: impl FnOnce(&Tx, Machine) -> Result<T>) -> Result<T> {
    let mut look = Some(look);
    let mut show = |tx: &Tx, machine| look.take().expect("it is shown once")(tx, machine);
    let has_ended = |seen: &Seen| {
        let finding = SessionFacts { launcher_lives: false, ..seen.facts }.finding();
        matches!(finding, Finding::Ended(_) | Finding::Orphaned | Finding::AgentGone)
    };
    let current = app.store.read(|tx| {
        let machine = census::look(tx, app, in_force)?;
        let is_outdated = in_force.daemon.is_none() && machine.sessions.iter().any(has_ended);
        if is_outdated { Ok(None) } else { show(tx, machine).map(Some) }
    })?;
    let shown = current.map_or_else(|| app.store.try_out(|tx| show(tx, settled(tx, app, in_force)?)), Ok);
    // A full disk or a locked database leaves only what is stored.
    look.map_or(shown, |look| app.store.read(|tx| look(tx, census::look(tx, app, in_force)?)))
}

/// Reconciles, and stores what each chore would end in without doing it. Only for a transaction that is rolled back.
fn settled(tx: &Tx, app: &App, in_force: &InForce) -> Result<Machine> {
    let (machine, chores) = bring_in_line(tx, app, in_force, census::look(tx, app, in_force)?)?;
    for chore in chores {
        match chore {
            Chore::Recover(session) => launch::settle_revoked(tx, &app.state, session.id)?,
            Chore::AwaitWrapper(session) if let Some(seen) = machine.session_of(session.item) => {
                ended(tx, app, in_force, seen, session, Exit::Unrecorded)?;
            }
            _ => {}
        }
    }
    census::look(tx, app, in_force)
}

/// Returns the machine as it stands afterwards.
pub fn within(tx: &Tx, app: &App, in_force: &InForce) -> Result<(Machine, Vec<Chore>)> {
    let machine = census::look(tx, app, in_force)?;
    sweep(tx, app, &machine)?;
    app.state.sweep_locks();
    bring_in_line(tx, app, in_force, machine)
}

fn bring_in_line(tx: &Tx, app: &App, in_force: &InForce, machine: Machine) -> Result<(Machine, Vec<Chore>)> {
    let (before, mut chores) = (tx.revision()?, Vec::new());
    for seen in &machine.sessions {
        let mut session = SessionRow { conversation: seen.conversation.clone(), ..seen.session.clone() };
        if session.conversation != seen.session.conversation {
            tx.meter(&seen.session)?;
        }
        note_limit(tx, seen, &mut session)?;
        note_sign_in(tx, seen)?;
        seen.trace.map_or(Ok(()), |trace| messages::advance(tx, &seen.item, trace))?;
        let launcher_lives = !session.is_claimed() || app.state.lock_item(session.item)?.is_none();
        match (SessionFacts { launcher_lives, ..seen.facts }).finding() {
            Finding::Unchanged => watch(tx, app, in_force, seen, session, &mut chores)?,
            Finding::Orphaned => chores.push(Chore::Recover(launch::revoke(tx, session)?)),
            Finding::Registered => launch::confirm(tx, &mut session, seen.live.clone().map(|live| live.process))?,
            Finding::Restarted => restarted(tx, seen, session)?,
            Finding::AgentGone => chores.push(Chore::AwaitWrapper(session)),
            Finding::JobUnattended => chores.push(Chore::SettleJob(session)),
            Finding::Ended(exit) => {
                chores.push(Chore::EndLeftovers(session.clone()));
                ended(tx, app, in_force, seen, session, exit)?;
            }
        }
    }
    tx.clear_finished_items()?;
    let machine = if tx.revision()? == before { machine } else { census::look(tx, app, in_force)? };
    Ok((machine, chores))
}

/// Removes the files of attempts that are over, and their figures once those are counted. A file is only ever made
/// after its session is stored.
fn sweep(tx: &Tx, app: &App, machine: &Machine) -> Result<()> {
    for file in fs::read_dir(app.state.sessions()).into_iter().flatten().flatten() {
        let name = file.file_name();
        if !machine.sessions.iter().any(|seen| name.to_string_lossy().starts_with(&seen.session.attempt))
            && !FiguresFile::attempt_of(&file.path()).map_or(Ok(false), |attempt| tx.is_metered(attempt))?
        {
            crash::point("exit.before_sweep");
            let _ = fs::remove_file(file.path());
        }
    }
    Ok(())
}

/// Also of a session that has ended: the subscription is spent all the same.
fn note_limit(tx: &Tx, seen: &Seen, session: &mut SessionRow) -> Result<()> {
    let (now, about) = (seen.watched.limit, seen.item.about());
    let Stage::Confirmed(_, registration) = &mut session.stage else { return Ok(()) };
    let earlier = std::mem::replace(&mut registration.usage_limit, now);
    if earlier == now {
        return Ok(());
    }
    tx.update_meta(|meta| {
        let until = &mut meta.accounts[session.agent].usage_limit_until;
        *until = hold_after(*until, earlier, now);
    })?;
    if !session.agent.outlasts_a_limit() {
        messages::set_wake_up(tx, seen.item.id, now.is_some())?;
    }
    match now {
        Some(limit) => tx.announce(about, News::UsageLimit { until: instant(limit.until()) }),
        None => tx.log("usage_limit.lifted", about, json!({"reason": "the model answered again"})),
    }
}

fn note_sign_in(tx: &Tx, seen: &Seen) -> Result<()> {
    let (before, after) = tx.update_meta(|meta| {
        let sign_in = &mut meta.accounts[seen.session.agent].sign_in;
        let before = std::mem::replace(sign_in, sign_in.after(&seen.watched));
        (before.lost_since().is_some(), sign_in.lost_since().is_some())
    })?;
    if before == after {
        return Ok(());
    }
    tx.log(if after { "sign_in.lost" } else { "sign_in.restored" }, seen.item.about(), json!({}))
}

/// Notes what a live session is doing, so that each event is acted on once.
fn watch(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    seen: &Seen,
    mut session: SessionRow,
    chores: &mut Vec<Chore>,
) -> Result<()> {
    let about = seen.item.about();
    let Some(activity) = seen.activity(&in_force.policy, tx.now) else { return Ok(()) };
    // A look that caught the entry half-written must not make the next one news again.
    if let Stage::Started(hosted) | Stage::Confirmed(hosted, _) = &mut session.stage
        && activity.doing != Doing::Unknown
    {
        let told = std::mem::replace(&mut hosted.needs_you, activity.doing == Doing::NeedsYou);
        if hosted.needs_you
            && let Some(news) = requests::news(tx, app, in_force, seen, activity.detail, told)?
        {
            tx.announce(about, news)?;
        }
    }
    // It has gone back to work, so the signal was never sent or did nothing, and its exit will be its own.
    session.ending.take_if(|ending| ending.is_outdated_by(&seen.watched, activity.doing));
    if session != seen.session {
        tx.save(&session)?;
    }
    match seen.watched.presence {
        Presence::Stuck => chores.push(Chore::ReportStuck(session)),
        Presence::Pending if job_called_off(tx, &session, &in_force.policy)?.is_some() => {
            chores.push(Chore::WithdrawJob(session))
        }
        _ => {}
    }
    Ok(())
}

/// Why a job that waits for a node must not start its agent after all.
fn job_called_off(tx: &Tx, session: &SessionRow, policy: &Policy) -> Result<Option<Stop>> {
    let item = tx.item(session.item)?;
    let since_read = SinceRead {
        mode: session.mode,
        labelled: has_label(&item.labels, &policy.label),
        // The launch has found the issue, whatever was said of it before the claim.
        gone: tx
            .anomaly(AnomalyKind::IssueGone, item.about())?
            .is_some_and(|gone| gone.raised_at >= session.claimed_at),
    };
    Ok(launch::called_off(tx, session, policy.respect_usage_limit)?.or(since_read.called_off().map(Stop::CalledOff)))
}

fn restarted(tx: &Tx, seen: &Seen, mut session: SessionRow) -> Result<()> {
    if let Stage::Confirmed(_, registration) = &mut session.stage {
        registration.process = seen.live.as_ref().map(|live| live.process.clone());
    }
    tx.log("session.restarted", seen.item.about(), json!({"reason": "its wrapper started the agent again"}))?;
    tx.save(&session)
}

fn ended(tx: &Tx, app: &App, in_force: &InForce, seen: &Seen, mut session: SessionRow, exit: Exit) -> Result<()> {
    crash::point("exit.before_reconcile");
    if session.phase() == Phase::Started && seen.record.as_ref().is_some_and(|record| record.registered) {
        launch::confirm(tx, &mut session, None)?;
    }
    let mut item = tx.item(session.item)?;
    let output = seen.record.as_ref().map_or("", |record| &record.last_lines);
    match aftermath(item.state, exit, session.ending) {
        Aftermath::FailedLaunch => {
            let withdrawn = (exit == Exit::NeverRan).then(|| job_called_off(tx, &session, &in_force.policy));
            let stop = withdrawn
                .transpose()?
                .flatten()
                .unwrap_or_else(|| Stop::of_early_exit(exit, output, session.has_a_job()));
            launch::abort(tx, &app.state, session, &stop, Some(exit))
        }
        Aftermath::Event(event) => {
            let own_exit = || Failure::new(format!("the worker {exit}"), output).to_string();
            item.follow_up.may_be_alive |= exit.proves_no_death();
            item.follow_up.cut_off = exit.is_by_the_cluster().then_some(exit);
            let why =
                session.ending.filter(|_| !exit.proves_no_death()).map_or_else(own_exit, |ending| ending.to_string());
            item.dispatched = true;
            let outdid_resend = session.ending == Some(Ending::Resend) && seen.trace > Some(Trace::Absent);
            messages::take_back(tx, &mut item, event == Event::Finished)?;
            // The message arrived just as the session was being ended, so it has yet to act on it.
            if outdid_resend {
                tx.add_message(item.id, Body::Nudge, Progress::Waiting, false)?;
            }
            launch::close(
                tx,
                &app.state,
                &mut session,
                &mut item,
                Closed { at: tx.now, exit: Some(exit), failure: None },
            )?;
            tx.log("session.ended", item.about(), json!({"exit": exit, "ending": session.ending}))?;
            tx.transition(&mut item, event, &why)?;
            crash::point("exit.before_commit");
            Ok(())
        }
    }
}

impl Chore {
    pub fn finish(&self, app: &App) -> Result<()> {
        match self {
            Self::Recover(session) => launch::recover(app, session),
            Self::ReportStuck(session) => report_stuck(app, session),
            Self::AwaitWrapper(session) => await_wrapper(app, session),
            Self::SettleJob(session) if job::settle(&app.state, session, leftovers::GRACE)? => {
                all(app, &app.in_force()?)
            }
            Self::SettleJob(_) => Ok(()),
            Self::WithdrawJob(session) => {
                job::withdraw(&app.state, session);
                Ok(())
            }
            Self::EndLeftovers(session) => {
                leftovers::end_after_pane(session);
                Ok(())
            }
        }
    }
}

fn await_wrapper(app: &App, session: &SessionRow) -> Result<()> {
    let (in_force, began) = (app.in_force()?, Instant::now());
    let still_gone = |tx: &Tx| {
        let machine = census::look(tx, app, &in_force)?;
        // Without the registry, another agent would not be seen.
        let can_tell = matches!(machine.census, Census::Registry { .. });
        let seen = machine.sessions.into_iter().find(|seen| seen.session.id == session.id);
        Ok(seen.filter(|seen| can_tell && seen.facts.finding() == Finding::AgentGone))
    };
    while began.elapsed() < WRAPPER_PATIENCE.unsigned_abs() && app.store.read(still_gone)?.is_some() {
        thread::sleep(Duration::from_millis(100));
    }
    // It is closed first, since the exit of a wrapper that we end says nothing about the agent.
    let chores = app.store.write(|tx| {
        let Some(seen) = still_gone(tx)? else { return Ok(Some(within(tx, app, &in_force)?.1)) };
        let session = SessionRow { conversation: seen.conversation.clone(), ..seen.session.clone() };
        ended(tx, app, &in_force, &seen, session, Exit::Unrecorded).map(|()| None)
    })?;
    let Some(chores) = chores else {
        app.state.wake(Wake::Look);
        leftovers::end(session);
        return Ok(());
    };
    chores.iter().filter(|chore| matches!(chore, Chore::EndLeftovers(_))).try_for_each(|chore| chore.finish(app))
}

fn report_stuck(app: &App, session: &SessionRow) -> Result<()> {
    let (screen, id) = (app.host().last_lines(&session.host_name()), session.item);
    let detail = format!(
        "the worker of item {id} has not registered, and seems stuck at a dialog: {screen}; \
         answer it with `robot-army attach {id}`, or give up with `robot-army cancel {id}`"
    );
    app.store.write(|tx| {
        let now = tx.session(session.id)?;
        let still = now.is_open() && now.phase() == Phase::Started;
        tx.track(AnomalyKind::LaunchUnconfirmed, tx.item(id)?.about(), still.then_some(&detail))
    })
}
