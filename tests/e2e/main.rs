//! The real binary, with real git, tmux and SQLite, each test in a sandbox of its own.

mod clocks;
mod dispatch;
mod limits;
mod machines;
mod outages;
mod storage;
mod support;
mod tools;
