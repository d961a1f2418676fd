//! Reads the pull requests and remarks of work under way, beside the listings, so that neither waits for the other.

mod read;
mod store;
mod watched;

use std::sync::{Mutex, PoisonError};
use std::thread;

use self::watched::Watched;
pub use self::watched::awaits_proof;
use super::poll::Readers;
use crate::shell::adapters::forge::Forge;
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// The items of one probe. The forge may time out on twice as many.
const BATCH: usize = 25;
/// Leaves the listings three connections, however long GraphQL hangs.
const THREADS: usize = 4;

/// Reads every followed item once. It stores what it learns as it goes, and calls `stored` each time.
pub fn round(
    app: App,
    forge: &Forge,
    in_force: &InForce,
    readers: &Readers,
    stored: &(impl Fn() + Sync),
) -> Result<()> {
    if in_force.level.rehearses() {
        return Ok(());
    }
    let mut all = app.store.write(|tx| watched::load(tx, &app))?;
    let (line, waiting) = crossbeam_channel::unbounded::<Vec<Watched>>();
    while !all.is_empty() {
        let _ = line.send(all.drain(..all.len().min(BATCH)).collect());
    }
    let database = &Mutex::new(app.store);
    let keep = |learned: Vec<read::Learned>| {
        let database = database.lock().unwrap_or_else(PoisonError::into_inner);
        database.write(|tx| learned.iter().try_for_each(|learned| store::store(tx, learned))).map(|()| stored())
    };
    let work =
        || waiting.try_iter().try_for_each(|batch| readers.within(false, || read::read(forge, in_force, batch, keep)));
    thread::scope(|scope| {
        let threads: Vec<_> = (0..waiting.len().min(THREADS)).map(|_| scope.spawn(work)).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
