//! What a waiting session asks for, and handing it the user's answer.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::calls::{self, Call};
use super::held::Held;
use super::{ClaudeHome, tools, transcript};
use crate::core::item::activity::{Report, Status};
use crate::core::item::request::{Answer, Request};
use crate::shell::adapters::agent::lines::modified_at;
use crate::shell::adapters::agent::{Answered, Requests};
use crate::shell::error::Result;

/// How long a hook may take to collect an answer.
const COLLECTION: Duration = Duration::from_secs(10);
/// Of a session's subagents, only so many of those that wrote last are looked at.
const SUBAGENTS: usize = 8;

impl Requests for ClaudeHome {
    fn is_asking(&self, report: &Report) -> bool {
        matches!(&report.status, Status::Waiting(what) if what.as_deref() != Some("dialog open"))
    }

    fn pending(&self, files: &Path, transcript: Option<&Path>, session_began: Timestamp) -> Vec<Request> {
        let held = answerable(files);
        if held.is_empty() {
            transcript.and_then(|file| unheld(file, session_began)).into_iter().collect()
        } else {
            held
        }
    }

    fn answer(&self, files: &Path, request: &Request, answer: &Answer) -> Result<Answered> {
        let (held, began) = (Held { files, id: request.id.clone() }, Instant::now());
        if !held.settle(Some(answer))? {
            return Ok(Answered::TooLate);
        }
        while !held.is_withdrawn() {
            if began.elapsed() > COLLECTION {
                return Ok(Answered::Uncollected);
            }
            thread::sleep(Duration::from_millis(20));
        }
        Ok(Answered::Taken)
    }
}

/// Those that a hook holds, oldest first.
fn answerable(files: &Path) -> Vec<Request> {
    let held = Held::all(files).filter_map(|held| Some((held.asked()?, held.id)));
    let mut held: Vec<_> =
        held.filter(|(asked, _)| !calls::has_ended(asked, &calls::recent(&asked.transcript))).collect();
    held.sort_by_key(|(asked, _)| asked.at);
    held.into_iter().map(|(asked, id)| request(id, asked.tool, asked.input, true)).collect()
}

/// The call that a session which no hook speaks for waits at. One that an earlier session left open does not count.
fn unheld(transcript: &Path, session_began: Timestamp) -> Option<Request> {
    let waits = |call: &Call| {
        call.ended_at.is_none()
            && call.at.as_second() >= session_began.as_second()
            && !tools::starts_a_subagent(&call.tool)
    };
    let mut files: Vec<_> = transcript::subagents(transcript).collect();
    files.sort_by_cached_key(|file| std::cmp::Reverse(modified_at(file)));
    let files = files.iter().take(SUBAGENTS).map(|file| file.as_path()).chain([transcript]);
    let call = files.filter_map(|file| calls::recent(file).into_iter().find(waits)).max_by_key(|call| call.at)?;
    Some(request(call.id, call.tool, call.input, false))
}

fn request(id: String, tool: String, input: serde_json::Value, answerable: bool) -> Request {
    Request { asks: tools::asks(&tool, &input), id, tool, input, answerable }
}
