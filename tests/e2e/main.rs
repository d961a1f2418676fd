//! The real binary, with real git, tmux and SQLite, each test in a sandbox of its own.

mod dispatch;
mod support;
