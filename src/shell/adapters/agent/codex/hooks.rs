//! Hooks that the user has yet to trust, at which Codex stops before its prompt.
//!
//! Trust is a hash of Codex's own making, so a hook that has one counts as trusted although it may have changed.

use std::fs;
use std::path::Path;

use serde_json::Value;

use super::CodexHome;
use super::arguments::Options;
use super::readiness::Configuration;
use crate::core::checkup::{CheckStatus, Checkup};

const FILES: [&str; 2] = ["hooks.json", "config.toml"];
/// As a file names each, and as its trust does. Codex passes over any other.
const EVENTS: [(&str, &str); 11] = [
    ("PermissionRequest", "permission_request"),
    ("PostCompact", "post_compact"),
    ("PostToolUse", "post_tool_use"),
    ("PreCompact", "pre_compact"),
    ("PreToolUse", "pre_tool_use"),
    ("SessionEnd", "session_end"),
    ("SessionStart", "session_start"),
    ("Stop", "stop"),
    ("SubagentStart", "subagent_start"),
    ("SubagentStop", "subagent_stop"),
    ("UserPromptSubmit", "user_prompt_submit"),
];
const CAUSE: &str = "has hooks that Codex does not trust yet, which stops a launch at \"Hooks need review\"";

/// Of the user's own hooks. The error is the problem, with its fix.
pub fn check_own(home: &CodexHome, configuration: &Configuration, options: &Options) -> Result<(), String> {
    let asks = !options.has("--dangerously-bypass-hook-trust")
        && !options.values(&["--disable"]).any(|feature| feature == "hooks")
        && configuration.runs_hooks();
    let is_untrusted = |file: &Path| fs::read(file).is_ok_and(|text| !are_trusted(configuration, file, &text));
    let untrusted = FILES.map(|name| home.0.join(name)).into_iter().find(|file| asks && is_untrusted(file));
    let profile: String = options.values(&["--profile", "-p"]).map(|name| format!(" --profile {name}")).collect();
    untrusted.map_or(Ok(()), |file| Err(format!("{} {CAUSE}; run `codex{profile}` and trust them", file.display())))
}

/// Codex reads a worktree's hooks from its clone, which is among its projects. It only warns, since the arguments of a
/// launch may yet avoid the dialog.
pub fn examine_committed(home: &CodexHome, checkup: &mut Checkup, check: &str, file: &dyn Fn(&str) -> Option<Vec<u8>>) {
    let configuration = Configuration::read(home, &Options::of(&[]));
    let Some(configuration) = configuration.ok().filter(Configuration::runs_hooks) else { return };
    for name in FILES.map(|name| format!(".codex/{name}")) {
        let Some(text) = file(&name).filter(|text| !hooks_in(Path::new(&name), text).is_empty()) else { continue };
        let mut copies = configuration.projects().map(|project| project.join(&name));
        if !copies.any(|copy| fs::read(&copy).is_ok_and(|own| own == text) && are_trusted(&configuration, &copy, &text))
        {
            let fix = "bring the clone up to date, run `codex` in it and trust them";
            checkup.note(check, CheckStatus::Warn, format!("{name} on its base branch {CAUSE}; {fix}"));
        }
    }
}

fn are_trusted(configuration: &Configuration, file: &Path, text: &[u8]) -> bool {
    let real = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    let paths = [file.to_owned(), real().unwrap_or_default()];
    let is_trusted = |hook| paths.iter().any(|path| configuration.trusts_hook(&format!("{}:{hook}", path.display())));
    hooks_in(file, text).into_iter().all(is_trusted)
}

/// Each command, by its event, its group and its place in that.
fn hooks_in(file: &Path, text: &[u8]) -> Vec<String> {
    let is_json = file.extension().is_some_and(|extension| extension == "json");
    let parsed = if is_json { serde_json::from_slice(text).ok() } else { toml::from_slice(text).ok() };
    let parsed: Value = parsed.unwrap_or_default();
    let mut found = Vec::new();
    for (event, key) in EVENTS {
        for (index, group) in parsed["hooks"][event].as_array().into_iter().flatten().enumerate() {
            let hooks = group["hooks"].as_array().into_iter().flatten().enumerate();
            let commands = hooks.filter(|(_, hook)| hook["type"] == "command");
            found.extend(commands.map(|(place, _)| format!("{key}:{index}:{place}")));
        }
    }
    found
}
