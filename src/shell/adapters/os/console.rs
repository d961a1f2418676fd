//! Standard error: everything that is not data. A closed one is no error, and other people's text cannot steer it.

use std::fmt::Display;
use std::io::{IsTerminal, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use anstyle::{AnsiColor, Style};
use crossbeam_channel::Sender;

use super::wrap;
use crate::core::text::printable;

/// Set while a thread of its own does the writing.
static BACKLOG: Mutex<Option<Sender<String>>> = Mutex::new(None);

fn backlog() -> MutexGuard<'static, Option<Sender<String>>> {
    BACKLOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From now on no caller waits for a reader that has stopped reading. Text that finds the backlog full is dropped.
pub fn write_in_background() -> Background {
    let (sender, texts) = crossbeam_channel::bounded(4096);
    *backlog() = Some(sender);
    Background(Some(thread::spawn(move || texts.iter().for_each(|text| write_now(&text)))))
}

/// When dropped, it waits until all has been written, as any program does for its reader.
pub struct Background(Option<thread::JoinHandle<()>>);

impl Drop for Background {
    fn drop(&mut self) {
        backlog().take();
        self.0.take().map(thread::JoinHandle::join);
    }
}

/// Whether the reader keeps up. Text that can wait should, so that there is always room for a warning.
pub fn keeps_up() -> bool {
    backlog().as_ref().is_none_or(|backlog| backlog.len() < 64)
}

/// Text that is already safe for a terminal.
pub fn write(text: String) {
    let backlog = backlog().clone();
    match backlog {
        _ if text.is_empty() => {}
        Some(backlog) => drop(backlog.try_send(text)),
        None => write_now(&text),
    }
}

fn write_now(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub fn say(message: impl Display) {
    write(fitted(&printable(&message.to_string())) + "\n");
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
    write(fitted(&format!("{style}{label}:{style:#} {}\n", printable(&message.to_string()))));
}

pub fn fitted(text: &str) -> String {
    wrap::fit(text, 2, wrap::columns(std::io::stderr()))
}
