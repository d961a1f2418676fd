//! The hook that holds a request beside the terminal's dialog. It prints a verdict only if the user has given one.

use std::io::{self, Read, Write};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use jiff::Timestamp;
use serde_json::Value;

use super::held::{Asked, Held};
use super::{ClaudeHome, calls, json, tools, transcript};
use crate::shell::adapters::agent::{Requests, Terminal};
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::{memory, process};
use crate::shell::error::{Context, Error, Result};

/// It looks, and does not watch, since a network file system reports no changes.
const PAUSE: Duration = Duration::from_millis(200);
/// So many looks for an answer go to each look at what costs more.
const LOOKS: u32 = 5;
/// How long it stays while the session shows no dialog, which means that the user has answered in the terminal.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn run(files: &Path, terminal: Option<Terminal>) -> Result<()> {
    let (mut bytes, unreadable) = (Vec::new(), "cannot read the request");
    io::stdin().read_to_end(&mut bytes).context(unreadable)?;
    let asked = asked(&json::parse(&bytes).context(unreadable)?).ok_or_else(|| Error::failed(unreadable))?;
    let session = env::var("CLAUDE_PID").unwrap_or_default().parse().context("CLAUDE_PID names no session")?;
    let claude = ClaudeHome::from_environment()?;
    let held = Held { files, id: uuid::Uuid::new_v4().simple().to_string()[..12].to_owned() };
    let _lock = held.hold(&asked)?;
    let mut wait = Wait { held: &held, asked: &asked, claude, session, terminal, has_a_twin: false, written: None };
    let end = wait.until_end();
    // An answer may have come at the last moment, and whoever gave it counts on it.
    let answer = if held.is_withdrawn() || held.settle(None)? { None } else { held.answer() };
    if let Some(answer) = answer {
        let verdict = tools::verdict(&asked.tool, &asked.input, &answer);
        writeln!(io::stdout(), "{verdict}").context("cannot pass the answer on")?;
    } else if asked.by_a_subagent && end == End::NoDialog {
        return held.leave(asked);
    }
    held.withdraw();
    Ok(())
}

fn asked(event: &Value) -> Option<Asked> {
    let session = PathBuf::from(event["transcript_path"].as_str()?);
    Some(Asked {
        tool: event["tool_name"].as_str()?.to_owned(),
        input: event["tool_input"].clone(),
        at: Timestamp::now(),
        transcript: event["agent_id"].as_str().map(|id| transcript::of_subagent(&session, id)).unwrap_or(session),
        by_a_subagent: event["agent_id"].is_string(),
        left_at: None,
    })
}

#[derive(PartialEq, Eq)]
enum End {
    /// It has been answered, here or elsewhere, or its session is over.
    Settled,
    NoDialog,
}

struct Wait<'a> {
    held: &'a Held<'a>,
    asked: &'a Asked,
    claude: ClaudeHome,
    session: u32,
    terminal: Option<Terminal>,
    /// Whether another request has asked the very same meanwhile.
    has_a_twin: bool,
    /// The length that the transcript had when it was last read.
    written: Option<u64>,
}

impl Wait<'_> {
    fn until_end(&mut self) -> End {
        let mut shown = Instant::now();
        loop {
            for _ in 0..LOOKS {
                thread::sleep(PAUSE);
                if self.held.answer().is_some() || self.held.is_withdrawn() {
                    return End::Settled;
                }
                if self.shows_a_dialog() {
                    shown = Instant::now();
                }
            }
            if self.runs_already() || (self.asked.by_a_subagent && self.has_ended()) {
                return End::Settled;
            }
            // Claude Code shows a background subagent's dialog only once every hook has ended.
            let stays = if self.asked.by_a_subagent {
                self.shows_a_dialog() || self.is_unattended()
            } else {
                shown.elapsed() < PATIENCE
            };
            if !stays {
                return End::NoDialog;
            }
            memory::release_freed();
        }
    }

    /// Any doubt means not, so that nobody sits at a terminal whose dialog is held back.
    fn is_unattended(&self) -> bool {
        let is_attached = |Terminal { socket, name }: &Terminal| Host::new(socket.clone()).is_attached(name);
        matches!(self.terminal.as_ref().map(is_attached), Some(Ok(false)))
    }

    /// A hook of the user's may have decided it, and this one is left running.
    fn has_ended(&mut self) -> bool {
        let length = fs::metadata(&self.asked.transcript).ok().map(|file| file.len());
        std::mem::replace(&mut self.written, length) != length && calls::has_ended(self.asked)
    }

    fn shows_a_dialog(&self) -> bool {
        self.claude.record(self.session).is_some_and(|record| self.claude.is_asking(&record.entry.report))
    }

    /// Of a command that was approved elsewhere, its shell is the only trace until it ends.
    fn runs_already(&mut self) -> bool {
        let Self { held, asked, session, .. } = *self;
        let Some(words) = tools::in_its_shell(&asked.tool, &asked.input) else { return false };
        let others: Vec<_> = Held::all(held.files).filter(|other| other.id != held.id).collect();
        self.has_a_twin |=
            others.iter().filter_map(Held::asked).any(|other| other.input["command"] == asked.input["command"]);
        // A twin's shell would look the same. The session's only request needs no search, since its dialog tells.
        if self.has_a_twin || (others.is_empty() && !asked.by_a_subagent) {
            return false;
        }
        let Ok(Some(hook)) = process::find(parent_id()) else { return false };
        let mut later = process::matching(|_, parent| parent == session).filter(|one| one.started >= hook.started);
        later.any(|one| process::arguments(&one).iter().any(|argument| argument.to_string_lossy().contains(&words)))
    }
}
