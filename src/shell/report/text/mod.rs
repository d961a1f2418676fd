//! The reports as a terminal shows them. All text passes through `Cell`, which lets no control character by.

mod explain;
mod item;
mod lists;
mod morning;
mod reload;
mod request;
mod status;

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::core::text::{one_line, printable};
use crate::shell::adapters::os::wrap::Flow;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const GOOD: Style = AnsiColor::Green.on_default();
const WAITING: Style = AnsiColor::Yellow.on_default();
const BAD: Style = AnsiColor::Red.on_default().bold();

const TITLE_WIDTH: usize = 56;
/// Text is not wrapped in a narrower column than this, and a cell that is no wider is not broken.
const NARROWEST: usize = 30;

/// Marks a row of a quotation that goes on from the one above.
const FOLDED: char = '┆';

struct Cell(Style, String);

fn cell(style: Style, text: impl Display) -> Cell {
    Cell(style, one_line(&text.to_string()))
}

fn plain(text: impl Display) -> Cell {
    cell(PLAIN, text)
}

/// A row for each line of each notice, with the label beside its first.
fn notice_rows(label: &str, notices: &[String]) -> Vec<Vec<Cell>> {
    let lines = notices.iter().flat_map(|notice| notice.lines().enumerate());
    lines
        .map(|(index, line)| vec![Cell(WAITING, if index == 0 { label } else { "" }.to_owned()), plain(line.trim())])
        .collect()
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
pub struct Text {
    out: String,
    /// Whether long lists are spelled out.
    whole: bool,
    columns: usize,
}

impl Text {
    /// With lines of any length.
    pub fn of(report: &impl super::Report, whole: bool) -> String {
        Self::within(usize::MAX, report, whole)
    }

    pub fn within(columns: usize, report: &impl super::Report, whole: bool) -> String {
        let mut text = Self { out: String::new(), whole, columns };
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
            let mut flow = Flow::new(self.columns);
            flow.margin = format!("  {DIM}{FOLDED}{DIM:#} ");
            flow.cuts_anything = true;
            flow.skip(2);
            flow.write(DIM, &mark.to_string());
            flow.skip(1);
            flow.write(style, &line.replace('\t', "    "));
            self.end(flow);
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
                let width = note.1.width();
                self.row(indent + widths[0] + 2, vec![note], &[width], 0);
            }
        }
    }

    /// Columns are lined up as far as they fit. The rest flows on under the last one that has room, or, where that
    /// would leave only a strip, under the second. With no `widths` it is a sentence.
    fn row(&mut self, indent: usize, cells: Vec<Cell>, widths: &[usize], gap: usize) {
        let mut flow = Flow::new(self.columns);
        let (mut start, mut lined_up) = (indent, true);
        let second =
            widths.first().map(|first| indent + first + gap).filter(|second| second + NARROWEST <= self.columns);
        flow.margin = " ".repeat(second.unwrap_or(indent + 2));
        flow.skip(indent);
        for (column, Cell(style, text)) in cells.into_iter().enumerate() {
            let (own, width) = (text.width(), widths.get(column).copied().unwrap_or(0));
            let overflows = lined_up && width > 0 && start + width > self.columns;
            let has_room = start + NARROWEST <= self.columns;
            if overflows && has_room {
                flow.margin = " ".repeat(start);
            } else if own > 0 && !flow.has_room(own) && !widths.is_empty() && (overflows || own <= NARROWEST) {
                flow.make_room(0);
            }
            lined_up &= !overflows;
            flow.write(style, &text);
            let taken = if lined_up { width.max(own) } else { own };
            if taken > 0 {
                flow.skip(taken - own + gap);
                start += taken + gap;
            }
        }
        self.end(flow);
    }

    fn end(&mut self, flow: Flow) {
        self.out.push_str(&flow.out);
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
