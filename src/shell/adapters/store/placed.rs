//! The files that `copy` and `link` steps put into an item's worktree.

use std::collections::BTreeMap;

use super::column::{get, json_columns, values};
use super::{Store, Tx};
use crate::core::ids::ItemId;
use crate::core::safety::cleanup::Placed;
use crate::shell::error::Result;

/// Files in one transaction, so that no step locks others out, however much it copies.
const BATCH: usize = 5000;

json_columns!(Vec<Placed>);

impl Store {
    /// The caller holds the item's lock. A crash between two batches is mended when the step is repeated.
    pub fn add_placed(&self, item: ItemId, mut files: Vec<Placed>) -> Result<()> {
        if files.is_empty() {
            return Ok(());
        }
        let known = self.read(|tx| tx.placed(item))?;
        let known: BTreeMap<&str, &str> = known.iter().map(|file| (&*file.path, &*file.digest)).collect();
        files.retain(|file| known.get(&*file.path) != Some(&&*file.digest));
        for batch in files.chunks(BATCH) {
            let row = values![item, batch.to_vec()];
            self.write(|tx| tx.execute("INSERT INTO placed (item, files) VALUES (?, ?)", row))?;
        }
        Ok(())
    }
}

impl Tx<'_> {
    /// Each path once, as it was placed last.
    pub fn placed(&self, item: ItemId) -> Result<Vec<Placed>> {
        let sql = "SELECT files FROM placed WHERE item = ? ORDER BY id";
        let batches: Vec<Vec<Placed>> = self.query(sql, values![item], |row| get(row, 0))?;
        let latest: BTreeMap<String, String> =
            batches.into_iter().flatten().map(|file| (file.path, file.digest)).collect();
        Ok(latest.into_iter().map(|(path, digest)| Placed { path, digest }).collect())
    }

    pub fn forget_placed(&self, item: ItemId) -> Result<()> {
        self.execute("DELETE FROM placed WHERE item = ?", values![item]).map(drop)
    }
}
