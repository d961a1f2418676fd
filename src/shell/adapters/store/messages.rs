//! The messages to an item's sessions.

use super::Tx;
use super::column::{json_columns, table, values};
use crate::core::feedback::message::{Body, Progress};
use crate::core::ids::ItemId;
use crate::shell::error::Result;

table!(
    "messages",
    pub struct MessageRow {
        pub id: i64,
        pub item: ItemId,
        pub body: Body,
        pub progress: Progress,
        /// Towards the bound on rounds or nudges. It ceases to when the user steps in.
        pub counts: bool,
    }
);

json_columns!(Body, Progress);

impl Tx<'_> {
    /// Oldest first.
    pub fn messages(&self, item: ItemId) -> Result<Vec<MessageRow>> {
        self.select("WHERE item = ? ORDER BY id", values![item])
    }

    pub fn add_message(&self, item: ItemId, body: Body, progress: Progress, counts: bool) -> Result<()> {
        self.append(&MessageRow { id: 0, item, body, progress, counts }).map(drop)
    }

    pub fn delete_message(&self, message: &MessageRow) -> Result<()> {
        self.execute("DELETE FROM messages WHERE id = ?", values![message.id]).map(drop)
    }
}
