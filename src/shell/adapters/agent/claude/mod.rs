//! Claude Code as a worker: where it keeps its files, and how it is started.

mod calls;
mod command;
mod dialogs;
mod examine;
mod held;
pub(super) mod hook;
mod inbox;
mod json;
mod registry;
mod request_hook;
mod requests;
pub(super) mod settings;
mod sign_in;
mod status_line;
mod tools;
mod transcript;
mod usage;

use std::path::{Path, PathBuf};
use std::{env, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Agent, AgentSettings, Invocation, Launch, Live, Message, Observer, Requests, Sent};
use crate::core::agent::AgentKind;
use crate::core::checkup::Checkup;
use crate::core::feedback::message::Trace;
use crate::core::item::activity::Responses;
use crate::core::item::reconcile::Process;
use crate::core::safety::blocker::Obstacle;
use crate::core::usage::Entry;
use crate::shell::error::{Context, Error, Result};

const MCP_SERVERS: &str = ".mcp.json";
pub const CONFIG_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaudeHome {
    home: PathBuf,
    /// `CLAUDE_CONFIG_DIR`.
    config_dir: Option<PathBuf>,
}

impl ClaudeHome {
    pub fn from_environment() -> Result<Self> {
        let config_dir = env::var_os(CONFIG_VARIABLE).filter(|dir| !dir.is_empty()).map(std::path::absolute);
        Ok(Self {
            home: etcetera::home_dir().context("cannot find your home directory")?,
            config_dir: config_dir.transpose().context(CONFIG_VARIABLE)?,
        })
    }

    fn directory(&self) -> PathBuf {
        self.config_dir.clone().unwrap_or_else(|| self.home.join(".claude"))
    }

    fn registry_folder(&self) -> PathBuf {
        self.directory().join("sessions")
    }

    fn state_file(&self) -> PathBuf {
        self.config_dir.as_ref().unwrap_or(&self.home).join(".claude.json")
    }
}

impl Agent for ClaudeHome {
    fn guarded_files(&self) -> &'static [&'static str] {
        &[".claude/settings.json", ".claude/settings.local.json", MCP_SERVERS]
    }

    fn obstacle(&self, _: &AgentSettings, clone: &Path) -> Result<Option<Obstacle>, String> {
        let untrusted = || Obstacle::Untrusted { agent: AgentKind::Claude, clone: clone.display().to_string() };
        Ok((!self.answers()?.trusts(clone)).then(untrusted))
    }

    fn invocation(&self, launch: Launch) -> Result<Invocation> {
        command::invocation(self, launch)
    }

    fn examine(&self, checkup: &mut Checkup, settings: &[AgentSettings]) {
        examine::installation(self, checkup, settings);
    }

    fn examine_files(&self, checkup: &mut Checkup, check: &str, file: &dyn Fn(&str) -> Option<Vec<u8>>) {
        examine::committed(self, checkup, check, file);
    }

    fn registry(&self) -> Option<PathBuf> {
        Some(self.registry_folder())
    }

    fn has_entry(&self, pid: u32) -> bool {
        self.entry_file(pid).exists()
    }

    fn sessions(&self, _: &Path) -> io::Result<Vec<Live>> {
        self.registered()
    }

    fn observer(&self, _: &Path) -> Box<dyn Observer + '_> {
        Box::new(self)
    }

    fn last_conversation(&self, process: &Process) -> Option<String> {
        self.left_behind(process)?.conversation
    }

    fn send(&self, message: Message) -> Result<Sent> {
        let socket = message.to.inbox.as_ref().ok_or_else(|| Error::failed("the session has no inbox"))?;
        inbox::send(socket, message.text).map(|()| Sent::ToTheSession).map_err(Error::failed)
    }

    fn transcript(&self, worktree: &Path, conversation: &str) -> Option<PathBuf> {
        self.find_transcript(worktree, conversation)
    }

    fn responses(&self, transcript: &Path) -> Responses {
        transcript::responses(transcript)
    }

    fn last_message(&self, transcript: &Path) -> Option<String> {
        transcript::last_message(transcript)
    }

    fn trace(&self, transcript: &Path, offset: u64, marker: &str) -> Trace {
        transcript::trace(transcript, offset, marker)
    }

    fn files_of(&self, transcript: &Path) -> Vec<PathBuf> {
        usage::files(transcript)
    }

    fn usage_in(&self, line: &[u8], modified: Timestamp) -> Option<Entry> {
        usage::entry(line, modified)
    }

    fn requests(&self) -> Option<&dyn Requests> {
        Some(self)
    }
}
