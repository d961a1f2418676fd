//! The log: a record of every state change and outward action, written in the same transaction as the change.

use jiff::Timestamp;
use rusqlite::params_from_iter;
use serde::{Deserialize, Serialize};

use super::Tx;
use super::column::{Column, json_columns, table, values, word_columns};
use crate::core::ids::{ItemId, RepoName};
use crate::core::notify::event::News;
use crate::shell::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Daemon,
    Cli,
    Web,
}

table!(
    "(SELECT *, (SELECT issue FROM items WHERE items.id = log.item) AS issue FROM log)",
    pub struct LogRow {
        pub id: i64,
        pub time: Timestamp,
        pub action: String,
        pub outcome: String,
        pub source: Source,
        pub item: Option<ItemId>,
        pub repo: Option<RepoName>,
        /// The number of the item's issue.
        pub issue: Option<u32>,
        pub detail: serde_json::Value,
    }
);

impl LogRow {
    pub fn news(&self) -> Option<News> {
        serde_json::from_value(serde_json::json!({"action": self.action, "detail": self.detail})).ok()
    }
}

json_columns!(serde_json::Value);
word_columns!(Source);

impl Source {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What a record or an anomaly concerns.
#[derive(Clone, Copy, Debug)]
pub enum About<'a> {
    Machine,
    Repo(&'a RepoName),
    Item(ItemId, &'a RepoName),
}

impl About<'_> {
    pub(super) fn columns(self) -> (Option<ItemId>, Option<RepoName>) {
        match self {
            Self::Machine => (None, None),
            Self::Repo(repo) => (None, Some(repo.clone())),
            Self::Item(item, repo) => (Some(item), Some(repo.clone())),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct LogFilter {
    pub item: Option<ItemId>,
    pub repo: Option<RepoName>,
    /// An action, or the word before the dot of several.
    pub action: Option<String>,
    pub since: Option<Timestamp>,
    /// Record ids, both exclusive.
    pub after: Option<i64>,
    pub before: Option<i64>,
}

impl Tx<'_> {
    pub fn log(&self, action: &str, about: About, detail: serde_json::Value) -> Result<()> {
        self.log_outcome(action, "ok", about, detail)
    }

    pub fn announce(&self, about: About, news: News) -> Result<()> {
        let mut record = serde_json::json!(news);
        let detail = record["detail"].take();
        self.log(record["action"].as_str().unwrap_or_default(), about, detail)
    }

    pub fn log_outcome(&self, action: &str, outcome: &str, about: About, detail: serde_json::Value) -> Result<()> {
        let (item, repo) = about.columns();
        let sql = "INSERT INTO log (time, action, outcome, source, item, repo, detail) VALUES (?, ?, ?, ?, ?, ?, ?)";
        self.execute(sql, values![self.now, action.to_owned(), outcome.to_owned(), self.source, item, repo, detail])
            .map(drop)
    }

    /// The id of the newest record; 0 if there is none.
    pub fn log_end(&self) -> Result<i64> {
        Ok(self.value("SELECT max(id) FROM log", [])?.unwrap_or(0))
    }

    /// The oldest `limit` records that match, oldest first.
    pub fn oldest_records(&self, filter: &LogFilter, limit: u32) -> Result<Vec<LogRow>> {
        self.records(filter, "ASC", limit)
    }

    /// The newest `limit` records that match, newest first.
    pub fn newest_records(&self, filter: &LogFilter, limit: u32) -> Result<Vec<LogRow>> {
        self.records(filter, "DESC", limit)
    }

    fn records(&self, filter: &LogFilter, direction: &str, limit: u32) -> Result<Vec<LogRow>> {
        let mut after = filter.after;
        // Ids give the order, since a clock can be set back. The time index finds the id at which to start.
        if let (Some(since), None) = (filter.since, after) {
            let first = "SELECT min(+id) FROM log INDEXED BY log_by_time WHERE time >= ?";
            let Some(first) = self.value::<i64>(first, [since.encode()])? else { return Ok(Vec::new()) };
            after = Some(first - 1);
        }
        // An item has few records, so its index beats any other. A `+` keeps SQLite from choosing those.
        let [repo, action, from, below] = match filter.item {
            Some(_) => ["+repo = ?", "+action = ?", "+action >= ?", "+action < ?"],
            None => ["repo = ?", "action = ?", "action >= ?", "action < ?"],
        };
        let family = filter.action.as_ref().filter(|action| !action.contains('.'));
        let conditions = [
            ("item = ?", filter.item.map(|item| item.encode())),
            (repo, filter.repo.as_ref().map(Column::encode)),
            (action, filter.action.as_ref().filter(|_| family.is_none()).map(Column::encode)),
            (from, family.map(Column::encode)),
            // A slash is the next character after a dot.
            (below, family.map(|family| format!("{family}/").encode())),
            ("+time >= ?", filter.since.map(|since| since.encode())),
            ("id > ?", Some(after.unwrap_or(0).encode())),
            ("id < ?", filter.before.map(|id| id.encode())),
        ];
        let (clauses, parameters): (Vec<_>, Vec<_>) =
            conditions.into_iter().filter_map(|(clause, value)| Some((clause, value?))).unzip();
        let clauses = format!("WHERE {} ORDER BY id {direction} LIMIT {limit}", clauses.join(" AND "));
        self.select(&clauses, params_from_iter(parameters))
    }
}
