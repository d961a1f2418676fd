//! This very program. Its file is held open, so that a copy can be made if an upgrade replaces it.

use std::fs::{self, File};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

/// The open file, and a path that led to the same bytes when it was last asked for.
static HELD: Mutex<Option<(File, PathBuf)>> = Mutex::new(None);

pub fn hold() {
    let _ = path();
}

pub fn path() -> io::Result<PathBuf> {
    let mut held = HELD.lock().unwrap_or_else(PoisonError::into_inner);
    let (file, path) = match &mut *held {
        Some(held) => held,
        None => held.insert(std::env::current_exe().and_then(|path| Ok((File::open(&path)?, path)))?),
    };
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    if fs::metadata(&*path).map(identity).ok() != Some(identity(file.metadata()?)) {
        // A pane may start from it after this process has gone, so the system's cleaner is left to remove it.
        let folder = tempfile::TempDir::with_prefix("robot-army-earlier-")?;
        let copy = folder.path().join("robot-army");
        file.rewind()?;
        io::copy(file, &mut File::options().write(true).create_new(true).mode(0o700).open(&copy)?)?;
        (*file, *path) = (File::open(&copy)?, copy);
        let _ = folder.keep();
    }
    Ok(path.clone())
}
