//! Codex as a worker. It has no registry, chooses its own ids, and takes a prompt only as an argument.

mod arguments;
mod command;
mod hooks;
mod observer;
mod readiness;
mod rollout;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::{env, io};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::arguments::Options;
use super::{Agent, AgentSettings, Invocation, Launch, Live, Message, Observer, Sent};
use crate::core::agent::AgentKind;
use crate::core::checkup::Checkup;
use crate::core::feedback::message::Trace;
use crate::core::item::activity::Responses;
use crate::core::item::reconcile::Process;
use crate::core::safety::blocker::Obstacle;
use crate::core::usage::Entry;
use crate::shell::error::{Context, Result};

const HOME_VARIABLE: &str = "CODEX_HOME";

/// The default, which leads nowhere, is that of a daemon too old to know of Codex.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CodexHome(PathBuf);

impl CodexHome {
    pub fn from_environment() -> Result<Self> {
        Ok(Self(match env::var_os(HOME_VARIABLE).filter(|folder| !folder.is_empty()) {
            Some(folder) => std::path::absolute(folder).context(HOME_VARIABLE)?,
            None => etcetera::home_dir().context("cannot find your home directory")?.join(".codex"),
        }))
    }

    fn rollouts(&self) -> PathBuf {
        self.0.join("sessions")
    }
}

impl Agent for CodexHome {
    fn guarded_files(&self) -> &'static [&'static str] {
        // A rule can let a command out of the sandbox.
        &[".codex/config.toml", ".codex/hooks.json", ".codex/rules/"]
    }

    fn obstacle(&self, settings: &AgentSettings, clone: &Path) -> Result<Option<Obstacle>, String> {
        let untrusted = || Obstacle::Untrusted { agent: AgentKind::Codex, clone: clone.display().to_string() };
        Ok(match readiness::check(self, settings) {
            Ok(configuration) => (!configuration.trusts(clone)).then(untrusted),
            Err(problem) => Some(Obstacle::AgentUnready { problem }),
        })
    }

    fn invocation(&self, launch: Launch) -> Result<Invocation> {
        command::invocation(self, launch)
    }

    fn examine(&self, checkup: &mut Checkup, settings: &[AgentSettings]) {
        // Whoever asks has said so if the program is missing.
        if settings.iter().all(|settings| settings.program().is_ok()) {
            let ready = settings.iter().try_for_each(|settings| {
                hooks::check_own(self, &readiness::check(self, settings)?, &Options::of(&settings.args))
            });
            checkup.check("Codex", ready.map(|()| "it is signed in, or has a model provider of its own"));
        }
        if let Some(file) = rollout::newest(&self.rollouts()).filter(|file| !rollout::is_known(self, file)) {
            checkup.unknown_form("Codex", &file.display());
        }
    }

    fn examine_files(&self, checkup: &mut Checkup, check: &str, file: &dyn Fn(&str) -> Option<Vec<u8>>) {
        hooks::examine_committed(self, checkup, check, file);
    }

    fn sessions(&self, binary: &Path) -> io::Result<Vec<Live>> {
        let terminals = observer::terminals(binary)?.into_iter();
        Ok(terminals.map(|process| Live { agent: AgentKind::Codex, process, entry: None }).collect())
    }

    fn at_work_in(&self, binary: &Path, directory: &Path) -> Option<Process> {
        observer::at_work_in(binary, directory)
    }

    fn observer(&self, binary: &Path) -> Box<dyn Observer + '_> {
        Box::new(observer::Rollouts::new(binary))
    }

    fn send(&self, message: Message) -> Result<Sent> {
        command::send(self, message)
    }

    fn transcript(&self, _: &Path, conversation: &str) -> Option<PathBuf> {
        rollout::find(&self.rollouts(), conversation)
    }

    fn has_read_its_prompt(&self, transcript: &Path) -> bool {
        rollout::has_a_response(transcript)
    }

    fn responses(&self, transcript: &Path) -> Responses {
        rollout::responses(transcript)
    }

    fn last_message(&self, transcript: &Path) -> Option<String> {
        rollout::last_message(transcript)
    }

    fn trace(&self, transcript: &Path, offset: u64, marker: &str) -> Trace {
        rollout::trace(transcript, offset, marker)
    }

    fn usage_in(&self, line: &[u8], modified: Timestamp) -> Option<Entry> {
        rollout::usage(line, modified)
    }
}
