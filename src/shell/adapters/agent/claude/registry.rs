//! Claude Code's session registry: one `<pid>.json` for each session. It is internal, so unknown values are ignored.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::Value;

use super::ClaudeHome;
use crate::core::agent::AgentKind;
use crate::core::item::activity::{Report, Status};
use crate::core::item::reconcile::Process;
use crate::shell::adapters::agent::processes::{ThisMachine, nearest};
use crate::shell::adapters::agent::{Entry, Live, Observer};
use crate::shell::adapters::os::process;

const FILE_LIMIT: u64 = 1 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Record {
    /// When its process started, in the words of its operating system.
    started: Option<String>,
    /// Which machine its pid is of. A home may be shared by several.
    domain: Option<String>,
    pub entry: Entry,
}

impl Record {
    /// False if it was left by an earlier process with the same pid, or one on another machine.
    fn belongs_to(&self, process: &Process) -> bool {
        !self.domain.as_deref().is_some_and(process::is_another_pid_domain)
            && self.started.as_ref().is_none_or(|started| process::began_at(process, started))
    }
}

impl Observer for &ClaudeHome {
    fn find(&mut self, root: &Process) -> Option<Process> {
        nearest(&ThisMachine, [root], &self.registered().ok()?).map(|live| live.process.clone())
    }

    fn entry(&mut self, process: &Process) -> Option<Entry> {
        self.record(process.pid).filter(|record| record.belongs_to(process)).map(|record| record.entry)
    }
}

impl ClaudeHome {
    /// The entries whose processes live.
    pub(super) fn registered(&self) -> io::Result<Vec<Live>> {
        let mut live = Vec::new();
        for pid in self.registered_pids()? {
            let Some(process) = process::find(pid)? else { continue };
            let record = self.record(pid);
            if record.as_ref().is_none_or(|record| record.belongs_to(&process)) {
                live.push(Live { agent: AgentKind::Claude, process, entry: record.map(|record| record.entry) });
            }
        }
        Ok(live)
    }

    /// A killed session's entry, if it is provably that process's.
    pub(super) fn left_behind(&self, process: &Process) -> Option<Entry> {
        let record = self.record(process.pid)?;
        (record.started.is_some() && record.belongs_to(process)).then_some(record.entry)
    }

    /// The pids that have an entry. A killed session leaves its entry behind, so these need not be alive.
    pub(super) fn registered_pids(&self) -> io::Result<Vec<u32>> {
        let mut pids = Vec::new();
        for file in fs::read_dir(self.registry_folder())? {
            // The directory also holds secret keys. Nothing but `<digits>.json` is ever opened.
            let name = file?.file_name();
            let stem = name.to_str().and_then(|name| name.strip_suffix(".json"));
            pids.extend(stem.and_then(|stem| stem.parse::<u32>().ok().filter(|pid| pid.to_string() == stem)));
        }
        Ok(pids)
    }

    pub(super) fn entry_file(&self, pid: u32) -> PathBuf {
        self.registry_folder().join(format!("{pid}.json"))
    }

    /// None if the entry is missing, too large or not understood.
    pub(super) fn record(&self, pid: u32) -> Option<Record> {
        let file = self.entry_file(pid);
        // Entries are rewritten in place, so one read may catch half of one.
        read(&file).or_else(|| read(&file))
    }
}

fn read(file: &Path) -> Option<Record> {
    fs::metadata(file).ok().filter(|file| file.is_file() && file.len() <= FILE_LIMIT)?;
    let mut bytes = Vec::new();
    File::open(file).ok()?.take(FILE_LIMIT).read_to_end(&mut bytes).ok()?;
    parse(&bytes)
}

fn parse(bytes: &[u8]) -> Option<Record> {
    let entry: Value = super::json::parse(bytes).ok().filter(Value::is_object)?;
    let text = |key: &str| entry[key].as_str().map(str::to_owned);
    let status = match entry["status"].as_str() {
        Some("busy") => Status::Busy,
        Some("shell") => Status::Shell,
        Some("idle") => Status::Idle,
        Some("waiting") => Status::Waiting(text("waitingFor")),
        _ => Status::Other,
    };
    let since = entry["statusUpdatedAt"].as_i64().and_then(|time| Timestamp::from_millisecond(time).ok());
    // One that is stated in a form that is not understood matches no process.
    let started = entry.get("procStart").filter(|start| !start.is_null());
    let started = started.map(|start| start.as_str().map_or_else(|| start.to_string(), str::to_owned));
    let entry = Entry {
        // It becomes a file name and an argument, so nothing but a UUID will do.
        conversation: text("sessionId").filter(|id| uuid::Uuid::try_parse(id).is_ok()),
        directory: text("cwd").map(PathBuf::from),
        inbox: text("messagingSocketPath").map(PathBuf::from),
        report: Report { status, since, prompted: entry["promptedAt"].is_number() },
    };
    Some(Record { started, domain: text("pidDomain"), entry })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    const IDLE: &str = r#"{"sessionId":"0a1b2c3d-0000-4000-8000-123456789abc","cwd":"/w","procStart":"4242","status":"idle","statusUpdatedAt":1767229200000,"promptedAt":1}"#;

    #[test]
    fn an_entry_is_read_whole_or_not_at_all() {
        let Record { started, entry, .. } = parse(IDLE.as_bytes()).unwrap();
        assert_eq!(started.as_deref(), Some("4242"));
        let since = "2026-01-01T01:00:00Z".parse().ok();
        assert_eq!(entry.report, Report { status: Status::Idle, since, prompted: true });
        assert!((0..IDLE.len()).all(|written| parse(&IDLE.as_bytes()[..written]).is_none()));
    }

    #[test]
    fn only_files_named_as_a_pid_are_entries_and_a_pipe_is_not_opened() {
        let home = tempfile::tempdir().unwrap();
        let claude = ClaudeHome { home: home.path().into(), config_dir: None };
        fs::create_dir_all(claude.registry_folder()).unwrap();
        for name in ["7.key", "07.json", "+7.json", "-1.json", "4294967296.json", "7.json.tmp", ".json"] {
            fs::write(claude.registry_folder().join(name), IDLE).unwrap();
        }
        std::process::Command::new("mkfifo").arg(claude.registry_folder().join("8.json")).status().unwrap();
        assert_eq!((claude.registered_pids().unwrap(), claude.record(8)), (vec![8], None));
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn damage_never_yields_a_path_for_an_id_or_invents_idleness(bytes in fuzz::damaged(IDLE.into())) {
            if let Some(Record { entry, .. }) = parse(&bytes) {
                assert!(entry.conversation.unwrap_or_default().bytes().all(|b| b.is_ascii_hexdigit() || b == b'-'));
                assert!(entry.report.status != Status::Idle || String::from_utf8_lossy(&bytes).contains("\"idle\""));
            }
        }
    }
}
