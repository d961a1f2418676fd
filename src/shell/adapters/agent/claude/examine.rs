//! What `doctor` asks of Claude Code.

use std::collections::BTreeSet;

use super::ClaudeHome;
use super::sign_in::is_signed_in;
use crate::core::checkup::CheckStatus::{Fail, Warn};
use crate::core::checkup::Checkup;
use crate::core::item::activity::Status;
use crate::shell::adapters::agent::{Agent, AgentSettings, Live};

pub fn installation(home: &ClaudeHome, checkup: &mut Checkup, settings: &[AgentSettings]) {
    sign_in(checkup, settings);
    dialogs(checkup, home, settings);
    // A session that has yet to be prompted may have no status.
    let is_foreign = |live: &&Live| {
        live.entry.as_ref().is_none_or(|entry| {
            entry.conversation.is_none() || entry.report.prompted && entry.report.status == Status::Other
        })
    };
    if let Some(Live { process, .. }) = home.registered().unwrap_or_default().iter().find(is_foreign) {
        let file = home.entry_file(process.pid);
        checkup.unknown_form("Claude Code", &file.display());
    }
}

fn sign_in(checkup: &mut Checkup, settings: &[AgentSettings]) {
    let Some((worker, Ok(program))) = settings.first().map(|first| (first.binary.display(), first.program())) else {
        return;
    };
    // A repository's `env` may hold the key.
    let envs: BTreeSet<_> = settings.iter().map(|settings| &settings.env).collect();
    match envs.iter().map(|env| is_signed_in(&program, env)).find(|answer| *answer != Ok(true)).unwrap_or(Ok(true)) {
        Ok(true) => checkup.ok("sign-in", "Claude Code is signed in"),
        Ok(false) => checkup.note("sign-in", Fail, format!("Claude Code is not signed in; run `{worker} auth login`")),
        Err(why) => checkup.note("sign-in", Warn, format!("`{worker} auth status` {why}; run it yourself to see why")),
    }
}

/// What would leave a worker alive and unregistered.
fn dialogs(checkup: &mut Checkup, home: &ClaudeHome, settings: &[AgentSettings]) {
    let Some(answers) = checkup.require("dialogs", home.answers()) else { return };
    let bypasses = settings.iter().any(|settings| settings.permission_mode == "bypassPermissions");
    let problems = [
        (!answers.onboarded(), "Claude Code has not been set up; run `claude` once and finish its first-run questions"),
        (
            answers.api_key_unanswered(),
            "Claude Code would ask about ANTHROPIC_API_KEY; run `claude` once and answer, or unset it",
        ),
        (
            bypasses && !home.bypass_accepted(&answers),
            "Claude Code would warn about bypassPermissions; set \"skipDangerousModePermissionPrompt\": true in its settings.json",
        ),
        (
            bypasses && rustix::process::getuid().is_root() && std::env::var_os("IS_SANDBOX").is_none(),
            "Claude Code refuses bypassPermissions as root; choose another `permission_mode`, or another user",
        ),
    ];
    let problems: Vec<&str> =
        problems.into_iter().filter_map(|(applies, problem)| applies.then_some(problem)).collect();
    if problems.is_empty() {
        checkup.ok("dialogs", "none that is known would stop a launch");
    }
    problems.into_iter().for_each(|problem| checkup.note("dialogs", Fail, problem));
}

pub fn committed(home: &ClaudeHome, checkup: &mut Checkup, check: &str, file: &dyn Fn(&str) -> Option<Vec<u8>>) {
    for name in home.guarded_files() {
        if let Some(Err(error)) = file(name).map(|json| serde_json::from_slice::<serde_json::Value>(&json)) {
            let detail =
                format!("{name} on its base branch is malformed ({error}), which stops a launch at a dialog; mend it");
            checkup.note(check, Fail, detail);
        }
    }
    let memory = file("CLAUDE.md").unwrap_or_default();
    let leaves_the_tree = |word: &&str| ["@~/", "@/", "@../"].iter().any(|start| word.starts_with(start));
    if let Some(import) = String::from_utf8_lossy(&memory).split_whitespace().find(leaves_the_tree) {
        let detail = format!(
            "CLAUDE.md imports {import} from outside, which may stop a launch at a dialog; run `claude` in the clone once"
        );
        checkup.note(check, Warn, detail);
    }
}
