//! Starts a process whose identity can be stored before it runs anything.
//!
//! Were it stored afterwards, a pane that died in between would leave a worker that nobody knows to be ours, and a
//! second one could be started beside it.

use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::thread::{self, JoinHandle};

use crate::core::item::reconcile::Process;
use crate::shell::adapters::os::process;

/// Forked, and waiting. If this is dropped, or its owner dies, the program is never run.
pub struct Suspended {
    /// None if it failed before it reached the gate.
    pub process: Option<Process>,
    gate: UnixStream,
    spawning: JoinHandle<io::Result<Child>>,
}

impl Suspended {
    #[allow(unsafe_code)]
    pub fn fork(mut command: Command) -> io::Result<Self> {
        let (mut gate, mut inside) = UnixStream::pair()?;
        let outside = gate.as_raw_fd();
        // SAFETY: close, getpid, send and recv are async-signal-safe, and the closure neither allocates nor takes a
        // lock. `outside` is open at the fork, since `gate` is read from below, and only the child's copy is closed.
        unsafe {
            command.pre_exec(move || {
                rustix::io::close(outside);
                inside.write_all(&std::process::id().to_ne_bytes())?;
                inside.read_exact(&mut [0])
            })
        };
        // `spawn` returns only once the program runs.
        let spawning = thread::Builder::new().spawn(move || command.spawn())?;
        let mut pid = [0; 4];
        let process = match gate.read_exact(&mut pid) {
            Ok(()) => process::find(u32::from_ne_bytes(pid))?,
            Err(_) => None,
        };
        Ok(Self { process, gate, spawning })
    }

    pub fn release(mut self) -> io::Result<Child> {
        // If nobody is there to read it, `spawn` says why.
        let _ = self.gate.write_all(&[0]);
        self.spawning.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::shell::adapters::os::process::wait_until_gone;

    #[test]
    fn the_program_runs_as_the_announced_process_and_only_when_released() {
        let directory = tempfile::tempdir().unwrap();
        let touch = |name: &str| {
            let mut command = Command::new("touch");
            command.arg(directory.path().join(name));
            Suspended::fork(command).unwrap()
        };
        let dropped = { touch("dropped") }.process.clone().unwrap();
        assert!(wait_until_gone(&[dropped], Duration::from_secs(60)));
        assert!(!directory.path().join("dropped").exists());

        let suspended = touch("released");
        let announced = suspended.process.clone().unwrap();
        let mut child = suspended.release().unwrap();
        assert_eq!(child.id(), announced.pid);
        assert!(child.wait().unwrap().success() && directory.path().join("released").exists());
    }

    #[test]
    fn a_failure_before_the_gate_is_reported_on_release() {
        let mut command = Command::new("true");
        command.current_dir("/no/such/directory");
        let suspended = Suspended::fork(command).unwrap();
        assert_eq!(suspended.process, None);
        assert_eq!(suspended.release().unwrap_err().kind(), io::ErrorKind::NotFound);
    }
}
