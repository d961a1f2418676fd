//! Sessions: one row for each attempt at a launch. An open row holds a slot.

use jiff::Timestamp;

use super::Tx;
use super::column::{Row, get, json_columns, values, word_columns};
use crate::core::agent::AgentKind;
use crate::core::ids::ItemId;
use crate::core::item::activity::Limit;
use crate::core::item::job::Place;
use crate::core::item::lifecycle::{Mode, Situation, Slot, State};
use crate::core::item::reconcile::{Ending, Exit, Phase, Process};
use crate::shell::adapters::store::ItemRow;
use crate::shell::error::{Error, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct SessionRow {
    pub id: i64,
    pub item: ItemId,
    /// Unique, and never reused: it names the launch's files and marks its processes.
    pub attempt: String,
    pub agent: AgentKind,
    pub mode: Mode,
    /// The item's state before the claim.
    pub origin: State,
    /// A forced relaunch starts although paused or held.
    pub forced: bool,
    pub claimed_at: Timestamp,
    pub stage: Stage,
    pub stage_since: Timestamp,
    pub conversation: String,
    pub comment_due: bool,
    pub ending: Option<Ending>,
    /// None while it holds its slot.
    pub closed: Option<Closed>,
}

/// A `Phase`, with what exists only in it.
#[derive(Clone, Debug, PartialEq)]
pub enum Stage {
    Claimed,
    Revoked,
    Started(Hosted),
    Confirmed(Hosted, Registration),
    Simulated,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hosted {
    pub pane: Process,
    /// The process that the pane started, unless that failed.
    pub worker: Option<Process>,
    /// Whether the user has been told, so that they are told once.
    pub needs_you: bool,
    pub place: Place,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    /// The worker, or its descendant, that appeared in the registry. None if it had ended before anyone looked.
    pub process: Option<Process>,
    pub usage_limit: Option<Limit>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Closed {
    pub at: Timestamp,
    pub exit: Option<Exit>,
    /// Why the launch came to nothing.
    pub failure: Option<String>,
}

impl SessionRow {
    pub fn is_open(&self) -> bool {
        self.closed.is_none()
    }

    /// Whether its launcher may go on, and a pane may start it.
    pub fn is_claimed(&self) -> bool {
        self.is_open() && self.stage == Stage::Claimed
    }

    /// Its name at the session host.
    pub fn host_name(&self) -> String {
        format!("item-{}-{}", self.item, self.attempt.chars().take(8).collect::<String>())
    }

    pub fn enter(&mut self, stage: Stage, now: Timestamp) {
        (self.stage, self.stage_since) = (stage, now);
    }

    pub fn phase(&self) -> Phase {
        match self.stage {
            Stage::Claimed => Phase::Claimed,
            Stage::Revoked => Phase::Revoked,
            Stage::Started(_) => Phase::Started,
            Stage::Confirmed(..) => Phase::Confirmed,
            Stage::Simulated => Phase::Simulated,
        }
    }

    pub fn slot(&self) -> Slot {
        match self.stage {
            Stage::Claimed | Stage::Revoked => Slot::Preparing,
            Stage::Started(_) | Stage::Confirmed(..) => Slot::Terminal,
            Stage::Simulated => Slot::Simulated,
        }
    }

    pub fn hosted(&self) -> Option<&Hosted> {
        if let Stage::Started(hosted) | Stage::Confirmed(hosted, _) = &self.stage { Some(hosted) } else { None }
    }

    /// Whether its agent runs as a job on a cluster. Its worker here only submits that, and lends it the terminal.
    pub fn has_a_job(&self) -> bool {
        self.hosted().is_some_and(|hosted| hosted.place != Place::Local)
    }

    pub fn registered(&self) -> Option<&Process> {
        if let Stage::Confirmed(_, registration) = &self.stage { registration.process.as_ref() } else { None }
    }

    pub fn usage_limit(&self) -> Option<Limit> {
        if let Stage::Confirmed(_, registration) = &self.stage { registration.usage_limit } else { None }
    }

    /// The process that is the agent, as far as that is known.
    pub fn agent_process(&self) -> Option<&Process> {
        self.registered().or_else(|| self.hosted()?.worker.as_ref())
    }
}

json_columns!(Process, Limit, Exit);
word_columns!(AgentKind, Place, Phase, Ending);

impl Row for SessionRow {
    const TABLE: &str = "sessions";
    #[rustfmt::skip]
    const COLUMNS: &[&str] = &[
        "id", "item", "attempt", "mode", "origin", "forced", "claimed_at", "phase", "phase_since", "conversation",
        "comment_due", "ending", "pane", "worker", "needs_you", "registered", "usage_limit", "closed_at", "exit", "failure",
        "agent", "place",
    ];

    fn read(row: &rusqlite::Row) -> rusqlite::Result<Self> {
        let hosted = || -> rusqlite::Result<_> {
            let needs_you = get(row, "needs_you")?;
            Ok(Hosted { pane: get(row, "pane")?, worker: get(row, "worker")?, needs_you, place: get(row, "place")? })
        };
        let (exit, failure) = (get(row, "exit")?, get(row, "failure")?);
        Ok(Self {
            id: get(row, "id")?,
            item: get(row, "item")?,
            attempt: get(row, "attempt")?,
            agent: get(row, "agent")?,
            mode: get(row, "mode")?,
            origin: get(row, "origin")?,
            forced: get(row, "forced")?,
            claimed_at: get(row, "claimed_at")?,
            stage: match get(row, "phase")? {
                Phase::Claimed => Stage::Claimed,
                Phase::Revoked => Stage::Revoked,
                Phase::Started => Stage::Started(hosted()?),
                Phase::Confirmed => {
                    let (process, usage_limit) = (get(row, "registered")?, get(row, "usage_limit")?);
                    Stage::Confirmed(hosted()?, Registration { process, usage_limit })
                }
                Phase::Simulated => Stage::Simulated,
            },
            stage_since: get(row, "phase_since")?,
            conversation: get(row, "conversation")?,
            comment_due: get(row, "comment_due")?,
            ending: get(row, "ending")?,
            closed: get::<Option<_>>(row, "closed_at")?.map(|at| Closed { at, exit, failure }),
        })
    }

    #[rustfmt::skip]
    fn values(&self) -> Vec<rusqlite::types::Value> {
        let (hosted, closed) = (self.hosted(), self.closed.as_ref());
        values![
            self.id, self.item, self.attempt, self.mode, self.origin, self.forced, self.claimed_at, self.phase(),
            self.stage_since, self.conversation, self.comment_due, self.ending,
            hosted.map(|hosted| hosted.pane.clone()),
            hosted.and_then(|hosted| hosted.worker.clone()),
            hosted.is_some_and(|hosted| hosted.needs_you),
            self.registered().cloned(),
            self.usage_limit(),
            closed.map(|closed| closed.at),
            closed.and_then(|closed| closed.exit),
            closed.and_then(|closed| closed.failure.clone()),
            self.agent,
            hosted.map(|hosted| hosted.place).unwrap_or_default()
        ]
        .into()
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

    pub fn situation(&self, item: &ItemRow) -> Result<Situation> {
        Ok(item.situation(self.open_session(item.id)?.map(|session| session.slot())))
    }

    pub fn sessions_of(&self, item: ItemId) -> Result<Vec<SessionRow>> {
        self.select("WHERE item = ? ORDER BY id", values![item])
    }

    pub fn sessions_owing_a_comment(&self) -> Result<Vec<SessionRow>> {
        self.select("INDEXED BY sessions_comment_due WHERE comment_due AND phase = 'confirmed'", [])
    }
}
