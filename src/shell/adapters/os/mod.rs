//! The operating system: processes, files, standard error and the service manager.
//!
//! `linux` and `portable` are twins, with the same files and functions, and `system` is the one in use. Linux compiles
//! both, so that every build there checks both.

pub mod clock;
pub mod console;
pub mod crash;
mod entry;
pub mod files;
pub mod launchd;
#[cfg(target_os = "linux")]
#[cfg_attr(all(feature = "portable", not(feature = "linux")), allow(unused))]
mod linux;
#[cfg_attr(all(target_os = "linux", any(feature = "linux", not(feature = "portable"))), allow(unused))]
mod portable;
pub mod process;
pub mod service;
pub mod subprocess;
pub mod suspended;
pub mod systemd;
pub mod watch;
pub mod wrap;

cfg_select! {
    all(target_os = "linux", any(feature = "linux", not(feature = "portable"))) => { use self::linux as system; }
    _ => { use self::portable as system; }
}

pub use self::system::memory;
