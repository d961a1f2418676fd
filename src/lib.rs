//! Turns labelled GitHub issues into attachable Claude Code sessions, and says why the rest wait.
#![cfg_attr(not(test), warn(unused_crate_dependencies))]
// Much of the core serves only the shell.
#![cfg_attr(not(feature = "shell"), allow(dead_code))]

#[forbid(clippy::disallowed_macros, clippy::disallowed_methods, clippy::disallowed_types)]
mod core;
#[cfg(feature = "shell")]
mod shell;

pub use crate::core::decide::{Decision, decide};
#[cfg(any(test, feature = "harness"))]
pub use crate::core::harness;
pub use crate::core::ids::ItemId;
pub use crate::core::reason::Reason;
pub use crate::core::snapshot::{BadSnapshot, Snapshot};

/// Runs the command line.
#[cfg(feature = "shell")]
pub fn main() -> std::process::ExitCode {
    shell::cli::main()
}
