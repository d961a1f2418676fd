//! Fits lines to a terminal. What must be copied, which is a command in backticks, a URL or a path, is never cut:
//! if it is wider than the window, the terminal folds it, and it is still selected as one piece.

use std::fmt::Write;
use std::os::fd::AsFd;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

/// The width to fit: the terminal's or `COLUMNS`, whichever is less. With neither there is no limit.
pub fn columns(stream: impl AsFd) -> usize {
    let window = rustix::termios::tcgetwinsize(stream).ok().map(|size| usize::from(size.ws_col));
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    window.into_iter().chain(asked).filter(|&columns| columns > 0).min().unwrap_or(usize::MAX)
}

/// How many columns the text takes. Colour codes take none.
pub fn width(text: &str) -> usize {
    anstream::adapter::strip_str(text).map(UnicodeWidthStr::width).sum()
}

/// Each line goes on under its second column if it has two, and otherwise `hang` further in than it began.
pub fn fit(text: &str, hang: usize, columns: usize) -> String {
    let fit_line = |line: &str| {
        let plain = anstream::adapter::strip_str(line).to_string();
        let indent = plain.len() - plain.trim_start().len();
        let second = plain[indent..].find("  ").map(|gap| plain.width() - plain[indent + gap..].trim_start().width());
        let mut flow = Flow::new(columns);
        flow.margin = " ".repeat(second.filter(|&start| start <= columns / 2).unwrap_or(indent + hang));
        flow.write(Style::new(), line);
        flow.out
    };
    text.split('\n').map(fit_line).collect::<Vec<_>>().join("\n")
}

/// The screen of a wider terminal. Its rules are drawn shorter, and its other lines go on below.
pub fn fit_screen(screen: &str, columns: usize) -> String {
    let shorten = |line: &str| match line.chars().next().filter(|first| "─━═╌┄".contains(*first)) {
        Some(rule) => line.replacen(rule, "", width(line).saturating_sub(columns)),
        None => line.to_owned(),
    };
    fit(&screen.split('\n').map(shorten).collect::<Vec<_>>().join("\n"), 0, columns)
}

/// One line being written, which goes on below when it is full.
pub struct Flow {
    pub out: String,
    /// What each further row begins with.
    pub margin: String,
    /// Whether even what might be copied is cut, so that the terminal never folds a row and leaves its margin out.
    pub cuts_anything: bool,
    columns: usize,
    column: usize,
    /// Spaces that are written only if something follows them in their row.
    gap: usize,
}

impl Flow {
    pub fn new(columns: usize) -> Self {
        Self { out: String::new(), margin: String::new(), cuts_anything: false, columns, column: 0, gap: 0 }
    }

    pub fn skip(&mut self, spaces: usize) {
        self.gap += spaces;
    }

    pub fn has_room(&self, width: usize) -> bool {
        self.column + self.gap + width <= self.columns
    }

    /// Begins a row. A margin of spaces gives way to what is too wide to stand beside it.
    pub fn make_room(&mut self, wanted: usize) {
        if self.column > 0 {
            self.out.push('\n');
        }
        let mark = self.margin.trim_end();
        self.out.push_str(mark);
        self.column = width(mark);
        let most = self.columns.saturating_sub(wanted + self.column).max(usize::from(self.column > 0));
        self.gap = (self.margin.len() - mark.len()).min(most);
    }

    pub fn write(&mut self, style: Style, text: &str) {
        if self.columns == usize::MAX || self.has_room(width(text)) {
            return self.put(style, text);
        }
        let room = self.columns.saturating_sub(width(&self.margin));
        for word in words(text) {
            let bare = word.trim_end_matches(' ');
            let is_copied = bare.contains('`') || (bare.contains('/') && bare.is_ascii());
            if width(bare) <= room || (is_copied && !self.cuts_anything) {
                self.put_whole(style, bare);
            } else {
                bare.split_inclusive(|_| true).for_each(|character| self.put_whole(style, character));
            }
            self.skip(word.len() - bare.len());
        }
    }

    fn put_whole(&mut self, style: Style, text: &str) {
        if !text.is_empty() && !self.has_room(width(text)) {
            self.make_room(width(text));
        }
        self.put(style, text);
    }

    fn put(&mut self, style: Style, text: &str) {
        if !text.is_empty() {
            let gap = std::mem::take(&mut self.gap);
            self.out.extend(std::iter::repeat_n(' ', gap));
            let _ = write!(self.out, "{style}{text}{style:#}");
            self.column += gap + width(text);
        }
    }
}

/// Each with the space that ends it. What stands between two backticks is one word.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let (mut left, mut quoted) = (text.matches('`').count(), false);
    text.split_inclusive(move |c| {
        if c == '`' {
            left -= 1;
            quoted = !quoted && left > 0;
        }
        c == ' ' && !quoted
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::tests::fuzz;

    #[test]
    fn lines_break_between_words_and_what_is_copied_stays_whole() {
        for (text, fitted) in [
            ("one two three four five six", "one two three four\n  five six"),
            ("  -a  one two three four", "  -a  one two three\n      four"),
            ("now run `robot-army keep 1`.", "now run\n`robot-army keep 1`."),
            ("see https://example.com/octo/app now", "see\nhttps://example.com/octo/app\n  now"),
            ("a lone ` tick breaks as ever", "a lone ` tick breaks\n  as ever"),
            ("ログイン後のリダイレクトを直す", "ログイン後のリダイレ\n  クトを直す"),
            ("\x1b[1mcolour\x1b[0m takes no room", "\x1b[1mcolour\x1b[0m takes no room"),
        ] {
            assert_eq!(fit(text, 2, 20), fitted);
            assert_eq!(fit(text, 2, usize::MAX), text);
        }
    }

    #[test]
    fn a_wide_screen_keeps_its_words_and_shortens_its_rules() {
        let screen = format!("{} app#1 ─\n Do you want to proceed?\n", "─".repeat(40));
        assert_eq!(fit_screen(&screen, 12), "──── app#1 ─\n Do you want\n to proceed?\n");
        assert_eq!(fit_screen(&screen, usize::MAX), screen);
    }

    proptest::proptest! {
            #![proptest_config(fuzz::seeded())]

            #[test]
            fn prose_fits_and_loses_nothing(
                text in fuzz::made_of(&["word", " ", "  ", "漢字", "e\u{301}", "\n"], 40),
                columns in 8..40_usize,
            ) {
                // Without what would make a word a command or a path.
    let text = text.replace(['`', '/'], "");
    let fitted = fit(&text, 2, columns);
                assert!(fitted.lines().all(|line| width(line) <= columns), "{fitted}");
                assert_eq!(fitted.split_whitespace().collect::<String>(), text.split_whitespace().collect::<String>());
            }
        }
}
