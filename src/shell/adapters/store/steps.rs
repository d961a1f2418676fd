//! The `post_create` step that a launch is at, which the log holds.

use super::{ItemRow, LogFilter, SessionRow, Tx};
use crate::shell::error::Result;

const STEP: &str = "worktree.step";

impl Tx<'_> {
    pub fn begin_step(&self, item: &ItemRow, step: &str) -> Result<()> {
        self.log(STEP, item.about(), serde_json::json!({"reason": step}))
    }

    /// The `post_create` step that this launch began last.
    pub fn last_step(&self, session: &SessionRow) -> Result<Option<String>> {
        let filter = LogFilter { item: Some(session.item), action: Some(STEP.to_owned()), ..LogFilter::default() };
        let record = self.newest_records(&filter, 1)?.pop().filter(|record| record.time >= session.claimed_at);
        Ok(record.and_then(|record| record.detail["reason"].as_str().map(str::to_owned)))
    }
}
