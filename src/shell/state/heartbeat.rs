//! `heartbeat.json`: the daemon's sign of life, and the policy that it enforces. It holds no secret.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{StateDir, replace_file};
use crate::core::ids::RepoName;
use crate::core::policy::{EffectLevel, Policy};
use crate::shell::claude::ClaudeHome;
use crate::shell::error::{Context, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub schema: u32,
    pub pid: u32,
    pub time: Timestamp,
    pub paused: bool,
    pub max_concurrent_sessions: u32,
    pub effect_level: EffectLevel,
    pub policy: Policy,
    /// The repositories that had a section in the configuration when the daemon read it.
    pub sections: Vec<RepoName>,
    pub confirm_timeout_seconds: u64,
    pub registry: PathBuf,
    pub claude: ClaudeHome,
}

impl Heartbeat {
    pub const INTERVAL: Duration = Duration::from_secs(8);
    const STALE_AFTER: SignedDuration = SignedDuration::from_secs(30);

    pub fn is_stale(&self, now: Timestamp) -> bool {
        now.duration_since(self.time) > Self::STALE_AFTER
    }
}

impl StateDir {
    pub fn write_heartbeat(&self, heartbeat: &Heartbeat) -> Result<()> {
        let json = serde_json::to_vec(heartbeat).context("cannot write the heartbeat")?;
        replace_file(&self.root.join("heartbeat.json"), &json).map(drop)
    }

    /// None if it cannot be read, or was left over by another daemon than the one with this pid.
    pub fn heartbeat_of(&self, pid: u32) -> Option<Heartbeat> {
        let heartbeat: Heartbeat = serde_json::from_slice(&fs::read(self.root.join("heartbeat.json")).ok()?).ok()?;
        (pid == 0 || heartbeat.pid == pid).then_some(heartbeat)
    }
}
