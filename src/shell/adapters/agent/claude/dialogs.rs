//! The dialogs at which Claude Code stops before it starts, and whether the user has answered them.

use std::io::ErrorKind;
use std::path::Path;
use std::{env, fs};

use serde_json::Value;

use super::{ClaudeHome, json};

/// What `.claude.json` holds.
pub struct Answers(Value);

impl ClaudeHome {
    /// A missing file has answered nothing. One that cannot be read says nothing either way, and is an error.
    pub fn answers(&self) -> Result<Answers, String> {
        let file = self.state_file();
        let bytes = match fs::read(&file) {
            Ok(bytes) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Answers(Value::Null)),
            Err(error) => return Err(format!("cannot read {}: {error}", file.display())),
        };
        json::parse(&bytes)
            .map(Answers)
            .map_err(|error| format!("{} is malformed ({error}); run `claude` once to mend it", file.display()))
    }

    /// Whether the warning that `bypassPermissions` shows has been accepted for good.
    pub fn bypass_accepted(&self, answers: &Answers) -> bool {
        let settings = fs::read(self.directory().join("settings.json")).unwrap_or_default();
        let settings: Value = json::parse(&settings).unwrap_or_default();
        settings["skipDangerousModePermissionPrompt"] == true || answers.0["bypassPermissionsModeAccepted"] == true
    }
}

impl Answers {
    /// A trusted parent folder does not count, and a clone's worktrees inherit its trust.
    pub fn trusts(&self, clone: &Path) -> bool {
        self.0["projects"][&*clone.to_string_lossy()]["hasTrustDialogAccepted"] == true
    }

    pub fn onboarded(&self) -> bool {
        self.0["hasCompletedOnboarding"] == true
    }

    /// Whether `ANTHROPIC_API_KEY` is set to a key that Claude Code has not asked about yet.
    pub fn api_key_unanswered(&self) -> bool {
        let Some(key) = env::var("ANTHROPIC_API_KEY").ok().filter(|key| !key.is_empty()) else { return false };
        let answered =
            ["approved", "rejected"].into_iter().filter_map(|list| self.0["customApiKeyResponses"][list].as_array());
        !answered.flatten().filter_map(Value::as_str).any(|ending| key.ends_with(ending))
    }
}
