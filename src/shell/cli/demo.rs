//! How the demo's narration is printed: line by line as text, or at its end as one JSON document.

use std::io::{self, IsTerminal};
use std::path::Path;

use anstyle::{AnsiColor, Style};

use super::args::Global;
use super::output::{Reader, print};
use crate::shell::adapters::os::subprocess::shell_word;
use crate::shell::adapters::os::{console, wrap};
use crate::shell::demo::{self, Audience, Line};
use crate::shell::error::Result;

const HEADING: Style = AnsiColor::Cyan.on_default().bold();
const BOLD: Style = Style::new().bold();

const WHAT_NEXT: &str = "Next: `robot-army demo --keep` leaves this running, with the web view, for you to try.\n\
                         When you are ready, run `robot-army init` in a clone of your own.";

struct Printer<'a> {
    global: &'a Global,
    /// What the JSON document will hold.
    heard: Vec<Line>,
}

pub fn run(global: &Global, keep: bool) -> Result<()> {
    demo::run(keep, &mut Printer { global, heard: Vec::new() })
}

impl Audience for Printer<'_> {
    fn hear(&mut self, line: Line) -> Result<bool> {
        if !self.global.json {
            return Ok(print(&self.global.coloured(text(&line)))? == Reader::There);
        }
        let kept = match line {
            Line::Kept { .. } => Some(line),
            Line::End => None,
            Line::Chapter { .. } | Line::Say { .. } | Line::Command { .. } => {
                if let Line::Chapter { title } = &line {
                    console::progress(title);
                }
                self.heard.push(line);
                return Ok(true);
            }
        };
        let document = serde_json::json!({"schema": 1, "story": self.heard, "kept": kept});
        Ok(print(&format!("{document:#}\n"))? == Reader::There)
    }

    fn sees_colour(&self) -> bool {
        !self.global.json && anstream::AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never
    }

    fn is_watching(&self) -> bool {
        !self.global.json && io::stdout().is_terminal()
    }
}

fn text(line: &Line) -> String {
    let columns = wrap::columns(io::stdout());
    match line {
        Line::Chapter { title } => format!("{HEADING}== {title} =={HEADING:#}\n\n"),
        Line::Say { text } => format!("{}\n\n", paragraph(text, columns)),
        Line::Command { command, output } => {
            let output: String =
                output.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect();
            format!("    {BOLD}$ {command}{BOLD:#}\n{}\n", wrap::fit(&output, 2, columns))
        }
        Line::Kept { program, config, web } => {
            let on_path = which::which("robot-army").ok().and_then(|found| found.canonicalize().ok());
            let name = if on_path.as_ref() == Some(program) { Path::new("robot-army") } else { program };
            let command = format!("{} --config {}", shell_word(name), shell_word(config));
            format!(
                "The web view is at\n\n    {BOLD}{web}{BOLD:#}\n\n\
                 In another terminal, `--config` points any command at the demo, `serve` too:\n\n    \
                 {command} status --watch\n    {command} why\n    {command} attach ID\n    {command} allow ID\n\n\
                 Work keeps arriving and merging. Ctrl-C ends the demo and removes it.\n"
            )
        }
        Line::End => paragraph(WHAT_NEXT, columns) + "\n",
    }
}

/// It keeps its own line breaks if they fit.
fn paragraph(text: &str, columns: usize) -> String {
    let fits = text.lines().all(|line| wrap::width(line) <= columns);
    if fits { text.to_owned() } else { wrap::fit(&text.replace('\n', " "), 0, columns) }
}
