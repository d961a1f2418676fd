//! Which machine and boot this is.
//!
//! Linux counts a process's start from the boot, in clock ticks, so setting the clock does not change it.

use std::fs;
use std::sync::LazyLock;

/// Empty if it cannot be read.
pub static ID: LazyLock<String> =
    LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned());

pub fn ticks_per_second() -> u64 {
    rustix::param::clock_ticks_per_second()
}

/// In seconds since 1970. It moves when the clock is set.
pub fn time() -> Option<u64> {
    let counters = fs::read_to_string("/proc/stat").ok()?;
    counters.lines().find_map(|line| line.strip_prefix("btime ")?.parse().ok())
}

/// Where this process's pids have a meaning, in the form of Claude Code's registry.
pub fn pid_domain() -> Option<String> {
    let (machine, namespace) = (fs::read_to_string("/etc/machine-id").ok()?, fs::read_link("/proc/self/ns/pid").ok()?);
    (!machine.trim().is_empty()).then(|| format!("linux:{}:{}", machine.trim(), namespace.display()))
}
