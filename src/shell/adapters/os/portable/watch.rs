//! Changes are found by looking again: at the size and times of each file, and at each process.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{fs, io};

use super::table;
use crate::core::item::reconcile::Process;

/// A file's inode, its size and the time of its last change.
type Stamp = (u64, u64, i64, i64);

#[derive(Default)]
pub struct ChangeWatch {
    paths: Vec<PathBuf>,
    stamps: Vec<Stamp>,
    processes: Vec<Process>,
}

impl ChangeWatch {
    pub fn new() -> io::Result<Self> {
        Ok(Self::default())
    }

    pub fn reset(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        *self = Self { paths: paths.into(), ..Self::default() };
        self.stamps().map(|stamps| self.stamps = stamps)
    }

    pub fn follow(&mut self, pid: u32) -> io::Result<()> {
        self.processes.push(table::entry(pid)?.ok_or(io::ErrorKind::NotFound)?.process);
        Ok(())
    }

    pub fn has_changed(&self) -> bool {
        let lives = |process: &Process| matches!(table::entry(process.pid), Ok(Some(now)) if now.process == *process);
        !(self.stamps().is_ok_and(|now| now == self.stamps) && self.processes.iter().all(lives))
    }

    fn stamps(&self) -> io::Result<Vec<Stamp>> {
        let mut files = Vec::new();
        for path in &self.paths {
            let found = fs::metadata(path)?;
            if found.is_dir() {
                files.extend(fs::read_dir(path)?.map(|file| file?.metadata()).collect::<io::Result<Vec<_>>>()?);
            }
            files.push(found);
        }
        Ok(files.iter().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec())).collect())
    }
}
