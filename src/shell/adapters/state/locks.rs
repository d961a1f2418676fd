//! Locks that the kernel releases when their holder dies, so that no crash leaves one behind.

use std::fs::{File, TryLockError};
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{Flock, FlockType, fcntl_getlk};

use super::StateDir;
use crate::core::ids::ItemId;
use crate::shell::error::{Context, Error, Result};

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
        let path = self.locks().join(format!("item-{item}"));
        let file = open(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(ItemLock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).context(format_args!("cannot lock {}", path.display())),
        }
    }
}
