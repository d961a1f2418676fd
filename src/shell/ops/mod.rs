//! One function for each thing that a user can do. The command line and the web view both call these.
//!
//! An operation returns a sentence that says what it did. One that refuses has changed nothing.

pub mod age;
pub mod answer;
pub mod cancel;
mod clones;
pub mod doctor;
pub mod init;
pub mod onboard;
pub mod peek;
pub mod programs;
pub mod prompt;
pub mod prospect;
pub mod relaunch;
pub mod reload;
pub mod requeue;
pub mod service;
pub mod stamp;
pub mod steer;
pub mod target;
pub mod tell;
pub mod tidy;
pub mod wanted;

use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Refusal, State, Verb};
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};
use crate::shell::ops::target::Target;
use crate::shell::session::reconcile;

/// Asks the user a question, and is an error unless they say yes.
pub type Confirm<'a> = &'a dyn Fn(&str) -> Result<()>;

/// Reconciles first, so that a verb works after a reboot with no daemon, and then finds an item that allows it.
fn item_for(app: &App, target: &Target, verb: Verb) -> Result<(InForce, ItemRow)> {
    let in_force = app.in_force()?;
    reconcile::all(app, &in_force)?;
    let item = app.store.read(|tx| {
        let item = target.resolve(tx, &in_force)?;
        if verb.launches() {
            require_daemons_level(app, &in_force)?;
        }
        prospect::at_a_glance(&in_force, &item, tx.situation(&item)?).check(verb)?;
        Ok(item)
    })?;
    Ok((in_force, item))
}

/// What `--all` means to a verb that starts from `state`: the items there, at the effect level in force.
pub fn items_in(app: &App, state: State) -> Result<Vec<ItemRow>> {
    let in_force = app.in_force()?;
    require_daemons_level(app, &in_force)?;
    reconcile::all(app, &in_force)?;
    let mut items = app.store.read(|tx| tx.live_items())?;
    items.retain(|item| item.state == state && item.simulated == in_force.level.rehearses());
    items.sort_unstable_by_key(|item| item.id);
    Ok(items)
}

/// Asked again inside the transaction that acts, since anything may have happened in between.
fn legal(tx: &Tx, id: ItemId, verb: Verb) -> Result<ItemRow> {
    let item = tx.item(id)?;
    tx.situation(&item)?.check(id, &item.name(), verb)?;
    Ok(item)
}

/// Refuses while the running daemon is at another effect level than the file says, or the file cannot say.
fn require_daemons_level(app: &App, in_force: &InForce) -> Result<()> {
    app.config.require_sound()?;
    let (own, daemons) = (app.config.daemon.effect_level.name(), in_force.level.name());
    if own == daemons {
        return Ok(());
    }
    Err(Error::refused(format!("the daemon runs at effect level {daemons}, and this command at {own}"))
        .with_hint(format!("stop the daemon, or set `effect_level = \"{daemons}\"`")))
}

impl From<Refusal> for Error {
    fn from(Refusal { why, instead }: Refusal) -> Self {
        Self::refused(why).with_hint(instead)
    }
}
