//! The files through which a pane and its job on a node speak. They need only a shared directory.
//!
//! The node takes the order by removing it, and the pane withdraws it by renaming it. Only one of the two can succeed,
//! so a job whose order is withdrawn never starts an agent, whatever the cluster does with it.

use std::fs;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ExitRecord;
use crate::shell::adapters::agent::Entry;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::error::{Context, Result};

/// How the path of each of the session's files begins.
pub struct JobFiles(pub PathBuf);

/// What the node sees. A job outlives upgrades, so a field that is added here must be optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NodeReport {
    pub node: String,
    /// Whether the agent has been in the registry.
    pub registered: bool,
    pub entry: Option<Entry>,
    pub ended: Option<ExitRecord>,
}

impl JobFiles {
    fn file(&self, kind: &str) -> PathBuf {
        self.0.with_added_extension(kind)
    }

    pub fn place_order(&self, order: &impl Serialize) -> Result<()> {
        write(&self.file("order"), order)
    }

    pub fn read_order<T: DeserializeOwned>(&self) -> Result<T> {
        let unreadable = format!("cannot read {}", self.file("order").display());
        serde_json::from_slice(&fs::read(self.file("order")).context(&unreadable)?).context(&unreadable)
    }

    pub fn take_order(&self) -> Result<()> {
        fs::remove_file(self.file("order")).context("the launch has been called off")
    }

    /// False if the node has taken it. It can be asked any number of times.
    pub fn withdraw_order(&self) -> bool {
        fs::rename(self.file("order"), self.file("withdrawn")).is_ok() || self.file("withdrawn").exists()
    }

    pub fn report(&self) -> Option<NodeReport> {
        serde_json::from_slice(&fs::read(self.file("node")).ok()?).ok()
    }

    /// If it cannot be written, the last one is removed: it might call a working session idle.
    pub fn write_report(&self, report: &NodeReport) -> Result<()> {
        write(&self.file("node"), report).inspect_err(|_| drop(fs::remove_file(self.file("node"))))
    }

    /// For when the cluster cannot be asked to.
    pub fn ask_to_stop(&self) {
        let _ = fs::write(self.file("stop"), "");
    }

    /// True once for each time that it is asked.
    pub fn is_asked_to_stop(&self) -> bool {
        fs::remove_file(self.file("stop")).is_ok()
    }

    /// For the node to hand on. No second one is sent until the first has been seen in the transcript.
    pub fn post(&self, text: &str) -> Result<()> {
        replace_file(&self.file("message"), text.as_bytes()).map(drop)
    }

    pub fn collect(&self) -> Option<String> {
        let text = fs::read_to_string(self.file("message")).ok()?;
        fs::remove_file(self.file("message")).ok().map(|()| text)
    }
}

fn write(file: &Path, value: &impl Serialize) -> Result<()> {
    replace_file(file, &serde_json::to_vec(value).context(file.display())?).map(drop)
}
