//! What the forge has said of an item's pull requests, and the remarks on them and on its issue.

use super::Tx;
use super::column::{get, json_columns, values, word_columns};
use crate::core::feedback::pull::OpenPull;
use crate::core::feedback::remark::Remark;
use crate::core::ids::ItemId;
use crate::core::item::issue::{PullRequest, PullState};
use crate::shell::error::Result;

json_columns!(OpenPull, Vec<Remark>);
word_columns!(PullState);

impl Tx<'_> {
    /// Those of the item's present branch.
    pub fn pull_requests(&self, item: ItemId) -> Result<Vec<PullRequest>> {
        let sql = "SELECT number, state, head_sha, url FROM pull_requests WHERE item = ? ORDER BY number";
        self.query(sql, values![item], |row| {
            Ok(PullRequest { number: get(row, 0)?, state: get(row, 1)?, head_sha: get(row, 2)?, url: get(row, 3)? })
        })
    }

    pub fn set_pull_requests(&self, item: ItemId, pulls: &[PullRequest]) -> Result<()> {
        self.execute("DELETE FROM pull_requests WHERE item = ?", values![item])?;
        for pull in pulls {
            let row = values![item, pull.number, pull.state, pull.head_sha, pull.url];
            self.execute("INSERT OR REPLACE INTO pull_requests VALUES (?, ?, ?, ?, ?)", row)?;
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
}
