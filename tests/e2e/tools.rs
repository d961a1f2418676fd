//! What the tests of faults need from the machine, and what they do when it is not there.

use std::io::Write;
use std::path::Path;
use std::process::Command;

/// Says so past the harness, which would hide it, and is true if `present` is not. In CI a skip is a failure.
pub fn skipped_without(what: &str, present: bool) -> bool {
    if !present {
        assert!(std::env::var_os("CI").is_none(), "this test needs {what}, and CI may skip none");
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {what}");
    }
    !present
}

pub fn works(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
}

/// Whether the binary was built with the portable code, and not with that for Linux.
pub const PORTABLE: bool = cfg!(any(not(target_os = "linux"), all(feature = "portable", not(feature = "linux"))));

/// What `ps` shows in a column, such as `ppid`. None if the process has ended.
pub fn ps(pid: u32, column: &str) -> Option<String> {
    let columns = ["-o", "stat=", "-o", &format!("{column}=")];
    let shown = Command::new("ps").args(columns).args(["-p", &pid.to_string()]).output().unwrap().stdout;
    let shown = String::from_utf8(shown).unwrap();
    let (state, value) = shown.trim().split_once(' ')?;
    (!state.starts_with('Z')).then(|| value.trim().to_owned())
}

pub fn is_running(pid: u32) -> bool {
    ps(pid, "pid").is_some()
}

pub fn pid_in(file: &Path) -> u32 {
    std::fs::read_to_string(file).unwrap().trim().parse().unwrap()
}
