//! `retry` and `reset`: the ways back into the queue. Both pass the checks that a new issue passes.

use super::stamp::Stamp;
use super::{Confirm, item_for, legal};
use crate::core::ids::ItemId;
use crate::core::item::issue::{BlockedBy, Issue};
use crate::core::item::lifecycle::{Event, Mode, Verb};
use crate::core::item::poll::Located;
use crate::core::safety::blocker::{Check, unchecked};
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::Wake;
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};
use crate::shell::ops::target::Target;
use crate::shell::ops::tidy;
use crate::shell::session::{census, messages};
use crate::shell::tracker::boards::{board_request, store_board};
use crate::shell::tracker::identity;
use crate::shell::worktree::blockers;
use crate::shell::worktree::discard::{Discarded, Remains, busy};
use crate::shell::worktree::stakes::Stakes;

/// Refuses in the words that `show` uses.
pub(super) fn require_unblocked(app: &App, in_force: &InForce, mode: Mode, item: &ItemRow, fetch: bool) -> Result<()> {
    let repo = app.store.read(|tx| tx.repo(&item.repo))?;
    match blockers::check_item(app, in_force, mode, &repo, item, fetch && in_force.level.makes_worktrees()) {
        Check::Clear => Ok(()),
        Check::Unknown(cause) => Err(Error::refused(unchecked(&cause))),
        Check::Blocked(blocker) => {
            app.store.write(|tx| blockers::raise_if_moved(tx, &blocker))?;
            Err(Error::refused(blocker))
        }
    }
}

fn eligible_issue(app: &App, in_force: &InForce, item: &ItemRow) -> Result<Issue> {
    require_unblocked(app, in_force, Mode::Dispatch, item, true)?;
    let repo = app.store.read(|tx| tx.repo(&item.repo))?;
    let forge = app.forge()?;
    let read = identity::reread(&forge, &repo, item);
    match read.map_err(|error| Error::failed(format!("cannot read {}: {error}", item.name())))? {
        Located::Vanished(why) if item.state.is_terminal() => Err(Error::refused(why)),
        Located::Vanished(why) => {
            Err(Error::refused(why).with_hint(format!("let it go with `robot-army abandon {}`", item.id)))
        }
        Located::Here(issue, _) => {
            issue.may_start(&in_force.policy).map_err(Error::refused)?;
            // Polls read no cards while nothing is queued, and this item's may have been parked since.
            if in_force.policy.for_repo(&repo.name).project_ordering && repo.board.is_some() {
                let request = [board_request(&repo, &in_force.policy, true)];
                for outcome in forge.boards(&request) {
                    app.store.write(|tx| store_board(tx, in_force, &request[0], &outcome))?;
                }
            }
            Ok(issue)
        }
    }
}

/// The user has dealt with what was wrong, so nothing waits on its account any longer.
fn requeue(tx: &Tx, mut item: ItemRow, issue: &Issue, event: Event, verb: Verb) -> Result<()> {
    item.refresh(issue);
    item.blocked_by = BlockedBy::after(item.blocked_by.as_ref(), issue.open_dependencies, None);
    tx.transition(&mut item, event, verb.name())?;
    blockers::record(tx, &item.repo, None)?;
    tx.update_repo(&item.repo, |repo| repo.strikes.end_wait())?;
    tx.update_meta(|meta| meta.end_waits())
}

pub(in crate::shell) fn store_retry(tx: &Tx, app: &App, id: ItemId, issue: &Issue) -> Result<()> {
    let item = legal(tx, id, Verb::Retry)?;
    app.state.lock_item(id)?.ok_or_else(|| busy(id))?;
    requeue(tx, item, issue, Event::Retried, Verb::Retry)
}

pub(in crate::shell) fn claim_for_reset(tx: &Tx, app: &App, in_force: &InForce, id: ItemId) -> Result<Remains> {
    Remains::claim(tx, app, resettable(tx, app, in_force, id)?)
}

fn resettable(tx: &Tx, app: &App, in_force: &InForce, id: ItemId) -> Result<ItemRow> {
    let item = legal(tx, id, Verb::Reset)?;
    tidy::require_vacant(tx, app, in_force, &item).map(|()| item)
}

pub(in crate::shell) fn store_reset(tx: &Tx, id: ItemId, issue: &Issue) -> Result<()> {
    let item = legal(tx, id, Verb::Reset)?;
    tx.set_pull_requests(id, &[])?;
    let mut fresh = ItemRow {
        generation: item.generation + u32::from(item.branch.is_some()),
        branch: None,
        conversation: None,
        dispatched: item.is_unfinished(),
        ..item
    };
    messages::forget(tx, &mut fresh)?;
    requeue(tx, fresh, issue, Event::Reset, Verb::Reset)
}

pub fn retry(app: &App, target: &Target) -> Result<String> {
    let (in_force, item) = item_for(app, target, Verb::Retry)?;
    let (id, issue) = (item.id, eligible_issue(app, &in_force, &item).map_err(|error| item.naming(error))?);
    app.change(|tx| {
        census::look(tx, app, &in_force)?.require_vacant(&item)?;
        store_retry(tx, app, id, &issue)
    })?;
    Ok(format!("{} is back in the queue", item.mention()))
}

pub fn reset(app: &App, target: &Target, force: bool, confirm: Confirm) -> Result<String> {
    let (in_force, item) = item_for(app, target, Verb::Reset)?;
    // No other verb can launch a terminal item.
    if !(force && item.state.is_terminal()) {
        item.require_no_stray()?;
    }
    let (id, issue) = (item.id, eligible_issue(app, &in_force, &item).map_err(|error| item.naming(error))?);
    let stake = if force { ", with any work that is only there" } else { "" };
    let (asked_about, stakes) = (app.store.read(|tx| Stamp::of(tx, id))?, Stakes::of(app, id)?);
    let what_goes = if stakes.lists.is_empty() { String::new() } else { format!("\n{stakes}Go on?") };
    let name = item.mention();
    confirm(&format!("Start {name} over? Its worktree and local branch are discarded{stake}.{what_goes}"))?;
    let claim = |tx: &Tx| asked_about.require(tx, id).and_then(|()| claim_for_reset(tx, app, &in_force, id));
    let mut remains = app.store.write(claim)?;
    let left = match remains.discard(app, force, &|tx, _| resettable(tx, app, &in_force, id).map(drop))? {
        Discarded::All => String::new(),
        // A branch that is checked out elsewhere is the user's from now on. The next one has another name anyway.
        Discarded::BranchStays(why) => format!("; its old branch stays: {why}"),
        Discarded::WouldLose(work) => {
            return Err(Error::refused(format!("resetting {} would lose work: it has {work}", item.mention()))
                .with_hint(format!("commit and push it, or discard it with `robot-army reset {id} --force`")));
        }
    };
    crash::point("reset.before_requeue");
    app.store.write(|tx| store_reset(tx, id, &issue))?;
    crash::point("reset.after_requeue");
    // The claim goes first, or the daemon would wake to find the item busy.
    drop(remains);
    app.state.wake(Wake::Look);
    Ok(format!("{} starts over from the queue{left}", item.mention()))
}
