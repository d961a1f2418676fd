//! The part of a GitHub Actions log that says why the job failed. However long the log, little of it is in memory.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use jiff::Timestamp;

use super::GitHub;
use crate::core::ids::RepoName;
use crate::core::text::printable;
use crate::shell::adapters::forge::ApiError;

const LONGEST_END: usize = 16 << 10;
/// Roomy, since colours and time stamps may be most of it.
const KEPT: usize = 16 * LONGEST_END;
const ERROR: &str = "##[error]";

impl GitHub {
    pub(super) fn job_log(&self, repo: &RepoName, job: i64) -> Result<String, ApiError> {
        let url = self.repo_url(repo, &["actions", "jobs", &job.to_string(), "logs"])?;
        self.download(&url, |log| end_of(log, |text| self.redact(text)))
    }
}

/// Up to the last error, since what follows is the runner's cleanup.
pub(super) fn end_of(log: impl Read, redact: impl Fn(&str) -> String) -> io::Result<String> {
    let (mut log, mut piece) = (BufReader::new(log), Vec::new());
    let (mut to_error, mut since) = (VecDeque::new(), VecDeque::new());
    let (mut starts_line, mut in_error) = (true, false);
    while log.by_ref().take(KEPT as u64).read_until(b'\n', &mut piece)? > 0 {
        if starts_line {
            in_error = String::from_utf8_lossy(&piece[..piece.len().min(64)]).contains(ERROR);
        }
        starts_line = piece.ends_with(b"\n");
        since.extend(&piece);
        piece.clear();
        if in_error {
            to_error.append(&mut since);
        }
        for kept in [&mut to_error, &mut since] {
            kept.drain(..kept.len().saturating_sub(KEPT));
        }
    }
    let raw = Vec::from(if to_error.is_empty() { since } else { to_error });
    let text = redact(&String::from_utf8_lossy(&raw).lines().map(plain).collect::<Vec<_>>().join("\n"));
    let text = text.trim_end();
    let start = (text.len().saturating_sub(LONGEST_END)..).find(|&at| text.is_char_boundary(at)).unwrap_or_default();
    // From the start of a line, unless that would give up most of it.
    let whole_lines = text[start..].split_once('\n').filter(|(part, _)| start > 0 && part.len() < LONGEST_END / 16);
    Ok(whole_lines.map_or(&text[start..], |(_, rest)| rest).to_owned())
}

fn plain(line: &str) -> String {
    let line = line.trim_start_matches('\u{feff}');
    let stamped = line.split_once(' ').filter(|(stamp, _)| stamp.parse::<Timestamp>().is_ok());
    printable(&anstream::adapter::strip_str(stamped.map_or(line, |(_, rest)| rest)).to_string())
}
