//! The arguments and environment of a worker. No prompt or secret is ever an argument.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};

use super::settings::Settings;
use super::{CONFIG_VARIABLE, ClaudeHome};

pub struct Invocation<'a> {
    pub conversation: &'a str,
    pub resume: bool,
    pub name: &'a str,
    pub permission_mode: &'a str,
    pub model: Option<&'a str>,
    pub settings: Settings,
    pub extra: &'a [String],
}

impl Invocation<'_> {
    pub fn arguments(&self) -> Vec<String> {
        let conversation = if self.resume { "--resume" } else { "--session-id" };
        let mut arguments =
            vec![conversation, self.conversation, "--name", self.name, "--permission-mode", self.permission_mode];
        if let Some(model) = self.model {
            arguments.extend(["--model", model]);
        }
        let settings = self.settings.json(self.permission_mode).to_string();
        arguments.extend(["--settings", &settings]);
        arguments.into_iter().map(str::to_owned).chain(self.extra.iter().cloned()).collect()
    }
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
    pub fn worker_environment(&self) -> BTreeMap<OsString, OsString> {
        let mut variables: BTreeMap<_, _> = env::vars_os().filter(|(name, _)| !marks_nesting(name)).collect();
        if env::var_os("CLAUDECODE").is_some() && env::var_os("GIT_EDITOR").is_some_and(|editor| editor == "true") {
            variables.remove(OsStr::new("GIT_EDITOR"));
        }
        variables.remove(OsStr::new(CONFIG_VARIABLE));
        variables.extend(self.config_dir.clone().map(|dir| (CONFIG_VARIABLE.into(), dir.into())));
        variables
    }
}
