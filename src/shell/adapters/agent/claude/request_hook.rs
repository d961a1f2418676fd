//! The hook that holds a request beside the terminal's dialog. It prints a verdict only if the user has given one.

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use jiff::Timestamp;
use serde_json::Value;

use super::held::{Asked, Held};
use super::{ClaudeHome, json, tools, transcript};
use crate::core::item::request::Answer;
use crate::shell::adapters::agent::Requests;
use crate::shell::error::{Context, Error, Result};

/// It looks, and does not watch, since a network file system reports no changes.
const PAUSE: Duration = Duration::from_millis(200);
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
    let shows_a_dialog = || claude.record(session).is_some_and(|record| claude.is_asking(&record.entry.report));
    if let Some(answer) = await_answer(&held, shows_a_dialog)? {
        let verdict = tools::verdict(&asked.tool, &asked.input, &answer);
        writeln!(io::stdout(), "{verdict}").context("cannot pass the answer on")?;
    } else if asked.by_a_subagent && !held.is_withdrawn() {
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

fn await_answer(held: &Held, shows_a_dialog: impl Fn() -> bool) -> Result<Option<Answer>> {
    let mut shown = Instant::now();
    while shown.elapsed() < PATIENCE {
        thread::sleep(PAUSE);
        if let Some(answer) = held.answer() {
            return Ok(Some(answer));
        }
        if shows_a_dialog() && !held.is_withdrawn() {
            shown = Instant::now();
        }
    }
    // An answer may have come at the last moment, and whoever gave it counts on it.
    Ok(if held.is_withdrawn() || held.settle(None)? { None } else { held.answer() })
}
