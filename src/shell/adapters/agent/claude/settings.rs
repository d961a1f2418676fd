//! The one `--settings` value of a session, and the helper that it has Claude Code run.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::status_line::StatusLine;
use crate::shell::adapters::agent::Terminal;
use crate::shell::adapters::os::subprocess::shell_word;

/// Claude Code ends a hook after this long, and leaves its dialog. It is nearly all that a JavaScript timer holds.
const LONGEST_WAIT_SECONDS: u32 = 24 * 24 * 60 * 60;

/// What the helper is run for. A session outlives upgrades, so these names never change, and an argument that the
/// helper gains must be optional.
#[derive(Clone, Copy, Debug, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    Request,
    StatusLine,
}

/// This program, as a session runs it: `robot-army hook HOOK FILES [SOCKET NAME]`. It opens no database and no
/// configuration.
pub struct Helper {
    pub program: PathBuf,
    /// How the path of each of the session's files begins.
    pub files: PathBuf,
    pub terminal: Option<Terminal>,
}

impl Helper {
    /// A line for `sh`.
    fn command(&self, hook: Hook) -> String {
        format!("{} hook {} {}", shell_word(&self.program), <&str>::from(hook), shell_word(&self.files))
    }

    fn terminal_words(&self) -> String {
        let words =
            |Terminal { socket, name }: &Terminal| format!(" {} {}", shell_word(socket), shell_word(name.as_ref()));
        self.terminal.as_ref().map(words).unwrap_or_default()
    }
}

pub struct Settings {
    pub helper: Helper,
    /// Answers the dialog about the worktree's `.mcp.json`.
    pub accept_mcp_servers: bool,
    pub status_line: StatusLine,
}

impl Settings {
    /// Its hooks are added to the user's own.
    pub(super) fn json(&self, permission_mode: &str) -> Value {
        // Claude Code takes exit code 2 for a refusal, and that is how a release without the helper would exit.
        let command = format!("{}{} || true", self.helper.command(Hook::Request), self.helper.terminal_words());
        let hook = json!({"type": "command", "command": command, "timeout": LONGEST_WAIT_SECONDS});
        let mut settings = json!({"hooks": {"PermissionRequest": [{"hooks": [hook]}]}});
        settings["statusLine"] = self.status_line.after(&self.helper.command(Hook::StatusLine));
        if self.accept_mcp_servers {
            settings["enableAllProjectMcpServers"] = true.into();
        }
        // In this mode alone, Claude Code holds back the messages that are sent to a session.
        if permission_mode == "bypassPermissions" {
            settings["crossSessionInbound"] = "accept".into();
        }
        settings
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    fn settings(program: &str, accept_mcp_servers: bool) -> Settings {
        Settings {
            helper: Helper {
                program: program.into(),
                files: "/it's $HOME/a b".into(),
                terminal: Some(Terminal { socket: "/c d".into(), name: "e".into() }),
            },
            accept_mcp_servers,
            status_line: StatusLine::default(),
        }
    }

    #[test]
    fn a_dialog_is_answered_only_where_it_would_appear() {
        let answered = |mode, accept_mcp_servers| {
            let json = settings("echo", accept_mcp_servers).json(mode);
            (json["enableAllProjectMcpServers"] == true, json["crossSessionInbound"] == "accept")
        };
        assert_eq!(answered("auto", false), (false, false));
        assert_eq!(answered("auto", true), (true, false));
        assert_eq!(answered("bypassPermissions", false), (false, true));
    }

    #[test]
    fn the_hook_is_given_its_path_whole_and_never_fails() {
        let run = |program| {
            let json = settings(program, false).json("auto");
            let line = json["hooks"]["PermissionRequest"][0]["hooks"][0]["command"].as_str().unwrap();
            let ran = Command::new("sh").args(["-c", line]).output().unwrap();
            (ran.status.success(), String::from_utf8(ran.stdout).unwrap())
        };
        assert_eq!(run("echo"), (true, "hook request /it's $HOME/a b /c d e\n".into()));
        assert_eq!(["false", "/removed/robot-army"].map(run), [(true, String::new()), (true, String::new())]);
    }
}
