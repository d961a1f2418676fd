//! `settings.json`: the configuration that the daemon works by, for commands to compare the file with.
//!
//! It is kept apart from the heartbeat, which people pass around, since even a digest lets a guess be checked.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{StateDir, private};
use crate::core::settings::Key;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::error::{Context, Result};

/// The keys that are not at their defaults.
pub type Settings = BTreeMap<Key, Setting>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Setting {
    /// As TOML.
    Plain(String),
    /// Of a value that may hold a secret.
    Digest(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Published {
    pub pid: u32,
    pub file: PathBuf,
    #[serde(serialize_with = "to_pairs", deserialize_with = "from_pairs")]
    pub settings: Settings,
}

fn to_pairs<S: Serializer>(settings: &Settings, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(settings)
}

fn from_pairs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Settings, D::Error> {
    Vec::<(Key, Setting)>::deserialize(deserializer).map(Settings::from_iter)
}

impl StateDir {
    pub fn publish(&self, published: &Published) -> Result<()> {
        let json = serde_json::to_vec(published).context("cannot publish the settings")?;
        replace_file(&self.root.join("settings.json"), &json).map(drop)
    }

    /// None if they cannot be read, or were left over by another daemon than the one with this pid.
    pub fn published_by(&self, pid: u32) -> Option<Published> {
        let published: Published = serde_json::from_slice(&fs::read(self.root.join("settings.json")).ok()?).ok()?;
        (pid == 0 || published.pid == pid).then_some(published)
    }

    /// Makes `link` a symbolic link to the state directory.
    pub fn link_from(&self, link: &Path) -> Result<()> {
        let _ = fs::remove_file(link);
        let linked = private().create(link.parent().unwrap_or(link)).and_then(|()| symlink(&self.root, link));
        linked.context(format_args!("cannot create {}", link.display()))
    }
}
