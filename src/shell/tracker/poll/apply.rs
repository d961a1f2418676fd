//! Stores what a poll learned: a repository's issues and its board together, so nothing starts in between.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::json;

use super::read::Polled;
use crate::core::ids::ItemId;
use crate::core::item::backoff::needs_a_person;
use crate::core::item::issue::{BlockedBy, Issue, PullRequest, check_author};
use crate::core::item::lifecycle::{Event, State};
use crate::shell::adapters::forge::github::ApiError;
use crate::shell::adapters::store::{About, AnomalyKind, ItemRow, PollFailure, Tx};
use crate::shell::app::InForce;
use crate::shell::error::Result;
use crate::shell::tracker::boards::store_board;
use crate::shell::tracker::identity::{ReadError, Whereabouts};

pub fn apply(tx: &Tx, in_force: &InForce, cleanup_on_close: bool, polled: &Polled) -> Result<()> {
    // It may have been offboarded while GitHub was being asked.
    if let Some(listing) = polled.listing.as_ref().filter(|_| tx.repo(&polled.repo).is_ok_and(|repo| repo.onboarded)) {
        store_listing(tx, in_force, polled, listing)?;
    }
    for (item, branch, pulls) in &polled.pulls {
        store_pulls(tx, *item, branch, pulls)?;
    }
    for (item, whereabouts) in &polled.unlisted {
        // A simulated item may have been purged meanwhile.
        let Ok(item) = tx.item(*item) else { continue };
        store_unlisted(tx, polled, item, whereabouts, cleanup_on_close)?;
    }
    for (key, page) in &polled.pages {
        tx.set_page(&polled.repo, key, page.as_ref())?;
    }
    if let Some((request, outcome)) = polled.board_request.as_ref().zip(polled.board.as_ref()) {
        store_board(tx, in_force, request, outcome)?;
    }
    store_health(tx, polled)
}

fn store_listing(tx: &Tx, in_force: &InForce, polled: &Polled, listing: &[Issue]) -> Result<()> {
    let simulated = in_force.level.rehearses();
    let live = tx.live_items_in(&polled.repo)?.into_iter().filter(|item| item.simulated == simulated);
    let mut live: BTreeMap<i64, ItemRow> = live.map(|item| (item.github_id, item)).collect();
    let gone = tx.items_with(AnomalyKind::IssueGone)?;
    let mut oldest_first: Vec<&Issue> = listing.iter().collect();
    oldest_first.sort_unstable_by_key(|issue| issue.number);
    for issue in oldest_first {
        let item = match live.remove(&issue.id) {
            Some(item) => item,
            // Terminal. Nothing restarts by itself, even if its issue reopens.
            None if tx.item_of(&polled.repo, issue, simulated)?.is_some() => continue,
            None => {
                let refusal = check_author(issue.author.as_deref(), &in_force.policy).err();
                tx.add_item(&polled.repo, issue, simulated, refusal.map(|why| why.to_string()))?
            }
        };
        if gone.contains(&item.id) {
            tx.clear(AnomalyKind::IssueGone, item.about())?;
        }
        refresh(tx, polled, item, issue)?;
    }
    Ok(())
}

fn refresh(tx: &Tx, polled: &Polled, before: ItemRow, issue: &Issue) -> Result<()> {
    let mut item = before.clone();
    item.refresh(issue);
    item.blocked_by =
        BlockedBy::after(before.blocked_by.as_ref(), issue.open_dependencies, polled.blockers.get(&issue.number));
    if item.labels != before.labels && item.state == State::Ready {
        tx.log("poll.labels_refreshed", item.about(), json!({"from": before.labels, "to": item.labels}))?;
    }
    if item != before { tx.save(&item) } else { Ok(()) }
}

fn store_unlisted(tx: &Tx, polled: &Polled, mut item: ItemRow, found: &Whereabouts<()>, cleanup: bool) -> Result<()> {
    match found {
        Whereabouts::Here(issue, ()) if issue.open => {
            tx.clear(AnomalyKind::IssueGone, item.about())?;
            refresh(tx, polled, item, issue)
        }
        _ if read_since(tx, &item, polled.began)? => Ok(()),
        Whereabouts::Here(..) => {
            item.cleanup_due = cleanup && item.branch.is_some();
            tx.transition(&mut item, Event::Closed, "its issue was closed").map(drop)
        }
        Whereabouts::Vanished(why) if item.state == State::Ready => {
            tx.transition(&mut item, Event::Abandoned, why).map(drop)
        }
        Whereabouts::Vanished(why) => {
            let id = item.id;
            let detail =
                format!("{why}, while item {id} is {}; save its work, then run `robot-army abandon {id}`", item.state);
            tx.raise(AnomalyKind::IssueGone, item.about(), &detail)
        }
    }
}

/// Whoever has queued or launched the item since then has read its issue, and may have found it reopened.
fn read_since(tx: &Tx, item: &ItemRow, then: Timestamp) -> Result<bool> {
    let queued = (item.state == State::Ready).then_some(item.state_since);
    let claimed = tx.sessions_of(item.id)?.pop().map(|session| session.claimed_at);
    // A time in the future is from before the clock was set back.
    Ok(queued.into_iter().chain(claimed).any(|time| then < time && time <= tx.now))
}

fn store_pulls(tx: &Tx, id: ItemId, branch: &str, pulls: &[PullRequest]) -> Result<()> {
    let (item, before) = (tx.item(id)?, tx.pull_requests(id)?);
    let unchanged = before.len() == pulls.len() && pulls.iter().all(|pull| before.contains(pull));
    if unchanged || item.branch.as_deref() != Some(branch) {
        return Ok(());
    }
    for pull in pulls {
        let earlier = before.iter().find(|earlier| earlier.number == pull.number);
        if earlier.is_none_or(|earlier| earlier.state != pull.state) {
            let action = if earlier.is_some() { "pull_request.changed" } else { "pull_request.found" };
            tx.log(action, item.about(), json!({"number": pull.number, "state": pull.state, "url": pull.url}))?;
        }
    }
    tx.set_pull_requests(id, pulls)
}

fn store_health(tx: &Tx, polled: &Polled) -> Result<()> {
    let about = About::Repo(&polled.repo);
    let cause = polled.trouble.as_ref().map(ToString::to_string);
    let hung = matches!(&polled.trouble, Some(ReadError::Api(error)) if error.is_timeout());
    let (was_failing, since) = tx.update_repo(&polled.repo, |repo| {
        // Never later than now, or a clock that was set back would put off the anomaly.
        let earlier = repo.poll_failure.take().map(|failure| failure.since.min(tx.now));
        repo.poll_failure = cause.clone().map(|cause| PollFailure { since: earlier.unwrap_or(tx.now), cause, hung });
        repo.listed |= polled.listing.is_some();
        repo.current_name = polled.current_name.clone().unwrap_or_else(|| repo.current_name.clone());
        (earlier.is_some(), earlier.unwrap_or(tx.now))
    })?;
    if was_failing != cause.is_some() {
        tx.log_outcome("poll", if was_failing { "ok" } else { "failed" }, about, json!({"reason": cause}))?;
    }
    match &polled.trouble {
        None => {
            tx.clear(AnomalyKind::PollFailing, about)?;
            tx.clear(AnomalyKind::RepoReplaced, about)?;
            if polled.listing.is_some() { tx.clear(AnomalyKind::TokenRejected, About::Machine) } else { Ok(()) }
        }
        Some(doubt @ ReadError::Replaced(_)) => tx.raise(AnomalyKind::RepoReplaced, about, &doubt.to_string()),
        Some(doubt @ ReadError::Api(ApiError::Unauthorized)) => {
            tx.raise(AnomalyKind::TokenRejected, About::Machine, &doubt.to_string())
        }
        Some(doubt) if needs_a_person(since, tx.now) => tx.raise(
            AnomalyKind::PollFailing,
            about,
            &format!("polls of {} have failed for 15 minutes: {doubt}", polled.repo),
        ),
        Some(_) => Ok(()),
    }
}
