//! Asks Claude Code whether it is signed in.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::json;
use crate::shell::adapters::os::subprocess;

const DEADLINE: Duration = Duration::from_secs(15);

/// An error says why there is no answer. Signed out, it exits 1 and answers all the same.
pub fn is_signed_in(program: &Path, env: &BTreeMap<String, String>) -> Result<bool, String> {
    let done = subprocess::run(Command::new(program).args(["auth", "status"]).envs(env), DEADLINE);
    let done = done.map_err(|error| error.to_string())?;
    // A wrapper may print a line of its own first.
    let start = done.stdout.iter().position(|&byte| byte == b'{').unwrap_or(0);
    let answer = json::parse(&done.stdout[start..]).ok().and_then(|answer| answer["loggedIn"].as_bool());
    answer.ok_or_else(|| format!("did not say whether it is signed in ({})", done.status))
}
