//! How other processes wake the daemon. Waking it carries no facts: those are in the database and the configuration.

use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::StateDir;
use crate::shell::error::{Context, Error, Kind, Result};

/// The most that every system's datagrams hold.
const LONGEST: usize = 2048;
const RELOAD: u8 = b'r';
/// The first byte of the answer to a reload. After any other comes why it was not done.
const RELOADED: u8 = 0;
/// Longer than the daemon may wait for a token and for its database.
const RELOAD_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Wake {
    /// Something changed; look again.
    Look = b'l',
    Poll = b'p',
}

/// What the daemon's socket receives.
pub enum Call {
    Wake(Wake),
    Reload(ReloadRequest),
}

/// Someone has agreed to a reload, and waits for it.
pub struct ReloadRequest {
    /// Of the file that they were shown.
    pub fingerprint: String,
    asker: SocketAddr,
}

impl ReloadRequest {
    /// Never waits.
    pub fn answer(self, outcome: &Result<()>) {
        let mut answer = match outcome {
            Ok(()) => vec![RELOADED],
            Err(error) => [&[error.kind.exit_code()], error.to_string().as_bytes()].concat(),
        };
        answer.truncate(LONGEST);
        let _ = hasty_socket().and_then(|socket| socket.send_to_addr(&answer, &self.asker));
    }
}

fn hasty_socket() -> std::io::Result<UnixDatagram> {
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true).map(|()| socket)
}

impl StateDir {
    fn wake_socket(&self) -> PathBuf {
        self.sockets.join("daemon.sock")
    }

    /// Never waits. Says whether a daemon was there to take it.
    pub fn wake(&self, wake: Wake) -> bool {
        hasty_socket().and_then(|socket| socket.send_to(&[wake as u8], self.wake_socket())).is_ok()
    }

    /// Returns once the daemon works by its file, which it does only if the file still has this fingerprint.
    pub fn ask_to_reload(&self, fingerprint: &str) -> Result<()> {
        let ask = || {
            let own =
                tempfile::Builder::new().prefix("reload-").make_in(&self.sockets, |path| UnixDatagram::bind(path))?;
            own.as_file().set_write_timeout(Some(RELOAD_DEADLINE))?;
            own.as_file().set_read_timeout(Some(Duration::from_millis(250)))?;
            own.as_file().send_to(&[&[RELOAD], fingerprint.as_bytes()].concat(), self.wake_socket())?;
            std::io::Result::Ok(own)
        };
        let own = ask().context("cannot reach the daemon")?;
        let (deadline, mut answer) = (Instant::now() + RELOAD_DEADLINE, [0; LONGEST]);
        while Instant::now() < deadline {
            match own.as_file().recv(&mut answer).map(|length| &answer[..length]) {
                Ok([RELOADED]) => return Ok(()),
                Ok([code, why @ ..]) => {
                    let why = format!("the daemon keeps its settings: {}", String::from_utf8_lossy(why));
                    return Err(Error::new(Kind::of_exit_code(*code), why));
                }
                _ if self.daemon_pid().is_none() => return Err(Error::failed("the daemon stopped before it answered")),
                _ => {}
            }
        }
        Err(Error::failed("the daemon has not answered, and may still reload").with_hint("see `robot-army status`"))
    }

    /// Only for the holder of the daemon's lock, since it takes the socket over.
    pub fn calls(&self) -> Result<impl Iterator<Item = Call> + Send + use<>> {
        let path = self.wake_socket();
        let _ = std::fs::remove_file(&path);
        let socket = UnixDatagram::bind(&path).context(format_args!("cannot listen on {}", path.display()))?;
        Ok(std::iter::repeat_with(move || {
            let mut call = [0; LONGEST];
            match socket.recv_from(&mut call).map(|(length, asker)| (&call[..length], asker)) {
                Ok(([RELOAD, fingerprint @ ..], asker)) => {
                    Call::Reload(ReloadRequest { fingerprint: String::from_utf8_lossy(fingerprint).into(), asker })
                }
                Ok((&[byte], _)) if byte == Wake::Poll as u8 => Call::Wake(Wake::Poll),
                // A failed read, as when a signal interrupts it, costs one needless look.
                _ => Call::Wake(Wake::Look),
            }
        }))
    }
}
