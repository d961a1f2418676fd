//! Says for one system call whether any of some files has changed, or any of some processes has ended.

use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::process::{Pid, PidfdFlags, pidfd_open};

pub struct ChangeWatch {
    files: OwnedFd,
    processes: Vec<OwnedFd>,
}

impl ChangeWatch {
    pub fn new() -> io::Result<Self> {
        Ok(Self { files: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?, processes: Vec::new() })
    }

    pub fn reset(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        self.processes.clear();
        while rustix::io::read(&self.files, &mut [0; 4096]).is_ok() {}
        let changes = WatchFlags::ALL_EVENTS - WatchFlags::ACCESS - WatchFlags::OPEN - WatchFlags::CLOSE;
        paths.iter().try_for_each(|path| Ok(inotify::add_watch(&self.files, path, changes).map(drop)?))
    }

    pub fn follow(&mut self, pid: u32) -> io::Result<()> {
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        self.processes.push(pidfd_open(pid, PidfdFlags::empty())?);
        Ok(())
    }

    pub fn has_changed(&self) -> bool {
        let mut watched: Vec<PollFd> =
            self.processes.iter().chain([&self.files]).map(|file| PollFd::new(file, PollFlags::IN)).collect();
        poll(&mut watched, Some(&Timespec::default())) != Ok(0)
    }
}
