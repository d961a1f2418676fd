//! Stores what a poll learned: a repository's issues and its board together, so nothing starts in between.

use std::collections::BTreeMap;

use serde_json::json;

use super::read::Polled;
use crate::core::item::backoff::needs_a_person;
use crate::core::item::issue::{BlockedBy, Issue, check_author};
use crate::core::item::lifecycle::{Event, State};
use crate::core::item::poll::{Conclusion, ItemFacts, Located};
use crate::core::item::withheld::{Hindrance, Withheld};
use crate::shell::adapters::forge::ApiError;
use crate::shell::adapters::store::{About, AnomalyKind, ItemRow, PollFailure, Tx};
use crate::shell::app::InForce;
use crate::shell::error::Result;
use crate::shell::tracker::boards::store_board;
use crate::shell::tracker::identity::{ReadError, store_repo};

pub fn apply(tx: &Tx, in_force: &InForce, polled: &Polled) -> Result<()> {
    // It may have been offboarded while the forge was being asked.
    if let Some(listing) = polled.listing.as_ref().filter(|_| tx.repo(&polled.repo).is_ok_and(|repo| repo.onboarded)) {
        store_listing(tx, in_force, polled, listing)?;
    }
    for (item, found) in &polled.unlisted {
        // A simulated item may have been purged meanwhile.
        let Ok(item) = tx.item(*item) else { continue };
        store_unlisted(tx, polled, item, found)?;
    }
    for (key, page) in &polled.pages {
        tx.set_page(&polled.repo, key, page.as_ref())?;
    }
    if let Some((request, outcome)) = polled.board_request.as_ref().zip(polled.board.as_ref()) {
        store_board(tx, in_force, request, outcome)?;
    }
    if let Some(found) = &polled.described {
        store_repo(tx, &polled.repo, found)?;
    }
    store_health(tx, polled)
}

fn store_listing(tx: &Tx, in_force: &InForce, polled: &Polled, listing: &[Issue]) -> Result<()> {
    let simulated = in_force.level.rehearses();
    let live = tx.live_items_in(&polled.repo)?.into_iter().filter(|item| item.simulated == simulated);
    let mut live: BTreeMap<i64, ItemRow> = live.map(|item| (item.forge_id, item)).collect();
    let gone = tx.items_with(AnomalyKind::IssueGone)?;
    let mut oldest_first: Vec<&Issue> = listing.iter().collect();
    oldest_first.sort_unstable_by_key(|issue| issue.number);
    let mut withheld = polled.transferred.clone();
    for issue in oldest_first {
        let item = match live.remove(&issue.id) {
            Some(item) => item,
            // Terminal. Nothing restarts by itself, even if its issue reopens.
            None if let Some(item) = tx.item_of(&polled.repo, issue, simulated)? => {
                // A listing that is older than the closing says nothing of a reopening.
                let closed_since = polled.began < item.state_since && item.state_since <= tx.now;
                if item.state == State::Done && !closed_since && issue.may_start(&in_force.policy).is_ok() {
                    withheld.push(Withheld { issue: issue.number, item: item.id, cause: Hindrance::Reopened });
                    if item.unwanted {
                        tx.save(&ItemRow { unwanted: false, ..item })?;
                    }
                }
                continue;
            }
            None if polled.transferred.iter().any(|waiting| waiting.issue == issue.number) => continue,
            None if polled.may_hide_a_blocker(issue) => continue,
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
    tx.update_repo(&polled.repo, |repo| repo.withheld = withheld)
}

fn refresh(tx: &Tx, polled: &Polled, before: ItemRow, issue: &Issue) -> Result<()> {
    let mut item = before.clone();
    item.refresh(issue);
    item.blocked_by =
        BlockedBy::after(before.blocked_by.as_ref(), issue.open_dependencies, polled.dependencies.get(&issue.number));
    if item.labels != before.labels && item.state == State::Ready {
        tx.log("poll.labels_refreshed", item.about(), json!({"from": before.labels, "to": item.labels}))?;
    }
    if item != before { tx.save(&item) } else { Ok(()) }
}

fn store_unlisted(tx: &Tx, polled: &Polled, mut item: ItemRow, found: &Located) -> Result<()> {
    let ItemRow { id, state, dispatched, state_since, .. } = item;
    let last_claimed = tx.sessions_of(id)?.pop().map(|session| session.claimed_at);
    let facts = ItemFacts { state, dispatched, state_since, last_claimed, asked_at: polled.began, now: tx.now };
    match facts.conclude(found) {
        Conclusion::StillOpen(issue) => {
            tx.clear(AnomalyKind::IssueGone, item.about())?;
            refresh(tx, polled, item, issue)
        }
        Conclusion::Outdated => Ok(()),
        Conclusion::Closed(issue) => {
            item.unwanted = issue.unwanted;
            tx.transition(&mut item, Event::Closed, "its issue was closed").map(drop)
        }
        Conclusion::Abandon(why) => tx.transition(&mut item, Event::Abandoned, &why.to_string()).map(drop),
        Conclusion::AskUser(why) => tx.raise(AnomalyKind::IssueGone, item.about(), &why.to_string()),
    }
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
        repo.lacks_dependencies = polled.lacks_dependencies.unwrap_or(repo.lacks_dependencies);
        repo.reread_through = polled.reread_through.unwrap_or(repo.reread_through);
        (earlier.is_some(), earlier.unwrap_or(tx.now))
    })?;
    if was_failing != cause.is_some() {
        tx.log_outcome("poll", if was_failing { "ok" } else { "failed" }, about, json!({"reason": cause}))?;
    }
    match &polled.trouble {
        // These have anomalies of their own, and one fault needs only one.
        Some(ReadError::Replaced(_) | ReadError::Api(ApiError::Unauthorized(_))) => {
            tx.clear(AnomalyKind::PollFailing, about)?
        }
        // The forge gives these answers only to a token that it accepts.
        Some(ReadError::Api(ApiError::Forbidden(..) | ApiError::NotFound(_))) => {
            tx.clear(AnomalyKind::TokenRejected, About::Machine)?
        }
        _ => {}
    }
    match &polled.trouble {
        None => {
            tx.clear(AnomalyKind::PollFailing, about)?;
            tx.clear(AnomalyKind::RepoReplaced, about)?;
            if polled.listing.is_some() { tx.clear(AnomalyKind::TokenRejected, About::Machine) } else { Ok(()) }
        }
        Some(error @ ReadError::Replaced(_)) => tx.raise(AnomalyKind::RepoReplaced, about, &error.to_string()),
        Some(error @ ReadError::Api(ApiError::Unauthorized(_))) => {
            tx.raise(AnomalyKind::TokenRejected, About::Machine, &error.to_string())
        }
        Some(error) if needs_a_person(since, tx.now) => tx.raise(
            AnomalyKind::PollFailing,
            about,
            &format!("polls of {} have failed for 15 minutes: {error}", polled.repo),
        ),
        Some(_) => Ok(()),
    }
}
