//! What either twin's process table says about one live process.

use std::ffi::OsString;

use crate::core::item::reconcile::Process;

pub struct Entry {
    pub process: Process,
    pub name: String,
    pub parent: u32,
    /// By a signal. A debugger's stop does not count.
    pub stopped: bool,
}

/// Each with its environment, which is empty if the system will not show it.
pub type WithEnvironments = Vec<(Entry, Vec<OsString>)>;
