//! Standard error: everything that is not data. A closed one is no error, and other people's text cannot steer it.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anstyle::{AnsiColor, Style};
use crossbeam_channel::Sender;

use crate::core::text::printable;

/// Set while a thread of its own does the writing.
static BACKLOG: Mutex<Option<Sender<Entry>>> = Mutex::new(None);

fn backlog() -> MutexGuard<'static, Option<Sender<Entry>>> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}

enum Entry {
    Text(String),
    /// Answered once all before it is written.
    Flush(Sender<()>),
}

/// When dropped, gives what is still unwritten a moment to get out.
pub struct Background(Sender<Entry>);

/// From now on no caller waits for a reader that has stopped reading. Text that finds the backlog full is dropped.
pub fn write_in_background() -> Background {
    let (sender, entries) = crossbeam_channel::bounded(256);
    thread::spawn(move || {
        for entry in entries {
            match entry {
                Entry::Text(text) => drop(anstream::stderr().write_all(text.as_bytes())),
                Entry::Flush(done) => drop(done),
            }
        }
    });
    Background(backlog().insert(sender).clone())
}

impl Drop for Background {
    fn drop(&mut self) {
        let ((done, flushed), deadline) = (crossbeam_channel::bounded(0), Instant::now() + Duration::from_secs(1));
        let _ = self.0.send_deadline(Entry::Flush(done), deadline);
        let _ = flushed.recv_deadline(deadline);
        *backlog() = None;
    }
}

pub fn has_room() -> bool {
    backlog().as_ref().is_none_or(|backlog| !backlog.is_full())
}

/// Text that is already safe for a terminal.
pub fn write(text: String) {
    let backlog = backlog().clone();
    match backlog {
        _ if text.is_empty() => {}
        Some(backlog) => drop(backlog.try_send(Entry::Text(text))),
        None => drop(anstream::stderr().write_all(text.as_bytes())),
    }
}

pub fn say(message: impl Display) {
    write(printable(&message.to_string()) + "\n");
}

/// Says what a long command is doing, but only to a person.
pub fn progress(message: impl Display) {
    if std::io::stderr().is_terminal() {
        say(format_args!("{message}…"));
    }
}

pub fn warn(message: impl Display) {
    labelled("warning", AnsiColor::Yellow.on_default(), message);
}

pub fn labelled(label: &str, style: Style, message: impl Display) {
    let style = style.bold();
    write(format!("{style}{label}:{style:#} {}\n", printable(&message.to_string())));
}
