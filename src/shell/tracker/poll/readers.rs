//! How many repositories are read at once, in all rounds together. Those that hang cannot take every connection.

use crossbeam_channel::{Receiver, Sender, bounded};

/// One fewer than the client's connections, so that a launch finds one free however many listings hang.
const READERS: usize = 7;
/// Of those, the most that go to repositories whose last poll timed out.
const READERS_OF_HUNG: usize = 4;

/// Clones share their places.
#[derive(Clone)]
pub struct Readers {
    all: Semaphore,
    hung: Semaphore,
}

/// A place is taken by sending, which waits while the channel is full.
#[derive(Clone)]
struct Semaphore(Sender<()>, Receiver<()>);

struct Permit<'a>(&'a Semaphore);

impl Semaphore {
    fn new(count: usize) -> Self {
        let (take, free) = bounded(count);
        Self(take, free)
    }

    fn take(&self) -> Permit<'_> {
        let _ = self.0.send(());
        Permit(self)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let _ = self.0.1.recv();
    }
}

impl Default for Readers {
    fn default() -> Self {
        Self { all: Semaphore::new(READERS), hung: Semaphore::new(READERS_OF_HUNG) }
    }
}

impl Readers {
    pub fn width(hung: bool) -> usize {
        if hung { READERS_OF_HUNG } else { READERS }
    }

    /// Waits for a place, and reads in it.
    pub fn within<T>(&self, hung: bool, read: impl FnOnce() -> T) -> T {
        let _places = (hung.then(|| self.hung.take()), self.all.take());
        read()
    }
}
