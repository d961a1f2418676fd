//! The newest tool calls in a transcript, and which of them have ended.

use std::collections::HashMap;
use std::path::Path;

use jiff::Timestamp;
use serde_json::Value;

use super::held::Asked;
use super::{json, tools};
use crate::shell::adapters::agent::tail::{RECENT, lines_from_end};

/// Little is written while a call waits, so it is among the last lines.
const LINES: usize = 200;

#[derive(Debug)]
pub struct Call {
    pub id: String,
    pub tool: String,
    pub input: Value,
    pub at: Timestamp,
    /// None until it has a result.
    pub ended_at: Option<Timestamp>,
    pub was_denied: bool,
}

/// Oldest first.
pub fn recent(transcript: &Path) -> Vec<Call> {
    let (mut calls, mut results) = (Vec::new(), HashMap::new());
    for line in lines_from_end(transcript, RECENT).take(LINES).filter_map(|line| json::parse(&line).ok()) {
        let at = line["timestamp"].as_str().and_then(|time| time.parse().ok()).unwrap_or(Timestamp::MAX);
        for block in line["message"]["content"].as_array().into_iter().flatten().rev() {
            let text = |key: &str| block[key].as_str().unwrap_or_default().to_owned();
            if block["type"] == "tool_result" {
                results.insert(text("tool_use_id"), (at, tools::is_a_refusal(&block["content"])));
            } else if block["type"] == "tool_use" {
                let (ended_at, was_denied) = results.remove(&text("id")).unzip();
                let (input, was_denied) = (block["input"].clone(), was_denied == Some(true));
                calls.push(Call { id: text("id"), tool: text("name"), input, at, ended_at, was_denied });
            }
        }
    }
    calls.reverse();
    calls
}

/// The calls that a hook may have been asked about, oldest first.
///
/// A hook is not told the call's id, and its input may have been rewritten. So they are those of the same tool that
/// had not ended by then, and of those the ones with the same input if there are any.
pub fn meant_by(asked: &Asked) -> Vec<Call> {
    let was_open = |call: &Call| call.tool == asked.tool && call.ended_at.is_none_or(|at| at > asked.at);
    let open = recent(&asked.transcript).into_iter().filter(was_open);
    let (same, others): (Vec<_>, _) = open.partition(|call| has_the_input_of(call, asked));
    if same.is_empty() { others } else { same }
}

fn has_the_input_of(call: &Call, asked: &Asked) -> bool {
    call.input.as_object().is_some_and(|input| input.iter().all(|(key, value)| asked.input[key] == *value))
}

/// Whether the call that a hook asked about has ended: approving it in the terminal leaves the hook running. If its
/// input was rewritten, it may be any of the calls that were made together.
pub fn has_ended(asked: &Asked) -> bool {
    let calls = meant_by(asked);
    let Some((first, later)) = calls.split_first() else { return false };
    let may_be_it = |call: &&Call| call.at <= asked.at && !has_the_input_of(call, asked);
    later.iter().filter(may_be_it).chain([first]).all(|call| call.ended_at.is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn time(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    /// Of three calls made together, `ls` ended at 5 s and the first `make` at 10 s.
    #[test]
    fn a_hook_is_outdated_by_the_end_of_its_own_call_and_not_of_its_twin_or_its_neighbour() {
        let line = |at, block| json!({"timestamp": time(at), "message": {"content": [block]}}).to_string();
        let call =
            |id, command| line(0, json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}));
        let result = |id, at| line(at, json!({"type": "tool_result", "tool_use_id": id}));
        let lines =
            [call("a", "make"), call("b", "make"), call("c", "ls"), result("c", 5), result("a", 10), "{\"to".into()];
        let later = json!({"type": "tool_use", "id": "d", "name": "Bash", "input": {"command": "later"}});
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lines.join("\n")).unwrap();
        let ended = |command: &str, at| {
            let input = json!({"command": command, "timeout": 1});
            let transcript = file.path().into();
            has_ended(&Asked { tool: "Bash".into(), input, at: time(at), transcript, ..Asked::default() })
        };
        assert_eq!([ended("make", 1), ended("make", 11)], [true, false]);
        assert_eq!([ended("rewritten", 6), ended("rewritten", 11)], [false, false]);
        std::fs::write(&file, [&lines[..5], &[result("b", 12), line(20, later)]].concat().join("\n")).unwrap();
        assert!(ended("rewritten", 6));
        std::fs::write(&file, lines[..4].join("\n")).unwrap();
        assert_eq!([ended("make", 1), ended("ls", 1)], [false, true]);
    }
}
