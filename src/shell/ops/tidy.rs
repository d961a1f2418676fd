//! `cleanup` and `purge-simulated`. Neither removes the only copy of anything.

use serde::Serialize;
use serde_json::json;

use super::{Confirm, require_daemons_level, require_level};
use crate::ItemId;
use crate::core::item::backoff::Strikes;
use crate::core::safety::cleanup::{self, InUse};
use crate::core::text::counted;
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::{About, ItemRow};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::target::Target;
use crate::shell::ops::{InForce, Tx};
use crate::shell::session::{census, reconcile};
use crate::shell::worktree::discard::{self, Remains, StillFree, Tidied};

/// What `cleanup` or `purge-simulated` removed and kept.
#[derive(Debug, Serialize)]
pub struct Cleanup {
    pub items: Vec<Tidied>,
}

pub fn require_vacant(tx: &Tx, app: &App, in_force: &InForce, item: &ItemRow) -> Result<()> {
    census::look(tx, app, in_force)?.require_vacant(item)
}

fn require_unused(tx: &Tx, item: &ItemRow) -> Result<()> {
    let id = item.id;
    let (why, fix) = match cleanup::in_use(tx.situation(item)?) {
        None => return Ok(()),
        Some(InUse::Unfinished(state)) => {
            (format!("is {state}"), "only `done` and `abandoned` items are cleaned up".into())
        }
        Some(InUse::Session) => ("still has a session".into(), format!("end it with `robot-army cancel {id}`")),
        Some(InUse::Kept) => ("is kept".into(), format!("let it go with `robot-army unkeep {id}`")),
    };
    Err(Error::refused(format!("item {id} {why}")).with_hint(fix))
}

/// `is_free` is asked at the claim, and again just before the removal.
fn tidy(app: &App, id: ItemId, is_free: StillFree) -> Result<Tidied> {
    let remains = app.store.write(|tx| {
        let item = tx.item(id)?;
        is_free(tx, &item)?;
        Remains::claim(tx, app, item)
    })?;
    discard::tidy(app, remains, is_free)
}

/// Removes what an item has left, as far as that is not the only copy of anything.
pub fn clean_up(app: &App, in_force: &InForce, id: ItemId) -> Result<Tidied> {
    tidy(app, id, &|tx, item| require_unused(tx, item).and_then(|()| require_vacant(tx, app, in_force, item)))
}

fn left_alone(item: &ItemRow, why: &Error) -> Tidied {
    Tidied { id: item.id, removed_worktree: None, removed_branch: None, kept: Some(format!("everything: {why}")) }
}

/// One item, or every `done` or `abandoned` one.
pub fn cleanup(app: &App, target: Option<&Target>) -> Result<Cleanup> {
    let in_force = app.in_force()?;
    require_daemons_level(app, &in_force)?;
    reconcile::all(app, &in_force)?;
    if let Some(target) = target {
        let item = app.store.read(|tx| target.resolve(tx, &in_force))?;
        require_level(app, &in_force, &item)?;
        let tidied = clean_up(app, &in_force, item.id)?;
        return match &tidied {
            Tidied { removed_worktree: None, removed_branch: None, kept: None, .. } => {
                Ok(Cleanup { items: Vec::new() })
            }
            _ => Ok(Cleanup { items: vec![tidied] }),
        };
    }
    let mut items = app.store.read(|tx| tx.items_with_remains())?;
    items.retain(|item| item.simulated == in_force.level.rehearses());
    let tidy = |(item, number): (&ItemRow, usize)| {
        console::progress(format_args!("checking {} ({number} of {})", item.name(), items.len()));
        clean_up(app, &in_force, item.id).unwrap_or_else(|why| left_alone(item, &why))
    };
    Ok(Cleanup { items: items.iter().zip(1..).map(tidy).collect() })
}

/// Forgets every simulated item and frees its slot. A worktree that someone has worked in stays.
pub fn purge_simulated(app: &App, confirm: Confirm) -> Result<String> {
    let in_force = app.in_force()?;
    let items = app.store.read(|tx| tx.simulated_items())?;
    let count = counted(items.len(), "simulated item");
    confirm(&format!("Forget {count}, and remove their worktrees and branches?"))?;
    let mut lines = Vec::new();
    for item in &items {
        if item.branch.is_some() {
            let tidied = tidy(app, item.id, &|tx, item| require_vacant(tx, app, &in_force, item));
            let tidied = tidied.unwrap_or_else(|why| left_alone(item, &why));
            lines.extend(tidied.kept.map(|kept| format!("of item {}, kept {kept}", item.id)));
        }
    }
    app.change(|tx| {
        for item in &items {
            tx.delete_simulated_item(item.id)?;
            // The rehearsal's failures must not hold the real run back.
            tx.update_repo(&item.repo, |repo| repo.strikes = Strikes::default())?;
        }
        tx.log("rehearsal.purge", About::Machine, json!({"count": items.len()}))
    })?;
    lines.push(format!("{count} purged"));
    Ok(lines.join("\n"))
}
