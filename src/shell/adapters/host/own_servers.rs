//! A place for the tmux servers that a session starts. In the default one its `tmux new` and `tmux kill-server` would
//! reach the user's own server, or the user's next window would open in the session's.

use std::ffi::OsStr;
use std::path::Path;
use std::{fs, io};

use tempfile::TempDir;

use super::tmux::Host;

/// When dropped, it ends the servers in it.
pub struct OwnServers(TempDir);

impl OwnServers {
    pub const VARIABLE: &str = "TMUX_TMPDIR";

    /// Beside tmux's own folders, since the path of a socket must be short. `configured` is the variable's value.
    pub fn make(configured: Option<&OsStr>) -> io::Result<Self> {
        let parent = configured.map(Path::new).filter(|parent| parent.is_dir()).unwrap_or(Path::new("/tmp"));
        TempDir::with_prefix_in("ra", parent).map(Self)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for OwnServers {
    fn drop(&mut self) {
        let within = |folder: &Path| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        within(self.path()).flat_map(|folder| within(&folder)).for_each(|socket| Host::new(socket).end_server());
    }
}
