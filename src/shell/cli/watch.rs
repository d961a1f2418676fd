//! The commands that keep printing: `status --watch` and `log`.

use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use super::args::Global;
use super::output::{Reader, print};
use crate::shell::adapters::store::LogFilter;
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::report::{LogRecord, Status};

const LOG_PAGE: u32 = 2000;

/// On a terminal it redraws in place. Anywhere else it prints the status again whenever that differs.
pub fn status(global: &Global, mut app: App, whole: bool) -> Result<()> {
    let mut shown = String::new();
    loop {
        let mut frame = global.render(&Status::gather(&app)?, whole);
        if io::stdout().is_terminal() && !global.json {
            frame = in_place(&frame);
        }
        if frame != shown && print(&frame)? == Reader::Gone {
            return Ok(());
        }
        shown = frame;
        thread::sleep(Duration::from_secs(1));
        app = app.look_again()?;
    }
}

/// Cut to the window, with wrapping off while it is drawn, since a frame that scrolls cannot be drawn over.
fn in_place(frame: &str) -> String {
    const HOME_NO_WRAP: &str = "\x1b[H\x1b[?7l";
    const CLEAR_LINE: &str = "\x1b[2K";
    const CLEAR_BELOW_WRAP: &str = "\x1b[J\x1b[?7h";
    let rows = rustix::termios::tcgetwinsize(io::stdout()).ok().map(|size| size.ws_row).filter(|&rows| rows > 1);
    let lines = frame.lines().take(rows.map_or(usize::MAX, |rows| usize::from(rows) - 1));
    let lines: String = lines.map(|line| format!("{CLEAR_LINE}{line}\n")).collect();
    format!("{HOME_NO_WRAP}{lines}{CLEAR_BELOW_WRAP}")
}

pub fn log(global: &Global, mut app: App, mut filter: LogFilter, follow: bool) -> Result<()> {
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
