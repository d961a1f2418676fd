//! Running robot-army inside a sandbox, to its end or in the background.

use std::fs::{self, File};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{PATIENCE, Sandbox, wait_for};
use crate::shell::adapters::os::subprocess;
use crate::shell::demo::stand_in::read_json;
use crate::shell::error::{Context, Error, Result};

/// How a command ended.
#[derive(Clone, Debug)]
pub struct Ran {
    /// 128 + N for signal N.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    fn new(status: ExitStatus, stdout: &[u8], stderr: &[u8]) -> Self {
        let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
        Self { code, stdout: String::from_utf8_lossy(stdout).into(), stderr: String::from_utf8_lossy(stderr).into() }
    }

    /// Runs a command from `Sandbox::command` or `Sandbox::tool`, with no terminal and under a deadline.
    pub fn of(command: &mut Command) -> Result<Self> {
        Self::with_input(command, "")
    }

    pub fn with_input(command: &mut Command, input: &str) -> Result<Self> {
        let words = std::iter::once(command.get_program()).chain(command.get_args());
        let words = words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ");
        let done = subprocess::run_with_input(command, input.as_bytes(), PATIENCE * 2).context(words)?;
        Ok(Self::new(done.status, &done.stdout, &done.stderr))
    }

    /// An error unless it exited 0.
    pub fn success(self) -> Result<Self> {
        match self.code {
            0 => Ok(self),
            code => Err(Error::failed(format!("exit {code}: {}{}", self.stdout, self.stderr.trim_end()))),
        }
    }

    pub fn json(&self) -> Result<Value> {
        serde_json::from_str(&self.stdout).context(format_args!("no JSON document in {self:?}"))
    }
}

/// A command that is still running. Dropping it kills it.
pub struct Background {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Background {
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// So far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap_or_default()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap_or_default()).into()
    }

    pub fn is_running(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    pub fn signal(&mut self, signal: Signal) {
        // Until it is reaped, its pid cannot come to mean another process.
        if self.is_running() {
            let _ = kill_process(Pid::from_child(&self.child), signal);
        }
    }

    /// Waits for it to end by itself.
    pub fn wait(mut self) -> Result<Ran> {
        let status = wait_for("a background command to end", || self.child.try_wait().ok()?)?;
        Ok(Ran::new(status, self.stdout().as_bytes(), self.stderr().as_bytes()))
    }

    /// With SIGTERM.
    pub fn stop(mut self) -> Result<Ran> {
        self.signal(Signal::TERM);
        self.wait()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        let _ = self.child.wait();
    }
}

impl Sandbox {
    /// `robot-army` with these arguments, to which variables or a directory can still be added.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.tool(&self.program);
        command.args(args);
        command
    }

    /// Whatever its exit code.
    pub fn run(&self, args: &[&str]) -> Result<Ran> {
        Ran::of(&mut self.command(args))
    }

    /// With `--json`. It must exit 0.
    pub fn json(&self, args: &[&str]) -> Result<Value> {
        Ran::of(self.command(args).arg("--json"))?.success()?.json()
    }

    /// In a process group of its own, so that a Ctrl-C meant for the caller does not reach it.
    pub fn spawn(&self, command: &mut Command) -> Result<Background> {
        let mut spawn = || {
            let (stdout, stderr) = (NamedTempFile::new_in(self.mark())?, NamedTempFile::new_in(self.mark())?);
            let append = |file| File::options().append(true).open(file);
            command.process_group(0).stdin(Stdio::null()).stdout(append(&stdout)?).stderr(append(&stderr)?);
            std::io::Result::Ok(Background { child: command.spawn()?, stdout, stderr })
        };
        spawn().context("cannot start a background command")
    }

    /// Returns once it has written its heartbeat.
    pub fn start_daemon(&self) -> Result<Background> {
        self.start_daemon_with(&mut self.command(&["run"]))
    }

    pub fn start_daemon_with(&self, command: &mut Command) -> Result<Background> {
        let mut daemon = self.spawn(command)?;
        let started = wait_for("the daemon's heartbeat", || {
            let beats = self.heartbeat().is_some_and(|heartbeat| heartbeat["pid"] == daemon.pid());
            (beats || !daemon.is_running()).then_some(beats)
        })?;
        if started { Ok(daemon) } else { Err(Error::failed(format!("the daemon ended: {}", daemon.stderr()))) }
    }

    pub fn heartbeat(&self) -> Option<Value> {
        read_json(&self.state_dir().join("heartbeat.json"))
    }
}
