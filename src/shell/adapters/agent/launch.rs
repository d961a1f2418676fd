//! What an agent is given to launch a session, and the command that it makes of that.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::core::agent::AgentKind;
use crate::shell::error::{Error, Result};

/// What the configuration says of one agent in one repository.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentSettings {
    pub kind: AgentKind,
    /// A bare name, to be looked for on `PATH`, or an absolute path.
    pub binary: PathBuf,
    pub args: Vec<String>,
    pub model: Option<String>,
    pub permission_mode: &'static str,
    /// Added to its sessions' environment.
    pub env: BTreeMap<String, String>,
}

impl AgentSettings {
    /// Not resolved any further, since a version manager's shim goes by the name that it is run as.
    pub fn program(&self) -> Result<PathBuf> {
        which::which(&self.binary).map_err(|_| {
            let (agent, section) = (self.kind, self.kind.words().section);
            Error::failed(format!("the worker {} is not found, or is not executable", self.binary.display()))
                .with_hint(format!("install {agent}, or set `[{section}] binary` to its full path"))
        })
    }
}

pub struct Launch<'a> {
    pub settings: &'a AgentSettings,
    /// An agent that chooses its own ids ignores that of a new conversation.
    pub conversation: &'a str,
    pub resume: bool,
    pub name: &'a str,
    /// Empty if it is resumed only to read what its conversation has kept for it.
    pub prompt: String,
    pub clone: &'a Path,
    pub worktree: &'a Path,
    /// The folders outside the worktree that a commit and a push write to.
    pub git_folders: &'a dyn Fn() -> Result<Vec<PathBuf>>,
    /// The guarded files that the worktree holds just as the user approved them.
    pub approved: &'a [&'a str],
    /// How the path of each of the session's files begins. They are private, and are removed once it is over.
    pub files: &'a Path,
    /// None on a cluster's node, from which it cannot be reached.
    pub terminal: Option<Terminal>,
}

/// Where the session's host keeps its terminal.
pub struct Terminal {
    pub socket: PathBuf,
    pub name: String,
}

/// No prompt or secret is among a session's arguments.
pub struct Invocation {
    pub arguments: Vec<String>,
    pub environment: BTreeMap<OsString, OsString>,
    pub prompt: Prompt,
}

/// How the prompt reaches a session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Prompt {
    /// On its standard input, which is otherwise the terminal.
    Input(String),
    /// As a message, once it has started.
    Message(String),
    /// Its arguments see to that.
    Arranged,
}
