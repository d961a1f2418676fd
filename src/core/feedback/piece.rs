//! The pieces of feedback that stand now. They are derived afresh each time, so one that has ceased to be true is gone.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::pull::OpenPull;
use super::remark::Remark;
use crate::core::policy::{Feedback, Policy};

/// How long a failed check waits for the other checks on its head, and for a log that is asked for again.
const WAIT_FOR_CHECKS: SignedDuration = SignedDuration::from_mins(10);

/// What makes a piece the same piece. Each is sent once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PieceId {
    Conflict { head: String, since: Timestamp },
    Check { head: String, name: String },
    Remark(String),
}

impl PieceId {
    pub fn kind(&self) -> Feedback {
        match self {
            Self::Conflict { .. } => Feedback::Conflicts,
            Self::Check { .. } => Feedback::Checks,
            Self::Remark(_) => Feedback::Reviews,
        }
    }
}

/// A piece without its text, which no snapshot holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Piece {
    pub id: PieceId,
    /// Whose words it holds. A check or a conflict holds nobody's.
    pub writers: Vec<String>,
    /// It is not sent before then.
    pub ripe_at: Option<Timestamp>,
}

impl Piece {
    pub fn is_trusted(&self, policy: &Policy) -> bool {
        self.writers.iter().all(|writer| policy.trusts(writer))
    }

    /// None for our own words, and for those from `unmarked_until` or before, among which ours cannot be told.
    pub fn of_remark(remark: &Remark, unmarked_until: Option<Timestamp>) -> Option<Self> {
        // No login holds a space, so nobody can trust this one.
        let author = remark.author.clone().unwrap_or_else(|| "a deleted account".to_owned());
        let writers = [author].into_iter().chain(remark.editor.clone()).collect();
        (!remark.is_ours() && Some(remark.made_at) > unmarked_until && !remark.text.trim().is_empty()).then(|| Self {
            id: PieceId::Remark(remark.id.clone()),
            writers,
            ripe_at: None,
        })
    }

    /// Its conflict and its failed checks. A pull request that could not be read has none.
    pub fn of_pull(pull: &OpenPull) -> Vec<Self> {
        let (reading, piece) = (&pull.reading, |id, ripe_at| Self { id, writers: Vec::new(), ripe_at });
        let head = || reading.head.clone();
        let conflict = pull.conflicting_since.filter(|_| reading.mergeable == Some(false));
        let conflict = conflict.map(|since| piece(PieceId::Conflict { head: head(), since }, None));
        let more_to_come = reading.is_running() || reading.failures().any(|(_, failure)| failure.asks_again);
        let ripe_at = pull.failing_since.filter(|_| more_to_come).and_then(|at| at.checked_add(WAIT_FOR_CHECKS).ok());
        let checks =
            reading.failures().map(|(name, _)| piece(PieceId::Check { head: head(), name: name.into() }, ripe_at));
        conflict.into_iter().chain(checks).filter(|_| pull.failure.is_none()).collect()
    }
}
