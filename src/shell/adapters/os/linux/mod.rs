//! What only Linux offers: `/proc`, inotify, pidfds, files in memory, a subreaper and glibc's allocator.

pub mod boot;
pub mod memory;
pub mod program;
pub mod streams;
pub mod table;
pub mod watch;
