//! Anomalies: what needs a person. Each is raised once, and clears when its cause is seen to be gone.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::column::{table, values, word_columns};
use super::{About, Tx};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::withheld::how_to_abandon;
use crate::core::notify::event::News;
use crate::shell::error::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AnomalyKind {
    CapacityUnobservable,
    CloneMoved,
    IssueGone,
    LaunchFailing,
    LaunchUnconfirmed,
    PollFailing,
    RelaunchFailed,
    RepoReplaced,
    SessionSurvived,
    TokenRejected,
}

word_columns!(AnomalyKind);

impl AnomalyKind {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

table!(
    "anomalies",
    pub struct AnomalyRow {
        pub id: i64,
        pub kind: AnomalyKind,
        pub item: Option<ItemId>,
        pub repo: Option<RepoName>,
        pub detail: String,
        pub raised_at: Timestamp,
        pub acknowledged: bool,
    }
);

impl AnomalyRow {
    fn about(&self) -> About<'_> {
        match (self.item, &self.repo) {
            (Some(item), Some(repo)) => About::Item(item, repo),
            (None, Some(repo)) => About::Repo(repo),
            (_, None) => About::Machine,
        }
    }
}

impl Tx<'_> {
    /// Those that nobody has acknowledged.
    pub fn anomalies(&self) -> Result<Vec<AnomalyRow>> {
        let rows: Vec<AnomalyRow> = self.select("WHERE NOT acknowledged ORDER BY id", [])?;
        rows.into_iter().map(|row| self.advised(row)).collect()
    }

    /// Adds the advice that depends on the item's situation. It is never stored, since that changes between polls.
    fn advised(&self, mut row: AnomalyRow) -> Result<AnomalyRow> {
        if let (AnomalyKind::IssueGone, Some(id)) = (row.kind, row.item) {
            let situation = self.item(id)?.situation(self.open_session(id)?.map(|session| session.slot()));
            if !situation.state.is_terminal() {
                row.detail = format!("{}; to let it go, {}", row.detail, how_to_abandon(id, situation));
            }
        }
        Ok(row)
    }

    pub fn anomaly(&self, kind: AnomalyKind, about: About) -> Result<Option<AnomalyRow>> {
        let (item, repo) = about.columns();
        self.first("WHERE kind = ? AND item IS ? AND repo IS ?", values![kind, item, repo])
    }

    pub fn items_with(&self, kind: AnomalyKind) -> Result<Vec<ItemId>> {
        Ok(self.select::<AnomalyRow>("WHERE kind = ?", values![kind])?.into_iter().filter_map(|row| row.item).collect())
    }

    /// Gives an anomaly that stands the words of its fault as it is now, and tells nobody. Says whether one stands.
    pub fn reword(&self, kind: AnomalyKind, about: About, detail: &str) -> Result<bool> {
        let Some(row) = self.anomaly(kind, about)? else { return Ok(false) };
        if row.detail != detail {
            self.save(&AnomalyRow { detail: detail.into(), ..row })?;
        }
        Ok(true)
    }

    pub fn raise(&self, kind: AnomalyKind, about: About, detail: &str) -> Result<()> {
        if self.reword(kind, about, detail)? {
            return Ok(());
        }
        let (item, repo) = about.columns();
        let row =
            AnomalyRow { id: 0, kind, item, repo, detail: detail.into(), raised_at: self.now, acknowledged: false };
        let id = self.append(&row)?;
        self.announce(about, News::Anomaly { id, kind: kind.name().into(), reason: self.advised(row)?.detail })
    }

    pub fn clear(&self, kind: AnomalyKind, about: About) -> Result<()> {
        let Some(AnomalyRow { id, .. }) = self.anomaly(kind, about)? else { return Ok(()) };
        self.execute("DELETE FROM anomalies WHERE id = ?", values![id])?;
        self.log("anomaly.cleared", about, json!({"id": id, "kind": kind}))
    }

    /// Raises the anomaly while there is a cause, and clears it when there is none.
    pub fn track(&self, kind: AnomalyKind, about: About, cause: Option<&str>) -> Result<()> {
        match cause {
            Some(detail) => self.raise(kind, about, detail),
            None => self.clear(kind, about),
        }
    }

    /// Clears what was raised about items that have since become terminal and hold no slot.
    pub fn clear_finished_items(&self) -> Result<()> {
        let finished = "WHERE (SELECT state FROM items WHERE id = item) IN ('done', 'abandoned') \
                        AND NOT EXISTS (SELECT 1 FROM sessions WHERE item = anomalies.item AND closed_at IS NULL)";
        self.select::<AnomalyRow>(finished, [])?.iter().try_for_each(|row| self.clear(row.kind, row.about()))
    }

    pub fn acknowledge(&self, id: i64) -> Result<()> {
        let mut row: AnomalyRow = self.first("WHERE id = ?", values![id])?.ok_or_else(|| {
            Error::refused(format!("there is no anomaly {id}")).with_hint("`robot-army anomalies` lists them")
        })?;
        if !std::mem::replace(&mut row.acknowledged, true) {
            self.save(&row)?;
            self.log("anomaly.acknowledged", row.about(), json!({"id": id, "kind": row.kind}))?;
        }
        Ok(())
    }
}
