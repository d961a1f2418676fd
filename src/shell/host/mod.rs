//! The machine: its processes, the tmux server that hosts sessions, and systemd.

pub mod memory;
pub mod process;
pub mod systemd;
pub mod tmux;
pub mod tripwire;
