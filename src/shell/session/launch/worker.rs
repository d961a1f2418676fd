//! The agent's program, as whoever starts it is told of it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::core::agent::AgentKind;
use crate::shell::adapters::agent::{Agent, Agents, Entry, Message, Prompt, Sent};
use crate::shell::adapters::os::suspended::Suspended;
use crate::shell::adapters::state::{ItemLock, lock_pids};
use crate::shell::error::{Context, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Worker {
    pub agents: Agents,
    pub agent: AgentKind,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub directory: PathBuf,
    pub prompt: Prompt,
}

impl Worker {
    pub fn agent(&self) -> &dyn Agent {
        &self.agents[self.agent]
    }

    /// The machines of a cluster write to one registry, each under its own pids, so two sessions could come to share an
    /// entry. With their common `locks`, it gets a pid that no other has, for as long as the lock is kept.
    pub fn fork(&self, equip: impl Fn(&mut Command), locks: Option<&Path>) -> Result<(Suspended, Option<ItemLock>)> {
        loop {
            let mut command = self.command().context("cannot pass the prompt on")?;
            equip(&mut command);
            let suspended = Suspended::fork(command).context("cannot start a process")?;
            let Some((locks, pid)) = locks.zip(suspended.process.as_ref().map(|process| process.pid)) else {
                return Ok((suspended, None));
            };
            match lock_pids(locks, pid) {
                Ok(None) => {}
                _ if self.agent().has_entry(pid) => {}
                // A shared file system may have no locks.
                lock => return Ok((suspended, lock.ok().flatten())),
            }
        }
    }

    /// One that exits without reading its input is reported by its exit.
    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(&self.program);
        command.args(&self.arguments).current_dir(&self.directory);
        if let Prompt::Input(input) = self.prompt.clone() {
            let (reader, mut writer) = io::pipe()?;
            thread::Builder::new().spawn(move || writer.write_all(input.as_bytes()))?;
            command.stdin(Stdio::from(reader));
        }
        Ok(command)
    }

    /// `files` is how the path of each of the session's files begins.
    pub fn send(&self, to: &Entry, text: &str, files: &Path) -> Result<Sent> {
        self.agent().send(Message { to, text, binary: &self.program, file: &files.with_added_extension("md") })
    }

    pub fn cannot_run(&self, cause: impl std::fmt::Display) -> String {
        format!("{} could not be run in {}: {cause}", self.program.display(), self.directory.display())
    }
}
