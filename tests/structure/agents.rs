//! Outside the adapters, no code, message or template names an agent. It asks `AgentKind` for the name.

use std::path::Path;

use crate::forges::offences;

/// `AgentKind` itself, the adapters, the demo's stand-in, and the words that say what the product is for.
const EXEMPT: [&str; 5] = ["core/agent.rs", "shell/adapters", "shell/demo", "shell/cli/args.rs", "lib.rs"];

fn naming(source: &str) -> Vec<&str> {
    let code = source.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    code.lines().filter(|line| ["claude", "codex"].iter().any(|name| line.to_lowercase().contains(name))).collect()
}

#[test]
fn nothing_above_the_adapters_names_an_agent() {
    assert_eq!(offences(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &EXEMPT, naming), [""; 0]);
}
