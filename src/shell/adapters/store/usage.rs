//! What has been used, by item and by time.

use jiff::Timestamp;

use super::Tx;
use super::column::{columns, get, json_columns, values};
use crate::core::usage::{Cost, Tokens, Usage};
use crate::shell::error::Result;

use rusqlite::types::FromSql;

json_columns!(Usage);
columns!(u64 => |this| i64::try_from(*this).unwrap_or(i64::MAX), |value| i64::column_result(value).map(i64::unsigned_abs));
columns!(Cost => |this| this.0.encode(), |value| u64::decode(value).map(Cost));

const SUMS: &str = "coalesce(sum(input), 0), coalesce(sum(output), 0), coalesce(sum(cache_read), 0), \
                    coalesce(sum(cache_write), 0), sum(cost), coalesce(max(subscribed), 0)";

fn tokens(row: &rusqlite::Row) -> rusqlite::Result<Tokens> {
    Ok(Tokens { input: get(row, 0)?, output: get(row, 1)?, cache_read: get(row, 2)?, cache_write: get(row, 3)? })
}

impl Tx<'_> {
    /// Of all items together. It is exact to the minute for the last eight days, and to the day before that.
    pub fn usage_since(&self, since: Timestamp) -> Result<Usage> {
        let sql = format!("SELECT {SUMS} FROM spending WHERE minute >= ?1 / 60000000 - 1440 AND time >= ?1");
        let read =
            |row: &rusqlite::Row| Ok(Usage { tokens: tokens(row)?, cost: get(row, 4)?, subscribed: get(row, 5)? });
        Ok(self.query(&sql, values![since], read)?.pop().unwrap_or_default())
    }
}
