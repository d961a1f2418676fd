//! `tell`: the user's words reach the item's session, by whichever way its state leaves open.

use serde_json::json;

use super::target::Target;
use crate::core::feedback::message::{Body, Progress};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{State, Verb};
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};
use crate::shell::session::{deliver, messages, reconcile};

pub const LONGEST: usize = 200 << 10;

/// The user's words as a session is given them.
pub(super) fn checked(text: &str) -> Result<String> {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    if text.trim().is_empty() {
        return Err(Error::usage("the message is empty").with_hint("give its text, or - to read standard input"));
    }
    if text.len() > LONGEST {
        return Err(Error::usage("the message is longer than the limit of 200 KiB")
            .with_hint("put it in a file in the worktree, and tell the session where"));
    }
    Ok(text)
}

pub fn tell(app: &App, target: &Target, text: &str) -> Result<String> {
    let (text, in_force) = (checked(text)?, app.in_force()?);
    reconcile::all(app, &in_force)?;
    let item = app.change(|tx| store(tx, app, &in_force, target.resolve(tx, &in_force)?.id, text))?;
    let (id, alone) = (item.id, in_force.daemon.is_none());
    if alone && !in_force.level.rehearses() {
        deliver::send(app, &in_force, id)?;
    }
    let waits = app.store.read(|tx| tx.messages(id))?.iter().any(|row| row.progress == Progress::Waiting);
    let how = match item.state {
        _ if !waits => "has been sent the message".to_owned(),
        State::Active | State::Dispatching => "gets the message once its turn is over".to_owned(),
        State::Ready if item.relaunch.is_some() => {
            "waits ahead of the queue to be relaunched with the message".to_owned()
        }
        State::Interrupted if item.follow_up.may_be_alive => {
            format!("gets the message with its next launch, after `robot-army resume {id} --force`")
        }
        State::Failed => format!("gets the message with its next launch, after `robot-army retry {id}`"),
        _ => "gets the message with its next launch".to_owned(),
    };
    let daemon = if alone && waits { "; that needs `robot-army run`" } else { "" };
    Ok(format!("{} {how}{daemon}", item.mention()))
}

/// Returns the item as it is afterwards.
pub(in crate::shell) fn store(tx: &Tx, app: &App, in_force: &InForce, id: ItemId, text: String) -> Result<ItemRow> {
    let mut item = tx.item(id)?;
    if item.state.is_terminal() || item.simulated {
        let what = if item.simulated { "simulated" } else { item.state.name() };
        return Err(Error::refused(format!("{} is {what}, so no session would hear it", item.mention()))
            .with_hint(format!("`robot-army show {id}` says what you can do")));
    }
    tx.log("item.tell", item.about(), json!({"characters": text.chars().count()}))?;
    tx.add_message(id, Body::Tell(text), Progress::Waiting, false)?;
    messages::start_afresh(tx, &mut item)?;
    tx.save(&item)?;
    if tx.situation(&item)?.allows(Verb::Resume) && !item.follow_up.may_be_alive && app.state.lock_item(id)?.is_some() {
        deliver::queue_relaunch(tx, in_force, item)?;
    }
    tx.item(id)
}
