//! How long each item has worked, and waited for each reason. A row is written only when a spell begins or ends.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::Tx;
use super::column::{get, values};
use crate::core::ids::ItemId;
use crate::core::timesheet::Spell;
use crate::shell::error::Result;

const WORKING: &str = "working";
/// Ends running spells at `?1`. One that began later, by a clock that has been set back, adds nothing.
const END: &str =
    "UPDATE times INDEXED BY times_running SET spent = spent + max(0, ?1 - since), running = 0 WHERE running";

/// In seconds.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Times {
    pub working: i64,
    /// By reason, longest first.
    pub waits: Vec<(String, i64)>,
}

fn kind<'a>(spell: &Spell<'a>) -> &'a str {
    match *spell {
        Spell::Working => WORKING,
        Spell::Waiting(reason) => reason,
    }
}

impl Tx<'_> {
    /// From now on, these are the spells that run.
    pub fn record_spells(&self, spells: &BTreeMap<ItemId, Spell>) -> Result<()> {
        let sql = "SELECT item, kind FROM times INDEXED BY times_running WHERE running";
        let running: Vec<(ItemId, String)> = self.query(sql, [], |row| Ok((get(row, 0)?, get(row, 1)?)))?;
        let mut fresh = spells.clone();
        for (item, running) in running {
            if spells.get(&item).map(kind) == Some(&running) {
                fresh.remove(&item);
            } else {
                self.execute(&format!("{END} AND item = ?2"), values![self.now, item])?;
            }
        }
        // A simulated item may have been purged since the pass.
        let begin = "INSERT INTO times SELECT id, ?2, 0, ?3, 1 FROM items WHERE id = ?1 \
                     ON CONFLICT DO UPDATE SET since = ?3, running = 1";
        fresh.iter().try_for_each(|(item, spell)| {
            self.execute(begin, values![*item, kind(spell).to_owned(), self.now]).map(drop)
        })
    }

    pub(super) fn end_spells(&self, time: Timestamp) -> Result<()> {
        self.execute(END, values![time]).map(drop)
    }

    /// A spell that runs counts up to `until`.
    pub fn times(&self, item: ItemId, until: Timestamp) -> Result<Times> {
        let sql = "SELECT kind, (spent + running * max(0, ?2 - since)) / 1000000 AS seconds FROM times \
                   WHERE item = ?1 AND seconds > 0 ORDER BY seconds DESC, kind";
        let mut waits: Vec<(String, i64)> =
            self.query(sql, values![item, until], |row| Ok((get(row, 0)?, get(row, 1)?)))?;
        let working = waits.extract_if(.., |(kind, _)| kind == WORKING).map(|(_, seconds)| seconds).sum();
        Ok(Times { working, waits })
    }
}
