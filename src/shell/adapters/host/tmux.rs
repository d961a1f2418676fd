//! The session host: a tmux server on a socket and configuration of our own.
//!
//! The rest of the program knows only this interface. No text of a user's reaches tmux, which would interpret it.

use std::env;
use std::ffi::OsStr;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::socket;
use crate::core::text::last_lines;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::os::subprocess::{self, Finished};
use crate::shell::adapters::os::systemd;
use crate::shell::error::{Context, Error, Result};

const DEADLINE: Duration = Duration::from_secs(10);
/// All that the server gets of our environment. It outlives us, and must not keep a token.
const INHERITED: [&str; 12] = [
    "HOME",
    "PATH",
    "SHELL",
    "USER",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "ROBOT_ARMY_CRASH_AT",
];

#[derive(Clone, Debug)]
pub struct Host {
    socket: PathBuf,
}

impl Host {
    /// The variables by which a program inside a pane knows what kind of terminal it has.
    pub const TERMINAL_VARIABLES: [&str; 3] = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];
    /// Names the server of the window that a program runs in.
    pub const SERVER_VARIABLE: &str = "TMUX";
    /// With these, a program's own `tmux kill-server` would end the server that it runs in.
    pub const LOCATING_VARIABLES: [&str; 2] = [Self::SERVER_VARIABLE, "TMUX_PANE"];

    pub fn new(socket: PathBuf) -> Self {
        Self { socket }
    }

    pub fn is_server(name: &str, parent: u32) -> bool {
        socket::is_server(name, parent)
    }

    pub fn version() -> Result<String> {
        Ok(succeeded(Command::new("tmux").arg("-V"))?.stdout_text().trim().to_owned())
    }

    /// Runs `command`, of two words or more, in a new detached session. Success does not prove that it ran.
    pub fn start(&self, name: &str, command: &[&OsStr]) -> Result<()> {
        let (mut tmux, configuration) = (self.tmux(), self.socket.with_extension("conf"));
        if UnixStream::connect(&self.socket).is_err() {
            replace_file(&configuration, include_bytes!("tmux.conf"))?;
            // If all fail, `new-session` starts the server, and the unit's KillMode still protects it.
            for mut scoped in systemd::in_own_scope("tmux") {
                if succeeded(self.aim(&mut scoped).arg("-f").arg(&configuration).arg("start-server")).is_ok() {
                    break;
                }
            }
        }
        tmux.arg("-f").arg(&configuration).args(["new-session", "-d", "-x", "160", "-y", "48", "-s", name, "--"]);
        succeeded(tmux.args(command)).map(drop)
    }

    /// The last lines on its screen; empty if it is gone.
    pub fn last_lines(&self, name: &str) -> String {
        let screen = succeeded(self.tmux().args(["capture-pane", "-p", "-J", "-S", "-50", "-t", &format!("={name}:")]));
        screen.map(|screen| last_lines(&screen.stdout_text())).unwrap_or_default()
    }

    /// What its terminal shows. None if it is gone.
    pub fn screen(&self, name: &str) -> Result<Option<String>> {
        match succeeded(self.tmux().args(["capture-pane", "-p", "-t", &format!("={name}:")])) {
            Err(_) if !self.has(name) => Ok(None),
            captured => Ok(Some(captured?.stdout_text().to_string())),
        }
    }

    /// False also if tmux does not answer.
    pub fn has(&self, name: &str) -> bool {
        succeeded(self.tmux().args(["has-session", "-t", &format!("={name}")])).is_ok()
    }

    /// Does nothing if none listens.
    pub(super) fn end_server(&self) {
        let _ = succeeded(self.aim(&mut Command::new("tmux")).arg("kill-server"));
    }

    pub fn is_attached(&self, name: &str) -> Result<bool> {
        Ok(!succeeded(self.tmux().args(["list-clients", "-t", &format!("={name}")]))?.stdout.is_empty())
    }

    /// The command that joins a session's terminal, from inside another tmux too.
    pub fn attach_command(&self, name: &str) -> Command {
        socket::restore(&self.socket);
        let server = env::var("TMUX").ok().and_then(|tmux| Some(PathBuf::from(tmux.rsplitn(3, ',').nth(2)?)));
        let mut tmux = Command::new("tmux");
        tmux.arg("-S").arg(&self.socket);
        if server.as_deref() == Some(Path::new(&self.socket)) {
            tmux.arg("switch-client");
        } else {
            tmux.env_remove("TMUX").arg("attach-session");
        }
        tmux.args(["-t", &format!("={name}")]);
        tmux
    }

    fn tmux(&self) -> Command {
        socket::restore(&self.socket);
        let mut tmux = Command::new("tmux");
        self.aim(&mut tmux);
        tmux
    }

    fn aim<'a>(&self, tmux: &'a mut Command) -> &'a mut Command {
        let inherited = INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?)));
        tmux.env_clear().envs(inherited).current_dir("/").arg("-u").arg("-S").arg(&self.socket)
    }
}

fn succeeded(tmux: &mut Command) -> Result<Finished> {
    let finished = subprocess::run(tmux, DEADLINE).context("tmux")?;
    if finished.status.success() {
        Ok(finished)
    } else {
        Err(Error::failed(format!("tmux: {}", finished.last_words())))
    }
}
