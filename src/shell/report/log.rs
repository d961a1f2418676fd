//! One record of the log.

use serde::Serialize;

use super::Time;
use crate::core::ids::{ItemId, RepoName};
use crate::shell::adapters::store::{LogRow, Source};

#[derive(Debug, Serialize)]
pub struct LogRecord {
    pub id: i64,
    pub time: Time,
    pub action: String,
    pub outcome: String,
    pub source: Source,
    pub item: Option<ItemId>,
    pub repo: Option<RepoName>,
    /// Not in the JSON, so that a record reads the same in every release.
    #[serde(skip)]
    pub issue: Option<u32>,
    pub detail: serde_json::Value,
}

impl From<LogRow> for LogRecord {
    fn from(LogRow { id, time, action, outcome, source, item, repo, issue, detail }: LogRow) -> Self {
        Self { id, time: Time(time), action, outcome, source, item, repo, issue, detail }
    }
}

impl LogRecord {
    /// The issue that it is about, or else the repository.
    pub fn subject(&self) -> Option<String> {
        let repo = self.repo.as_ref()?;
        Some(self.issue.map_or_else(|| repo.to_string(), |issue| format!("{repo}#{issue}")))
    }

    /// Its detail as a phrase.
    pub fn summary(&self) -> String {
        let plain = |value: &serde_json::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let mut fields = self.detail.as_object().cloned().unwrap_or_default();
        fields.retain(|_, value| !value.is_null() && *value != false);
        let reason = fields.remove("reason").map(|reason| plain(&reason));
        let movement = (fields.contains_key("from") && fields.contains_key("to")).then(|| {
            let [from, to] = ["from", "to"].map(|key| fields.remove(key).as_ref().map(plain).unwrap_or_default());
            format!("{from} -> {to}")
        });
        let facts = fields.iter().map(|(key, value)| format!("{key}={}", plain(value)));
        let facts = movement.into_iter().chain(facts).collect::<Vec<_>>().join(" ");
        [Some(facts).filter(|facts| !facts.is_empty()), reason].into_iter().flatten().collect::<Vec<_>>().join(": ")
    }
}
