//! The worlds that the rows measure: a sandbox around the release binary, with repositories and a queue.

use std::path::Path;
use std::time::Duration;

use robot_army::sandbox::{Background, Sandbox};
use serde_json::{Value, json};

use crate::Result;
use crate::measure::wait_for;

/// The default cap.
pub const SESSIONS: usize = 2;

pub fn repo(index: usize) -> String {
    format!("acme/service-{index:03}")
}

/// Its daemon polls at start and when asked, so that no poll falls into a measurement.
pub fn sandbox(repos: usize, issues: usize) -> Result<Sandbox> {
    let sandbox = Sandbox::new(Path::new(env!("CARGO_BIN_EXE_robot-army")), "robot-army-")?;
    sandbox.set("daemon.poll_seconds", 3600)?;
    switch_everything_on(&sandbox)?;
    sandbox.add_onboarded((0..repos).map(repo))?;
    for issue in 0..issues {
        sandbox.open_issue(&repo(issue % repos), &format!("Handle the case that report {issue} describes"));
    }
    Ok(sandbox)
}

/// Each setting is consulted, and none has a value at which it would hold a launch back or end a session.
fn switch_everything_on(sandbox: &Sandbox) -> Result<()> {
    sandbox.set("feedback.deliver", ["checks", "conflicts", "reviews"])?;
    sandbox.set("dispatch.hours", ["00:00-24:00"])?;
    for key in ["release_idle_seconds", "nudge_idle_seconds", "release_stuck_seconds"] {
        sandbox.set(&format!("dispatch.{key}"), 3600)?;
    }
    Ok(sandbox.set("budget", json!({"daily_usd": 500, "usage_percent": 80, "item_usd": 50}))?)
}

/// Returns once so many sessions are running and so many items wait.
pub fn start_daemon(sandbox: &Sandbox, sessions: usize, queued: usize) -> Result<Background> {
    let daemon = sandbox.start_daemon()?;
    wait_for(&format!("{sessions} sessions and {queued} queued items"), Duration::from_millis(100), || {
        let status = sandbox.json(&["status"])?;
        let settled = status["capacity"]["ours"] == sessions && length(&status["queue"]) == queued;
        Ok((settled && !status["last_poll"].is_null()).then_some(()))
    })?;
    Ok(daemon)
}

pub fn length(list: &Value) -> usize {
    list.as_array().map_or(0, Vec::len)
}
