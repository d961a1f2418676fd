//! The figures that a running session reports, in a file of its own, since its helper opens no database.

use std::path::{Path, PathBuf};

use crate::core::usage::LiveFigures;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::error::{Context, Result};

pub struct FiguresFile(pub PathBuf);

impl FiguresFile {
    const EXTENSION: &str = "figures";

    pub fn among(session_files: &Path) -> Self {
        Self(session_files.with_extension(Self::EXTENSION))
    }

    /// The attempt whose figures this file holds, if it is such a file.
    pub fn attempt_of(file: &Path) -> Option<&str> {
        file.file_stem().filter(|_| file.extension().is_some_and(|kind| kind == Self::EXTENSION))?.to_str()
    }

    /// Empty where there is no file, or no whole one.
    pub fn read(&self) -> LiveFigures {
        std::fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    /// Writes only if `change` changed something.
    pub fn update(&self, change: impl FnOnce(&mut LiveFigures)) -> Result<()> {
        let before = self.read();
        let mut figures = before.clone();
        change(&mut figures);
        if figures == before {
            return Ok(());
        }
        replace_file(&self.0, &serde_json::to_vec(&figures).context("cannot record the figures")?).map(drop)
    }
}
