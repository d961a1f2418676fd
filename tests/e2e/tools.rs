//! What the tests of faults need from the machine, and what they do when it is not there.

use std::io::Write;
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
