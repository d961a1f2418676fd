//! What the forge has said of an item's pull requests, and the remarks on them and on its issue.

use super::column::{get, json_columns, values, word_columns};
use super::{ItemRow, Tx};
use crate::core::feedback::pull::OpenPull;
use crate::core::feedback::remark::{Remark, Subject};
use crate::core::feedback::watch::{Watch, open_among};
use crate::core::ids::{IssueRef, ItemId, RepoName};
use crate::core::item::issue::{PullRequest, PullSize, PullState};
use crate::shell::error::Result;

json_columns!(OpenPull, PullSize, Vec<Remark>, Watch);
word_columns!(PullState);

impl Tx<'_> {
    /// Those of the item's present branch.
    pub fn pull_requests(&self, item: ItemId) -> Result<Vec<PullRequest>> {
        let sql = "SELECT number, state, head_sha, url, size FROM pull_requests WHERE item = ? ORDER BY number";
        self.query(sql, values![item], |row| {
            Ok(PullRequest {
                number: get(row, 0)?,
                state: get(row, 1)?,
                head_sha: get(row, 2)?,
                url: get(row, 3)?,
                size: get(row, 4)?,
            })
        })
    }

    pub fn items_of_pull_request(&self, repo: &RepoName, number: u32) -> Result<Vec<ItemRow>> {
        self.select(
            "WHERE repo = ? AND id IN (SELECT item FROM pull_requests WHERE number = ?)",
            values![*repo, number],
        )
    }

    /// The link to the item's open pull request.
    pub fn open_pull_url(&self, item: ItemId) -> Result<Option<String>> {
        let pulls = self.pull_requests(item)?;
        let open = open_among(&pulls);
        Ok(pulls.into_iter().find(|pull| Some(pull.number) == open).map(|pull| pull.url))
    }

    /// What was stored of a pull request that is not the open one among these goes too.
    pub fn set_pull_requests(&self, item: ItemId, pulls: &[PullRequest]) -> Result<()> {
        if self.open_pull(item)?.is_some_and(|open| Some(open.number) != open_among(pulls)) {
            self.set_open_pull(item, None)?;
            self.set_remarks(
                item,
                &self.remarks(item)?.into_iter().filter(|remark| remark.on == Subject::Issue).collect(),
            )?;
        }
        self.execute("DELETE FROM pull_requests WHERE item = ?", values![item])?;
        for pull in pulls {
            let row = values![item, pull.number, pull.state, pull.head_sha, pull.url, pull.size];
            self.execute("INSERT OR REPLACE INTO pull_requests VALUES (?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(())
    }

    /// None unless the item has an open pull request that has been read.
    pub fn open_pull(&self, item: ItemId) -> Result<Option<OpenPull>> {
        self.value("SELECT pull FROM open_pulls WHERE item = ?", values![item])
    }

    pub fn set_open_pull(&self, item: ItemId, pull: Option<&OpenPull>) -> Result<()> {
        match pull {
            Some(pull) => self.execute("INSERT OR REPLACE INTO open_pulls VALUES (?, ?)", values![item, *pull]),
            None => self.execute("DELETE FROM open_pulls WHERE item = ?", values![item]),
        }
        .map(drop)
    }

    /// Those on its issue and on its open pull request, oldest first.
    pub fn remarks(&self, item: ItemId) -> Result<Vec<Remark>> {
        Ok(self.value("SELECT remarks FROM remarks WHERE item = ?", values![item])?.unwrap_or_default())
    }

    pub fn set_remarks(&self, item: ItemId, remarks: &Vec<Remark>) -> Result<()> {
        self.execute("INSERT OR REPLACE INTO remarks VALUES (?, ?)", values![item, *remarks]).map(drop)
    }

    /// The real, dispatched items that are unfinished, or have a session, a cleanup or a watch left. Oldest first.
    pub fn items_to_watch(&self) -> Result<Vec<ItemRow>> {
        let ids = "SELECT id FROM items INDEXED BY items_live WHERE state NOT IN ('done', 'abandoned') AND dispatched \
            UNION SELECT item FROM sessions INDEXED BY sessions_open WHERE closed_at IS NULL \
            UNION SELECT id FROM items INDEXED BY items_cleanup_due WHERE cleanup_due \
            UNION SELECT item FROM watches";
        self.select(&format!("WHERE id IN ({ids}) AND +dispatched AND NOT +simulated ORDER BY id"), [])
    }

    pub fn watch(&self, item: &ItemRow) -> Result<Watch> {
        let stored: Option<Watch> = self.value("SELECT watch FROM watches WHERE item = ?", values![item.id])?;
        let fresh = || Watch { generation: item.generation, ..Watch::default() };
        Ok(stored.filter(|watch| watch.generation == item.generation).unwrap_or_else(fresh))
    }

    /// `trouble` is why the last read was not whole. It writes only what differs.
    pub fn set_watch(&self, item: ItemId, watch: &Watch, trouble: Option<String>) -> Result<()> {
        let sql = "INSERT INTO watches VALUES (?1, ?2, ?3) \
            ON CONFLICT DO UPDATE SET watch = ?2, trouble = ?3 WHERE watch != ?2 OR trouble IS NOT ?3";
        self.execute(sql, values![item, *watch, trouble]).map(drop)
    }

    /// Its remarks go with it.
    pub fn forget_watch(&self, item: ItemId) -> Result<()> {
        self.execute("DELETE FROM remarks WHERE item = ?", values![item])?;
        self.execute("DELETE FROM watches WHERE item = ?", values![item]).map(drop)
    }

    pub fn has_pull_trouble(&self, item: ItemId) -> Result<bool> {
        Ok(self.value("SELECT trouble IS NOT NULL FROM watches WHERE item = ?", values![item])?.unwrap_or(false))
    }

    /// The issues whose pull requests could not be read whole, each with the cause.
    pub fn pull_troubles(&self) -> Result<Vec<(IssueRef, String)>> {
        let sql = "SELECT repo, issue, trouble FROM watches CROSS JOIN items ON id = item WHERE trouble IS NOT NULL";
        self.query(sql, [], |row| Ok((IssueRef { repo: get(row, 0)?, number: get(row, 1)? }, get(row, 2)?)))
    }
}
