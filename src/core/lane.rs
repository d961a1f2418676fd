//! A snapshot's repositories and items, laid out for one pass down the queue.

use std::sync::Arc;

use super::ids::{ItemId, RepoName};
use super::item::issue::has_label;
use super::policy::RepoPolicy;
use super::snapshot::{Arrival, Queued, Repo, Snapshot};

/// A repository with its policy looked up, once a pass rather than once an item.
pub struct Lane<'a> {
    pub index: usize,
    pub repo: &'a Repo,
    pub policy: RepoPolicy<'a>,
    pub dispatch_column: Option<&'a Arc<str>>,
}

/// A queued item, with what the rules ask of every item.
///
/// The queue's order jumps from repository to repository, so each look at `item` waits for memory. These answers are
/// gathered beforehand, in the order in which the items are stored.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub item: &'a Queued,
    pub id: ItemId,
    pub lane: usize,
    pub fresh: bool,
    pub relaunch: bool,
    pub held: bool,
    pub labelled: bool,
    /// Its card is in another column than the one that dispatches.
    pub parked: bool,
    pub blocked: bool,
}

impl<'a> Lane<'a> {
    /// In order of name.
    pub fn all(snapshot: &'a Snapshot) -> Vec<Self> {
        let mut repos: Vec<&Repo> = snapshot.repos.iter().collect();
        repos.sort_unstable_by_key(|repo| &repo.name);
        let lane = |(index, repo): (usize, &'a Repo)| {
            let policy = snapshot.policy.for_repo(&repo.name);
            Self { index, repo, policy, dispatch_column: repo.dispatch_column(&policy) }
        };
        repos.into_iter().enumerate().map(lane).collect()
    }

    pub fn find<'l>(all: &'l [Self], name: &RepoName) -> Option<&'l Self> {
        all.binary_search_by_key(&name, |lane| &lane.repo.name).ok().map(|index| &all[index])
    }

    #[inline]
    pub fn place(&self, item: &'a Queued, label: &str) -> Place<'a> {
        Place {
            item,
            id: item.id,
            lane: self.index,
            fresh: item.arrival == Arrival::Fresh,
            relaunch: item.is_relaunch(),
            held: item.held_since.is_some(),
            labelled: has_label(&item.labels, label),
            parked: self.dispatch_column.is_some_and(|column| item.parked(column).is_some()),
            blocked: item.blocked_by.is_some(),
        }
    }
}
