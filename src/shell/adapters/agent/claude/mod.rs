//! Claude Code as a worker: where it keeps its files, and how it is started. Its files are only ever read.

mod calls;
pub mod command;
pub mod dialogs;
mod held;
pub mod hook;
pub mod inbox;
mod json;
pub mod registry;
mod request_hook;
pub mod requests;
pub mod settings;
pub mod sign_in;
pub mod status_line;
mod tail;
mod tools;
pub mod transcript;
pub mod usage;

use std::env;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::shell::error::{Context, Result};

pub const CONFIG_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClaudeHome {
    home: PathBuf,
    /// `CLAUDE_CONFIG_DIR`.
    config_dir: Option<PathBuf>,
}

impl ClaudeHome {
    pub fn from_environment() -> Result<Self> {
        let config_dir = env::var_os(CONFIG_VARIABLE).filter(|dir| !dir.is_empty()).map(std::path::absolute);
        Ok(Self {
            home: etcetera::home_dir().context("cannot find your home directory")?,
            config_dir: config_dir.transpose().context(CONFIG_VARIABLE)?,
        })
    }

    fn directory(&self) -> PathBuf {
        self.config_dir.clone().unwrap_or_else(|| self.home.join(".claude"))
    }

    pub fn registry(&self) -> PathBuf {
        self.directory().join("sessions")
    }

    pub fn state_file(&self) -> PathBuf {
        self.config_dir.as_ref().unwrap_or(&self.home).join(".claude.json")
    }
}
