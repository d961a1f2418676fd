//! What a waiting session asks for, and handing it the user's answer.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::calls::{self, Call};
use super::held::{Asked, Held};
use super::{ClaudeHome, tools, transcript};
use crate::core::item::activity::{Report, Status};
use crate::core::item::request::{Answer, Request};
use crate::shell::adapters::agent::lines::modified_at;
use crate::shell::adapters::agent::{Answered, Requests};
use crate::shell::error::Result;

/// How long a hook may take to collect an answer, and its session to act on that.
const COLLECTION: Duration = Duration::from_secs(10);
/// How long a dialog may take to appear once its hook has ended.
const DIALOG_LAG: SignedDuration = SignedDuration::from_secs(2);
/// Of a session's subagents, only so many of those that wrote last are looked at.
const SUBAGENTS: usize = 8;
/// By then the hook of a subagent's request has let go, unless it is keeping that request for the user.
const SETTLING: SignedDuration = SignedDuration::from_secs(2);
/// What a session waits for while it has no dialog to show for it.
const KEPT: &str = "a subagent asks for permission";

impl Requests for ClaudeHome {
    fn report(&self, files: &Path, stated: &Report) -> Report {
        if self.is_asking(stated) {
            return stated.clone();
        }
        let is_kept = |asked: &Asked| Timestamp::now().duration_since(asked.at) > SETTLING && !calls::has_ended(asked);
        let kept = Held::all(files).filter_map(|held| of_a_subagent(&held)).filter(is_kept);
        match kept.map(|asked| asked.at).min() {
            None => stated.clone(),
            since => Report { status: Status::Waiting(Some(KEPT.into())), since, ..*stated },
        }
    }

    fn is_asking(&self, report: &Report) -> bool {
        matches!(&report.status, Status::Waiting(what) if what.as_deref() != Some("dialog open"))
    }

    fn pending(&self, files: &Path, report: &Report, transcript: Option<&Path>, began: Timestamp) -> Vec<Request> {
        if matches!(&report.status, Status::Waiting(Some(what)) if what == KEPT) {
            return open(files, of_a_subagent, true);
        }
        // A dialog that a hook made way for was part of an earlier wait, unless this one had begun by then.
        let is_of_this_wait = |asked: &Asked| {
            asked.left_at.zip(report.since).is_none_or(|(left, since)| since.duration_since(left) < DIALOG_LAG)
        };
        let mut found = open(files, |held| held.asked(), true);
        found.extend(open(files, |held| held.left().filter(is_of_this_wait), false));
        if found.is_empty() { transcript.and_then(|file| unheld(file, began)).into_iter().collect() } else { found }
    }

    fn answer(&self, files: &Path, request: &Request, answer: &Answer) -> Result<Answered> {
        let held = Held { files, id: request.id.clone() };
        let Some(asked) = held.asked() else { return Ok(Answered::TooLate) };
        let open: Vec<_> = calls::meant_by(&asked).into_iter().filter(|call| call.ended_at.is_none()).collect();
        if !held.settle(Some(answer))? {
            return Ok(Answered::TooLate);
        }
        if soon(|| held.is_withdrawn().then_some(())).is_none() {
            return Ok(Answered::Uncollected);
        }
        // With no call in the transcript, there is nothing to check a denial against.
        if !matches!(answer, Answer::Deny(_)) || open.is_empty() {
            return Ok(Answered::Taken);
        }
        Ok(soon(|| outcome_of_denial(&asked.transcript, &open)).unwrap_or(Answered::Ignored))
    }
}

fn of_a_subagent(held: &Held) -> Option<Asked> {
    held.asked().filter(|asked| asked.by_a_subagent)
}

fn soon<T>(look: impl Fn() -> Option<T>) -> Option<T> {
    let began = Instant::now();
    loop {
        let (is_late, found) = (began.elapsed() > COLLECTION, look());
        if found.is_some() || is_late {
            return found;
        }
        thread::sleep(Duration::from_millis(50));
    }
}

/// Claude Code drops the verdict on a call that was approved elsewhere, and writes the result of a denied one at once.
/// None while one of the calls that were `meant` has no result.
fn outcome_of_denial(transcript: &Path, meant: &[Call]) -> Option<Answered> {
    let mut calls = calls::recent(transcript);
    calls.retain(|call| meant.iter().any(|one| one.id == call.id));
    if calls.iter().any(|call| call.was_denied) {
        return Some(Answered::Taken);
    }
    calls.iter().all(|call| call.ended_at.is_some()).then_some(Answered::Ignored)
}

/// Of what hooks were asked, that which `read` gives and whose call has not ended, oldest first.
fn open(files: &Path, read: impl Fn(&Held) -> Option<Asked>, answerable: bool) -> Vec<Request> {
    let all = Held::all(files).filter_map(|held| Some((read(&held)?, held.id)));
    let mut open: Vec<_> = all.filter(|(asked, _)| !calls::has_ended(asked)).collect();
    open.sort_by_key(|(asked, _)| asked.at);
    open.into_iter().map(|(asked, id)| request(id, asked.tool, asked.input, answerable)).collect()
}

/// The call that a session which no hook speaks for waits at. A call that runs looks just like one that waits, so it is
/// known only while no other is open. One that an earlier session left open does not count.
fn unheld(transcript: &Path, session_began: Timestamp) -> Option<Request> {
    let waits = |call: &Call| {
        call.ended_at.is_none()
            && call.at.as_second() >= session_began.as_second()
            && !tools::starts_a_subagent(&call.tool)
    };
    let mut files: Vec<_> = transcript::subagents(transcript).collect();
    files.sort_by_cached_key(|file| std::cmp::Reverse(modified_at(file)));
    let files = files.iter().take(SUBAGENTS).map(|file| file.as_path()).chain([transcript]);
    let mut open = files.flat_map(calls::recent).filter(waits);
    let call = open.next().filter(|_| open.next().is_none())?;
    Some(request(call.id, call.tool, call.input, false))
}

fn request(id: String, tool: String, input: serde_json::Value, answerable: bool) -> Request {
    Request { asks: tools::asks(&tool, &input), id, tool, input, answerable }
}
