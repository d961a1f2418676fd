//! The pause, the holds and the usage limit. The queue and a launch that is under way both go by this one statement.

use jiff::Timestamp;

use super::agent::AgentKind;
use super::ids::ItemId;
use super::reason::{Cause, Holds};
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
            holds: Holds {
                item: held_since.map(|since| (item, since)),
                repo: repo.held_since.map(|since| (repo.name.clone(), since)),
            },
            agent,
            usage_limit_until: self.accounts[agent].usage_limit_until,
            respect_usage_limit: self.policy.respect_usage_limit,
        }
    }
}

impl Brakes {
    pub fn pause(&self) -> Option<Cause> {
        self.paused_since.map(|since| Cause::Paused { since })
    }

    pub fn hold(&self) -> Option<Cause> {
        (self.holds.item.is_some() || self.holds.repo.is_some()).then(|| Cause::Held(self.holds.clone()))
    }

    pub fn usage_limit(&self) -> Option<Cause> {
        let until = self.usage_limit_until.filter(|&until| self.respect_usage_limit && until > self.now)?;
        Some(Cause::UsageLimit { agent: self.agent, until })
    }
}
