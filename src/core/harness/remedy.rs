//! What follows a decision: a dispatch is carried out, or the user does what a reason says.

use crate::core::budget::{Overspend, Usd};
use crate::core::decide::Decision;
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::State;
use crate::core::reason::{Cause, Scope, Setback};
use crate::core::snapshot::{Census, OpenSession, Presence, Repo, Snapshot, Unfinished};

/// The snapshot once every dispatch has been claimed.
pub fn applied(snapshot: &Snapshot, decisions: &[Decision]) -> Snapshot {
    let mut after = snapshot.clone();
    for repo in &mut after.repos {
        for item in repo.queue.extract_if(.., |item| decisions.contains(&Decision::Dispatch(item.id))) {
            repo.sessions.push(OpenSession { item: item.id, presence: Presence::Starting, kept: false, done: false });
            repo.unfinished.push(Unfinished {
                item: item.id,
                issue: item.issue,
                state: State::Dispatching,
                merged: false,
            });
        }
    }
    after
}

/// Removes the causes that the reason lists, and no others, so that a reason which leaves one out stays.
pub fn lift(snapshot: &mut Snapshot, id: ItemId, cause: &Cause) {
    let Snapshot { policy, paused_since, accounts, census, repos, now, .. } = snapshot;
    let position = |repo: &Repo| repo.queue.iter().position(|item| item.id == id);
    let Some((index, repo)) = repos.iter_mut().find_map(|repo| Some((position(repo)?, repo))) else { return };
    let item = &mut repo.queue[index];
    let own_agent = item.agent.unwrap_or(policy.for_repo(&repo.name).agent);
    match cause {
        Cause::Paused { since } => clear(paused_since, |own| own == since),
        Cause::Held(holds) => {
            clear(&mut item.held_since, |&since| holds.item == Some((id, since)));
            clear(&mut repo.held_since, |&since| holds.repo == Some((repo.name.clone(), since)));
        }
        Cause::NotLabelled { label, .. } => item.labels = [label.to_string()].into(),
        Cause::UsageLimit { agent, until } => clear(&mut accounts[*agent].usage_limit_until, |own| *own <= *until),
        Cause::OutsideHours(opening) => *now = opening.at,
        Cause::OverBudget(overspends) => {
            for overspend in overspends.iter() {
                match overspend {
                    Overspend::Daily { spent, .. } => policy.budget.daily_usd = Some(Usd(spent.0 + 1)),
                    Overspend::Allowance { allowance, .. } => {
                        policy.budget.usage_percent = policy.budget.usage_percent.max(Some(allowance.used_percent + 1));
                    }
                }
            }
        }
        Cause::CapacityUnobservable { .. } => *census = Census::Registry { others: 0 },
        Cause::GlobalCap(load) => policy.max_concurrent_sessions = load.capacity.count.total().saturating_add(1),
        Cause::RepoCap(load) => {
            policy.repos.entry(load.repo.clone()).or_default().max_sessions = Some(load.sessions.saturating_add(1));
        }
        Cause::NotOnboarded { blocker } => clear(&mut repo.blocker, |own| own == blocker),
        Cause::AwaitingMerge { unfinished } => {
            let landed = |id| unfinished.iter().any(|listed| listed.item == id);
            repo.unfinished.retain(|other| !landed(other.item));
            repo.queue.retain(|other| !landed(other.id));
        }
        Cause::OffColumn { column, dispatch_column } => {
            if let Some(card) = item.card.as_mut().filter(|card| card.column == *column) {
                card.column = dispatch_column.clone();
            }
        }
        Cause::BlockedBy(listed, _) => {
            clear(&mut item.blocked_by, |own| own.issues.iter().all(|issue| listed.issues.contains(issue)));
        }
        Cause::PreparationFailed(setbacks) => {
            for setback in setbacks {
                match setback {
                    Setback::Backoff { scope: Scope::Repository, .. } => repo.backoff = None,
                    Setback::Backoff { scope: Scope::Machine, .. } => accounts[own_agent].backoff = None,
                    Setback::SignedOut { agent, since } => {
                        clear(&mut accounts[*agent].signed_out_since, |own| own == since)
                    }
                    Setback::Stuck { item } => repo.sessions.retain(|session| session.item != *item),
                }
            }
        }
    }
}

fn clear<T>(cause: &mut Option<T>, is_listed: impl FnOnce(&T) -> bool) {
    cause.take_if(|cause| is_listed(cause));
}
