//! Standard output, which carries data and answers and nothing else, and the questions that a command asks.

use std::io::{self, BufRead, ErrorKind, IsTerminal, Write};

use anstyle::AnsiColor;
use serde::Serialize;

use super::args::Global;
use crate::core::text::printable;
use crate::shell::adapters::os::{console, wrap};
use crate::shell::error::{Context, Error, Kind, Result};
use crate::shell::report::Report;
use crate::shell::report::json::{self, Document};
use crate::shell::report::text::Text;

/// Whether anyone is still reading. A closed pipe is not an error.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    There,
    Gone,
}

fn write(out: impl Write, text: &str) -> Result<Reader> {
    write_with(out, |out| out.write_all(text.as_bytes()))
}

fn write_with<W: Write>(mut out: W, contents: impl FnOnce(&mut W) -> io::Result<()>) -> Result<Reader> {
    match contents(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(Reader::Gone),
        written => written.map(|()| Reader::There).context("cannot write to standard output"),
    }
}

/// Exactly as given.
pub fn print(text: &str) -> Result<Reader> {
    write(io::stdout().lock(), text)
}

/// On one line.
pub fn print_json(value: &impl Serialize) -> Result<Reader> {
    write_with(io::stdout().lock(), |out| json::write(&mut *out, value).and_then(|()| writeln!(out)))
}

/// On standard error, with its hint.
pub fn complain(error: &Error) {
    let label = match error.kind {
        Kind::Refused => "refused",
        Kind::Failed | Kind::Unusable | Kind::Usage | Kind::Unhealthy => "error",
    };
    console::labelled(label, AnsiColor::Red.on_default(), &error.message);
    if let Some(hint) = &error.hint {
        console::labelled("hint", AnsiColor::Cyan.on_default(), hint);
    }
}

impl Global {
    pub fn render(&self, report: &impl Report, whole: bool) -> String {
        if self.json {
            report.json() + "\n"
        } else {
            self.coloured(Text::within(wrap::columns(io::stdout()), report, whole))
        }
    }

    /// Colour stays only on a terminal, and not under `NO_COLOR`.
    pub fn coloured(&self, text: String) -> String {
        match anstream::AutoStream::choice(&io::stdout()) {
            anstream::ColorChoice::Never => anstream::adapter::strip_str(&text).to_string(),
            _ => text,
        }
    }

    pub fn show(&self, report: &impl Report) -> Result<()> {
        self.show_list(report, true)
    }

    pub fn show_list(&self, report: &impl Report, whole: bool) -> Result<()> {
        if self.json { print_json(&Document::of(report)) } else { print(&self.render(report, whole)) }.map(drop)
    }

    /// Text that is itself the data. As JSON it stands under `key`.
    pub fn show_text(&self, key: &str, text: &str) -> Result<()> {
        if self.json { self.show_fields(serde_json::json!({key: text})) } else { print(text).map(drop) }
    }

    /// A JSON document with no text form.
    pub fn show_fields(&self, fields: serde_json::Value) -> Result<()> {
        self.show(&Fields(fields))
    }

    /// What an operation did.
    pub fn done(&self, message: Result<String>) -> Result<()> {
        let message = message?;
        if self.json {
            return self.show_text("message", &message);
        }
        print(&(wrap::fit(&printable(&message), 2, wrap::columns(io::stdout())) + "\n")).map(drop)
    }

    /// Refuses now if there will be nobody to ask.
    pub fn require_someone_to_ask(&self, question: &str) -> Result<()> {
        if self.yes || io::stdin().is_terminal() {
            return Ok(());
        }
        Err(Error::refused(format!("there is no terminal on which to ask: {question}"))
            .with_hint("pass --yes to agree"))
    }

    /// A script is not asked, and counts as agreeing.
    pub fn ask_a_person(&self, question: &str) -> Result<()> {
        if io::stdin().is_terminal() && io::stderr().is_terminal() { self.confirm(question) } else { Ok(()) }
    }

    pub fn confirm(&self, question: &str) -> Result<()> {
        self.require_someone_to_ask(question)?;
        if self.yes {
            return Ok(());
        }
        write(io::stderr(), &format!("{} ", console::fitted(&format!("{} [y/N]", printable(question)))))?;
        let mut answer = String::new();
        io::stdin().lock().read_line(&mut answer).context("cannot read the answer")?;
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Error::refused("not confirmed, so nothing was done")),
        }
    }
}

#[derive(Serialize)]
struct Fields(serde_json::Value);

impl Report for Fields {
    fn text(&self, _: &mut Text) {}
}
