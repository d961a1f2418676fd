//! The commands that keep printing: `status --watch` and `log`.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use super::args::Global;
use super::output::{Reader, print};
use crate::core::text::counted;
use crate::shell::adapters::os::wrap;
use crate::shell::adapters::store::LogFilter;
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::report::{LogRecord, Status};

const LOG_PAGE: u32 = 2000;

/// On a terminal it redraws in place. Anywhere else it prints the status again whenever that differs.
pub fn status(global: &Global, mut app: App, whole: bool) -> Result<()> {
    let (mut shown, mut window) = ((String::new(), (0, 0)), (0, 0));
    loop {
        let mut frame = global.render(&Status::gather(&app)?, whole);
        if io::stdout().is_terminal() && !global.json {
            let rows = rustix::termios::tcgetwinsize(io::stdout()).map_or(0, |size| usize::from(size.ws_row));
            window = (if rows > 2 { rows } else { usize::MAX }, wrap::columns(io::stdout()));
            frame = in_place(&frame, window);
        }
        // A terminal that is resized moves its text about, so the same frame is drawn again.
        let frame = (frame, window);
        if frame != shown && print(&frame.0)? == Reader::Gone {
            return Ok(());
        }
        shown = frame;
        thread::sleep(Duration::from_secs(1));
        app = app.look_again()?;
    }
}

/// Cut to the window's rows, since a frame that scrolls cannot be drawn over.
fn in_place(frame: &str, (rows, columns): (usize, usize)) -> String {
    const HOME: &str = "\x1b[H";
    const CLEAR_LINE: &str = "\x1b[2K";
    const CLEAR_REST: &str = "\x1b[K";
    const CLEAR_BELOW: &str = "\x1b[J";
    let height = |line: &str| wrap::width(line).div_ceil(columns).max(1);
    let is_whole = frame.lines().map(height).sum::<usize>() < rows;
    let (mut drawn, mut free) = (HOME.to_owned(), if is_whole { rows } else { rows - 2 });
    for (index, line) in frame.lines().enumerate() {
        let Some(left) = free.checked_sub(height(line)) else {
            let more = format!("… and {}", counted(frame.lines().count() - index, "more line"));
            return format!("{drawn}{CLEAR_LINE}{more}\n{CLEAR_BELOW}");
        };
        // The terminal folds a long link onto rows that have not been cleared. A full row has no rest.
        let rest = if wrap::width(line).is_multiple_of(columns) { "" } else { CLEAR_REST };
        (drawn, free) = (drawn + CLEAR_LINE + line + rest + "\n", left);
    }
    drawn + CLEAR_BELOW
}

pub fn log(global: &Global, mut app: App, mut filter: LogFilter, last: Option<u32>, follow: bool) -> Result<()> {
    if let Some(last) = last {
        let newest = app.store.read(|tx| tx.newest_records(&filter, last.saturating_add(1)))?;
        filter.after = newest.get(last as usize).map(|record| record.id);
    }
    loop {
        let records = app.store.read(|tx| tx.oldest_records(&filter, LOG_PAGE))?;
        let caught_up = records.len() < LOG_PAGE as usize;
        filter.after = records.last().map(|record| record.id).or(filter.after);
        let page: String = records.into_iter().map(|record| global.render(&LogRecord::from(record), true)).collect();
        if print(&page)? == Reader::Gone || (caught_up && !follow) {
            return Ok(());
        }
        if caught_up {
            thread::sleep(Duration::from_millis(250));
            app = app.look_again()?;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_never_scrolls_and_says_what_it_leaves_out() {
        let frame = format!("one\n{}\nthree\nfour\n", "/link".repeat(5));
        let drawn = |rows| anstream::adapter::strip_str(&in_place(&frame, (rows, 20))).to_string();
        assert_eq!(drawn(6), frame);
        assert_eq!(drawn(5), frame.replace("three\nfour", "… and 2 more lines"));
    }
}
