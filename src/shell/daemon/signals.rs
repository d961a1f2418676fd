//! SIGINT and SIGTERM stop the daemon. SIGHUP reloads it, unless it means that its terminal has gone.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use crossbeam_channel::Sender;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::jobs::Event;
use crate::shell::adapters::os::{console, process};
use crate::shell::error::{Context, Result};

/// Whatever the daemon is waiting for, it is gone this long after it was told to stop. Every step survives that.
const STOP_DEADLINE: Duration = Duration::from_millis(1700);
/// A terminal may send its SIGHUP just before it closes.
const CLOSING: Duration = Duration::from_millis(250);
/// A SIGHUP that comes this long after the terminal has gone is not about that.
const LONG_GONE: Duration = Duration::from_secs(1);

/// The daemon's ties to a terminal.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Terminal {
    controls: bool,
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

/// A daemon that was disowned, or whose shell has simply exited, loses its terminal with no signal at all.
fn outlive_the_terminal() {
    while Terminal::now().controls {
        thread::sleep(LONG_GONE);
    }
    thread::sleep(LONG_GONE);
    console::warn("the terminal has gone, and the daemon goes on without it");
}

pub fn forward(events: Sender<Event>) -> Result<()> {
    let under_nohup = process::ignores(SIGHUP);
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM]).context("cannot handle signals")?;
    let mut terminal = Terminal::now();
    let outliving = terminal.controls.then(|| thread::spawn(outlive_the_terminal));
    thread::spawn(move || {
        while signals.forever().next() == Some(SIGHUP) {
            if outliving.as_ref().is_some_and(JoinHandle::is_finished) {
                terminal = Terminal::now();
            } else if terminal != Terminal::default() {
                thread::sleep(CLOSING);
            }
            let before = std::mem::replace(&mut terminal, Terminal::now());
            if before == terminal {
                let _ = events.send(Event::Reload(None));
            } else if before.has_a_stream || !under_nohup || signals.pending().any(|signal| signal != SIGHUP) {
                break;
            }
        }
        let _ = events.send(Event::Stop);
        thread::sleep(STOP_DEADLINE);
        std::process::exit(0);
    });
    Ok(())
}
