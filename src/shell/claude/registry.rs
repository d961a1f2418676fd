//! Claude Code's session registry: one `<pid>.json` for each session. It is internal, so unknown values are ignored.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::ClaudeHome;
use crate::core::activity::{Report, Status};

const FILE_LIMIT: u64 = 1 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// When its process started, in clock ticks since boot.
    pub process_started: Option<u64>,
    pub conversation: Option<String>,
    pub directory: Option<PathBuf>,
    pub report: Report,
}

impl Entry {
    /// False if it was left by an earlier process with the same pid.
    pub fn belongs_to(&self, process_started: u64) -> bool {
        self.process_started.is_none_or(|started| started == process_started)
    }
}

impl ClaudeHome {
    /// The pids that have an entry. A killed session leaves its entry behind, so these need not be alive.
    pub fn registered_pids(&self) -> io::Result<Vec<u32>> {
        let mut pids = Vec::new();
        for file in fs::read_dir(self.registry())? {
            // The directory also holds secret keys. Nothing but `<digits>.json` is ever opened.
            let name = file?.file_name();
            let stem = name.to_str().and_then(|name| name.strip_suffix(".json"));
            pids.extend(stem.and_then(|stem| stem.parse::<u32>().ok().filter(|pid| pid.to_string() == stem)));
        }
        Ok(pids)
    }

    /// None if the entry is missing, too large or not understood.
    pub fn entry(&self, pid: u32) -> Option<Entry> {
        let file = self.registry().join(format!("{pid}.json"));
        // Entries are rewritten in place, so one read may catch half of one.
        read(&file).or_else(|| read(&file))
    }
}

fn read(file: &Path) -> Option<Entry> {
    fs::metadata(file).ok().filter(|file| file.is_file() && file.len() <= FILE_LIMIT)?;
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(FILE_LIMIT).read_to_end(&mut bytes).ok()?;
    let entry: Value = serde_json::from_slice(&bytes).ok().filter(Value::is_object)?;
    let text = |key: &str| entry[key].as_str().map(str::to_owned);
    let status = match entry["status"].as_str() {
        Some("busy") => Status::Busy,
        Some("shell") => Status::Shell,
        Some("idle") => Status::Idle,
        Some("waiting") => Status::Waiting(text("waitingFor")),
        _ => Status::Other,
    };
    let since = entry["statusUpdatedAt"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok());
    Some(Entry {
        process_started: text("procStart").and_then(|ticks| ticks.parse().ok()),
        // It becomes a file name and an argument, so nothing but a UUID will do.
        conversation: text("sessionId").filter(|id| uuid::Uuid::try_parse(id).is_ok()),
        directory: text("cwd").map(PathBuf::from),
        report: Report { status, since, prompted: entry["promptedAt"].is_number() },
    })
}
