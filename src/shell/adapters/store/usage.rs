//! What has been used, by item and by time, and how far each conversation has been counted.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use rusqlite::types::FromSql;

use super::column::{columns, get, json_columns, values};
use super::{SessionRow, Tx};
use crate::core::budget::{Cost, DAY, Usd};
use crate::core::ids::ItemId;
use crate::core::usage::{Conversation, Tokens, Usage};
use crate::shell::error::Result;

/// What is older is kept by the day.
const KEPT_BY_THE_MINUTE: SignedDuration = SignedDuration::from_hours(8 * 24);
const MINUTES_A_DAY: i64 = 24 * 60;

const SUMS: &str = "coalesce(sum(input), 0), coalesce(sum(output), 0), coalesce(sum(cache_read), 0), \
                    coalesce(sum(cache_write), 0), sum(cost), coalesce(max(subscribed), 0)";

json_columns!(Usage, Conversation);
columns!(u64 => |this| i64::try_from(*this).unwrap_or(i64::MAX), |value| Ok(i64::column_result(value)?.unsigned_abs()));
columns!(Usd => |this| this.0.encode(), |value| u64::decode(value).map(Usd));

fn tokens(row: &rusqlite::Row) -> rusqlite::Result<Tokens> {
    Ok(Tokens { input: get(row, 0)?, output: get(row, 1)?, cache_read: get(row, 2)?, cache_write: get(row, 3)? })
}

fn minute(time: Timestamp) -> i64 {
    time.as_second() / 60
}

impl Tx<'_> {
    /// Of all items together. It is exact to the minute for the last eight days, and to the day before that.
    pub fn usage_since(&self, since: Timestamp) -> Result<Usage> {
        let sql = format!("SELECT {SUMS} FROM spending WHERE minute >= ? AND time >= ?");
        let read =
            |row: &rusqlite::Row| Ok(Usage { tokens: tokens(row)?, cost: get(row, 4)?, subscribed: get(row, 5)? });
        Ok(self.query(&sql, values![minute(since) - MINUTES_A_DAY, since], read)?.pop().unwrap_or_default())
    }

    /// Those that may count towards the daily budget.
    pub fn recent_costs(&self) -> Result<Vec<Cost>> {
        let sql = "SELECT time, cost FROM spending WHERE minute >= ? AND cost > 0";
        self.query(sql, values![minute(self.now - DAY)], |row| Ok(Cost { at: get(row, 0)?, usd: get(row, 1)? }))
    }

    /// Adds each part to the item's sum, and to that of its minute.
    pub fn add_usage(&self, item: ItemId, parts: &[(Timestamp, Usage)]) -> Result<()> {
        let sql = "INSERT INTO spending VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE SET \
            time = max(time, ?2), input = input + ?3, output = output + ?4, cache_read = cache_read + ?5, \
            cache_write = cache_write + ?6, cost = coalesce(cost + ?7, cost, ?7), subscribed = subscribed OR ?8";
        let before = self.item(item)?.usage;
        let mut sum = before;
        for &(at, usage) in parts {
            sum += usage;
            if !usage.is_empty() {
                let at = at.clamp(Timestamp::UNIX_EPOCH, self.now);
                let Usage { tokens: Tokens { input, output, cache_read, cache_write }, cost, subscribed } = usage;
                self.execute(sql, values![minute(at), at, input, output, cache_read, cache_write, cost, subscribed])?;
            }
        }
        if sum != before {
            self.execute("UPDATE items SET usage = ? WHERE id = ?", values![sum, item])?;
        }
        Ok(())
    }

    /// Remembers the most that a response has been said to use, and returns what that adds.
    pub fn count_response(&self, item: ItemId, id: &str, said: Tokens) -> Result<Tokens> {
        let (id, sql) =
            (id.to_owned(), "SELECT input, output, cache_read, cache_write FROM responses WHERE item = ? AND id = ?");
        let counted = self.query(sql, values![item, id], tokens)?.pop().unwrap_or_default();
        let added = said.over(counted);
        if !added.is_empty() {
            let Tokens { input, output, cache_read, cache_write } = counted + added;
            let row = values![item, id, input, output, cache_read, cache_write];
            self.execute("INSERT OR REPLACE INTO responses VALUES (?, ?, ?, ?, ?, ?)", row)?;
        }
        Ok(added)
    }

    /// All that the item's sessions are known to have had, by id.
    pub fn conversations(&self, item: ItemId) -> Result<BTreeMap<String, Conversation>> {
        let sql = "SELECT id, counted FROM conversations WHERE item = ?";
        Ok(self.query(sql, values![item], |row| Ok((get(row, 0)?, get(row, 1)?)))?.into_iter().collect())
    }

    /// Writes only if it is new, or `change` changed something.
    pub fn update_conversation(
        &self,
        item: ItemId,
        id: &str,
        change: impl FnOnce(&mut Conversation) -> Result<()>,
    ) -> Result<()> {
        let id = id.to_owned();
        let before = self.value("SELECT counted FROM conversations WHERE item = ? AND id = ?", values![item, id])?;
        let mut conversation: Conversation = before.clone().unwrap_or_default();
        change(&mut conversation)?;
        if before.as_ref() != Some(&conversation) {
            self.execute("INSERT OR REPLACE INTO conversations VALUES (?, ?, ?)", values![item, id, conversation])?;
        }
        Ok(())
    }

    /// Notes the conversation that the session has now, since its row forgets that at `/clear`.
    pub fn meter(&self, session: &SessionRow) -> Result<()> {
        self.execute("INSERT OR IGNORE INTO metered VALUES (?)", values![session.item])?;
        self.update_conversation(session.item, &session.conversation, |_| Ok(()))
    }

    pub fn metered_items(&self) -> Result<Vec<ItemId>> {
        self.query("SELECT item FROM metered", [], |row| get(row, 0))
    }

    pub fn is_metered(&self, attempt: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM sessions JOIN metered USING (item) WHERE attempt = ?";
        Ok(self.value(sql, values![attempt.to_owned()])?.unwrap_or(false))
    }

    /// All of this ended session has been read. That is the end of it, unless its item has had another since.
    pub fn stop_metering(&self, last: &SessionRow) -> Result<()> {
        let sql = "DELETE FROM metered WHERE item = ?1 AND ?2 = (SELECT max(id) FROM sessions WHERE item = ?1)";
        self.execute(sql, values![last.item, last.id])?;
        self.shrink_usage()
    }

    /// Forgets the responses of finished items, and merges the minutes of old days.
    fn shrink_usage(&self) -> Result<()> {
        let finished = "SELECT item FROM (SELECT DISTINCT item FROM responses) CROSS JOIN items ON id = item \
                        WHERE state IN ('done', 'abandoned') EXCEPT SELECT item FROM metered";
        self.execute(&format!("DELETE FROM responses WHERE item IN ({finished})"), [])?;
        let old = values![minute(self.now - KEPT_BY_THE_MINUTE), MINUTES_A_DAY];
        let days = format!(
            "INSERT OR REPLACE INTO spending SELECT minute / ?2 * ?2, max(time), {SUMS} FROM spending \
             WHERE minute < ?1 GROUP BY minute / ?2 HAVING max(minute % ?2) > 0"
        );
        self.execute(&days, old.clone())?;
        self.execute("DELETE FROM spending WHERE minute < ?1 AND minute % ?2 > 0", old).map(drop)
    }
}
