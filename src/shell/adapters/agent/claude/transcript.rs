//! Transcripts: whether a conversation can be resumed, how its last request went, what it last said, and whether a
//! message arrived.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::ClaudeHome;
use crate::core::feedback::message::Trace;
use crate::core::item::activity::{ErrorKind, Limit, Response, Responses, TurnError};
use crate::shell::adapters::agent::lines;
use crate::shell::adapters::agent::tail::{RECENT, TAIL, lines_from_end};

impl ClaudeHome {
    pub(super) fn find_transcript(&self, directory: &Path, conversation: &str) -> Option<PathBuf> {
        let (projects, file) = (self.directory().join("projects"), format!("{conversation}.jsonl"));
        let folder = directory.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        // Claude Code shortens a long folder name in a way of its own, so the others are searched too.
        let others = std::iter::once_with(|| fs::read_dir(&projects).into_iter().flatten().flatten()).flatten();
        let folders = std::iter::once(projects.join(folder)).chain(others.map(|folder| folder.path()));
        folders.map(|folder| folder.join(&file)).find(|file| file.is_file())
    }
}

/// What the end of the transcript says.
pub fn responses(transcript: &Path) -> Responses {
    responses_among(lines_from_end(transcript, TAIL))
}

fn responses_among(newest_first: impl Iterator<Item = Vec<u8>>) -> Responses {
    let mut found = Responses::default();
    for line in newest_first.filter_map(|line| parse(&line)).filter(is_response) {
        let at = line["timestamp"].as_str().and_then(|time| time.parse().ok());
        let name = line["error"].as_str().or((line["isApiErrorMessage"] == true).then_some("unknown"));
        match (name, at) {
            (None, _) => found.last = Some(Response::Answered(at)),
            (Some("rate_limit"), Some(hit_at)) => {
                let resets_at =
                    line["quotaLimits"]["resetsAt"].as_i64().and_then(|time| Timestamp::from_second(time).ok());
                found.last = Some(Response::Limited(Limit { hit_at, resets_at }));
            }
            (Some(name), Some(at)) if found.error.is_none() => {
                found.error = Some(TurnError { at, kind: kind_of(name), name: name.chars().take(60).collect() });
            }
            (Some(_), _) => {}
        }
        if found.last.is_some() {
            break;
        }
    }
    found
}

fn kind_of(error: &str) -> ErrorKind {
    match error {
        "authentication_failed" | "oauth_org_not_allowed" => ErrorKind::SignedOut,
        "server_error" | "overloaded" | "max_output_tokens" | "unknown" => ErrorKind::Passing,
        _ => ErrorKind::Lasting,
    }
}

fn parse(line: &[u8]) -> Option<Value> {
    super::json::parse(line).ok().filter(|line| line["isSidechain"] != true)
}

/// An answer or an error. Any other line that Claude Code made up itself is neither.
fn is_response(line: &Value) -> bool {
    line["type"] == "assistant"
        && (line["error"].is_string() || line["isApiErrorMessage"] == true || line["message"]["model"] != "<synthetic>")
}

/// The last thing that the session itself said in words.
pub fn last_message(transcript: &Path) -> Option<String> {
    lines_from_end(transcript, RECENT).filter_map(|line| parse(&line)).filter(is_response).find_map(|line| {
        let content = &line["message"]["content"];
        let blocks = content.as_array().into_iter().flatten().filter(|block| block["type"] == "text");
        let texts: Vec<_> = blocks.filter_map(|block| block["text"].as_str()).chain(content.as_str()).collect();
        Some(texts.join("\n\n").trim().to_owned()).filter(|text| !text.is_empty())
    })
}

pub fn trace(transcript: &Path, offset: u64, marker: &str) -> Trace {
    // A line of the type `queue-operation` holds the text too, and means only that it is queued.
    let is_prompt = |line: &[u8]| {
        parse(line).is_some_and(|line| line["type"] == "user" || line["attachment"]["type"] == "queued_command")
    };
    lines::trace(transcript, offset, marker, is_prompt, |line| parse(line).is_some_and(|line| is_response(&line)))
}

/// The transcripts of the session's subagents.
pub(super) fn subagents(transcript: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = fs::read_dir(transcript.with_extension("").join("subagents")).into_iter().flatten().flatten();
    files.map(|file| file.path()).filter(|file| file.extension().is_some_and(|kind| kind == "jsonl"))
}

pub(super) fn of_subagent(transcript: &Path, id: &str) -> PathBuf {
    transcript.with_extension("").join(format!("subagents/agent-{id}.jsonl"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    const LIMITED: &str = r#"{"type":"assistant","timestamp":"2026-01-01T00:00:00.5Z","error":"rate_limit","quotaLimits":{"resetsAt":1767229200}}"#;

    fn responses_in(tail: &[u8]) -> Responses {
        responses_among(tail.rsplit(|&byte| byte == b'\n').map(<[u8]>::to_vec))
    }

    fn last(lines: &[&str]) -> Option<Response> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, lines.join("\n")).unwrap();
        responses(file.path()).last
    }

    #[test]
    fn a_limit_stands_until_the_model_itself_answers() {
        let limit =
            Limit { hit_at: "2026-01-01T00:00:00.5Z".parse().unwrap(), resets_at: "2026-01-01T01:00:00Z".parse().ok() };
        let noise = [r#"{"type":"user"}"#, r#"{"type":"assistant","error":"server_error"}"#, r#"{"type":"assis"#];
        assert_eq!(last(&[&[LIMITED], &noise[..]].concat()), Some(Response::Limited(limit)));
        assert_eq!(last(&[LIMITED, r#"{"type":"assistant","message":{"model":"m"}}"#]), Some(Response::Answered(None)));
    }

    #[test]
    fn an_error_stands_until_the_model_answers() {
        let error = |name| format!(r#"{{"type":"assistant","timestamp":"2026-01-01T00:00:00Z","error":"{name}"}}"#);
        let kind = |lines: &[&str]| responses_in(lines.join("\n").as_bytes()).error.map(|error| error.kind);
        let (answer, refused) = (r#"{"type":"assistant"}"#, error("authentication_failed"));
        assert_eq!(kind(&[answer, &error("server_error"), &refused]), Some(ErrorKind::SignedOut));
        assert_eq!(kind(&[&error("server_error"), r#"{"type":"user"}"#]), Some(ErrorKind::Passing));
        assert_eq!(kind(&[&error("billing_error")]), Some(ErrorKind::Lasting));
        assert_eq!(kind(&[&refused, answer]), None);
    }

    #[test]
    fn a_message_has_arrived_once_it_is_a_prompt_and_is_answered_by_a_later_response() {
        let (file, answer) = (tempfile::NamedTempFile::new().unwrap(), r#"{"type":"assistant"}"#);
        let traced = |lines: &[&str], offset| {
            fs::write(&file, lines.join("\n")).unwrap();
            trace(file.path(), offset, "m4rk")
        };
        let (queued, prompt) =
            (r#"{"type":"queue-operation","content":"m4rk"}"#, r#"{"type":"user","message":"m4rk"}"#);
        let mid_turn = r#"{"type":"attachment","attachment":{"type":"queued_command","prompt":"m4rk"}}"#;
        assert_eq!(traced(&[queued, answer], 0), Trace::Absent);
        assert_eq!(traced(&[answer, queued, prompt], 0), Trace::Seen);
        assert_eq!(traced(&[mid_turn, answer], 0), Trace::Answered);
        assert_eq!(traced(&[prompt, answer], prompt.len() as u64), Trace::Absent);
    }

    #[test]
    fn the_last_message_is_the_sessions_own_last_words_and_costs_no_more_in_a_huge_file() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines = [
            "",
            r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Earlier."}]}}"#,
            r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Pushing.\n"},{"type":"new"}]}}"#,
            r#"{"type":"assistant","message":{"content":[{"type":"tool_use","name":"Bash"}]}}"#,
            r#"{"type":"assistant","isSidechain":true,"message":{"content":[{"type":"text","text":"A subagent."}]}}"#,
            r#"{"type":"assistant","message":{"model":"<synthetic>","content":[{"type":"text","text":"Made up."}]}}"#,
            r#"{"type":"user","message":{"content":"The user."}}"#,
            r#"{"type":"assistant","message":{"content":[{"type":"text","text":"Tor"#,
        ];
        // A terabyte of nothing comes first, which nobody could read.
        std::os::unix::fs::FileExt::write_all_at(file.as_file(), lines.join("\n").as_bytes(), 1 << 40).unwrap();
        assert_eq!(last_message(file.path()).as_deref(), Some("Pushing."));
        file.as_file().set_len(1 << 40).unwrap();
        assert_eq!(last_message(file.path()), None);
    }

    #[test]
    fn an_issue_that_quotes_a_limit_is_not_one() {
        assert_eq!(last(&[&serde_json::json!({"type": "user", "message": LIMITED}).to_string()]), None);
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn a_damaged_line_never_lifts_a_limit_that_it_still_states(line in fuzz::damaged(LIMITED.into())) {
            proptest::prop_assume!(!line.contains(&b'\n'));
            let response = responses_in(&[LIMITED.as_bytes(), b"\n", &line].concat()).last;
            match response.expect("the whole line is still there") {
                Response::Limited(limit) => assert!(limit.resets_at.is_some() || limit.until() > limit.hit_at),
                Response::Answered(_) => assert!(!String::from_utf8_lossy(&line).contains(r#","error":"rate_limit""#)),
            }
        }

        #[test]
        fn a_line_that_is_still_being_written_changes_nothing(written in 0..LIMITED.len()) {
            let tail = format!("{{\"type\":\"assistant\"}}\n{}", &LIMITED[..written]);
            assert_eq!(responses_in(tail.as_bytes()).last, Some(Response::Answered(None)));
        }
    }
}
