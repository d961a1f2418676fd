//! Where a session's terminal lives.

pub mod own_servers;
mod socket;
pub mod tmux;
