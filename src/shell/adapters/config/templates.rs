//! The configurations that robot-army writes: the full example, and the short one that `init` starts with.

use std::path::Path;

use super::ForgeSettings;
use crate::core::agent::AgentKind;

/// Every key, with its default and its meaning.
pub fn example() -> &'static str {
    include_str!("example.toml")
}

pub fn starter(author: &str, cap: u32, forge: &ForgeSettings, agent: AgentKind, worker: Option<&Path>) -> String {
    let quoted = |text: &str| toml::Value::from(text).to_string();
    let author = quoted(author);
    let section = forge.kind.key();
    let api_base = Some(&forge.api_base).filter(|&url| *url != ForgeSettings::default().api_base);
    let api_base = api_base.map(|url| format!("api_base = {}\n", quoted(url))).unwrap_or_default();
    let worker =
        worker.map(|path| format!("\n[{}]\nbinary = {}\n", agent.words().section, quoted(&path.to_string_lossy())));
    let chosen = (!agent.is_default()).then(|| format!("\n[worker]\nagent = {}\n", quoted(agent.key())));
    let worker: String = chosen.into_iter().chain(worker).collect();
    format!(
        "\
# `robot-army example-config` prints every key. `robot-army reload` applies an edit to a running daemon.

[{section}]
# Only issues that this login opened, and that carry the label, are worked on.
author = {author}
label = \"robot-army\"
{api_base}
[daemon]
# Every {agent} session on this machine counts, your own too.
max_concurrent_sessions = {cap}

[dispatch]
# A session that has idled this long after opening its pull request is ended, and the next issue starts.
release_idle_seconds = 120
# A session that has idled this long with no pull request is told to carry on, twice at most.
nudge_idle_seconds = 120
# A session that has waited this long for you is ended. `robot-army resume` picks it up again.
release_stuck_seconds = 1800

[feedback]
# Failed checks, conflicts and your reviews go back to the session that opened the pull request.
deliver = [\"checks\", \"conflicts\", \"reviews\"]
{worker}"
    )
}
