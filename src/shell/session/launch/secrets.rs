//! Keeps secrets out of the output that is quoted in a failure sentence, since that is stored.

use std::collections::BTreeMap;
use std::env;

use serde::{Deserialize, Serialize};

/// Anything shorter is more likely a word of the message than a secret.
const SHORTEST: usize = 8;
const SECRET_WORDS: [&str; 4] = ["TOKEN", "KEY", "SECRET", "PASSWORD"];

#[derive(Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// A repository's `env` values, and those of our own variables whose names say that they are secret.
    pub fn of(repo_env: &BTreeMap<String, String>) -> Self {
        let inherited = env::vars_os().filter_map(|(name, value)| {
            let name = name.to_str()?.to_uppercase();
            SECRET_WORDS.iter().any(|word| name.contains(word)).then(|| value.into_string().ok())?
        });
        Self(inherited.chain(repo_env.values().cloned()).filter(|value| value.len() >= SHORTEST).collect())
    }

    pub fn redact(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, "***"))
    }
}
