//! The peer: a `pueued` of our own, in a scratch home and on a socket there.

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Result;
use crate::measure::{ensure, output, wait_for};

/// Stops when dropped.
pub struct Pueue {
    daemon: Child,
    home: TempDir,
}

impl Pueue {
    pub fn start() -> Result<Self> {
        let home = TempDir::new()?;
        let (path, socket) = (home.path(), home.path().join("socket"));
        let shared = json!({
            "pueue_directory": path, "runtime_directory": path, "use_unix_socket": true, "unix_socket_path": socket,
        });
        // JSON is YAML.
        fs::write(path.join("pueue.yml"), json!({"shared": shared}).to_string())?;
        let daemon = program("pueued", &home).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let daemon = daemon.map_err(|error| format!("cannot run pueued ({error}); `make bench` installs it"))?;
        let pueue = Self { daemon, home };
        wait_for("pueued", Duration::from_millis(20), || Ok(output(&mut pueue.status()).ok()))?;
        Ok(pueue)
    }

    pub fn pid(&self) -> u32 {
        self.daemon.id()
    }

    pub fn status(&self) -> Command {
        let mut command = program("pueue", &self.home);
        command.args(["status", "--json"]);
        command
    }

    /// Queues tasks behind a pause. pueue stores each task's environment, so a short one is the case that suits it.
    pub fn queue(&self, tasks: usize) -> Result<()> {
        output(program("pueue", &self.home).arg("pause"))?;
        for task in 0..tasks {
            output(program("pueue", &self.home).args(["add", &format!("echo task {task}")]))?;
        }
        let status: Value = serde_json::from_slice(&output(&mut self.status())?)?;
        let listed = status["tasks"].as_object().map_or(0, |tasks| tasks.len());
        ensure(listed == tasks, || format!("pueue lists {listed} tasks of {tasks}"))
    }
}

impl Drop for Pueue {
    fn drop(&mut self) {
        let _ = self.daemon.kill().and_then(|()| self.daemon.wait());
    }
}

fn program(name: &str, home: &TempDir) -> Command {
    let mut command = Command::new(name);
    command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", home.path());
    command.current_dir(home).arg("--config").arg(home.path().join("pueue.yml"));
    command
}
