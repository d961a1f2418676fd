//! The agent's program, as whoever starts it is told of it.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;

use serde::{Deserialize, Serialize};

use crate::core::agent::AgentKind;
use crate::shell::adapters::agent::{Agent, Agents, Entry, Message, Prompt, Sent};
use crate::shell::error::Result;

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

    /// One that exits without reading its input is reported by its exit.
    pub fn command(&self) -> io::Result<Command> {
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
