//! Sessions: one row for each attempt at a launch. An open row holds a slot.

use jiff::Timestamp;

use super::column::{json_columns, table, values, word_columns};
use super::{Mode, Tx};
use crate::core::ids::ItemId;
use crate::core::item::activity::Limit;
use crate::core::item::lifecycle::{Slot, State};
use crate::core::item::reconcile::{Ending, Exit, Phase, Process};
use crate::shell::error::{Error, Result};

table!(
    "sessions",
    pub struct SessionRow {
        pub id: i64,
        pub item: ItemId,
        /// Unique, and never reused: it names the launch's files and marks its processes.
        pub attempt: String,
        pub mode: Mode,
        /// The item's state before the claim.
        pub origin: State,
        /// A forced relaunch starts although paused or held.
        pub forced: bool,
        pub claimed_at: Timestamp,
        pub phase: Phase,
        pub phase_since: Timestamp,
        pub pane: Option<Process>,
        /// The process that the pane started.
        pub worker: Option<Process>,
        /// The worker, or the descendant of it that appeared in the registry.
        pub registered: Option<Process>,
        pub conversation: String,
        pub comment_due: bool,
        /// Whether the user has been told, so that they are told once.
        pub needs_you: bool,
        pub usage_limit: Option<Limit>,
        pub ending: Option<Ending>,
        pub closed_at: Option<Timestamp>,
        pub exit: Option<Exit>,
        /// Why the launch came to nothing.
        pub failure: Option<String>,
    }
);

json_columns!(Process, Limit, Exit);
word_columns!(Phase, Ending);

impl SessionRow {
    pub fn is_open(&self) -> bool {
        self.closed_at.is_none()
    }

    /// Whether its launcher may go on, and a pane may start it.
    pub fn is_claimed(&self) -> bool {
        self.is_open() && self.phase == Phase::Claimed
    }

    /// Its name at the session host.
    pub fn host_name(&self) -> String {
        format!("item-{}-{}", self.item, self.attempt.chars().take(8).collect::<String>())
    }

    pub fn slot(&self) -> Slot {
        match self.phase {
            Phase::Claimed | Phase::Revoked => Slot::Preparing,
            Phase::Started | Phase::Confirmed => Slot::Terminal,
            Phase::Simulated => Slot::Simulated,
        }
    }

    pub fn enter(&mut self, phase: Phase, now: Timestamp) {
        (self.phase, self.phase_since) = (phase, now);
    }
}

impl Tx<'_> {
    pub fn add_session(&self, session: SessionRow) -> Result<SessionRow> {
        Ok(SessionRow { id: self.append(&session)?, ..session })
    }

    pub fn session(&self, id: i64) -> Result<SessionRow> {
        self.first("WHERE id = ?", values![id])?.ok_or_else(|| Error::failed(format!("session {id} has been purged")))
    }

    pub fn open_sessions(&self) -> Result<Vec<SessionRow>> {
        self.select("INDEXED BY sessions_open WHERE closed_at IS NULL", [])
    }

    pub fn open_session(&self, item: ItemId) -> Result<Option<SessionRow>> {
        self.first("WHERE item = ? AND closed_at IS NULL", values![item])
    }

    pub fn sessions_of(&self, item: ItemId) -> Result<Vec<SessionRow>> {
        self.select("WHERE item = ? ORDER BY id", values![item])
    }

    pub fn sessions_owing_a_comment(&self) -> Result<Vec<SessionRow>> {
        self.select("INDEXED BY sessions_comment_due WHERE comment_due AND phase = 'confirmed'", [])
    }
}
