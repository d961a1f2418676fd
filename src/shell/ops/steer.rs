//! Pause, holds, keeping and the like: state that only the user sets. Repeating any of them is harmless.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use super::{item_for, legal};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::lifecycle::Verb;
use crate::shell::adapters::state::Wake;
use crate::shell::adapters::store::{About, ItemRow, Tx};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::target::Target;
use crate::shell::session::reconcile;

/// Sets or lifts something that remembers when it was first set. Says whether that changed it.
fn switch(since: &mut Option<Timestamp>, on: bool, now: Timestamp) -> bool {
    let changes = since.is_some() != on;
    *since = on.then(|| since.unwrap_or(now));
    changes
}

/// Stores a pause or a hold, or its end. A job that waits for a node asks nobody before it starts, and there may be no
/// daemon to withdraw it.
fn brake<T>(app: &App, on: bool, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
    if !on {
        reconcile::settle_withdrawn_jobs(app)?;
    }
    let value = app.change(change)?;
    if on {
        reconcile::withdraw_jobs(app)?;
    }
    Ok(value)
}

/// Unpausing also lifts the holds for the usage limit and for being signed out.
pub fn pause(app: &App, on: bool) -> Result<String> {
    // A limit that nobody has noted yet would arm the hold again at once.
    if !on {
        reconcile::all(app, &app.in_force()?)?;
    }
    let lifted_limit = brake(app, on, |tx| {
        if tx.update_meta(|meta| switch(&mut meta.paused_since, on, tx.now))? {
            tx.log(if on { "dispatch.pause" } else { "dispatch.unpause" }, About::Machine, json!({}))?;
        }
        if on {
            return Ok(false);
        }
        let (mut lifted, mut restored) = (false, false);
        tx.update_meta(|meta| {
            for account in meta.accounts.values_mut() {
                lifted |= account.usage_limit_until.take().is_some_and(|until| until > tx.now);
                restored |= account.sign_in.lost_since().is_some();
                account.sign_in.lift();
            }
        })?;
        if lifted {
            tx.log("usage_limit.lifted", About::Machine, json!({"reason": "unpause"}))?;
        }
        if restored {
            tx.log("sign_in.restored", About::Machine, json!({"reason": "unpause"}))?;
        }
        Ok(lifted)
    })?;
    // So that a script can pause and then read the heartbeat.
    let behind =
        || app.state.daemon_pid().and_then(|pid| app.state.heartbeat_of(pid)).is_some_and(|beat| beat.paused != on);
    let deadline = Instant::now() + Duration::from_secs(1);
    while behind() && Instant::now() < deadline {
        thread::sleep(Duration::from_millis(3));
    }
    Ok(match (on, lifted_limit) {
        (true, _) => "paused: nothing new starts, and running sessions go on",
        (false, true) => "not paused, and the usage-limit hold is lifted",
        (false, false) => "not paused",
    }
    .to_owned())
}

pub fn hold_item(app: &App, id: ItemId, on: bool) -> Result<String> {
    brake(app, on, |tx| {
        let mut item = tx.item(id)?;
        if switch(&mut item.held_since, on, tx.now) {
            tx.save(&item)?;
            tx.log(if on { "item.hold" } else { "item.unhold" }, item.about(), json!({}))?;
        }
        let (name, repo) = (item.mention(), &item.repo);
        Ok(match (on, tx.repo(repo)?.held_since) {
            (true, _) => format!("{name} is held"),
            (false, None) => format!("{name} is not held"),
            (false, Some(_)) => {
                format!("{name} is released, but its repository is still held: `robot-army unhold --repo {repo}`")
            }
        })
    })
}

pub fn hold_repo(app: &App, name: &RepoName, on: bool) -> Result<String> {
    brake(app, on, |tx| {
        let name = tx.repo(name)?.name;
        if tx.update_repo(&name, |repo| switch(&mut repo.held_since, on, tx.now))? {
            tx.log(if on { "repo.hold" } else { "repo.unhold" }, About::Repo(&name), json!({}))?;
        }
        Ok(if on { format!("{name} is held, with its future items") } else { format!("{name} is not held") })
    })
}

pub fn keep(app: &App, target: &Target, on: bool) -> Result<String> {
    let (_, item) = item_for(app, target, if on { Verb::Keep } else { Verb::Unkeep })?;
    app.change(|tx| store_keep(tx, item.id, on))?;
    let name = item.mention();
    Ok(if on { format!("{name} is kept: its session is not ended for you") } else { format!("{name} is not kept") })
}

pub(in crate::shell) fn store_keep(tx: &Tx, id: ItemId, on: bool) -> Result<()> {
    let item = legal(tx, id, if on { Verb::Keep } else { Verb::Unkeep })?;
    if item.kept == on {
        return Ok(());
    }
    tx.log(if on { "item.keep" } else { "item.unkeep" }, item.about(), json!({}))?;
    tx.save(&ItemRow { kept: on, ..item })
}

pub fn acknowledge(app: &App, anomaly: i64) -> Result<String> {
    app.change(|tx| tx.acknowledge(anomaly))?;
    Ok(format!("anomaly {anomaly} is acknowledged"))
}

pub fn poll(app: &App) -> Result<String> {
    if app.state.wake(Wake::Poll) {
        return Ok("the daemon is polling".to_owned());
    }
    Err(Error::refused("no daemon is running")
        .with_hint("start one with `robot-army run`, or do one cycle with `robot-army run --once`"))
}

/// The command that joins the item's terminal.
pub fn attach(app: &App, target: &Target) -> Result<Command> {
    let id = item_for(app, target, Verb::Attach)?.1.id;
    let session = app.store.read(|tx| legal(tx, id, Verb::Attach).and_then(|_| tx.open_session(id)))?;
    let session = session.ok_or_else(|| Error::refused(format!("item {id} has no session")))?;
    Ok(app.host().attach_command(&session.host_name()))
}
