//! JSON that is safe to print.

use std::io::{self, BufWriter, Write};

use serde::Serialize;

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

/// A long document is never held whole, and its reader gets the start while the rest is made.
pub fn write(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(32 << 10, TerminalSafe(out));
    serde_json::to_writer(&mut out, value)?;
    out.flush()
}

pub fn text(value: &impl Serialize) -> String {
    let mut bytes = Vec::new();
    write(&mut bytes, value).expect("every key and path is text");
    String::from_utf8(bytes).expect("JSON is text")
}

/// JSON lets DEL, the C1 controls and the bidi marks stand, and terminals and browsers obey them. Escaped, they mean the
/// same. They occur only inside strings, so whole stretches of a document are checked at once.
struct TerminalSafe<W>(W);

impl<W: Write> Write for TerminalSafe<W> {
    /// Neither `serde_json` nor a buffer ends a write within a character.
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        let mut written = 0;
        if !json.is_ascii() || json.contains(&0x7f) {
            let text = str::from_utf8(json).map_err(io::Error::other)?;
            for (at, c) in text.char_indices().filter(|&(_, c)| steers_a_terminal(c)) {
                self.0.write_all(&json[written..at])?;
                write!(self.0, "\\u{:04x}", u32::from(c))?;
                written = at + c.len_utf8();
            }
        }
        self.0.write_all(&json[written..]).map(|()| json.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_steers_a_terminal_is_escaped_wherever_the_buffer_ends() {
        assert_eq!(text(&"\u{7f}é\u{9b}\n漢\u{202e}"), r#""\u007fé\u009b\n漢\u202e""#);
        let titles: Vec<String> = (0..400).chain([20_000]).map(|length| "漢\u{202e}a".repeat(length)).collect();
        let json = text(&titles);
        assert!(!json.contains(steers_a_terminal));
        assert_eq!(serde_json::from_str::<Vec<String>>(&json).unwrap(), titles);
    }
}
