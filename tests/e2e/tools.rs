//! What the tests of faults need from the machine, and what they do when it is not there.

use std::io::Write;
use std::path::Path;
use std::process::Command;

use robot_army::sandbox::Ran;

use crate::support::World;

/// Says so past the harness, which would hide it, and is true if `present` is not.
pub fn skipped_without(what: &str, present: bool) -> bool {
    if !present {
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        let _ = writeln!(std::io::stderr(), "SKIPPED {test}: it needs {what}");
    }
    !present
}

pub fn works(program: &str, args: &[&str]) -> bool {
    Command::new(program).args(args).output().is_ok_and(|output| output.status.success())
}

impl World {
    /// Runs a shell script in the sandbox's root. The paths are its `$1`, `$2` and so on.
    #[track_caller]
    pub fn sh(&self, script: &str, paths: &[&Path]) -> Ran {
        Ran::of(self.tool("sh").args(["-ec", script, "sh"]).args(paths)).unwrap().success().unwrap()
    }

    /// By another process: a file that this one had open for writing could not be run while any thread forks.
    pub fn write_script(&self, file: &Path, script: &str) {
        self.sh(r#"printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1""#, &[file, script.as_ref()]);
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.state_dir().join("state.db")).unwrap()
    }

    #[track_caller]
    pub fn notices(&self) -> String {
        self.get("status")["notices"].to_string()
    }

    /// The kinds of those that stand.
    #[track_caller]
    pub fn anomaly_kinds(&self) -> Vec<String> {
        let anomalies = self.get("anomalies");
        crate::support::list(&anomalies["anomalies"]).iter().map(|one| one["kind"].as_str().unwrap().into()).collect()
    }
}
