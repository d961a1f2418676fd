//! The arguments and environment of a worker.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};

use super::settings::{Helper, Settings};
use super::{CONFIG_VARIABLE, ClaudeHome, MCP_SERVERS};
use crate::shell::adapters::agent::{Invocation, Launch, Prompt};
use crate::shell::adapters::os::process;
use crate::shell::error::{Context, Result};

pub fn invocation(home: &ClaudeHome, launch: Launch) -> Result<Invocation> {
    let Launch { settings, conversation, resume, name, prompt, clone, worktree, approved, files, terminal, .. } =
        launch;
    let program = process::installed_program().context("cannot find robot-army's own program")?;
    let own = Settings {
        helper: Helper { program, files: files.to_owned(), terminal },
        accept_mcp_servers: approved.contains(&MCP_SERVERS),
        status_line: home.status_line(clone, worktree, &settings.args),
    };
    let (mode, which) = (settings.permission_mode, if resume { "--resume" } else { "--session-id" });
    let mut arguments = vec![which, conversation, "--name", name, "--permission-mode", mode];
    arguments.extend(settings.model.iter().flat_map(|model| ["--model", model]));
    let own = own.json(mode).to_string();
    arguments.extend(["--settings", &own]);
    let arguments = arguments.into_iter().map(str::to_owned).chain(settings.args.iter().cloned()).collect();
    Ok(Invocation { arguments, environment: home.worker_environment(), prompt: Prompt::Input(prompt) })
}

/// What Claude Code sets for its tools. A session that inherits these may take itself for a child, and not register.
fn marks_nesting(name: &OsStr) -> bool {
    const NAMES: [&str; 8] = [
        "AI_AGENT",
        "CLAUDECODE",
        "CLAUDE_EFFORT",
        "CLAUDE_PID",
        "CLAUDE_CODE_CHILD_SESSION",
        "CLAUDE_CODE_ENTRYPOINT",
        "CLAUDE_CODE_EXECPATH",
        "CLAUDE_CODE_SSE_PORT",
    ];
    const PREFIXES: [&str; 2] = ["CLAUDE_CODE_MESSAGING_", "CLAUDE_CODE_SESSION_"];
    name.to_str().is_some_and(|name| NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix)))
}

impl ClaudeHome {
    /// This process's environment for a worker that must register here.
    fn worker_environment(&self) -> BTreeMap<OsString, OsString> {
        let mut variables: BTreeMap<_, _> = env::vars_os().filter(|(name, _)| !marks_nesting(name)).collect();
        if env::var_os("CLAUDECODE").is_some() && env::var_os("GIT_EDITOR").is_some_and(|editor| editor == "true") {
            variables.remove(OsStr::new("GIT_EDITOR"));
        }
        variables.remove(OsStr::new(CONFIG_VARIABLE));
        variables.extend(self.config_dir.clone().map(|dir| (CONFIG_VARIABLE.into(), dir.into())));
        variables
    }
}
