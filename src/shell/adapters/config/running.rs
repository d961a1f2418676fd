//! The file beside a running daemon: how they differ, what a reload makes of it, and what stands in for a broken one.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::Config;
use super::file::{self, BaseDirs};
use super::written::{Written, as_file};
use crate::core::policy::EffectLevel;
use crate::core::settings::{Difference, Key};
use crate::shell::adapters::state::{Published, Setting, Settings, StateDir};
use crate::shell::error::{Context, Error, Result};

impl Config {
    /// The file as it is now. While a daemon that was started from it runs, the state directory and the kind of forge
    /// are that daemon's, and a file that is broken or missing gives way to what the daemon has published.
    pub fn current(file: &Path) -> Result<Self> {
        let dirs = BaseDirs::from_environment()?;
        let loaded = file::load(file, &dirs);
        let Some((state, published)) = daemon_of(file, &dirs) else { return loaded };
        let mut config = loaded.or_else(|problem| stand_in(&state, &published, &problem).ok_or(problem))?;
        config.paths.state_dir = state.path().to_owned();
        // That state belongs to the daemon's forge.
        if published.settings.keys().any(|key| key.is_of_the_forge() && key.section != config.forge.kind.key()) {
            config.forge = saying(&plain(&published.settings).collect(), &published.file)?.forge;
        }
        Ok(config)
    }

    /// Refuses what needs more of the file than a daemon publishes.
    pub fn require_sound(&self) -> Result<()> {
        self.problem.clone().map_or(Ok(()), Err)
    }

    /// Leaves a link by which `current` finds this daemon, whatever the file comes to say.
    pub fn lead_to(&self, state: &StateDir) -> Result<()> {
        let link = link_of(&self.file, &BaseDirs::from_environment()?).context(self.file.display())?;
        state.link_from(&link)
    }

    pub fn set_effect_level(&mut self, level: EffectLevel) {
        let key = Key::global("daemon", "effect_level");
        self.written.remove(&key);
        if level != Self::defaults().daemon.effect_level {
            self.written.insert(key, toml::Value::from(level.name()).to_string());
        }
        self.daemon.effect_level = level;
    }

    /// It stands for all that the file says, so that a reload can be held to the file that was previewed.
    pub fn fingerprint(&self) -> String {
        digest(as_file(&self.written))
    }

    pub fn settings(&self) -> Settings {
        let setting = |key, value: &String| match is_never_secret(key) {
            true => Setting::Plain(value.clone()),
            false => Setting::Digest(digest(value)),
        };
        self.written.iter().map(|(key, value)| (key.clone(), setting(key, value))).collect()
    }

    /// What a daemon with these settings would work by after a reload, and how the file differs from it now.
    pub fn reloaded(&self, running: &Settings) -> Result<(Self, Difference)> {
        let difference = Difference::between(running, &self.settings());
        let stays = |key: &Key| difference.needs_restart.contains(key);
        let mut written = self.written.clone();
        written.retain(|key, _| !stays(key));
        written.extend(plain(running).filter(|(key, _)| stays(key)));
        Ok((saying(&written, &self.file)?, difference))
    }
}

/// These are all that a stand-in needs besides the policy, and include every key that needs a restart.
fn is_never_secret(key: &Key) -> bool {
    key.is_of_the_forge()
        || matches!(&*key.section, "paths" | "daemon" | "web")
        || matches!(&*key.name, "binary" | "path" | "base_branch" | "remote" | "push_remote")
}

fn plain(settings: &Settings) -> impl Iterator<Item = (Key, String)> {
    settings.iter().filter_map(|(key, setting)| match setting {
        Setting::Plain(value) => Some((key.clone(), value.clone())),
        Setting::Digest(_) => None,
    })
}

fn saying(written: &Written, file: &Path) -> Result<Config> {
    file::parse(as_file(written).as_bytes(), file, &BaseDirs::from_environment()?)
}

fn stand_in(state: &StateDir, published: &Published, problem: &Error) -> Option<Config> {
    let config = saying(&plain(&published.settings).collect(), &published.file).ok()?;
    Some(Config { policy: state.heartbeat_of(published.pid)?.policy, problem: Some(problem.clone()), ..config })
}

fn daemon_of(file: &Path, dirs: &BaseDirs) -> Option<(StateDir, Published)> {
    let link = link_of(file, dirs).ok()?;
    let state = StateDir::open(&link.canonicalize().ok()?).ok()?;
    let published = state.published_by(state.daemon_pid()?)?;
    // The link outlives its daemon, and the next one on that state may have another file.
    (link_of(&published.file, dirs).ok()? == link).then_some((state, published))
}

/// The file itself is not resolved, since it may be missing.
fn link_of(file: &Path, dirs: &BaseDirs) -> std::io::Result<PathBuf> {
    let mut file = std::path::absolute(dirs.expand(file))?;
    if let Some((Ok(directory), name)) = file.parent().map(Path::canonicalize).zip(file.file_name()) {
        file = directory.join(name);
    }
    let state_home = dirs.state_home.clone().unwrap_or_else(|| dirs.home.join(".local/state"));
    Ok(state_home.join("robot-army-daemons").join(&digest(file.as_os_str().as_encoded_bytes())[..16]))
}

fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}
