//! How other processes wake the daemon. Waking it carries no facts: those are in the database.

use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;

use super::StateDir;
use crate::shell::error::{Context, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Wake {
    /// Something changed; look again.
    Look = b'l',
    Poll = b'p',
}

impl StateDir {
    fn wake_socket(&self) -> PathBuf {
        self.sockets.join("daemon.sock")
    }

    /// Never waits. Says whether a daemon was there to take it.
    pub fn wake(&self, wake: Wake) -> bool {
        let send = |socket: UnixDatagram| {
            socket.set_nonblocking(true)?;
            socket.send_to(&[wake as u8], self.wake_socket())
        };
        UnixDatagram::unbound().and_then(send).is_ok()
    }

    /// Only for the holder of the daemon's lock, since it takes the socket over.
    pub fn wakes(&self) -> Result<impl Iterator<Item = Wake> + Send + use<>> {
        let path = self.wake_socket();
        let _ = std::fs::remove_file(&path);
        let socket = UnixDatagram::bind(&path).context(format_args!("cannot listen on {}", path.display()))?;
        Ok(std::iter::repeat_with(move || {
            let mut byte = [0];
            // A failed read, as when a signal interrupts it, costs one needless look.
            let _ = socket.recv(&mut byte);
            if byte == [Wake::Poll as u8] { Wake::Poll } else { Wake::Look }
        }))
    }
}
