//! `cleanup` and `purge-simulated`. Neither removes the only copy of anything.

use serde::Serialize;
use serde_json::json;

use super::{Confirm, require_daemons_level};
use crate::ItemId;
use crate::core::item::backoff::Strikes;
use crate::core::item::prospect::other_level;
use crate::core::safety::cleanup::{self, InUse};
use crate::core::text::counted;
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::{About, ItemRow};
use crate::shell::app::App;
use crate::shell::error::{Error, Kind, Result};
use crate::shell::ops::target::{self, Target};
use crate::shell::ops::{InForce, Tx};
use crate::shell::session::{census, reconcile};
use crate::shell::worktree::discard::{Remains, Removal, StillFree, Tidied};

/// What `cleanup` or `purge-simulated` removed and kept.
#[derive(Debug, Serialize)]
pub struct Cleanup {
    pub items: Vec<Tidied>,
    /// Nothing was removed: the items say what would be.
    pub dry_run: bool,
    /// For each of several named items, the kind of error that it met, if any.
    #[serde(skip)]
    pub endings: Vec<Option<Kind>>,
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
    Err(Error::refused(format!("{} {why}", item.mention())).with_hint(fix))
}

/// `is_free` is asked at the claim, and again just before the removal.
fn tidy(app: &App, id: ItemId, removal: Removal, is_free: StillFree) -> Result<Tidied> {
    let remains = app.store.write(|tx| {
        let item = tx.item(id)?;
        is_free(tx, &item)?;
        Remains::claim(tx, app, item)
    })?;
    remains.tidy(app, removal, is_free)
}

/// Removes what an item has left, as far as that is not the only copy of anything.
pub fn clean_up(app: &App, in_force: &InForce, id: ItemId) -> Result<Tidied> {
    tidy(app, id, Removal::Real, &|tx, item| require_free(tx, app, in_force, item, false))
}

fn require_free(tx: &Tx, app: &App, in_force: &InForce, item: &ItemRow, is_named: bool) -> Result<()> {
    if item.follow_up.may_be_alive && !is_named {
        return Err(item.stray(&format!("cleanup {}", item.id)));
    }
    require_unused(tx, item).and_then(|()| require_vacant(tx, app, in_force, item))
}

fn left_alone(item: &ItemRow, why: &Error) -> Tidied {
    Tidied { kept: Some(format!("everything: {why}")), ..Tidied::untouched(item) }
}

/// The named items, or with none every `done` or `abandoned` one. Only a lone item's refusal is an error.
pub fn cleanup(app: &App, targets: &[Target], removal: Removal) -> Result<Cleanup> {
    let in_force = app.in_force()?;
    require_daemons_level(app, &in_force)?;
    reconcile::all(app, &in_force)?;
    let mut items = target::resolve_all(app, targets)?;
    if targets.is_empty() {
        items = app.store.read(|tx| tx.items_with_remains())?;
        items.retain(|item| item.simulated == in_force.level.rehearses());
    }
    let mut report = Cleanup { items: Vec::new(), dry_run: removal == Removal::DryRun, endings: Vec::new() };
    for (item, number) in items.iter().zip(1..) {
        console::progress(format_args!("checking {} ({number} of {})", item.name(), items.len()));
        let tidied = match other_level(item.simulated, in_force.level) {
            Some(why) => Err(Error::refused(why).about(item.mention())),
            None => {
                tidy(app, item.id, removal, &|tx, item| require_free(tx, app, &in_force, item, !targets.is_empty()))
            }
        };
        if !targets.is_empty() {
            report.endings.push(tidied.as_ref().err().map(|error| error.kind));
        }
        match tidied {
            Ok(Tidied { removed_worktree: None, removed_branch: None, kept: None, .. }) => {}
            Ok(tidied) => report.items.push(tidied),
            Err(error) if targets.len() == 1 => return Err(error),
            Err(why) => report.items.push(left_alone(item, &why)),
        }
    }
    Ok(report)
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
            let tidied = tidy(app, item.id, Removal::Real, &|tx, item| require_vacant(tx, app, &in_force, item));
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
