//! A snapshot as it would be after a change, and how two lists of decisions differ.

use std::collections::BTreeMap;

use super::decide::Decision;
use super::feedback::step::{Step, follow};
use super::ids::{IssueRef, ItemId, RepoName};
use super::item::backoff::Backoff;
use super::item::lifecycle::{self, State};
use super::item::reconcile::{Aftermath, Ending, Exit, aftermath};
use super::snapshot::{Queued, Snapshot, Unfinished};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Supposition {
    Pause,
    /// Like the command, it also lifts the holds for the usage limit and for being signed out.
    Unpause,
    Hold(ItemId, bool),
    HoldRepo(RepoName, bool),
    /// Its session ends and its work lands, which closes this issue.
    Finish(ItemId, IssueRef),
    /// That of a repository, or with None that of the machine.
    EndBackoff(Option<RepoName>),
}

pub fn suppose(snapshot: &mut Snapshot, supposition: &Supposition) {
    let now = snapshot.now;
    let placed = |since: Option<_>, held: bool| held.then(|| since.unwrap_or(now));
    match supposition {
        Supposition::Pause => snapshot.paused_since = placed(snapshot.paused_since, true),
        Supposition::Unpause => {
            snapshot.paused_since = None;
            for account in snapshot.accounts.values_mut() {
                (account.usage_limit_until, account.signed_out_since) = (None, None);
            }
        }
        Supposition::Hold(id, held) => {
            for item in snapshot.repos.iter_mut().flat_map(|repo| &mut repo.queue).filter(|item| item.id == *id) {
                item.held_since = placed(item.held_since, *held);
            }
            for item in snapshot.repos.iter_mut().flat_map(|repo| &mut repo.followed).filter(|item| item.item == *id) {
                item.held_since = placed(item.held_since, *held);
            }
        }
        Supposition::HoldRepo(name, held) => {
            for repo in snapshot.repos.iter_mut().filter(|repo| repo.name == *name) {
                repo.held_since = placed(repo.held_since, *held);
            }
        }
        Supposition::EndBackoff(None) => {
            snapshot.accounts.values_mut().flat_map(|account| &mut account.backoff).for_each(Backoff::end)
        }
        Supposition::EndBackoff(Some(name)) => {
            let repos = snapshot.repos.iter_mut().filter(|repo| repo.name == *name);
            repos.flat_map(|repo| &mut repo.backoff).for_each(Backoff::end);
        }
        Supposition::Finish(id, closed) => {
            for repo in &mut snapshot.repos {
                repo.sessions.retain(|session| session.item != *id);
                repo.unfinished.retain(|unfinished| unfinished.item != *id);
                repo.queue.retain(|item| item.id != *id);
                repo.followed.retain(|item| item.item != *id);
                for item in &mut repo.queue {
                    if let Some(mut dependencies) = item.blocked_by.take_if(|own| own.issues.contains(closed)) {
                        dependencies.issues.retain(|issue| issue != closed);
                        item.blocked_by = (!dependencies.issues.is_empty()).then_some(dependencies);
                    }
                }
            }
        }
    }
}

/// Takes the steps that free a slot or ask for one, as the daemon would before its next pass. Returns the items whose
/// sessions end.
pub fn follow_through(snapshot: &mut Snapshot) -> Vec<ItemId> {
    let (steps, now, mut ended) = (follow(snapshot), snapshot.now, Vec::new());
    for (id, step) in steps {
        let Some(repo) = snapshot.repos.iter_mut().find(|repo| repo.followed.iter().any(|item| item.item == id)) else {
            continue;
        };
        let Some(item) = repo.followed.iter_mut().find(|item| item.item == id) else { continue };
        if let Step::End(ending) = step {
            ended.push(id);
            repo.sessions.retain(|session| session.item != id);
            item.session = None;
            if let Aftermath::Event(event) = aftermath(item.state, Exit::Unrecorded, Some(ending)) {
                item.state = lifecycle::next(item.state, event).unwrap_or(item.state);
            }
            repo.unfinished.iter_mut().filter(|other| other.item == id).for_each(|other| other.state = item.state);
        }
        match step {
            Step::Relaunch | Step::End(Ending::Resend) => {
                (item.state, item.queued_for_messages) = (State::Ready, true);
                repo.unfinished.retain(|other| other.item != id);
                repo.queue.push(Queued {
                    issue: item.issue,
                    title: item.title.clone(),
                    ..Queued::relaunch(id, item.agent, item.held_since, now)
                });
            }
            Step::Withdraw => {
                (item.state, item.queued_for_messages) = (State::AwaitingReview, false);
                repo.queue.retain(|other| other.id != id);
                repo.unfinished.push(Unfinished { item: id, issue: item.issue, state: item.state, merged: false });
            }
            Step::End(_) | Step::Send(_) | Step::Announce(_) | Step::Forget(_) => {}
        }
    }
    ended
}

/// A decision without its facts: the item, and its reason's code or None for a dispatch. Recorded passes keep these.
pub type Outcome = (ItemId, Option<String>);

pub fn outcomes(decisions: &[Decision]) -> Vec<Outcome> {
    decisions.iter().map(|decision| (decision.item(), decision.reason().map(|r| r.code().to_owned()))).collect()
}

/// Where an item stands in one list of decisions.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Spot {
    /// From 1.
    pub position: usize,
    pub reason: Option<String>,
}

/// An item whose position or reason differs. None means that it is not in that queue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub item: ItemId,
    pub before: Option<Spot>,
    pub after: Option<Spot>,
}

/// In the order of `after`, and then those that left the queue.
pub fn changes(before: &[Outcome], after: &[Outcome]) -> Vec<Change> {
    let spot =
        |(index, (item, reason)): (usize, &Outcome)| (*item, Spot { position: index + 1, reason: reason.clone() });
    let mut earlier: BTreeMap<ItemId, Spot> = before.iter().enumerate().map(spot).collect();
    let mut changes: Vec<Change> = (after.iter().enumerate().map(spot))
        .map(|(item, spot)| Change { item, before: earlier.remove(&item), after: Some(spot) })
        .filter(|change| change.before != change.after)
        .collect();
    changes.extend(earlier.into_iter().map(|(item, spot)| Change { item, before: Some(spot), after: None }));
    changes
}
