//! Turns labelled issues into attachable Claude Code sessions, and says why the rest wait.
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

/// Internal: the world in which this project's own tests and benchmarks run the binary. It may change in any release.
#[cfg(any(all(test, feature = "shell"), feature = "sandbox"))]
#[doc(hidden)]
pub mod sandbox {
    pub use rustix::process::Signal;

    pub use crate::shell::demo::github::FakeGitHub;
    pub use crate::shell::demo::github::levers::{Fault, Request, Usage};
    pub use crate::shell::demo::github::server::{Listener, Response, converse};
    pub use crate::shell::demo::sandbox::{Background, PATIENCE, Ran, Sandbox, Worker, wait_for};
    pub use crate::shell::demo::stand_in::{Mode, Order, Start};
    pub use crate::shell::error::{Error, Result};
}

/// Runs the command line.
#[cfg(feature = "shell")]
pub fn main() -> std::process::ExitCode {
    shell::demo::stand_in::run_if_called().unwrap_or_else(shell::cli::main)
}
