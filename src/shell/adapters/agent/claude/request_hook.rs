//! The hook that holds a request beside the terminal's dialog. It prints a verdict only if the user has given one.

use std::io::{self, Read, Write};
use std::os::unix::process::parent_id;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use jiff::Timestamp;
use serde_json::Value;

use super::held::{Asked, Held};
use super::{ClaudeHome, json, tools, transcript};
use crate::shell::adapters::agent::Requests;
use crate::shell::adapters::os::process;
use crate::shell::error::{Context, Error, Result};

/// It looks, and does not watch, since a network file system reports no changes.
const PAUSE: Duration = Duration::from_millis(200);
/// So many looks for an answer go to each look at what costs more.
const LOOKS: u32 = 5;
/// How long it stays while the session shows no dialog. Either the user has answered in the terminal, or this is a
/// background subagent's request, whose dialog Claude Code shows only once every hook has ended.
const PATIENCE: Duration = Duration::from_secs(3);

pub fn run(files: &Path) -> Result<()> {
    let (mut bytes, unreadable) = (Vec::new(), "cannot read the request");
    io::stdin().read_to_end(&mut bytes).context(unreadable)?;
    let asked = asked(&json::parse(&bytes).context(unreadable)?).ok_or_else(|| Error::failed(unreadable))?;
    let session = env::var("CLAUDE_PID").unwrap_or_default().parse().context("CLAUDE_PID names no session")?;
    let claude = ClaudeHome::from_environment()?;
    let held = Held { files, id: uuid::Uuid::new_v4().simple().to_string()[..12].to_owned() };
    let _lock = held.hold(&asked)?;
    let mut wait = Wait { held: &held, asked: &asked, claude, session, has_a_twin: false };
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
    /// Whether another request has asked the very same meanwhile.
    has_a_twin: bool,
}

impl Wait<'_> {
    fn until_end(&mut self) -> End {
        let mut shown = Instant::now();
        while shown.elapsed() < PATIENCE {
            for _ in 0..LOOKS {
                thread::sleep(PAUSE);
                if self.held.answer().is_some() || self.held.is_withdrawn() {
                    return End::Settled;
                }
                if self.shows_a_dialog() {
                    shown = Instant::now();
                }
            }
            if self.runs_already() {
                return End::Settled;
            }
        }
        End::NoDialog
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
