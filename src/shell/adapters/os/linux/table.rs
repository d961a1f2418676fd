//! The process table, from `/proc`.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{fs, io};

use super::boot;
use crate::core::item::reconcile::Process;
use crate::shell::adapters::os::entry::{Entry, WithEnvironments};

pub const ADVICE: &str = "check that /proc is mounted";

/// None for a zombie.
fn parse(pid: u32, line: &str) -> Result<Option<Entry>, ErrorKind> {
    let understood = || {
        // The name comes first, in brackets, and may itself hold spaces and brackets.
        let (head, rest) = line.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
        let entry = Entry {
            process: Process { pid, started: fields.get(19)?.parse().ok()?, boot: boot::ID.clone() },
            name: head.split_once('(')?.1.to_owned(),
            parent: fields[1].parse().ok()?,
            stopped: fields[0] == "T",
        };
        Some((!matches!(fields[0], "Z" | "X")).then_some(entry))
    };
    understood().ok_or(ErrorKind::InvalidData)
}

/// None if there is no such process, or only its zombie.
pub fn entry(pid: u32) -> io::Result<Option<Entry>> {
    // One read gives the whole line. `fs::read` would take six, since the file claims to be empty.
    let (mut line, me) = ([0; 2048], std::process::id());
    match fs::File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut line)) {
        Ok(length) => Ok(parse(pid, &String::from_utf8_lossy(&line[..length]))?),
        // A table that does not show this very process proves nobody absent.
        Err(error) if is_absence(&error) && pid != me => entry(me).map(|_| None),
        Err(error) => Err(error),
    }
}

fn is_absence(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(rustix::io::Errno::SRCH.raw_os_error())
}

pub fn entries() -> impl Iterator<Item = Entry> {
    let files = fs::read_dir("/proc").into_iter().flatten().flatten();
    files.filter_map(|file| entry(file.file_name().to_str()?.parse().ok()?).ok()?)
}

pub fn with_environments(wanted: impl Fn(&Entry) -> bool) -> WithEnvironments {
    let with_environment = |entry: Entry| {
        let environment = words(entry.process.pid, "environ");
        (entry, environment)
    };
    entries().filter(wanted).map(with_environment).collect()
}

/// Empty if the file cannot be read, as another user's cannot.
fn words(pid: u32, file: &str) -> Vec<OsString> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).unwrap_or_default();
    bytes.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

pub fn arguments(pid: u32) -> Vec<OsString> {
    words(pid, "cmdline")
}

pub fn working_directory(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/cwd")).ok()
}

/// Where we can see what is `/` to that process.
pub fn root(pid: u32) -> PathBuf {
    format!("/proc/{pid}/root").into()
}

pub fn written_files(pid: u32) -> Vec<PathBuf> {
    let links = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten().map(|link| link.path());
    // A link's own permissions are those with which its file was opened.
    let written = links.filter(|link| link.symlink_metadata().is_ok_and(|link| !link.permissions().readonly()));
    written.filter_map(|link| fs::read_link(link).ok()).collect()
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

pub fn began_at_tick(process: &Process, tick: u64) -> bool {
    process.started == tick
}

/// In seconds since 1970.
pub fn start_time(process: &Process) -> Option<u64> {
    boot::time()?.checked_add(process.started / boot::ticks_per_second())
}

/// The tick at which it began.
pub fn start_tick(process: &Process) -> Option<u64> {
    Some(process.started)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    #[test]
    fn a_process_that_an_earlier_release_stored_is_recognised() {
        let (pid, read) = (std::process::id(), |file: &str| fs::read_to_string(file).unwrap());
        let tick = read("/proc/self/stat").split(' ').nth(21).unwrap().to_owned();
        let boot = read("/proc/sys/kernel/random/boot_id");
        let stored = format!(r#"{{"pid":{pid},"started":{tick},"boot":"{}"}}"#, boot.trim());
        assert_eq!(entry(pid).unwrap().unwrap().process, serde_json::from_str(&stored).unwrap());
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn no_name_changes_what_is_read(name in fuzz::made_of(&[")", "(", " ", "Z", "1", "\n", ") Z "], 15), started: u64) {
            let line = format!("7 ({name}) S 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {started} 0\n");
            let entry = parse(7, &line).unwrap().unwrap();
            assert_eq!((entry.parent, entry.process.started), (3, started));
        }

        #[test]
        fn a_line_without_all_its_fields_is_not_understood(line in fuzz::made_of(&[")", " 1", " S", " -1", " "], 19)) {
            assert!(parse(7, &line).is_err());
        }
    }
}
