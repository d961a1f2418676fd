//! What every command and the daemon start from: the configuration, the state, and whose policy is in force.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::core::agent::AgentKind;
use crate::core::policy::{EffectLevel, Policy};
use crate::core::safety::remotes::Remotes;
use crate::core::settings::Difference;
use crate::shell::adapters::agent::Agents;
use crate::shell::adapters::agent::processes::{Processes, ThisMachine};
use crate::shell::adapters::config::Config;
use crate::shell::adapters::forge::{ApiError, Forge};
use crate::shell::adapters::git::{Git, GitError};
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::state::{Heartbeat, StateDir, Wake};
use crate::shell::adapters::store::{ItemRow, RepoRow, Source, Store, Tx};
use crate::shell::error::{Error, Result};

/// One thread's access to robot-army's state.
pub struct App {
    pub config: Arc<Config>,
    pub state: StateDir,
    pub store: Store,
    pub source: Source,
    pub processes: Arc<dyn Processes>,
}

/// The running daemon's policy, or with no daemon this process's own. Every surface and every gate goes by it.
#[derive(Clone, Debug)]
pub struct InForce {
    pub policy: Policy,
    pub level: EffectLevel,
    pub agents: Agents,
    pub confirm_timeout: Duration,
    pub daemon: Option<RunningDaemon>,
}

impl InForce {
    /// It is still found once the worktree is gone.
    pub fn transcript(&self, agent: AgentKind, item: &ItemRow, conversation: &str) -> Option<PathBuf> {
        self.agents[agent].transcript(item.worktree.as_deref().unwrap_or(Path::new("")), conversation)
    }

    /// Whether the item's last conversation has a transcript.
    pub fn can_resume(&self, item: &ItemRow) -> bool {
        let conversation = item.conversation.as_ref().filter(|_| item.worktree.is_some());
        item.simulated || conversation.is_some_and(|id| self.transcript(item.agent, item, id).is_some())
    }
}

/// Another process that holds the daemon's lock.
#[derive(Clone, Debug)]
pub struct RunningDaemon {
    pub pid: u32,
    /// None if it cannot be read.
    pub heartbeat: Option<Heartbeat>,
}

impl App {
    pub fn open(config: Arc<Config>, source: Source) -> Result<Self> {
        let state = StateDir::open(&config.paths.state_dir)?;
        Ok(Self {
            store: Store::open_beside(&state.database(), source, config.forge.kind, || state.daemon_pid())?,
            config,
            state,
            source,
            processes: Arc::new(ThisMachine),
        })
    }

    /// For what only looks. Where there is no database it sees an empty one, and creates none.
    pub fn look(config: Arc<Config>, source: Source) -> Result<Self> {
        let state = StateDir::open(&config.paths.state_dir)?;
        if state.database().exists() {
            return Self::open(config, source);
        }
        let store = Store::absent(&state.database(), source)?;
        Ok(Self { store, config, state, source, processes: Arc::new(ThisMachine) })
    }

    /// For what keeps looking: follows the file while that can be read, and moves on to the database once there is one.
    pub fn look_again(self) -> Result<Self> {
        let config = Config::current(&self.config.file).map_or_else(|_| self.config.clone(), Arc::new);
        if self.store.is_absent() || config.paths.state_dir != self.config.paths.state_dir {
            return Self::look(config, self.source);
        }
        Ok(Self { config, ..self })
    }

    pub fn in_force(&self) -> Result<InForce> {
        let pid = if self.source == Source::Daemon { None } else { self.state.daemon_pid() };
        let daemon = pid.map(|pid| RunningDaemon { pid, heartbeat: self.state.heartbeat_of(pid) });
        Ok(match daemon.as_ref().and_then(|daemon| daemon.heartbeat.clone()) {
            Some(Heartbeat { policy, effect_level, agents, confirm_timeout_seconds, .. }) => {
                let confirm_timeout = Duration::from_secs(confirm_timeout_seconds);
                InForce { policy, level: effect_level, agents, confirm_timeout, daemon }
            }
            None => InForce {
                policy: self.config.policy.clone(),
                level: self.config.daemon.effect_level,
                agents: Agents::from_environment()?,
                confirm_timeout: self.config.daemon.confirm_timeout,
                daemon,
            },
        })
    }

    /// How the file differs from the running daemon's settings. It does not if it is broken, or if none is running.
    pub fn difference(&self, in_force: &InForce) -> Difference {
        let daemon =
            in_force.daemon.as_ref().filter(|daemon| daemon.heartbeat.is_some() && self.config.problem.is_none());
        let published = daemon.and_then(|daemon| self.state.published_by(daemon.pid));
        published.map(|daemons| Difference::between(&daemons.settings, &self.config.settings())).unwrap_or_default()
    }

    /// Writes, and then wakes the daemon so that it acts on the change at once.
    pub fn change<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> Result<T> {
        let value = self.store.write(change)?;
        self.state.wake(Wake::Look);
        Ok(value)
    }

    pub fn host(&self) -> Host {
        Host::new(self.state.tmux_socket())
    }

    pub fn git(&self, repo: &RepoRow) -> Git {
        Git::new(&repo.clone).with_remotes(self.remotes(repo))
    }

    pub fn remotes(&self, repo: &RepoRow) -> Remotes {
        let (own, Remotes { fetch, push }) = (self.config.repo(&repo.name), repo.remotes.clone());
        Remotes { fetch: own.remote.unwrap_or(fetch), push: own.push_remote.unwrap_or(push) }
    }

    /// It honours any rate limit that the daemon has met.
    pub fn forge(&self) -> Result<Forge> {
        self.config.require_sound()?;
        self.config.forge.connect(self.store.read(|tx| tx.meta())?.limits)
    }

    pub fn base_branch(&self, repo: &RepoRow) -> String {
        self.config.repo(&repo.name).base_branch.unwrap_or_else(|| repo.base_branch.clone())
    }

    /// Whether the configuration names no agent but the default, without which robot-army then has nothing to do.
    pub fn has_one_agent(&self) -> bool {
        self.config.policy.agents().iter().all(AgentKind::is_default)
    }
}

impl From<ApiError> for Error {
    fn from(error: ApiError) -> Self {
        Self::failed(error)
    }
}

impl From<GitError> for Error {
    fn from(error: GitError) -> Self {
        Self::failed(error)
    }
}
