//! Keeps secrets out of the output that is quoted in a failure sentence or an event, since those are stored.

use std::collections::BTreeMap;
use std::env;

use serde::{Deserialize, Serialize};

use crate::core::text::{BLANK, names_a_secret};

/// Anything shorter is more likely a word of the message than a secret.
const SHORTEST: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Secrets(Vec<String>);

impl Secrets {
    /// A repository's `env` values, and those of our own variables whose names say that they are secret.
    pub fn of(repo_env: &BTreeMap<String, String>) -> Self {
        let inherited = env::vars_os().filter(|(name, _)| name.to_str().is_some_and(names_a_secret));
        let inherited = inherited.filter_map(|(_, value)| value.into_string().ok());
        Self(inherited.chain(repo_env.values().cloned()).filter(|value| value.len() >= SHORTEST).collect())
    }

    pub fn redact(&self, text: String) -> String {
        self.0.iter().fold(text, |text, secret| text.replace(secret, BLANK))
    }
}
