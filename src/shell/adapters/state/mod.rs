//! The state directory, and the files and sockets through which robot-army's processes find each other.

mod exit_record;
mod heartbeat;
mod job_files;
mod locks;
mod published;
mod sighting;
mod wake;

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub use self::exit_record::ExitRecord;
pub use self::heartbeat::Heartbeat;
pub use self::job_files::{JobFiles, NodeReport};
pub use self::locks::{ItemLock, lock_pids};
pub use self::published::{Published, Setting, Settings};
pub use self::sighting::Sighting;
pub use self::wake::{Call, ReloadRequest, Wake};
use crate::shell::error::{Context, Error, Result};

/// A Unix socket's whole path has room for 103 bytes on macOS, and tmux needs some for its lock file's name.
const LONGEST_SOCKET_DIRECTORY: usize = 85;

#[derive(Clone, Debug)]
pub struct StateDir {
    root: PathBuf,
    sockets: PathBuf,
}

impl StateDir {
    /// Creates it on first use.
    pub fn open(path: &Path) -> Result<Self> {
        let unusable = format!("cannot use the state directory {}", path.display());
        let fix = |error: Error| error.with_hint("check its owner and permissions, or set `[paths] state_dir`");
        for folder in ["locks", "sessions"] {
            private().create(path.join(folder)).context(&unusable).map_err(fix)?;
        }
        let root = path.canonicalize().context(&unusable)?;
        if fs::metadata(&root).context(&unusable)?.mode() & 0o077 != 0 {
            fs::set_permissions(&root, Permissions::from_mode(0o700)).context(&unusable).map_err(fix)?;
        }
        let sockets = socket_directory(&root);
        if sockets != root {
            make_ours_alone(&sockets)?;
        }
        Ok(Self { sockets, root })
    }

    pub fn path(&self) -> &Path {
        &self.root
    }

    pub fn database(&self) -> PathBuf {
        self.root.join("state.db")
    }

    pub fn locks(&self) -> PathBuf {
        self.root.join("locks")
    }

    /// Launch files and exit records, each named after its attempt.
    pub fn sessions(&self) -> PathBuf {
        self.root.join("sessions")
    }

    /// How the path of each file of this attempt begins. They are removed once it is over.
    pub fn session_files(&self, attempt: &str) -> PathBuf {
        self.sessions().join(attempt)
    }

    pub fn job_files(&self, attempt: &str) -> JobFiles {
        JobFiles(self.session_files(attempt))
    }

    pub fn launch_file(&self, attempt: &str) -> PathBuf {
        self.sessions().join(format!("{attempt}.launch"))
    }

    pub fn exit_record(&self, attempt: &str) -> PathBuf {
        self.sessions().join(format!("{attempt}.exit"))
    }

    pub fn tmux_socket(&self) -> PathBuf {
        self.sockets.join("tmux.sock")
    }
}

fn private() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700);
    builder
}

/// It depends on no variable, since a service and a terminal must arrive at the same place.
pub fn socket_directory(root: &Path) -> PathBuf {
    if root.as_os_str().len() <= LONGEST_SOCKET_DIRECTORY {
        return root.to_owned();
    }
    let user = rustix::process::getuid().as_raw();
    let digest = hex::encode(&Sha256::digest(root.as_os_str().as_encoded_bytes())[..8]);
    PathBuf::from(format!("/tmp/robot-army-{user}-{digest}"))
}

fn make_ours_alone(directory: &Path) -> Result<()> {
    let user = rustix::process::getuid().as_raw();
    let found = private().create(directory).and_then(|()| fs::symlink_metadata(directory));
    let found = found.context(format_args!("cannot create {}", directory.display()))?;
    if found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0 {
        return Ok(());
    }
    Err(Error::failed(format!("{} is needed for sockets, and is not yours alone", directory.display()))
        .with_hint("remove it, or choose a shorter `[paths] state_dir`"))
}
