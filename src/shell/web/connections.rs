//! Who gets a thread, and for how long. A connection carries one request.
//!
//! The number of connections is bounded, and a newcomer displaces the one that has kept us waiting longest. So
//! peers that send or read slowly, however many, take no place from one that does not.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use http::{Method, StatusCode};

use super::reply::{self, Reply};
use crate::shell::adapters::http::{Request, Unread, read_request};

const MOST: usize = 128;
/// Beyond it newcomers wait in the kernel's backlog. Else a burst would displace requests that are yet to be read.
const MOST_BEING_SERVED: usize = MOST / 2;
/// For the whole request, not for each read.
const TIME_TO_ASK: Duration = Duration::from_secs(10);
const TIME_TO_LISTEN: Duration = Duration::from_secs(30);
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);
const TIME_TO_FINISH: Duration = Duration::from_secs(3);

type Answer<'a> = &'a (dyn Fn(&Request) -> Reply + Sync);

#[derive(Default)]
pub struct Connections {
    /// By order of arrival.
    open: Mutex<BTreeMap<u64, Connection>>,
    changed: Condvar,
}

struct Connection {
    stream: Arc<TcpStream>,
    stage: Stage,
}

impl Connection {
    /// Whether it is we who keep it waiting, also because its thread has yet to read what it has sent.
    fn waits_for_us(&self) -> bool {
        let has_sent = || rustix::io::ioctl_fionread(&*self.stream).is_ok_and(|unread| unread > 0);
        self.stage == Stage::BeingServed || (self.stage == Stage::Idle && has_sent())
    }
}

/// In the order in which they are displaced.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Answered, or yet to ask.
    Idle,
    Listening,
    /// Never displaced: the wait is ours, and it may be in the middle of an action.
    BeingServed,
}

/// A connection's place, given up however its thread ends.
struct Admission<'a>(&'a Connections, u64);

impl Admission<'_> {
    /// False if it has been displaced.
    fn enter(&self, stage: Stage) -> bool {
        let found = self.0.open().get_mut(&self.1).map(|connection| connection.stage = stage);
        self.0.changed.notify_all();
        found.is_some()
    }
}

impl Drop for Admission<'_> {
    fn drop(&mut self) {
        self.0.open().remove(&self.1);
        self.0.changed.notify_all();
    }
}

impl Connections {
    fn open(&self) -> MutexGuard<'_, BTreeMap<u64, Connection>> {
        self.open.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn serve(&self, listener: &TcpListener, answer: Answer) {
        thread::scope(|scope| {
            for (number, stream) in (0..).zip(listener.incoming()) {
                let Ok(stream) = stream.map(Arc::new) else {
                    // Out of descriptors, most likely.
                    displace_one(&mut self.open());
                    thread::sleep(Duration::from_millis(10));
                    continue;
                };
                let admission = self.admit(number, stream.clone());
                // Without a thread the connection is dropped, which is all that can be done for it.
                let _ = thread::Builder::new().spawn_scoped(scope, move || converse(&stream, &admission, answer));
            }
        });
    }

    fn admit(&self, number: u64, stream: Arc<TcpStream>) -> Admission<'_> {
        let full = |open: &mut BTreeMap<u64, Connection>| {
            let being_served = open.values().filter(|open| open.waits_for_us()).count();
            being_served >= MOST_BEING_SERVED || (open.len() >= MOST && !displace_one(open))
        };
        let mut open = self.open();
        // Nothing signals that a thread has read half a request.
        while full(&mut open) {
            open = self.changed.wait_timeout(open, Duration::from_millis(10)).unwrap_or_else(PoisonError::into_inner).0;
        }
        open.insert(number, Connection { stream, stage: Stage::Idle });
        Admission(self, number)
    }

    /// Gives the requests under way a moment to be answered.
    pub fn finish(&self) {
        let busy = |open: &mut BTreeMap<u64, Connection>| open.values().any(|open| open.stage != Stage::Idle);
        drop(self.changed.wait_timeout_while(self.open(), TIME_TO_FINISH, busy));
    }
}

fn displace_one(open: &mut BTreeMap<u64, Connection>) -> bool {
    let waiting = open.iter().filter(|(_, connection)| !connection.waits_for_us());
    let oldest = waiting.min_by_key(|(_, connection)| connection.stage).map(|(&number, _)| number);
    // Its thread wakes from its read or write, and ends.
    oldest.and_then(|number| open.remove(&number)).map(|oldest| oldest.stream.shutdown(Shutdown::Both)).is_some()
}

fn converse(stream: &TcpStream, admission: &Admission, answer: Answer) -> io::Result<()> {
    let (reply, with_body) = match read_request(&mut Timed::new(stream, TIME_TO_ASK)) {
        Ok(request) if admission.enter(Stage::BeingServed) => (answer(&request), request.method() != Method::HEAD),
        Ok(_) | Err(Unread::Gone) => return Ok(()),
        Err(Unread::Slow) => (reply::plain(StatusCode::REQUEST_TIMEOUT, "the request took too long to arrive"), true),
        Err(Unread::Refused(status, why)) => (reply::plain(status, why), true),
    };
    admission.enter(Stage::Listening);
    reply::write(&mut Timed::new(stream, TIME_TO_LISTEN), &reply, with_body)?;
    admission.enter(Stage::Idle);
    // Closing with input unread resets the connection, and the peer would never see why it was refused.
    stream.shutdown(Shutdown::Write)?;
    io::copy(&mut Timed::new(stream, TIME_TO_LEAVE), &mut io::sink()).map(drop)
}

/// A stream with one deadline for all its reads and writes.
struct Timed<'a> {
    stream: &'a TcpStream,
    deadline: Instant,
}

impl<'a> Timed<'a> {
    fn new(stream: &'a TcpStream, allowed: Duration) -> Self {
        Self { stream, deadline: Instant::now() + allowed }
    }

    fn left(&self) -> io::Result<Duration> {
        let left = self.deadline.saturating_duration_since(Instant::now());
        if left.is_zero() { Err(ErrorKind::TimedOut.into()) } else { Ok(left) }
    }
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.stream.set_read_timeout(Some(self.left()?))?;
        self.stream.read(buffer)
    }
}

impl Write for Timed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.set_write_timeout(Some(self.left()?))?;
        self.stream.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_that_never_stops_arriving_still_runs_out_of_time() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (stream, _) = listener.accept().unwrap();
        peer.write_all(b"GET /").unwrap();
        let dribble = thread::spawn(move || {
            while peer.write_all(b"a").is_ok() {
                thread::sleep(Duration::from_millis(5));
            }
        });
        assert_eq!(read_request(&mut Timed::new(&stream, Duration::from_millis(50))).unwrap_err(), Unread::Slow);
        drop(stream);
        dribble.join().unwrap();
    }
}
