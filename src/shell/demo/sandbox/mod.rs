//! A whole world for robot-army in one temporary directory: a home, a GitHub, repositories and a stand-in worker.
//!
//! git, tmux, the store and the program itself are real. Nothing in it sees the user's configuration, token, git
//! settings, Claude Code or tmux, and dropping it ends every process that it started.

mod commands;
mod repos;
mod workers;

use std::ffi::OsString;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rustix::process::Signal;
use serde::Serialize;
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::commands::{Background, Ran};
pub use self::workers::Worker;
use super::github::FakeGitHub;
use super::stand_in::{Mailbox, Mode, NAME_PREFIX, write_json};
use crate::core::item::reconcile::Process;
use crate::shell::adapters::agent::claude::CONFIG_VARIABLE;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::os::process;
use crate::shell::adapters::state;
use crate::shell::error::{Context, Error, Result};

/// How long any wait may take. It is only ever reached when something is wrong.
pub const PATIENCE: Duration = Duration::from_secs(45);

pub struct Sandbox {
    pub github: FakeGitHub,
    /// The link through which the stand-in is run.
    pub worker_program: PathBuf,
    program: PathBuf,
    root: PathBuf,
    config: Mutex<Value>,
    trusted: Mutex<Vec<PathBuf>>,
    variables: Mutex<Vec<(String, OsString)>>,
    own_sessions: Mutex<Vec<Child>>,
    _directory: TempDir,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Asks until there is an answer. `what` completes "gave up waiting for".
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> Result<T> {
    let (began, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        if let Some(found) = look() {
            return Ok(found);
        }
        if began.elapsed() > PATIENCE {
            return Err(Error::failed(format!("gave up waiting for {what}")));
        }
        thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_millis(100));
    }
}

impl Sandbox {
    /// The label that its configuration asks for.
    pub const LABEL: &str = "robot-army";

    /// `program` is the `robot-army` binary. Every path in the sandbox contains `name`.
    pub fn new(program: &Path, name: &str) -> Result<Self> {
        let directory = TempDir::with_prefix(name).context("cannot create a temporary directory").map_err(|error| {
            error.with_hint(format!("check that {} is writable, or set TMPDIR", env::temp_dir().display()))
        })?;
        let root = directory.path().canonicalize().context("cannot resolve the temporary directory")?;
        // Without a registry, sessions are counted by name, so each sandbox's worker has a name of its own.
        let suffix: String = uuid::Uuid::new_v4().simple().to_string().chars().take(6).collect();
        let sandbox = Self {
            github: FakeGitHub::start().context("cannot listen on loopback")?,
            program: std::path::absolute(program).context(program.display())?,
            worker_program: root.join(format!("workers/{NAME_PREFIX}{suffix}")),
            root,
            config: Mutex::new(json!({})),
            trusted: Mutex::default(),
            variables: Mutex::default(),
            own_sessions: Mutex::default(),
            _directory: directory,
        };
        sandbox.furnish()?;
        Ok(sandbox)
    }

    fn furnish(&self) -> Result<()> {
        for folder in ["tmp", "bin", "workers", "src", ".claude/sessions", ".config/robot-army"] {
            fs::create_dir_all(self.root.join(folder)).context(folder)?;
        }
        symlink(&self.program, &self.worker_program).context("cannot link the stand-in worker")?;
        // No gh of the machine's is ever asked anything.
        let gh = self.bin().join("gh");
        replace_file(&gh, b"#!/bin/sh\n")?;
        fs::set_permissions(&gh, fs::Permissions::from_mode(0o755)).context(gh.display())?;
        self.set_worker_mode(Mode::Normal)?;
        self.write_trust()?;
        let token = self.root.join("token");
        replace_file(&token, FakeGitHub::TOKEN.as_bytes())?;
        self.configure(|config| {
            *config = json!({
                "github": {"author": FakeGitHub::LOGIN, "api_base": self.github.url(), "token_file": token},
                "paths": {
                    "repo_root": self.root.join("src"),
                    "worktree_root": self.root.join("worktrees"),
                    "state_dir": self.state_dir(),
                },
                "worker": {"binary": self.worker_program},
                "web": {"port": 0},
            });
        })
    }

    /// Also its `HOME`.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// First on its `PATH`, and empty.
    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    pub fn config_file(&self) -> PathBuf {
        self.root.join(".config/robot-army/config.toml")
    }

    /// Where the default would put it too.
    pub fn state_dir(&self) -> PathBuf {
        self.root.join(".local/state/robot-army")
    }

    /// Its `CLAUDE_CONFIG_DIR`, which holds `sessions` and `.claude.json`.
    pub fn claude_dir(&self) -> PathBuf {
        self.root.join(".claude")
    }

    pub fn tmux_socket(&self) -> PathBuf {
        state::socket_directory(&self.state_dir()).join("tmux.sock")
    }

    /// Sets a dotted key, such as `daemon.poll_seconds`. Null removes it.
    pub fn set(&self, key: &str, value: impl Serialize) -> Result<()> {
        self.set_at(&key.split('.').collect::<Vec<_>>(), value)
    }

    /// Sets a key under `[repos."owner/name"]`.
    pub fn set_repo(&self, repo: &str, key: &str, value: impl Serialize) -> Result<()> {
        self.set_at(&["repos", repo, key], value)
    }

    fn set_at(&self, path: &[&str], value: impl Serialize) -> Result<()> {
        let value = serde_json::to_value(value).context(path.join("."))?;
        let Some((key, tables)) = path.split_last() else { return Ok(()) };
        self.configure(|config| {
            let table = tables.iter().fold(config, |table, name| &mut table[name]);
            table[key] = value;
            if let Some(table) = table.as_object_mut() {
                table.retain(|_, value| !value.is_null());
            }
        })
    }

    fn configure(&self, change: impl FnOnce(&mut Value)) -> Result<()> {
        let mut config = locked(&self.config);
        change(&mut config);
        let text = toml::to_string(&*config).context("cannot write the configuration")?;
        replace_file(&self.config_file(), text.as_bytes()).map(drop)
    }

    /// Whether Claude Code trusts a clone. Those of `add_repo` start out trusted.
    pub fn set_trust(&self, clone: &Path, trusted: bool) -> Result<()> {
        locked(&self.trusted).retain(|other| other != clone);
        locked(&self.trusted).extend(trusted.then(|| clone.to_owned()));
        self.write_trust()
    }

    fn write_trust(&self) -> Result<()> {
        let trusted = locked(&self.trusted);
        let projects = trusted.iter().map(|clone| (clone.to_string_lossy(), json!({"hasTrustDialogAccepted": true})));
        let answers = json!({"hasCompletedOnboarding": true, "projects": projects.collect::<Value>()});
        write_json(&self.claude_dir().join(".claude.json"), &answers)
    }

    /// Any program, with the sandbox's environment and no other, in its root.
    pub fn tool(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut path = OsString::from(self.bin());
        path.extend([":".into(), env::var_os("PATH").unwrap_or_default()]);
        let mut command = Command::new(program);
        command.env_clear().current_dir(&self.root).env("HOME", &self.root).env("PATH", path);
        command.env("TMPDIR", self.mark()).env("TMUX_TMPDIR", self.mark()).env(CONFIG_VARIABLE, self.claude_dir());
        command.envs([("LANG", "C.UTF-8"), ("SHELL", "/bin/sh"), ("GIT_CONFIG_NOSYSTEM", "1")]);
        command.envs(env::var_os("LD_LIBRARY_PATH").map(|libraries| ("LD_LIBRARY_PATH", libraries)));
        command.envs(locked(&self.variables).clone());
        command
    }

    /// For every program that it starts from now on.
    #[cfg(any(test, feature = "sandbox"))]
    pub fn set_variable(&self, name: &str, value: impl Into<OsString>) {
        locked(&self.variables).push((name.to_owned(), value.into()));
    }

    /// Its `TMPDIR`, which even the tmux server inherits, and so tells the sandbox's processes from all others.
    fn mark(&self) -> PathBuf {
        self.root.join("tmp")
    }

    fn mailbox(&self) -> Mailbox {
        Mailbox(self.root.join("workers"))
    }

    fn processes(&self) -> Vec<Process> {
        let mut processes = process::marked("TMPDIR", &self.mark().to_string_lossy());
        // A `resume` from the user's own terminal gives its worker that terminal's environment.
        processes.extend(self.workers().into_iter().filter(Worker::is_alive).map(|worker| worker.process.clone()));
        processes
    }

    /// Kills the daemon, tmux, the panes, the workers and all else, leaving none of them time to record anything.
    pub fn power_cut(&self) -> Result<()> {
        wait_for("the sandbox's processes to end", || {
            let mut processes = self.processes();
            processes.sort_unstable_by_key(|process| (process.started, process.pid));
            // Parents stop first and die last. Otherwise tmux would wake a pane, or a hang-up let a worker tidy up.
            processes.iter().for_each(|process| process::signal(process, Signal::STOP));
            processes.iter().rev().for_each(|process| process::signal(process, Signal::KILL));
            process::wait_until_gone(&processes, PATIENCE);
            processes.is_empty().then_some(())
        })
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        // A server that a command in the user's own terminal started bears no mark.
        if self.tmux_socket().exists() {
            let _ = Ran::of(self.tool("tmux").arg("-S").arg(self.tmux_socket()).arg("kill-server"));
        }
        // Nothing more can be done about a process that outlives SIGKILL.
        let _ = self.power_cut();
        for mut session in locked(&self.own_sessions).drain(..) {
            let _ = session.try_wait();
        }
        // It lies outside the root when the state directory's path is too long for a socket.
        let _ = fs::remove_dir_all(state::socket_directory(&self.state_dir()));
    }
}
