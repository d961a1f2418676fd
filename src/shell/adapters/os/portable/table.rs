//! The process table, from sysinfo. A start is in whole seconds.
//!
//! No process can adopt orphans here. But an orphan stays in its terminal session, whose leader then stands for its
//! parent, and every pane is such a leader.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::boot;
pub use super::lsof::written_files;
use crate::core::item::reconcile::Process;
use crate::shell::adapters::os::entry::{Entry, WithEnvironments};

pub const ADVICE: &str = "check that `ps` can list processes here";

/// One look. Each is a new one, since sysinfo on macOS does not read all of a known process again.
struct Look {
    system: System,
    /// What sysinfo has added to each start.
    boot_time: u64,
}

impl Look {
    fn at(pid: Option<u32>, wanted: ProcessRefreshKind) -> io::Result<Self> {
        let me = Pid::from_u32(std::process::id());
        let pids = pid.map(|pid| [Pid::from_u32(pid), me]);
        let which = pids.as_ref().map_or(ProcessesToUpdate::All, |pids| ProcessesToUpdate::Some(pids));
        let before = boot::time();
        let mut system = System::new().map_err(io::Error::other)?;
        // If the clock was set in between, nothing says which time of boot sysinfo has taken.
        let boot_time = before.filter(|_| boot::time() == before);
        system.refresh_processes_specifics(which, true, wanted.without_tasks());
        // A table that cannot be read comes back empty, not as an error.
        match boot_time.filter(|&boot| system.process(me).is_some_and(|me| me.start_time() >= boot)) {
            Some(boot_time) => Ok(Self { system, boot_time }),
            None => Err(io::Error::other("it lacks this process")),
        }
    }

    fn entry(&self, found: &sysinfo::Process) -> Option<Entry> {
        let (pid, started) = (found.pid().as_u32(), found.start_time().saturating_sub(self.boot_time));
        (!matches!(found.status(), ProcessStatus::Zombie | ProcessStatus::Dead)).then(|| Entry {
            process: Process { pid, started, boot: boot::ID.clone() },
            name: found.name().to_string_lossy().into_owned(),
            parent: guardian(pid, found.parent().map_or(0, Pid::as_u32)),
            stopped: found.status() == ProcessStatus::Stop,
        })
    }
}

/// Its parent, or the leader of its terminal session if the parent is outside that.
fn guardian(pid: u32, parent: u32) -> u32 {
    // rustix cannot represent the session 0, which init and the kernel's threads may have.
    #[allow(unsafe_code)]
    // SAFETY: getsid takes any number, and touches no memory.
    let session = |pid: u32| u32::try_from(unsafe { libc::getsid(pid.cast_signed()) }).ok();
    match session(pid) {
        // A parent that has ended a moment ago has no session, and has left an orphan too.
        Some(leader @ 1..) if leader != pid && parent != 0 && session(parent) != Some(leader) => leader,
        _ => parent,
    }
}

/// None if there is no such process, or only its zombie.
pub fn entry(pid: u32) -> io::Result<Option<Entry>> {
    let Some(target) = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw) else { return Ok(None) };
    if rustix::process::test_kill_process(target) == Err(Errno::SRCH) {
        return Ok(None);
    }
    // sysinfo leaves out a process that it fails to read, as for want of a descriptor. So absence is seen thrice.
    for _ in 0..3 {
        let look = Look::at(Some(pid), ProcessRefreshKind::nothing())?;
        if let Some(found) = look.system.process(Pid::from_u32(pid)) {
            return Ok(look.entry(found));
        }
    }
    Ok(None)
}

fn all(wanted: ProcessRefreshKind) -> WithEnvironments {
    let Ok(look) = Look::at(None, wanted) else { return Vec::new() };
    look.system.processes().values().filter_map(|found| Some((look.entry(found)?, found.environ().into()))).collect()
}

pub fn entries() -> impl Iterator<Item = Entry> {
    all(ProcessRefreshKind::nothing()).into_iter().map(|(entry, _)| entry)
}

pub fn with_environments(wanted: impl Fn(&Entry) -> bool) -> WithEnvironments {
    let all = all(ProcessRefreshKind::nothing().with_environ(UpdateKind::Always));
    all.into_iter().filter(|(entry, _)| wanted(entry)).collect()
}

fn detail<T>(pid: u32, wanted: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    read(Look::at(Some(pid), wanted).ok()?.system.process(Pid::from_u32(pid))?)
}

pub fn arguments(pid: u32) -> Vec<OsString> {
    let wanted = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    detail(pid, wanted, |found| Some(found.cmd().into())).unwrap_or_default()
}

pub fn working_directory(pid: u32) -> Option<PathBuf> {
    detail(pid, ProcessRefreshKind::nothing().with_cwd(UpdateKind::Always), |found| found.cwd().map(Path::to_owned))
}

/// Where we can see what is `/` to that process. macOS names one only after a `chroot`.
pub fn root(pid: u32) -> PathBuf {
    let wanted = ProcessRefreshKind::nothing().with_root(UpdateKind::Always);
    detail(pid, wanted, |found| found.root().map(Path::to_owned)).unwrap_or_else(|| "/".into())
}

pub fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

pub fn began_at_tick(process: &Process, tick: u64) -> bool {
    tick.checked_div(boot::ticks_per_second()) == Some(process.started)
}

/// In seconds since 1970.
pub fn start_time(process: &Process) -> Option<u64> {
    boot::time()?.checked_add(process.started)
}

/// Only the second is known.
pub fn start_tick(_: &Process) -> Option<u64> {
    None
}
