//! What any Unix offers, through sysinfo, pipes and timed checks. macOS runs this.

pub mod program;
pub mod streams;
pub mod table;
pub mod watch;

mod lsof;

/// What a process's start is counted from.
#[cfg(target_os = "linux")]
pub use super::linux::boot;

/// The kernel notes the time of day at which a process starts, and never changes it. No later boot repeats that.
#[cfg(not(target_os = "linux"))]
pub mod boot {
    pub static ID: String = String::new();

    pub fn time() -> Option<u64> {
        Some(0)
    }

    /// There are no ticks.
    pub fn ticks_per_second() -> u64 {
        0
    }

    pub fn pid_domain() -> Option<String> {
        Some("darwin".into())
    }
}

/// The allocator gives freed memory back unasked.
pub mod memory {
    pub fn share_one_arena() {}

    pub fn release_freed() {}
}
