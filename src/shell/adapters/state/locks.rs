//! Locks that the kernel releases when their holder dies, so that no crash leaves one behind.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::StateDir;
use crate::core::ids::ItemId;
use crate::shell::error::{Context, Error, Result};

const ITEM_PREFIX: &str = "item-";
const PIDS_PREFIX: &str = "pids-";

/// Held by the one daemon of a state directory.
///
/// It is a POSIX record lock, which others can ask about without taking it. Closing any descriptor of the file
/// would release it, so the daemon itself never asks.
pub struct DaemonLock(#[expect(dead_code, reason = "held until dropped")] File);

/// Held by whoever is launching an item, or removing its worktree. While it is free, nobody is.
pub struct ItemLock(File);

impl Drop for ItemLock {
    fn drop(&mut self) {
        // Closing alone would leave it held by a child that another thread has forked and not yet replaced.
        let _ = self.0.unlock();
    }
}

fn open(path: &Path) -> Result<File> {
    let file = File::options().create(true).truncate(false).read(true).write(true).open(path);
    file.context(format_args!("cannot open {}", path.display()))
}

impl StateDir {
    pub fn lock_daemon(&self) -> Result<DaemonLock> {
        let path = self.locks().join("daemon");
        let file = open(&path)?;
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(DaemonLock(file)),
            Err(Errno::AGAIN | Errno::ACCESS) => {
                let pid = self.daemon_pid().map(|pid| format!(" (pid {pid})")).unwrap_or_default();
                Err(Error::refused(format!("a daemon{pid} is already running on {}", self.root.display()))
                    .with_hint("stop it first, or ask it to look for work with `robot-army poll`"))
            }
            Err(error) => Err(error).context(format_args!("cannot lock {}", path.display())),
        }
    }

    /// The running daemon's pid, or 0 if it is in a pid namespace that we cannot see into.
    pub fn daemon_pid(&self) -> Option<u32> {
        let file = File::open(self.locks().join("daemon")).ok()?;
        let holder = fcntl_getlk(&file, &Flock::from(FlockType::WriteLock)).ok()??;
        Some(holder.pid.map_or(0, |pid| pid.as_raw_pid().unsigned_abs()))
    }

    /// None while someone else holds it. Call it in a write transaction, so that two callers never mislead each other.
    pub fn lock_item(&self, item: ItemId) -> Result<Option<ItemLock>> {
        try_lock(&self.locks().join(format!("{ITEM_PREFIX}{item}")))
    }

    /// Removes the files of the items' and the pids' locks that nobody holds. Call it in a write transaction: a process of an
    /// earlier release opens and locks a file within one, and would not notice that the file had been removed.
    pub fn sweep_locks(&self) {
        let files = fs::read_dir(self.locks()).into_iter().flatten().flatten();
        let is_passing = |name: &str| name.starts_with(ITEM_PREFIX) || name.starts_with(PIDS_PREFIX);
        for file in files.filter(|file| is_passing(&file.file_name().to_string_lossy())) {
            if let Ok(Some(_held)) = try_lock(&file.path()) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}

/// Reserves the run of pids that this one is in, among all the machines that share `locks`. None if another has it.
pub fn lock_pids(locks: &Path, pid: u32) -> Result<Option<ItemLock>> {
    /// A wrapper starts the agent a few pids later.
    const RUN: u32 = 64;
    try_lock(&locks.join(format!("{PIDS_PREFIX}{}", pid / RUN)))
}

fn try_lock(path: &Path) -> Result<Option<ItemLock>> {
    let failed = format!("cannot lock {}", path.display());
    loop {
        let file = open(path)?;
        let lock = match file.try_lock() {
            Ok(()) => ItemLock(file),
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).context(failed),
        };
        // A file that was removed between its opening and its locking excludes nobody.
        if lock.0.metadata().context(&failed)?.nlink() > 0 {
            return Ok(Some(lock));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sweep_leaves_the_locks_that_are_held_in_force() {
        let directory = tempfile::tempdir().unwrap();
        let state = StateDir::open(directory.path()).unwrap();
        let _held = (state.lock_daemon().unwrap(), state.lock_item(ItemId(1)).unwrap().unwrap());
        drop(state.lock_item(ItemId(2)).unwrap().unwrap());
        state.sweep_locks();
        let left = ["daemon", "item-1", "item-2"].map(|name| state.locks().join(name).exists());
        assert_eq!(left, [true, true, false]);
        assert_eq!([1, 2].map(|id| state.lock_item(ItemId(id)).unwrap().is_some()), [false, true]);
    }
}
