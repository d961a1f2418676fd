//! The machine's processes.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{fs, io, mem, ptr, thread};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rustix::process::{Pid, Signal, getuid, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::entry::Entry;
pub use super::system::boot::pid_domain;
use super::system::{program, table};
use crate::core::item::reconcile::{Life, Process};

/// What to do when the table cannot be read.
pub const ADVICE: &str = table::ADVICE;
/// How `ps -o lstart` prints a start.
const PS_DATE: &str = "%a %b %e %H:%M:%S %Y";

/// Whether this process is set to ignore the signal.
#[allow(unsafe_code)]
pub fn ignores(signal: i32) -> bool {
    // SAFETY: all zeroes are a valid `sigaction`, and without a new action the call only writes the present one there.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether the table can be believed at all.
pub fn readable() -> io::Result<()> {
    table::entry(std::process::id()).map(drop)
}

/// The live process that has this pid now.
pub fn find(pid: u32) -> io::Result<Option<Process>> {
    Ok(table::entry(pid)?.map(|entry| entry.process))
}

/// Whether `stated` is this process's start, in clock ticks since boot or as `ps -o lstart` prints it in UTC.
///
/// Those are what a registry holds on Linux and on macOS. Anything else is no process's start. It need not be alive.
pub fn began_at(process: &Process, stated: &str) -> bool {
    let second = || {
        let time = TimeZone::UTC.to_timestamp(DateTime::strptime(PS_DATE, stated.trim()).ok()?).ok()?;
        u64::try_from(time.as_second()).ok()
    };
    match stated.parse() {
        Ok(tick) => table::began_at_tick(process, tick),
        Err(_) => second().is_some_and(|second| table::start_time(process) == Some(second)),
    }
}

/// Whether a registry's name for a machine's pids is surely not ours. A form that is not understood may be.
pub fn is_another_pid_domain(stated: &str) -> bool {
    static OWN: LazyLock<Option<String>> = LazyLock::new(pid_domain);
    (stated.starts_with("linux:") || stated == "darwin") && OWN.as_ref().is_some_and(|own| own != stated)
}

/// Its start, as a registry would state it: by the tick where that is known, and otherwise by the date.
pub fn stated_start(process: &Process) -> Option<String> {
    let date = || Timestamp::from_second(table::start_time(process)?.try_into().ok()?).ok();
    table::start_tick(process).map(|tick| tick.to_string()).or_else(|| Some(date()?.strftime(PS_DATE).to_string()))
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
    let line = std::iter::successors(Some(pid), |&pid| Some(table::entry(pid).ok()??.parent));
    line.take(256).position(|pid| pid == process.pid).filter(|_| life(process) == Life::Alive)
}

/// Whether a signal has stopped it. A debugger's stop does not count.
pub fn is_stopped(process: &Process) -> bool {
    matches!(table::entry(process.pid), Ok(Some(now)) if now.stopped && now.process.started == process.started)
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
    table::working_directory(process.pid)
}

pub fn arguments(process: &Process) -> Vec<OsString> {
    table::arguments(process.pid)
}

/// The regular files that it holds open for writing, by their real paths. The portable code runs a program for this, and waits.
pub fn written_files(process: &Process) -> Vec<PathBuf> {
    let mut files = table::written_files(process.pid);
    let is_same = life(process) == Life::Alive;
    files.retain(|file| is_same && file.is_absolute() && file.is_file());
    files
}

/// Whether it has a live child, or an orphan that stands for one.
pub fn has_children(process: &Process) -> bool {
    table::entries().any(|entry| entry.parent == process.pid)
}

/// False if the path means another directory to that process, as it does in a container.
pub fn sees_same_directory(process: &Process, directory: &Path) -> bool {
    let identity = |path: &OsStr| fs::metadata(path).ok().map(|found| (found.dev(), found.ino()));
    let mut theirs = table::root(process.pid).into_os_string();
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
    fn new((Entry { process, name, parent, .. }, environment): (Entry, Vec<OsString>)) -> Self {
        Self { process, parent, name, environment }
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
    let is_later = |Entry { process, .. }: &Entry| process.boot == first.boot && process.started >= first.started;
    table::with_environments(is_later).into_iter().map(Listed::new)
}

/// Every user's processes whose name and parent are as wanted.
pub fn matching(wanted: impl Fn(&str, u32) -> bool) -> impl Iterator<Item = Process> {
    table::entries().filter(move |entry| wanted(&entry.name, entry.parent)).map(|entry| entry.process)
}

/// The processes that were started with `name=value` in their environment.
pub fn marked(name: &str, value: &str) -> Vec<Process> {
    let bears = |one: &Listed| one.process.pid != std::process::id() && one.variable(name) == Some(value.as_ref());
    table::with_environments(|_| true).into_iter().map(Listed::new).filter(bears).map(|one| one.process).collect()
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
    // Linux keeps 15 bytes of a name.
    let forms = |name: &str| [name.bytes().take(15).collect::<Vec<u8>>(), name.into()];
    let program = program.strip_suffix(".exe").unwrap_or(program);
    let names = [forms(program), forms(&format!("{program}.exe"))].concat();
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

/// Call it at the start of a process that may need `own_program` much later.
pub fn hold_own_program() {
    program::hold();
}

/// A path that runs this very program, even after an upgrade has replaced its file.
pub fn own_program() -> io::Result<PathBuf> {
    program::path()
}

/// The path by which this program was installed. Unlike `own_program` it outlasts this process, and follows upgrades.
pub fn installed_program() -> io::Result<PathBuf> {
    let path = std::env::current_exe()?;
    Ok(path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), PathBuf::from))
}

/// From now on, orphans among this process's descendants stay in its tree.
///
/// The portable code loses those that leave its terminal session, and collects the exit of none.
pub fn adopt_orphans() -> io::Result<()> {
    table::adopt_orphans()
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    fn me() -> Process {
        find(std::process::id()).unwrap().unwrap()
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
        assert_eq!(distance(&me(), process.pid), Some(1));
        assert!(end(&[process], Duration::from_secs(20)), "unreaped, it is a zombie");
        assert_eq!(std::os::unix::process::ExitStatusExt::signal(&child.wait().unwrap()), Some(15));
    }

    #[test]
    fn a_start_is_understood_as_ps_prints_it_and_as_it_is_stated_here() {
        let mut ps = Command::new("ps");
        ps.args(["-o", "lstart=", "-p", &me().pid.to_string()]).env("LC_ALL", "C").env("TZ", "UTC");
        let printed = String::from_utf8(ps.output().unwrap().stdout).unwrap();
        let later = Process { started: me().started + 1000, ..me() };
        for stated in [printed, stated_start(&me()).unwrap()] {
            assert!(began_at(&me(), &stated) && !began_at(&later, &stated), "{stated}");
        }
    }

    #[test]
    fn a_day_of_one_digit_is_padded_with_a_space() {
        let starts = (0..32).flat_map(|day| [day * 86_400, day * 8_640_000]);
        let dated = starts.map(|started| Process { started, ..me() }).map(|process| {
            let second = table::start_time(&process).unwrap().cast_signed();
            (Timestamp::from_second(second).unwrap().strftime(PS_DATE).to_string(), process)
        });
        let padded: Vec<_> = dated.filter(|(date, _)| date.contains("  ")).collect();
        assert!(!padded.is_empty() && padded.iter().all(|(date, process)| began_at(process, date)));
        let sample = DateTime::strptime(PS_DATE, "Sun Sep  6 08:51:47 2026").unwrap();
        assert_eq!(sample.to_string(), "2026-09-06T08:51:47");
    }

    #[test]
    fn a_start_that_is_not_understood_is_nobodys() {
        for stated in ["", " ", "-1", "1.5", "yesterday", "2026-09-06T08:51:47Z", "So Sep  6 08:51:47 2026"] {
            assert!(!began_at(&me(), stated) && !began_at(&Process { started: 0, ..me() }, stated), "{stated}");
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn both_twins_know_a_start_in_clock_ticks() {
        use crate::shell::adapters::os::{linux, portable};

        let exact = linux::table::entry(me().pid).unwrap().unwrap().process;
        let rounded = portable::table::entry(me().pid).unwrap().unwrap().process;
        assert!(began_at(&me(), &exact.started.to_string()) && !began_at(&me(), &(exact.started + 1000).to_string()));
        assert!(portable::table::began_at_tick(&rounded, exact.started));
        assert_eq!(portable::table::start_time(&rounded), linux::table::start_time(&exact));
    }

    #[test]
    fn only_the_files_that_a_process_writes_are_listed_whatever_their_names() {
        let directory = tempfile::tempdir().unwrap();
        let file = directory.path().canonicalize().unwrap().join("Zoë's \\x41 ^A\tlog\n.jsonl");
        let mut sleep = Command::new("sleep");
        let read = fs::File::open(std::env::current_exe().unwrap()).unwrap();
        sleep.arg("600").stdin(read).stderr(fs::File::create(&file).unwrap()).current_dir(directory.path());
        let mut child = sleep.stdout(Stdio::piped()).spawn().unwrap();
        let process = find(child.id()).unwrap().unwrap();
        let held = written_files(&process);
        let by_an_earlier_process = written_files(&Process { started: process.started - 1, ..process });
        child.kill().and_then(|()| child.wait()).unwrap();
        assert!(held.contains(&file) && held.iter().all(|file| file.is_file()), "{held:?}");
        assert!(!held.contains(&std::env::current_exe().unwrap()), "{held:?}");
        assert!(by_an_earlier_process.is_empty());
    }

    #[test]
    fn an_ignored_signal_is_told_from_one_that_is_not() {
        // Rust's runtime ignores SIGPIPE.
        assert!(ignores(libc::SIGPIPE) && !ignores(libc::SIGKILL));
    }
}
