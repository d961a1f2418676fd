//! SIGINT and SIGTERM stop the daemon. SIGHUP reloads it, unless it means that its terminal has gone.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::thread;
use std::time::Duration;

use crossbeam_channel::Sender;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::jobs::Event;
use crate::shell::adapters::os::console;
use crate::shell::error::{Context, Result};

/// Whatever the daemon is waiting for, it is gone this long after it was told to stop. Every step survives that.
const STOP_DEADLINE: Duration = Duration::from_millis(1700);
/// A terminal may send its SIGHUP just before it closes.
const CLOSING: Duration = Duration::from_millis(250);

/// The daemon's ties to a terminal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Terminal {
    controls: bool,
    /// False under `nohup`, which asks for the daemon to outlive the terminal.
    has_a_stream: bool,
}

impl Terminal {
    fn now() -> Self {
        Self {
            controls: File::open("/dev/tty").is_ok(),
            has_a_stream: io::stdin().is_terminal() || io::stdout().is_terminal() || io::stderr().is_terminal(),
        }
    }
}

pub fn forward(events: Sender<Event>) -> Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM]).context("cannot handle signals")?;
    let mut terminal = Terminal::now();
    thread::spawn(move || {
        while signals.forever().next() == Some(SIGHUP) {
            if terminal != Terminal::default() {
                thread::sleep(CLOSING);
            }
            let before = std::mem::replace(&mut terminal, Terminal::now());
            if before == terminal {
                let _ = events.send(Event::Reload(None));
            } else if before.has_a_stream || signals.pending().any(|signal| signal != SIGHUP) {
                break;
            } else {
                console::warn("the terminal has gone, and the daemon goes on without it; the next SIGHUP reloads");
            }
        }
        let _ = events.send(Event::Stop);
        thread::sleep(STOP_DEADLINE);
        std::process::exit(0);
    });
    Ok(())
}
