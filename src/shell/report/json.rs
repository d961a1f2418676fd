//! JSON that is safe to print.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::core::text::steers_a_terminal;

/// A report's fields, with the schema's version.
#[derive(Serialize)]
pub struct Document<'a, R> {
    schema: u32,
    #[serde(flatten)]
    report: &'a R,
}

impl<'a, R: Serialize> Document<'a, R> {
    pub fn of(report: &'a R) -> Self {
        Self { schema: 1, report }
    }
}

pub fn write(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, TerminalSafe))?)
}

pub fn text(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, value).expect("every key and path is text");
    String::from_utf8(bytes).expect("JSON is text")
}

/// JSON lets DEL, the C1 controls and the bidi marks stand, and terminals and browsers obey them. Escaped, they mean the same.
struct TerminalSafe;

impl Formatter for TerminalSafe {
    fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, fragment: &str) -> io::Result<()> {
        if fragment.bytes().fold(0, u8::max) < 0x7f {
            return out.write_all(fragment.as_bytes());
        }
        fragment.chars().try_for_each(|c| match steers_a_terminal(c) {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    }
}
