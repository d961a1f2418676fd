//! The operating system: processes, files, standard error and the service manager.

pub mod clock;
pub mod console;
pub mod crash;
pub mod files;
pub mod memory;
pub mod process;
pub mod subprocess;
pub mod suspended;
pub mod systemd;
pub mod watch;
pub mod wrap;
