//! The pause, the holds and the usage limit. The queue and a launch that is under way both go by this one statement.

use std::sync::Arc;

use jiff::Timestamp;

use super::agent::AgentKind;
use super::feedback::followed::Followed;
use super::ids::ItemId;
use super::policy::RepoPolicy;
use super::reason::{Cause, Holds, Reason};
use super::snapshot::{Repo, Snapshot};

/// As they bear on one item.
pub struct Brakes {
    pub now: Timestamp,
    pub paused_since: Option<Timestamp>,
    pub holds: Holds,
    pub agent: AgentKind,
    /// That agent's.
    pub usage_limit_until: Option<Timestamp>,
    pub respect_usage_limit: bool,
}

impl Snapshot {
    pub(crate) fn brakes(&self, repo: &Repo, item: ItemId, agent: AgentKind, held_since: Option<Timestamp>) -> Brakes {
        Brakes {
            now: self.now,
            paused_since: self.paused_since,
            holds: repo.holds(item, held_since),
            agent,
            usage_limit_until: self.accounts[agent].usage_limit_until,
            respect_usage_limit: self.policy.respect_usage_limit,
        }
    }
}

impl Repo {
    fn holds(&self, item: ItemId, held_since: Option<Timestamp>) -> Holds {
        Holds {
            item: held_since.map(|since| (item, since)),
            repo: self.held_since.map(|since| (self.name.clone(), since)),
        }
    }

    /// The one that a launch of this item would meet. A repository's blocker is that of the agent it has now.
    pub(crate) fn blocker_of(&self, item: &Followed, settings: &RepoPolicy) -> Option<&Arc<str>> {
        self.blocker.as_ref().filter(|_| item.agent == settings.agent)
    }

    /// What keeps this item, unlike others, from a new session until the user steps in.
    pub(crate) fn stall(&self, item: &Followed, settings: &RepoPolicy) -> Option<Reason> {
        let blocked =
            || self.blocker_of(item, settings).map(|blocker| Cause::NotOnboarded { blocker: blocker.clone() });
        self.holds(item.item, item.held_since).cause().or_else(blocked).map(Reason)
    }
}

impl Holds {
    fn cause(&self) -> Option<Cause> {
        (self.item.is_some() || self.repo.is_some()).then(|| Cause::Held(self.clone()))
    }
}

impl Brakes {
    pub fn pause(&self) -> Option<Cause> {
        self.paused_since.map(|since| Cause::Paused { since })
    }

    pub fn hold(&self) -> Option<Cause> {
        self.holds.cause()
    }

    pub fn usage_limit(&self) -> Option<Cause> {
        let until = self.usage_limit_until.filter(|&until| self.respect_usage_limit && until > self.now)?;
        Some(Cause::UsageLimit { agent: self.agent, until })
    }
}
