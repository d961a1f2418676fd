//! Standard error: everything that is not data. A closed one is no error, and other people's text cannot steer it.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};

use crate::core::text::printable;

pub fn say(message: impl Display) {
    let _ = writeln!(anstream::stderr(), "{}", printable(&message.to_string()));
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
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(&message.to_string()));
}
