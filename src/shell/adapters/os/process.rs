//! The process table. Everything that reads `/proc` is here.

use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use rustix::process::{Pid, Signal, getuid, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::core::item::reconcile::{Life, Process};

static BOOT: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned());

/// Whether this process is set to ignore the signal.
pub fn ignores(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

struct Stat {
    name: String,
    zombie: bool,
    stopped: bool,
    parent: u32,
    started: u64,
}

fn parse_stat(line: &str) -> Option<Stat> {
    // The name comes first, in brackets, and may itself hold spaces and brackets.
    let (head, rest) = line.rsplit_once(')')?;
    let fields: Vec<&str> = rest.split_ascii_whitespace().collect();
    Some(Stat {
        name: head.split_once('(')?.1.to_owned(),
        stopped: *fields.first()? == "T",
        zombie: matches!(*fields.first()?, "Z" | "X"),
        parent: fields.get(1)?.parse().ok()?,
        started: fields.get(19)?.parse().ok()?,
    })
}

/// None if there is no such process, or only its zombie.
fn stat(pid: u32) -> io::Result<Option<Stat>> {
    // One read gives the whole line. `fs::read` would take six, since the file claims to be empty.
    let mut line = [0; 2048];
    match fs::File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut line)) {
        Ok(length) => {
            let stat = parse_stat(&String::from_utf8_lossy(&line[..length])).ok_or(ErrorKind::InvalidData)?;
            Ok(Some(stat).filter(|stat| !stat.zombie))
        }
        // A table that does not show this very process proves nobody absent.
        Err(error) if is_absence(&error) && pid != std::process::id() => readable().map(|()| None),
        Err(error) => Err(error),
    }
}

fn is_absence(error: &io::Error) -> bool {
    error.kind() == ErrorKind::NotFound || error.raw_os_error() == Some(rustix::io::Errno::SRCH.raw_os_error())
}

/// Whether the table can be believed at all.
pub fn readable() -> io::Result<()> {
    stat(std::process::id()).map(drop)
}

/// The live process that has this pid now.
pub fn find(pid: u32) -> io::Result<Option<Process>> {
    Ok(stat(pid)?.map(|stat| Process { pid, started: stat.started, boot: BOOT.clone() }))
}

pub fn life(process: &Process) -> Life {
    match find(process.pid) {
        Ok(Some(now)) if now == *process => Life::Alive,
        // Without a boot id on both sides, a match could be another boot's and a mismatch means nothing.
        Ok(Some(now)) if now.started == process.started && (now.boot.is_empty() || process.boot.is_empty()) => {
            Life::Unknown
        }
        Ok(_) => Life::Dead,
        Err(_) => Life::Unknown,
    }
}

/// How many generations `pid` is below the process; 0 for the process itself.
pub fn distance(process: &Process, pid: u32) -> Option<usize> {
    let line = std::iter::successors(Some(pid), |&pid| Some(stat(pid).ok()??.parent));
    line.take(256).position(|pid| pid == process.pid).filter(|_| life(process) == Life::Alive)
}

/// Whether a signal has stopped it. A debugger's stop does not count.
pub fn is_stopped(process: &Process) -> bool {
    matches!(stat(process.pid), Ok(Some(stat)) if stat.stopped && stat.started == process.started)
}

/// Sends nothing if the pid has come to mean another process.
pub fn signal(process: &Process, signal: Signal) {
    let pid = i32::try_from(process.pid).ok().and_then(Pid::from_raw);
    if let Some(pid) = pid.filter(|_| life(process) == Life::Alive) {
        // It may have ended since; whoever cares looks again.
        let _ = kill_process(pid, signal);
    }
}

pub fn working_directory(process: &Process) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{}/cwd", process.pid)).ok()
}

fn all() -> impl Iterator<Item = (Process, Stat)> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = stat(pid).ok()??;
        Some((Process { pid, started: stat.started, boot: BOOT.clone() }, stat))
    })
}

/// Empty if the file cannot be read, as another user's cannot.
fn words(process: &Process, file: &str) -> Vec<OsString> {
    let bytes = fs::read(format!("/proc/{}/{file}", process.pid)).unwrap_or_default();
    bytes.split(|&byte| byte == 0).map(|word| OsStr::from_bytes(word).to_owned()).collect()
}

pub fn arguments(process: &Process) -> Vec<OsString> {
    words(process, "cmdline")
}

/// False if the path means another directory to that process, as it does in a container.
pub fn sees_same_directory(process: &Process, directory: &Path) -> bool {
    let identity = |path: &OsStr| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let mut theirs = OsString::from(format!("/proc/{}/root", process.pid));
    theirs.push(directory);
    identity(&theirs).is_some_and(|theirs| identity(directory.as_os_str()) == Some(theirs))
}

/// A live process, with what it was started with.
pub struct Listed {
    pub process: Process,
    pub parent: u32,
    pub name: String,
    environment: Vec<OsString>,
}

impl Listed {
    fn new((process, Stat { name, parent, .. }): (Process, Stat)) -> Self {
        Self { environment: words(&process, "environ"), process, parent, name }
    }

    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        let mut variables = self.environment.iter().map(|variable| variable.as_bytes());
        variables.find_map(|variable| variable.strip_prefix(name.as_bytes())?.strip_prefix(b"=")).map(OsStr::from_bytes)
    }

    pub fn is_login_shell(&self) -> bool {
        arguments(&self.process).first().is_some_and(|name| name.as_bytes().starts_with(b"-"))
    }
}

/// Those of the same boot as `first` that are no older than it.
pub fn started_since(first: &Process) -> impl Iterator<Item = Listed> {
    all().filter(|(process, _)| process.boot == first.boot && process.started >= first.started).map(Listed::new)
}

/// Every user's processes that have just this name.
pub fn with_name(name: &str) -> impl Iterator<Item = Process> {
    all().filter(move |(_, stat)| stat.name == name).map(|(process, _)| process)
}

/// The processes that were started with `name=value` in their environment.
pub fn marked(name: &str, value: &str) -> Vec<Process> {
    let bears = |one: &Listed| one.process.pid != std::process::id() && one.variable(name) == Some(value.as_ref());
    all().map(Listed::new).filter(bears).map(|one| one.process).collect()
}

/// Waits until all of them are gone, and says whether they are.
pub fn wait_until_gone(processes: &[Process], limit: Duration) -> bool {
    let deadline = Instant::now() + limit;
    while processes.iter().any(|process| life(process) != Life::Dead) {
        if Instant::now() >= deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

/// SIGTERM, then SIGKILL for those that outlast `grace`. Says whether all are gone.
pub fn end(processes: &[Process], grace: Duration) -> bool {
    [(Signal::TERM, grace), (Signal::KILL, Duration::from_secs(2))].into_iter().any(|(signal, limit)| {
        for process in processes {
            self::signal(process, signal);
            // A stopped process acts on SIGTERM only once it runs again.
            self::signal(process, Signal::CONT);
        }
        wait_until_gone(processes, limit)
    })
}

/// This user's live processes that bear a program's name, with or without `.exe`.
pub fn named(program: &str) -> io::Result<Vec<Process>> {
    // The kernel keeps 15 bytes of a name.
    let cut = |name: &str| name.bytes().take(15).collect::<Vec<u8>>();
    let program = program.strip_suffix(".exe").unwrap_or(program);
    let names = [cut(program), cut(&format!("{program}.exe"))];
    let mut system = System::new().map_err(io::Error::other)?;
    let wanted = ProcessRefreshKind::nothing().without_tasks().with_user(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, wanted);
    // A table that cannot be read comes back empty, not as an error.
    system
        .process(sysinfo::Pid::from_u32(std::process::id()))
        .ok_or_else(|| io::Error::other("it lacks this process"))?;
    (system.processes().values())
        .filter(|process| process.status() != ProcessStatus::Zombie)
        .filter(|process| process.user_id().is_some_and(|user| **user == getuid().as_raw()))
        .filter(|process| names.iter().any(|name| name == process.name().as_encoded_bytes()))
        .filter_map(|process| find(process.pid().as_u32()).transpose())
        .collect()
}

/// A path that runs this very program, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(if path.exists() { path } else { format!("/proc/{}/exe", std::process::id()).into() })
}

/// The path by which this program was installed. Unlike `own_program` it outlasts this process, and follows upgrades.
pub fn installed_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

/// From now on, orphans among this process's descendants become its children, and so stay in its tree.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;
    use crate::shell::tests::fuzz;

    #[test]
    fn a_name_with_brackets_does_not_shift_the_fields() {
        let stat = parse_stat("7 (a) Z (b) S 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 4242 0").unwrap();
        assert_eq!((stat.zombie, stat.parent, stat.started), (false, 3, 4242));
    }

    #[test]
    fn a_reused_pid_another_boot_and_a_zombie_are_dead_and_get_no_signal() {
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let process = find(child.id()).unwrap().unwrap();
        let earlier = Process { started: process.started - 1, ..process.clone() };
        let rebooted = Process { boot: "another".into(), ..process.clone() };
        for stale in [earlier, rebooted] {
            assert_eq!(life(&stale), Life::Dead);
            signal(&stale, Signal::KILL);
        }
        let me = find(std::process::id()).unwrap().unwrap();
        assert_eq!(distance(&me, process.pid), Some(1));
        assert!(end(&[process], Duration::from_secs(20)), "unreaped, it is a zombie");
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()), Some(15));
    }

    proptest::proptest! {
        #![proptest_config(fuzz::seeded())]

        #[test]
        fn no_name_changes_what_is_read(name in fuzz::made_of(&[")", "(", " ", "Z", "1", "\n", ") Z "], 15), started: u64) {
            let stat = parse_stat(&format!("7 ({name}) S 3 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {started} 0\n")).unwrap();
            assert_eq!((stat.zombie, stat.parent, stat.started), (false, 3, started));
        }

        #[test]
        fn a_line_without_all_its_fields_is_not_understood(line in fuzz::made_of(&[")", " 1", " S", " -1", " "], 19)) {
            assert!(parse_stat(&line).is_none());
        }
    }
}
