//! `heartbeat.json`: the daemon's sign of life, and the policy that it enforces. It holds no secret.

use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{StateDir, Wake};
use crate::core::ids::RepoName;
use crate::core::policy::{EffectLevel, Policy};
use crate::shell::adapters::agent::Agents;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::error::{Context, Result};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Heartbeat {
    pub schema: u32,
    pub pid: u32,
    pub time: Timestamp,
    pub paused: bool,
    /// What keeps the daemon from working, such as a locked database.
    pub trouble: Option<String>,
    pub max_concurrent_sessions: u32,
    pub effect_level: EffectLevel,
    pub policy: Policy,
    /// The repositories that had a section in the configuration when the daemon read it.
    pub sections: Vec<RepoName>,
    pub confirm_timeout_seconds: u64,
    pub registry: PathBuf,
    #[serde(flatten)]
    pub agents: Agents,
}

impl Heartbeat {
    pub const INTERVAL: Duration = Duration::from_secs(8);
    const STALE_AFTER: SignedDuration = SignedDuration::from_secs(30);

    /// One from the future is stale too, or a clock that was set back would vouch for a daemon that hangs.
    pub fn is_stale(&self, now: Timestamp) -> bool {
        Self::is_missed(self.time, now)
    }

    /// Whether a daemon that was last at work at `last` has been away since: asleep, stopped or hung.
    pub fn is_missed(last: Timestamp, now: Timestamp) -> bool {
        now.duration_since(last).abs() > Self::STALE_AFTER
    }
}

impl StateDir {
    pub fn write_heartbeat(&self, heartbeat: &Heartbeat) -> Result<()> {
        let json = serde_json::to_vec(heartbeat).context("cannot write the heartbeat")?;
        replace_file(&self.root.join("heartbeat.json"), &json).map(drop)
    }

    /// None if it cannot be read, or was left over by another daemon than the one with this pid.
    pub fn heartbeat_of(&self, pid: u32) -> Option<Heartbeat> {
        self.last_heartbeat().filter(|heartbeat| pid == 0 || heartbeat.pid == pid)
    }

    /// Its daemon need not be running.
    pub fn last_heartbeat(&self) -> Option<Heartbeat> {
        serde_json::from_slice(&fs::read(self.root.join("heartbeat.json")).ok()?).ok()
    }

    pub fn last_sign_of_life(&self) -> Timestamp {
        self.last_heartbeat().map_or(Timestamp::UNIX_EPOCH, |heartbeat| heartbeat.time)
    }

    /// Until when what a daemon last recorded is known to have held. One that was killed could not record its end.
    pub fn watched_until(&self, now: Timestamp) -> Timestamp {
        let last = self.last_sign_of_life();
        if self.daemon_pid().is_some() && !Heartbeat::is_missed(last, now) { now } else { last.min(now) }
    }

    /// Gives a daemon whose heartbeat is stale a moment to renew it, since the clock may only have jumped.
    pub fn renewed_heartbeat_of(&self, pid: u32) -> Option<Heartbeat> {
        let deadline = Instant::now() + Duration::from_secs(2);
        loop {
            let heartbeat = self.heartbeat_of(pid)?;
            if !heartbeat.is_stale(Timestamp::now()) || Instant::now() >= deadline || !self.wake(Wake::Look) {
                return Some(heartbeat);
            }
            thread::sleep(Duration::from_millis(250));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beat() -> Heartbeat {
        let agents = serde_json::from_str(r#"{"claude": {"home": "/home/octo"}}"#).unwrap();
        let snapshot = crate::Snapshot::from_json(include_str!("../../../../tests/fixtures/snapshot-v1.json")).unwrap();
        Heartbeat {
            schema: 1,
            pid: 4242,
            time: Timestamp::UNIX_EPOCH,
            paused: false,
            trouble: None,
            max_concurrent_sessions: 2,
            effect_level: EffectLevel::Live,
            policy: snapshot.policy,
            sections: Vec::new(),
            confirm_timeout_seconds: 45,
            registry: "/home/octo/.claude/sessions".into(),
            agents,
        }
    }

    #[test]
    fn a_heartbeat_counts_only_for_its_own_daemon_and_near_its_own_time() {
        let directory = tempfile::tempdir().unwrap();
        let state = StateDir::open(directory.path()).unwrap();
        state.write_heartbeat(&beat()).unwrap();
        assert!(state.heartbeat_of(4243).is_none());
        let stale = |second| state.heartbeat_of(4242).unwrap().is_stale(Timestamp::from_second(second).unwrap());
        assert_eq!([-31, 0, 30, 31].map(stale), [true, false, false, true]);
        fs::write(directory.path().join("heartbeat.json"), r#"{"schema":1,"pid":4242"#).unwrap();
        assert!(state.heartbeat_of(4242).is_none());
    }
}
