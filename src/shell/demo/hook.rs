//! How the stand-in runs the hook that its `--settings` name, as Claude Code does.

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::thread;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::Value;

use crate::shell::error::{Context, Result};

pub struct RunningHook(Pid);

impl RunningHook {
    /// None if there is no hook. Once it has ended, `ended` is called on another thread, with its decision or null.
    pub fn start(settings: &str, event: &Value, ended: impl FnOnce(Value) + Send + 'static) -> Result<Option<Self>> {
        let settings: Value = serde_json::from_str(settings).unwrap_or_default();
        let Some(line) = settings["hooks"]["PermissionRequest"][0]["hooks"][0]["command"].as_str() else {
            return Ok(None);
        };
        let mut shell = Command::new("sh");
        shell.args(["-c", line]).env("CLAUDE_PID", std::process::id().to_string()).process_group(0);
        let mut child = shell.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().context("cannot run the hook")?;
        let (group, event) = (Pid::from_child(&child), event.to_string());
        thread::spawn(move || {
            let _ = child.stdin.take().map(|mut input| input.write_all(event.as_bytes()));
            let printed = child.wait_with_output().map(|output| output.stdout).unwrap_or_default();
            let verdict: Value = serde_json::from_slice(&printed).unwrap_or_default();
            ended(verdict["hookSpecificOutput"]["decision"].clone());
        });
        Ok(Some(Self(group)))
    }

    pub fn end(self) {
        let _ = kill_process_group(self.0, Signal::TERM);
    }
}
