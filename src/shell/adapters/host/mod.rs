//! Where a session's terminal lives.

mod socket;
pub mod tmux;
