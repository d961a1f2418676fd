//! The real binary, with real git, tmux and SQLite, each test in a sandbox of its own.

mod answering;
mod attention;
mod boards;
mod broken;
mod clocks;
mod containing;
#[cfg(feature = "crash-points")]
mod crashes;
mod demo;
mod dispatch;
mod explaining;
mod feedback;
mod kills;
mod landing;
mod launch;
mod limits;
mod machines;
mod manual;
mod night;
mod outages;
mod outside;
mod preparing;
mod pull_requests;
mod rehearsal;
mod reloading;
mod requeueing;
mod setting_up;
mod storage;
mod stored;
mod support;
mod terminal;
mod tools;
mod tracking;
mod verbs;
mod web;
mod worktrees;
