//! The real binary, with real git, tmux and SQLite, each test in a sandbox of its own.

mod clocks;
#[cfg(feature = "crash-points")]
mod crashes;
mod dispatch;
mod kills;
mod limits;
mod machines;
mod outages;
mod storage;
mod stored;
mod support;
mod tools;
