//! The settings that judgements depend on. The daemon publishes them and snapshots carry them, so they hold no secret.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use strum::{IntoStaticStr, VariantArray};

use super::agent::AgentKind;
use super::board::ProjectRef;
use super::budget::{Budget, Usd};
use super::forge::ForgeKind;
use super::hours::Span;
use super::ids::RepoName;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    #[serde(default, skip_serializing_if = "ForgeKind::is_default")]
    pub forge: ForgeKind,
    #[serde(default, skip_serializing_if = "AgentKind::is_default")]
    pub agent: AgentKind,
    pub author: String,
    pub label: Arc<str>,
    pub max_concurrent_sessions: u32,
    pub retire_idle_seconds: u32,
    pub order: Order,
    pub default_repo_max_sessions: u32,
    pub wait_for_merge: bool,
    pub project_ordering: bool,
    pub respect_dependencies: bool,
    pub respect_usage_limit: bool,
    pub release_idle_seconds: Option<u32>,
    pub nudge_idle_seconds: Option<u32>,
    pub release_stuck_seconds: Option<u32>,
    /// Empty for any time.
    #[serde(default)]
    pub hours: Vec<Span>,
    #[serde(default)]
    pub budget: Budget,
    #[serde(default)]
    pub feedback: FeedbackPolicy,
    pub repos: BTreeMap<RepoName, RepoOverrides>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FeedbackPolicy {
    pub deliver: Vec<Feedback>,
    /// The logins besides `author` whose words are passed on.
    pub trust: Vec<String>,
    pub max_rounds: u32,
}

impl Default for FeedbackPolicy {
    fn default() -> Self {
        Self { deliver: Vec::new(), trust: Vec::new(), max_rounds: 5 }
    }
}

/// What a session can be told of its pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Feedback {
    Checks,
    Conflicts,
    Reviews,
}

/// What a `[repos."owner/name"]` section says about policy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RepoOverrides {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agent: Option<AgentKind>,
    pub max_sessions: Option<u32>,
    pub priority: Option<i32>,
    pub wait_for_merge: Option<bool>,
    pub project_ordering: Option<bool>,
    pub project: Option<ProjectRef>,
    pub project_column: Option<String>,
    pub respect_dependencies: Option<bool>,
    pub release_idle_seconds: Option<u32>,
    pub nudge_idle_seconds: Option<u32>,
    pub release_stuck_seconds: Option<u32>,
    pub feedback: Option<Vec<Feedback>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Order {
    OldestFirst,
    RepoPriority,
}

impl Order {
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.as_array().unwrap();

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How much of a launch is real.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum EffectLevel {
    Plan,
    Local,
    NoRemote,
    Live,
}

impl EffectLevel {
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.as_array().unwrap();

    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether its items and sessions are simulated.
    pub fn rehearses(self) -> bool {
        matches!(self, Self::Plan | Self::Local)
    }

    pub fn makes_worktrees(self) -> bool {
        self != Self::Plan
    }

    /// Whether a session is told to push. A rehearsal shows the prompt of a live run.
    pub fn may_push(self) -> bool {
        self != Self::NoRemote
    }

    /// Whether it comments on issues and sends notifications.
    pub fn may_post(self) -> bool {
        self == Self::Live
    }
}

/// Where a repository's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Configured,
    Default,
}

impl Source {
    fn of<T>(own: Option<T>) -> Self {
        own.map_or(Self::Default, |_| Self::Configured)
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// The policy as it applies to one repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RepoPolicy<'a> {
    /// The one that begins its new conversations.
    pub agent: AgentKind,
    pub max_sessions: u32,
    pub max_sessions_source: Source,
    pub priority: i32,
    pub wait_for_merge: bool,
    pub wait_for_merge_source: Source,
    pub project_ordering: bool,
    pub project: Option<&'a ProjectRef>,
    pub project_column: Option<&'a str>,
    pub respect_dependencies: bool,
    pub release_idle_seconds: Option<u32>,
    pub nudge_idle_seconds: Option<u32>,
    pub release_stuck_seconds: Option<u32>,
    pub feedback: &'a [Feedback],
    pub item_usd: Option<Usd>,
}

impl Policy {
    /// The defaults.
    pub fn new(author: &str) -> Self {
        Self {
            forge: ForgeKind::default(),
            agent: AgentKind::default(),
            author: author.to_owned(),
            label: "robot-army".into(),
            max_concurrent_sessions: 2,
            retire_idle_seconds: 1800,
            order: Order::OldestFirst,
            default_repo_max_sessions: 1,
            wait_for_merge: false,
            project_ordering: true,
            respect_dependencies: false,
            respect_usage_limit: true,
            release_idle_seconds: None,
            nudge_idle_seconds: None,
            release_stuck_seconds: None,
            hours: Vec::new(),
            budget: Budget::default(),
            feedback: FeedbackPolicy::default(),
            repos: BTreeMap::new(),
        }
    }

    pub fn for_repo(&self, repo: &RepoName) -> RepoPolicy<'_> {
        let own = self.repos.get(repo);
        let max_sessions = own.and_then(|own| own.max_sessions);
        let wait_for_merge = own.and_then(|own| own.wait_for_merge);
        RepoPolicy {
            agent: own.and_then(|own| own.agent).unwrap_or(self.agent),
            max_sessions: max_sessions.unwrap_or(self.default_repo_max_sessions),
            max_sessions_source: Source::of(max_sessions),
            priority: own.and_then(|own| own.priority).unwrap_or(0),
            wait_for_merge: wait_for_merge.unwrap_or(self.wait_for_merge),
            wait_for_merge_source: Source::of(wait_for_merge),
            project_ordering: self.forge.has_boards()
                && own.and_then(|own| own.project_ordering).unwrap_or(self.project_ordering),
            project: own.and_then(|own| own.project.as_ref()),
            project_column: own.and_then(|own| own.project_column.as_deref()),
            respect_dependencies: own.and_then(|own| own.respect_dependencies).unwrap_or(self.respect_dependencies),
            release_idle_seconds: own.and_then(|own| own.release_idle_seconds).or(self.release_idle_seconds),
            nudge_idle_seconds: own.and_then(|own| own.nudge_idle_seconds).or(self.nudge_idle_seconds),
            release_stuck_seconds: own.and_then(|own| own.release_stuck_seconds).or(self.release_stuck_seconds),
            feedback: own.and_then(|own| own.feedback.as_ref()).unwrap_or(&self.feedback.deliver),
            item_usd: self.budget.item_usd,
        }
    }

    /// The agents that the configuration uses.
    pub fn agents(&self) -> BTreeSet<AgentKind> {
        self.repos.values().filter_map(|own| own.agent).chain([self.agent]).collect()
    }

    /// Whether this person's words may reach a session, which acts with the user's credentials.
    pub fn trusts(&self, login: &str) -> bool {
        self.feedback.trust.iter().chain([&self.author]).any(|trusted| trusted.eq_ignore_ascii_case(login))
    }
}
