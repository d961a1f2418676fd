//! A rollout, which is Codex's transcript: `sessions/YYYY/MM/DD/rollout-TIME-ID.jsonl`. Unknown lines are skipped.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use uuid::Uuid;

use super::CodexHome;
use crate::core::budget::{Allowance, Window};
use crate::core::feedback::message::Trace;
use crate::core::item::activity::{ErrorKind, Limit, Response, Responses, TurnError};
use crate::core::usage::{Entry, Tokens, Used};
use crate::shell::adapters::agent::lines;
use crate::shell::adapters::agent::tail::{RECENT, TAIL, lines_from_end};

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    /// The first line.
    Began {
        by_a_subagent: bool,
    },
    TurnBegan,
    TurnEnded(Option<Refusal>),
    /// By Escape.
    TurnAborted,
    /// A call that only the user can let through, and what it waits for.
    Asked {
        call: String,
        what: &'static str,
    },
    CallEnded(String),
    Said(String),
    Used(Used),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Refusal {
    UsageLimit,
    Other(ErrorKind, String),
}

pub fn event(line: &[u8]) -> Option<(Timestamp, Event)> {
    let line: Value = serde_json::from_slice(line).ok()?;
    let payload = &line["payload"];
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let asked = |what| Some(Event::Asked { call: text(&payload["call_id"])?, what });
    let event = match payload["type"].as_str().or(line["type"].as_str())? {
        "session_meta" => Event::Began { by_a_subagent: payload["source"].get("subagent").is_some() },
        "task_started" => Event::TurnBegan,
        "task_complete" => {
            Event::TurnEnded(payload["error"].is_object().then(|| refusal(&payload["error"]["codex_error_info"])))
        }
        "turn_aborted" => Event::TurnAborted,
        "function_call" if payload["name"] == "request_user_input" => asked("a question")?,
        "function_call" if payload["arguments"].as_str()?.contains(r#""require_escalated""#) => {
            asked("permission prompt")?
        }
        "function_call_output" => Event::CallEnded(text(&payload["call_id"])?),
        "message" if payload["role"] == "assistant" => {
            let texts: Vec<_> =
                payload["content"].as_array()?.iter().filter_map(|block| block["text"].as_str()).collect();
            Event::Said(texts.join("\n\n").trim().to_owned())
        }
        "token_usage_record" => {
            Event::Used(Used::Response { id: text(&payload["response_id"])?, tokens: tokens(&payload["usage"])? })
        }
        // Its counts only repeat totals.
        "token_count" => {
            Event::Used(Used::Allowances(payload["rate_limits"].as_object()?.values().filter_map(allowance).collect()))
        }
        _ => return None,
    };
    Some((line["timestamp"].as_str()?.parse().ok()?, event))
}

/// `info` is a name, or an object of one name with its details.
fn refusal(info: &Value) -> Refusal {
    let named = info.as_object().and_then(|info| info.iter().next());
    let name = info.as_str().or(named.map(|(name, _)| name.as_str())).unwrap_or("unknown");
    let kind = match (name, named.and_then(|(_, details)| details["http_status_code"].as_u64())) {
        ("usage_limit_exceeded", _) => return Refusal::UsageLimit,
        ("unauthorized", _) | (_, Some(401)) => ErrorKind::SignedOut,
        ("internal_server_error" | "server_overloaded", _) | (_, Some(408 | 429 | 500..)) => ErrorKind::Passing,
        (_, None) if name.contains("connection") || name.starts_with("response_") => ErrorKind::Passing,
        _ => ErrorKind::Lasting,
    };
    Refusal::Other(kind, name.chars().take(60).collect())
}

/// Codex's input includes what was cached, and ours does not.
fn tokens(usage: &Value) -> Option<Tokens> {
    let count = |key: &str| usage[key].as_u64().filter(|&count| count <= u32::MAX.into());
    let [cache_read, cache_write] =
        ["cached_input_tokens", "cache_write_input_tokens"].map(|key| count(key).unwrap_or(0));
    let input = count("input_tokens")?.saturating_sub(cache_read + cache_write);
    Some(Tokens { input, output: count("output_tokens")?, cache_read, cache_write })
}

fn allowance(limit: &Value) -> Option<Allowance> {
    Some(Allowance {
        window: if limit["window_minutes"].as_u64()? <= 24 * 60 { Window::FiveHour } else { Window::Weekly },
        used_percent: limit["used_percent"].as_f64()? as u32,
        resets_at: Timestamp::from_second(limit["resets_at"].as_i64()?).ok()?,
    })
}

fn newest_first(rollout: &Path, limit: u64) -> impl Iterator<Item = (Timestamp, Event)> + use<> {
    lines_from_end(rollout, limit).filter_map(|line| event(&line))
}

pub fn responses(rollout: &Path) -> Responses {
    let (mut events, mut found) = (newest_first(rollout, TAIL), Responses::default());
    while let Some((at, event)) = events.next().filter(|_| found.last.is_none()) {
        match event {
            Event::Used(Used::Response { .. }) => found.last = Some(Response::Answered(Some(at))),
            Event::TurnEnded(Some(Refusal::UsageLimit)) => {
                let spent = match events.next() {
                    Some((_, Event::Used(Used::Allowances(windows)))) => windows,
                    _ => Vec::new(),
                };
                let resets = spent.iter().filter(|window| window.used_percent >= 100).map(|window| window.resets_at);
                found.last = Some(Response::Limited(Limit { hit_at: at, resets_at: resets.max() }));
            }
            Event::TurnEnded(Some(Refusal::Other(kind, name))) => {
                found.error.get_or_insert(TurnError { at, kind, name });
            }
            _ => {}
        }
    }
    found
}

pub fn last_message(rollout: &Path) -> Option<String> {
    newest_first(rollout, RECENT).find_map(|(_, event)| match event {
        Event::Said(text) if !text.is_empty() => Some(text),
        _ => None,
    })
}

pub fn has_a_response(rollout: &Path) -> bool {
    from_the_start(rollout).iter().any(|event| matches!(event, Event::Used(Used::Response { .. })))
}

/// As many as one read gives.
fn from_the_start(rollout: &Path) -> Vec<Event> {
    lines::read(rollout, None, |line, _| Some(event(line)?.1)).map(|batch| batch.entries).unwrap_or_default()
}

/// Where its last turn ran, or else where it began.
pub fn directory(rollout: &Path) -> Option<PathBuf> {
    let stated = |line: Vec<u8>| {
        let line: Value = serde_json::from_slice(&line).ok()?;
        line["payload"]["cwd"]
            .as_str()
            .filter(|_| line["type"] == "turn_context" || line["type"] == "session_meta")
            .map(PathBuf::from)
    };
    let first = || BufReader::new(File::open(rollout).ok()?).split(b'\n').next()?.ok();
    lines_from_end(rollout, TAIL).find_map(stated).or_else(|| stated(first()?))
}

pub fn is_in_a_turn(rollout: &Path) -> bool {
    !matches!(last_of_a_turn(rollout), Some(Event::TurnEnded(_) | Event::TurnAborted))
}

pub fn ended_its_turn(rollout: &Path) -> bool {
    matches!(last_of_a_turn(rollout), Some(Event::TurnEnded(_)))
}

fn last_of_a_turn(rollout: &Path) -> Option<Event> {
    newest_first(rollout, TAIL)
        .map(|(_, event)| event)
        .find(|event| matches!(event, Event::TurnBegan | Event::TurnEnded(_) | Event::TurnAborted))
}

/// The queue is kept elsewhere, so any line that holds the marker has reached the model, if only as a file that it read.
pub fn trace(rollout: &Path, offset: u64, marker: &str) -> Trace {
    let is_response = |line: &[u8]| {
        matches!(event(line), Some((_, Event::TurnEnded(_) | Event::TurnAborted | Event::Used(Used::Response { .. }))))
    };
    lines::trace(rollout, offset, marker, |_| true, is_response)
}

pub fn usage(line: &[u8], _: Timestamp) -> Option<Entry> {
    let (at, Event::Used(used)) = event(line)? else { return None };
    Some(Entry { at, used })
}

/// It becomes an argument, so nothing but a UUID will do.
pub fn conversation_of(file: &Path) -> Option<String> {
    let name = file.file_name()?.to_str()?.strip_prefix("rollout-")?.strip_suffix(".jsonl")?;
    let id = name.get(name.len().checked_sub(36)?..)?;
    Uuid::try_parse(id).is_ok().then(|| id.to_owned())
}

/// An id holds the time at which it was made, and its folder is named for the local date of that.
pub fn find(rollouts: &Path, conversation: &str) -> Option<PathBuf> {
    let (seconds, _) = Uuid::try_parse(conversation).ok()?.get_timestamp()?.to_unix();
    let made = Timestamp::from_second(seconds.try_into().ok()?).ok()?;
    let days = [0, -24, 24].into_iter().filter_map(|hours| made.checked_add(SignedDuration::from_hours(hours)).ok());
    let folders = days.map(|day| rollouts.join(day.strftime("%Y/%m/%d").to_string()));
    folders.flat_map(|folder| within(&folder)).find(|file| conversation_of(file).as_deref() == Some(conversation))
}

/// The one that was begun last, if there is any.
pub fn newest(folder: &Path) -> Option<PathBuf> {
    let last = within(folder)
        .filter(|path| !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")))
        .max()?;
    if last.is_dir() { newest(&last) } else { Some(last) }
}

/// Whether it can be found by its id, and has the lines that every conversation has once the model has said something.
pub fn is_known(home: &CodexHome, file: &Path) -> bool {
    let events = from_the_start(file);
    let has = |wanted: fn(&Event) -> bool| events.iter().any(wanted);
    let has_ended_well = has(|event| *event == Event::TurnEnded(None));
    conversation_of(file).and_then(|id| find(&home.rollouts(), &id)).is_some()
        && matches!(events.first(), Some(Event::Began { .. }))
        && has(|event| *event == Event::TurnBegan)
        && (!has_ended_well || !has(|event| matches!(event, Event::Said(_))) || has_a_response(file))
}

fn within(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
