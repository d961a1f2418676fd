//! Transcripts: whether a conversation can be resumed, and whether its last request met the usage limit.
//!
//! The limit is read here, and not through a hook or a status line, so the user's own stay in place.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::ClaudeHome;
use crate::core::item::activity::{Limit, Response};

/// Only bookkeeping follows a refused request, so the end of the file is enough.
const TAIL: u64 = 256 << 10;

impl ClaudeHome {
    pub fn transcript(&self, directory: &Path, conversation: &str) -> Option<PathBuf> {
        let (projects, file) = (self.directory().join("projects"), format!("{conversation}.jsonl"));
        let folder = directory.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        // Claude Code shortens a long folder name in a way of its own, so the others are searched too.
        let others = std::iter::once_with(|| fs::read_dir(&projects).into_iter().flatten().flatten()).flatten();
        let folders = std::iter::once(projects.join(folder)).chain(others.map(|folder| folder.path()));
        folders.map(|folder| folder.join(&file)).find(|file| file.is_file())
    }
}

/// None if the end of the transcript does not say.
pub fn last_response(transcript: &Path) -> Option<Response> {
    let mut file = File::open(transcript).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL))).ok()?;
    let mut tail = Vec::new();
    file.take(TAIL).read_to_end(&mut tail).ok()?;
    last_in(&tail)
}

fn last_in(tail: &[u8]) -> Option<Response> {
    tail.rsplit(|&byte| byte == b'\n').find_map(|line| response(&serde_json::from_slice(line).ok()?))
}

fn response(line: &Value) -> Option<Response> {
    if line["type"] != "assistant" || line["isSidechain"] == true {
        return None;
    }
    match line["error"].as_str() {
        Some("rate_limit") => Some(Response::Limited(Limit {
            hit_at: line["timestamp"].as_str()?.parse().ok()?,
            resets_at: line["quotaLimits"]["resetsAt"].as_i64().and_then(|time| Timestamp::from_second(time).ok()),
        })),
        // Another error, or a line that Claude Code made up itself, is no answer from the model.
        Some(_) => None,
        None => (line["message"]["model"] != "<synthetic>").then_some(Response::Answered),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    const LIMITED: &str = r#"{"type":"assistant","timestamp":"2026-01-01T00:00:00.5Z","error":"rate_limit","quotaLimits":{"resetsAt":1767229200}}"#;

    fn last(lines: &[&str]) -> Option<Response> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, lines.join("\n")).unwrap();
        last_response(file.path())
    }

    #[test]
    fn a_limit_stands_until_the_model_itself_answers() {
        let limit =
            Limit { hit_at: "2026-01-01T00:00:00.5Z".parse().unwrap(), resets_at: "2026-01-01T01:00:00Z".parse().ok() };
        let noise = [r#"{"type":"user"}"#, r#"{"type":"assistant","error":"server_error"}"#, r#"{"type":"assis"#];
        assert_eq!(last(&[&[LIMITED], &noise[..]].concat()), Some(Response::Limited(limit)));
        assert_eq!(last(&[LIMITED, r#"{"type":"assistant","message":{"model":"m"}}"#]), Some(Response::Answered));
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
            let response = last_in(&[LIMITED.as_bytes(), b"\n", &line].concat());
            match response.expect("the whole line is still there") {
                Response::Limited(limit) => assert!(limit.resets_at.is_some() || limit.until() > limit.hit_at),
                Response::Answered => assert!(!String::from_utf8_lossy(&line).contains(r#","error":"rate_limit""#)),
            }
        }

        #[test]
        fn a_line_that_is_still_being_written_changes_nothing(written in 0..LIMITED.len()) {
            let tail = format!("{{\"type\":\"assistant\"}}\n{}", &LIMITED[..written]);
            assert_eq!(last_in(tail.as_bytes()), Some(Response::Answered));
        }
    }
}
