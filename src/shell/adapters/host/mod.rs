//! Where a session's terminal lives.

pub mod tmux;
