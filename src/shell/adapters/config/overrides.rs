//! `--set KEY=VALUE`: each becomes a document of one key, and is read as the file is.

use toml::de::DeValue;

use super::value::{Checked, Problem, Value, all, nest};
use super::{Config, keys};
use crate::core::policy::Policy;
use crate::shell::error::{Error, Result};

/// Checked settings, to be laid over a policy in the order given.
#[derive(Clone, Debug, Default)]
pub struct Overrides(Vec<String>);

impl Overrides {
    pub fn parse(sets: &[String]) -> Result<Self> {
        all(sets.iter().map(|set| document(set))).map_err(usage)?;
        Ok(Self(sets.to_vec()))
    }

    /// Keys that are not policy change nothing.
    pub fn apply(&self, base: &Policy) -> Result<Policy> {
        let mut config = Config { policy: base.clone(), ..Config::defaults() };
        all(self.0.iter().map(|set| keys::read(&mut config, &document(set)?))).map_err(usage)?;
        Ok(config.policy)
    }
}

fn usage(problems: Vec<Problem>) -> Error {
    Error::usage(
        problems
            .iter()
            .map(|problem| format!("--set {}", problem.describe(Default::default())))
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

/// The setting as a document that is known to read without a problem.
fn document(set: &str) -> Checked<Value<'_>> {
    let Some((key, text)) = set.split_once('=') else {
        return Err(vec![Problem::new(0, "takes KEY=VALUE, such as daemon.max_concurrent_sessions=3")]);
    };
    let (path, text) = (parts(key.trim()), text.trim());
    let attempt = |value| {
        let document = nest(&path, value);
        keys::read(&mut Config::defaults(), &document).map(|()| document)
    };
    let unquoted = || attempt(DeValue::String(text.into()));
    let Ok(value) = DeValue::parse(text) else { return unquoted() };
    let value = value.into_inner();
    match value {
        DeValue::String(_) | DeValue::Array(_) | DeValue::Table(_) => attempt(value),
        // The key decides whether 2024 or true is a string.
        _ => attempt(value).or_else(|problems| unquoted().map_err(|_| problems)),
    }
}

fn parts(key: &str) -> Vec<&str> {
    let parts = match key.strip_prefix("repos.") {
        Some(rest) => {
            let (name, inner) = split_repo(rest);
            ["repos", name].into_iter().chain(inner.into_iter().flat_map(|inner| inner.splitn(2, '.'))).collect()
        }
        None => key.splitn(2, '.').collect::<Vec<_>>(),
    };
    parts.into_iter().map(|part| part.trim_matches(['"', '\''])).collect()
}

/// A repository's name may hold dots, and the shell has usually eaten its quotes, so the key is found from the right.
fn split_repo(text: &str) -> (&str, Option<&str>) {
    let Some((name, key)) = text.rsplit_once('.') else { return (text, None) };
    match name.strip_suffix(".env") {
        Some(name) if !keys::is_repo_key(key) => (name, Some(&text[name.len() + 1..])),
        _ => (name, Some(key)),
    }
}
