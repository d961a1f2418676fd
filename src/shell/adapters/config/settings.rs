//! What a configuration says once it has been checked, and the defaults.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use super::forge::ForgeSettings;
use super::written::Written;
use crate::core::agent::{AgentKind, PerAgent};
use crate::core::ids::RepoName;
use crate::core::item::job::Place;
use crate::core::notify::event::EventKind;
use crate::core::policy::{EffectLevel, Policy};
use crate::core::safety::remotes::Remote;
use crate::shell::adapters::agent::AgentSettings;
use crate::shell::error::Error;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    /// Absolute.
    pub file: PathBuf,
    pub policy: Policy,
    pub forge: ForgeSettings,
    pub paths: Paths,
    pub daemon: DaemonSettings,
    pub(super) agents: PerAgent<AgentSection>,
    pub slurm_args: Vec<String>,
    pub cleanup_on_issue_close: bool,
    pub notifications: NotificationSettings,
    pub web: WebSettings,
    /// What is wrong with the file, if this only stands in for it.
    pub problem: Option<Error>,
    pub(super) written: Written,
    pub(super) place: Place,
    pub(super) permission_mode: &'static str,
    pub(super) post_create: Vec<Step>,
    pub(super) repos: BTreeMap<RepoName, RepoSection>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct AgentSection {
    pub binary: PathBuf,
    pub args: Vec<String>,
    pub model: Option<String>,
}

/// All absolute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Paths {
    pub repo_root: PathBuf,
    pub worktree_root: PathBuf,
    pub state_dir: PathBuf,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DaemonSettings {
    pub poll: Duration,
    pub confirm_timeout: Duration,
    pub effect_level: EffectLevel,
    pub replay_max_bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NotificationSettings {
    pub events: Vec<EventKind>,
    pub max_per_cycle: u32,
    pub webhook_url: Option<String>,
    /// A program and its arguments; never empty.
    pub command: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebSettings {
    pub bind: IpAddr,
    pub port: u16,
    /// In lower case, without a port.
    pub allowed_hosts: Vec<String>,
}

/// How sessions are prepared and started in one repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoSettings {
    pub path: Option<PathBuf>,
    pub base_branch: Option<String>,
    pub remote: Option<Remote>,
    pub push_remote: Option<Remote>,
    pub place: Place,
    pub post_create: Vec<Step>,
    pub env: BTreeMap<String, String>,
}

/// What a `[repos."owner/name"]` section says that is not policy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct RepoSection {
    pub path: Option<PathBuf>,
    pub base_branch: Option<String>,
    pub remote: Option<Remote>,
    pub push_remote: Option<Remote>,
    pub permission_mode: Option<&'static str>,
    pub model: Option<String>,
    pub place: Option<Place>,
    pub post_create: Option<Vec<Step>>,
    pub env: BTreeMap<String, String>,
}

/// One step in preparing a new worktree. A path is relative, and stays inside the clone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Run { command: String, timeout: Duration },
    Copy(PathBuf),
    Link(PathBuf),
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Run { command, .. } => write!(f, "run {command}"),
            Self::Copy(path) => write!(f, "copy {}", path.display()),
            Self::Link(path) => write!(f, "link {}", path.display()),
        }
    }
}

impl Config {
    /// The defaults, with no author, and with paths as a file would spell them.
    pub(super) fn defaults() -> Self {
        Self {
            file: PathBuf::new(),
            policy: Policy::new(""),
            forge: ForgeSettings::default(),
            paths: Paths {
                repo_root: "~/src".into(),
                worktree_root: "~/worktrees".into(),
                state_dir: "~/.local/state/robot-army".into(),
            },
            daemon: DaemonSettings {
                poll: Duration::from_secs(60),
                confirm_timeout: Duration::from_secs(45),
                effect_level: EffectLevel::Live,
                replay_max_bytes: 64 << 20,
            },
            agents: PerAgent::from_fn(|agent| AgentSection { binary: agent.key().into(), ..AgentSection::default() }),
            slurm_args: Vec::new(),
            place: Place::default(),
            cleanup_on_issue_close: false,
            notifications: NotificationSettings {
                events: Vec::new(),
                max_per_cycle: 5,
                webhook_url: None,
                command: None,
            },
            web: WebSettings { bind: Ipv4Addr::LOCALHOST.into(), port: 8420, allowed_hosts: Vec::new() },
            problem: None,
            written: Written::new(),
            permission_mode: "auto",
            post_create: Vec::new(),
            repos: BTreeMap::new(),
        }
    }

    /// Whether any session would run on the cluster.
    pub fn uses_a_cluster(&self) -> bool {
        self.repos.values().filter_map(|own| own.place).chain([self.place]).any(|place| place != Place::Local)
    }

    /// The repositories that have a section.
    pub fn sections(&self) -> Vec<RepoName> {
        self.repos.keys().cloned().collect()
    }

    /// A repository's own `model` is the default agent's, like that under `[worker]`.
    pub fn agent(&self, kind: AgentKind, repo: Option<&RepoName>) -> AgentSettings {
        let (AgentSection { binary, args, model }, own) =
            (self.agents[kind].clone(), repo.and_then(|name| self.repos.get(name)));
        AgentSettings {
            kind,
            binary,
            args,
            model: own.filter(|_| kind.is_default()).and_then(|own| own.model.clone()).or(model),
            permission_mode: own.and_then(|own| own.permission_mode).unwrap_or(self.permission_mode),
            env: own.map(|own| own.env.clone()).unwrap_or_default(),
        }
    }

    /// The global settings, with those of the repository's own section in their place.
    pub fn repo(&self, name: &RepoName) -> RepoSettings {
        let own = self.repos.get(name).cloned().unwrap_or_default();
        RepoSettings {
            path: own.path,
            base_branch: own.base_branch,
            remote: own.remote,
            push_remote: own.push_remote,
            place: own.place.unwrap_or(self.place),
            post_create: own.post_create.unwrap_or_else(|| self.post_create.clone()),
            env: own.env,
        }
    }
}
