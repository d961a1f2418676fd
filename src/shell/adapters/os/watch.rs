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

    /// Forgets what has happened so far. From now on a change to one of these, or to a file in one, counts.
    pub fn reset(&mut self, paths: &[PathBuf]) -> io::Result<()> {
        self.processes.clear();
        while rustix::io::read(&self.files, &mut [0; 4096]).is_ok() {}
        let changes = WatchFlags::ALL_EVENTS - WatchFlags::ACCESS - WatchFlags::OPEN - WatchFlags::CLOSE;
        paths.iter().try_for_each(|path| Ok(inotify::add_watch(&self.files, path, changes).map(drop)?))
    }

    /// Its end counts too, even while it is a zombie.
    pub fn follow(&mut self, pid: u32) -> io::Result<()> {
        let pid = i32::try_from(pid).ok().and_then(Pid::from_raw).ok_or(io::ErrorKind::InvalidInput)?;
        self.processes.push(pidfd_open(pid, PidfdFlags::empty())?);
        Ok(())
    }

    /// True in doubt.
    pub fn has_changed(&self) -> bool {
        let mut watched: Vec<PollFd> =
            self.processes.iter().chain([&self.files]).map(|file| PollFd::new(file, PollFlags::IN)).collect();
        poll(&mut watched, Some(&Timespec::default())) != Ok(0)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_write_in_a_directory_counts_until_it_is_reset_and_a_read_does_not() {
        let directory = tempfile::tempdir().unwrap();
        let (paths, file) = ([directory.path().to_owned()], directory.path().join("7.json"));
        let mut watch = ChangeWatch::new().unwrap();
        for contents in ["created", "rewritten"] {
            watch.reset(&paths).unwrap();
            let _ = fs::read(&file);
            assert!(!watch.has_changed());
            fs::write(&file, contents).unwrap();
            assert!(watch.has_changed());
        }
    }

    #[test]
    fn the_end_of_a_process_counts() {
        let mut child = Command::new("sleep").arg("600").spawn().unwrap();
        let mut watch = ChangeWatch::new().unwrap();
        watch.follow(child.id()).unwrap();
        let while_alive = watch.has_changed();
        child.kill().and_then(|()| child.wait()).unwrap();
        assert_eq!((while_alive, watch.has_changed()), (false, true));
    }
}
