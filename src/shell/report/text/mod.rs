//! The reports as a terminal shows them. All text passes through `Cell`, which lets no control character by.

mod explain;
mod item;
mod lists;
mod morning;
mod reload;
mod request;
mod status;

use std::fmt::{Display, Write};

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::core::text::{one_line, printable};

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const WAITING: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();

const TITLE_WIDTH: usize = 56;

struct Cell(Style, String);

fn cell(style: Style, text: impl Display) -> Cell {
    Cell(style, one_line(&text.to_string()))
}

fn plain(text: impl Display) -> Cell {
    cell(PLAIN, text)
}

fn title(title: &str) -> Cell {
    cut(PLAIN, title, TITLE_WIDTH)
}

fn cut(style: Style, text: &str, widest: usize) -> Cell {
    let (text, mut width) = (one_line(text), 0);
    if text.width() <= widest {
        return Cell(style, text);
    }
    let start = text.chars().take_while(|c| {
        width += c.width().unwrap_or(0);
        width < widest
    });
    Cell(style, start.chain(['…']).collect())
}

/// A report's text, with colour codes that are stripped where they are not wanted.
#[derive(Default)]
pub struct Text {
    out: String,
    /// Whether long lists are spelled out.
    whole: bool,
}

impl Text {
    pub fn of(report: &impl super::Report, whole: bool) -> String {
        let mut text = Self { whole, ..Self::default() };
        report.text(&mut text);
        text.out
    }

    fn line(&mut self, indent: usize, cells: impl IntoIterator<Item = Cell>) {
        self.row(indent, cells.into_iter().collect(), &[], 1);
    }

    fn say(&mut self, text: impl Display) {
        self.line(0, [plain(text)]);
    }

    /// Someone else's lines, with their spacing. Each is marked, so that none can pass for a line of ours.
    fn quote(&mut self, mark: char, style: Style, lines: &str) {
        for line in printable(lines).lines() {
            self.line(2, [cell(DIM, mark), Cell(style, line.replace('\t', "    "))]);
        }
    }

    /// A heading, set off from what came before.
    fn section(&mut self, cells: impl IntoIterator<Item = Cell>) {
        if !self.out.is_empty() {
            self.out.push('\n');
        }
        self.line(0, cells);
    }

    fn table(&mut self, indent: usize, rows: impl IntoIterator<Item = Vec<Cell>>) {
        self.table_with_notes(indent, rows.into_iter().map(|row| (row, None)));
    }

    /// A row's note goes on a line of its own below it, so that it does not widen a column.
    fn table_with_notes(&mut self, indent: usize, rows: impl IntoIterator<Item = (Vec<Cell>, Option<Cell>)>) {
        let rows: Vec<_> = rows.into_iter().collect();
        let columns = rows.iter().map(|(row, _)| row.len()).max().unwrap_or(0);
        let width =
            |column: usize| rows.iter().filter_map(|(row, _)| Some(row.get(column)?.1.width())).max().unwrap_or(0);
        let widths: Vec<usize> = (0..columns).map(width).collect();
        for (row, note) in rows {
            self.row(indent, row, &widths, 2);
            if let Some(note) = note {
                self.line(indent + widths[0] + 2, [note]);
            }
        }
    }

    fn row(&mut self, indent: usize, cells: Vec<Cell>, widths: &[usize], gap: usize) {
        let mut pending = indent;
        for (column, Cell(style, text)) in cells.into_iter().enumerate() {
            let width = widths.get(column).copied().unwrap_or(text.width());
            if !text.is_empty() {
                let _ =
                    write!(self.out, "{:pending$}{style}{text}{style:#}", "", pending = std::mem::take(&mut pending));
            }
            if width > 0 {
                pending += width - text.width() + gap;
            }
        }
        self.out.push('\n');
    }

    /// The start of a long list, and how many are left out.
    fn shorten<'a, T>(&self, all: &'a [T], shown: usize) -> (&'a [T], usize) {
        let shown = if self.whole || all.len() <= shown + 1 { all.len() } else { shown };
        (&all[..shown], all.len() - shown)
    }

    fn more(&mut self, indent: usize, count: usize) {
        if count > 0 {
            self.line(indent, [cell(DIM, format!("and {count} more (--all lists them)"))]);
        }
    }
}
