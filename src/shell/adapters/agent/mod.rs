//! The coding agent that runs in a session. `Agent` is all that the rest of the program knows of one.

pub mod claude;
mod codex;
pub mod figures;
mod launch;
pub mod lines;
pub mod processes;
mod tail;

use std::io;
use std::ops::Index;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use self::claude::ClaudeHome;
pub use self::claude::hook::run as run_hook;
pub use self::claude::settings::Hook;
use self::codex::CodexHome;
pub use self::launch::{AgentSettings, Invocation, Launch, Prompt, Terminal};
use crate::core::agent::AgentKind;
use crate::core::checkup::Checkup;
use crate::core::feedback::message::Trace;
use crate::core::item::activity::{Report, Responses};
use crate::core::item::reconcile::Process;
use crate::core::item::request::{Answer, Request};
use crate::core::safety::blocker::Obstacle;
use crate::core::usage;
use crate::shell::error::Result;

/// An agent's files are only ever read.
pub trait Agent {
    /// The committed files through which a repository makes it run something unasked. A folder ends in a slash.
    fn guarded_files(&self) -> &'static [&'static str];
    /// What would stop its launch in this clone. The error is why that cannot be told. It may run a program.
    fn obstacle(&self, settings: &AgentSettings, clone: &Path) -> Result<Option<Obstacle>, String>;
    fn invocation(&self, launch: Launch) -> Result<Invocation>;
    /// For `doctor`, with the settings of each repository that uses it.
    fn examine(&self, checkup: &mut Checkup, settings: &[AgentSettings]);
    /// For `doctor`: what in a repository's committed files, which `file` gives, would hold a launch up.
    fn examine_files(&self, _: &mut Checkup, _check: &str, _file: &dyn Fn(&str) -> Option<Vec<u8>>) {}

    /// The folder in which every session says what it is doing. Without one, each of our panes says so for its own.
    fn registry(&self) -> Option<PathBuf> {
        None
    }
    /// Whether the registry has an entry under this pid, of any machine. A new session would write over that.
    fn has_entry(&self, _pid: u32) -> bool {
        false
    }
    /// Every live session, whoever started it. It runs no program.
    fn sessions(&self, binary: &Path) -> io::Result<Vec<Live>>;
    /// A process that works in this real directory although it is not in it itself. It may run a program.
    fn at_work_in(&self, _binary: &Path, _directory: &Path) -> Option<Process> {
        None
    }
    fn observer(&self, binary: &Path) -> Box<dyn Observer + '_>;
    /// The conversation that a killed process had last, if it has left word of that.
    fn last_conversation(&self, _: &Process) -> Option<String> {
        None
    }
    /// Hands text to a live session. Success proves nothing: only its transcript says whether it has arrived.
    fn send(&self, message: Message) -> Result<Sent>;

    fn transcript(&self, worktree: &Path, conversation: &str) -> Option<PathBuf>;
    /// False if a resume would find nothing of the task in it.
    fn has_read_its_prompt(&self, _transcript: &Path) -> bool {
        true
    }
    /// How the model has responded lately. Like `last_message`, it reads only the transcript's end.
    fn responses(&self, transcript: &Path) -> Responses;
    /// The last thing that the session itself said in words.
    fn last_message(&self, transcript: &Path) -> Option<String>;
    /// What has become of the message that holds `marker`, which was sent when the transcript had this length.
    fn trace(&self, transcript: &Path, offset: u64, marker: &str) -> Trace;
    /// Every file of a conversation in which its work and its usage appear.
    fn files_of(&self, transcript: &Path) -> Vec<PathBuf> {
        vec![transcript.to_owned()]
    }
    /// What one line of such a file says was used. An undated line is as old as its file.
    fn usage_in(&self, line: &[u8], modified: Timestamp) -> Option<usage::Entry>;

    /// The way to what a waiting session asks for. Without one, only its terminal shows that.
    fn requests(&self) -> Option<&dyn Requests> {
        None
    }
}

/// Follows one session from the process that started it. It may wait, and remembers what it has read.
pub trait Observer {
    /// The session nearest below `root`, once it is past its dialogs. A deeper one is a tool of that one's.
    fn find(&mut self, root: &Process) -> Option<Process>;
    fn entry(&mut self, process: &Process) -> Option<Entry>;
}

/// `files` is how the path of each of a session's files begins.
pub trait Requests {
    /// What the session has `stated`, unless it waits for a request that it shows no dialog for.
    fn report(&self, files: &Path, stated: &Report) -> Report;
    /// Whether the session waits for an answer about a tool's call.
    fn is_asking(&self, report: &Report) -> bool;
    /// Of a session that is asking, and `began` then. Those that can be answered come first, oldest first.
    fn pending(&self, files: &Path, report: &Report, transcript: Option<&Path>, began: Timestamp) -> Vec<Request>;
    fn answer(&self, files: &Path, request: &Request, answer: &Answer) -> Result<Answered>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answered {
    Taken,
    /// Another answer came first, or the session had given up.
    TooLate,
    /// The session has not collected it.
    Uncollected,
    /// The session has collected a denial, and has not denied the call.
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Live {
    pub agent: AgentKind,
    pub process: Process,
    /// None if it cannot be parsed, or there is no registry.
    pub entry: Option<Entry>,
}

/// What a live session says of itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    pub conversation: Option<String>,
    pub directory: Option<PathBuf>,
    /// The socket on which it takes messages.
    pub inbox: Option<PathBuf>,
    pub report: Report,
}

pub struct Message<'a> {
    pub to: &'a Entry,
    pub text: &'a str,
    pub binary: &'a Path,
    /// Where the text may be put for the session to read. The path holds the message's marker.
    pub file: &'a Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sent {
    /// It is lost if the session ends before it is read.
    ToTheSession,
    /// It waits for whichever session has the conversation next.
    ToTheConversation,
}

/// Where each agent keeps its files. The daemon publishes this, so that every command looks in the same places.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Agents {
    claude: ClaudeHome,
    #[serde(default)]
    codex: CodexHome,
}

impl Agents {
    pub fn from_environment() -> Result<Self> {
        Ok(Self { claude: ClaudeHome::from_environment()?, codex: CodexHome::from_environment()? })
    }
}

impl Index<AgentKind> for Agents {
    type Output = dyn Agent;

    fn index(&self, kind: AgentKind) -> &Self::Output {
        match kind {
            AgentKind::Claude => &self.claude,
            AgentKind::Codex => &self.codex,
        }
    }
}
