//! A snapshot's repositories, each with the policy that applies to it.

use std::sync::Arc;

use jiff::Timestamp;

use super::feedback::followed::IdleSlots;
use super::ids::RepoName;
use super::policy::RepoPolicy;
use super::snapshot::{Repo, Snapshot};

/// One repository's part of the queue, and the settings that govern it.
pub struct RepoQueue<'a> {
    pub repo: &'a Repo,
    pub policy: RepoPolicy<'a>,
    pub dispatch_column: Option<&'a Arc<str>>,
}

impl<'a> RepoQueue<'a> {
    /// In order of name.
    pub fn all(snapshot: &'a Snapshot) -> Vec<Self> {
        let of = |repo: &'a Repo| {
            let policy = snapshot.policy.for_repo(&repo.name);
            Self { repo, policy, dispatch_column: repo.dispatch_column(&policy) }
        };
        let mut all: Vec<Self> = snapshot.repos.iter().map(of).collect();
        all.sort_by_key(|queue| &queue.repo.name);
        all
    }

    pub fn add_idle_slots(&self, idle: IdleSlots, now: Timestamp) -> IdleSlots {
        self.repo.followed.iter().fold(idle, |idle, item| idle.with(item, &self.policy, now))
    }

    pub fn index_of(all: &[Self], name: &RepoName) -> Option<usize> {
        all.binary_search_by_key(&name, |queue| &queue.repo.name).ok()
    }
}
