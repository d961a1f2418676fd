//! `cancel` and `abandon`. They end one session's process tree, or one launch, and return once it is gone.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;

use super::stamp::Stamp;
use super::{Confirm, item_for, legal};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Event, State, Verb};
use crate::core::item::reconcile::{Ending, Phase, Process};
use crate::core::text::one_line;
use crate::shell::adapters::os::{crash, process};
use crate::shell::adapters::state::ItemLock;
use crate::shell::adapters::store::{Closed, ItemRow, SessionRow, Tx};
use crate::shell::app::App;
use crate::shell::error::{Error, Kind, Result};
use crate::shell::ops::target::Target;
use crate::shell::session::retire::{GRACE, end_tree};
use crate::shell::session::{deliver, launch, messages, reconcile};
use crate::shell::worktree::discard::busy;

pub fn cancel(app: &App, target: &Target, confirm: Confirm) -> Result<String> {
    let ask = |item: &ItemRow| {
        confirm(&format!("Cancel item {} ({})? Its worktree and conversation stay.", item.id, item.name()))
    };
    let (in_force, item) = match item_for(app, target, Verb::Cancel) {
        Ok(found) => found,
        Err(error) => return end_unrecorded(app, target, error, ask),
    };
    let id = item.id;
    let asked_about = app.store.read(|tx| Stamp::of(tx, id))?;
    ask(&item)?;
    let intent = app.change(|tx| asked_about.require(tx, id).and_then(|()| store_intent(tx, app, id)));
    crash::point("cancel.before_signal");
    let mut withdrawn = None;
    match intent {
        Err(error) => return end_unrecorded(app, target, error, |_| Ok(())),
        Ok(None) => withdrawn = item.relaunch.as_ref().and_then(|relaunch| relaunch.message.as_ref()),
        Ok(Some((session, lock))) if session.phase() == Phase::Revoked => {
            drop(lock);
            stop_launch(app, &session)?;
        }
        Ok(Some((session, lock))) => {
            end_tree(app, &session);
            drop(lock);
            crash::point("cancel.after_signal");
            reconcile::all(app, &in_force)?;
            let is_open = app.change(|tx| tx.session(session.id))?.is_open();
            if is_open && session.has_a_job() {
                return Err(Error::failed(format!(
                    "the job of item {id} has not been seen to end, so its slot stays taken"
                ))
                .with_hint("it is cancelled as soon as the cluster's controller and its node answer"));
            } else if is_open {
                return Err(Error::failed(format!(
                    "the session of item {id} has outlasted SIGKILL, so its slot stays taken"
                ))
                .with_hint(format!("`robot-army show {id} --json` gives its pid")));
            }
        }
    }
    let unsent = withdrawn.map(|message| format!(", and this message is not sent: {message}")).unwrap_or_default();
    let (state, told) = app.store.read(|tx| Ok((tx.item(id)?.state, messages::told(tx, id)?)))?;
    let waiting: String = told.iter().map(|text| format!("\nyour message waits for its next launch: {text}")).collect();
    Ok(format!("cancelled; {} is {state}{unsent}{waiting}", item.mention()))
}

/// The session may be what has filled the disk, so it is ended even if the database cannot be written.
fn end_unrecorded(app: &App, target: &Target, error: Error, ask: impl Fn(&ItemRow) -> Result<()>) -> Result<String> {
    let in_force = app.in_force()?;
    let found = app.store.read(|tx| {
        let item = target.resolve(tx, &in_force)?;
        Ok(tx.open_session(item.id)?.filter(|session| session.hosted().is_some()).map(|session| (item, session)))
    });
    let (Kind::Failed, Ok(Some((item, session)))) = (error.kind, found) else { return Err(error) };
    ask(&item)?;
    end_tree(app, &session);
    let processes: Vec<Process> =
        session.hosted().map(|hosted| &hosted.pane).into_iter().chain(session.agent_process()).cloned().collect();
    if !process::wait_until_gone(&processes, Duration::ZERO) {
        return Err(error);
    }
    Ok(format!("the session of {} is ended, but that cannot be recorded yet: {error}", item.mention()))
}

/// Returns the session if there are processes to end. Once nobody holds the item's lock, the daemon ends them.
pub(in crate::shell) fn store_intent(tx: &Tx, app: &App, id: ItemId) -> Result<Option<(SessionRow, Option<ItemLock>)>> {
    let mut item = legal(tx, id, Verb::Cancel)?;
    tx.log("item.cancel", item.about(), json!({}))?;
    let Some(mut session) = tx.open_session(id)? else {
        // Otherwise what waits to be said would queue it again at once.
        item.follow_up.halted = item.is_relaunched_for_messages() || !messages::told(tx, id)?.is_empty();
        item.follow_up.cancelled = item.relaunch.as_ref().is_some_and(|waiting| waiting.from == State::Interrupted);
        item.relaunch.iter_mut().for_each(|waiting| waiting.message = None);
        return deliver::withdraw(tx, &mut item, "its waiting relaunch was withdrawn").map(|()| None);
    };
    (session.ending, item.follow_up.cancelled) = (Some(Ending::Cancel), true);
    tx.save(&item)?;
    if session.phase() == Phase::Simulated {
        launch::close(tx, &app.state, &mut session, &mut item, Closed { at: tx.now, exit: None, failure: None })?;
        return tx.transition(&mut item, Event::Interrupted, "cancelled").map(|_| None);
    }
    process::readable().map_err(|error| {
        Error::refused(format!("the process table cannot be read ({error})")).with_hint(process::ADVICE)
    })?;
    tx.save(&session)?;
    Ok(Some((launch::revoke(tx, session)?, app.state.lock_item(id)?)))
}

pub fn abandon(app: &App, target: &Target, confirm: Confirm) -> Result<String> {
    let (_, item) = item_for(app, target, Verb::Abandon)?;
    let (id, name) = (item.id, item.mention());
    confirm(&format!("Abandon {name}, \"{}\"? Only `reset` brings it back, from the start.", one_line(&item.title)))?;
    if let Some(session) = app.change(|tx| store_abandon(tx, app, id))? {
        stop_launch(app, &session)?;
    }
    Ok(format!("{name} is abandoned; nothing was deleted, and `robot-army reset {id}` would start it over"))
}

/// Returns the launch that was being prepared, now revoked.
pub(in crate::shell) fn store_abandon(tx: &Tx, app: &App, id: ItemId) -> Result<Option<SessionRow>> {
    let mut item = legal(tx, id, Verb::Abandon)?;
    let revoked = tx.open_session(id)?.map(|session| launch::revoke(tx, session)).transpose()?;
    if revoked.is_none() {
        app.state.lock_item(id)?.ok_or_else(|| busy(id))?;
    }
    tx.transition(&mut item, Event::Abandoned, "abandon")?;
    tx.clear_finished_items().map(|()| revoked)
}

/// Ends what the launcher runs until the launcher has noticed.
fn stop_launch(app: &App, session: &SessionRow) -> Result<()> {
    let deadline = Instant::now() + GRACE;
    loop {
        let noticed = app.store.write(|_| app.state.lock_item(session.item).map(|lock| lock.is_some()))?;
        launch::recover(app, session)?;
        if noticed || Instant::now() >= deadline {
            return Ok(());
        }
        thread::sleep(Duration::from_millis(20));
    }
}
