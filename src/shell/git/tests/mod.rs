//! Real git, in scratch directories.

use std::process::Command;

/// Keeps this machine's git configuration out of a test.
pub fn isolate(command: &mut Command) {
    command.env("HOME", "/nonexistent").env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    command.env_remove("XDG_CONFIG_HOME").env_remove("GIT_CONFIG_COUNT").env_remove("GIT_CONFIG_PARAMETERS");
}
