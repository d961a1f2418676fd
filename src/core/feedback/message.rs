//! What an item's sessions have been told or are to be told, and how far each message has come.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::piece::PieceId;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body {
    /// The user's words. They are wiped once they have arrived.
    Tell(String),
    Nudge,
    Round(Vec<PieceId>),
    /// The comments that a first prompt holds. They are `Waiting` until its worker has registered.
    Comments(Vec<PieceId>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    Waiting,
    /// Stored before it is handed over, so it may or may not have arrived.
    Handed(Delivery),
    /// It is in the transcript.
    Seen(Delivery),
    /// A turn has ended after it, or its session has.
    Answered(Timestamp),
}

/// One handing over of text to a session. Several messages may share it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// Random. The text holds it, and is known by it in the transcript.
    pub marker: String,
    pub at: Timestamp,
    /// Through a live session's inbox, and not as the prompt of a launch.
    pub by_inbox: bool,
    pub conversation: String,
    /// How long that conversation's transcript was before.
    pub offset: u64,
    /// The agent has it in a queue that outlasts the session, so a second delivery would say it twice.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub kept: bool,
}

/// Messages that wait again, and that a resume of the delivery's conversation will read without being sent them.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kept {
    pub delivery: Delivery,
    pub messages: Vec<i64>,
}

/// What a transcript shows of a delivery.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Trace {
    Absent,
    Seen,
    /// The model has responded since.
    Answered,
}

impl Progress {
    /// While it is with a session, and unanswered.
    pub fn delivery(&self) -> Option<&Delivery> {
        if let Self::Handed(delivery) | Self::Seen(delivery) = self { Some(delivery) } else { None }
    }

    /// Its delivery, while it is unread in a queue of the agent's.
    pub fn kept(&self) -> Option<&Delivery> {
        if let Self::Handed(delivery) = self { delivery.kept.then_some(delivery) } else { None }
    }

    /// Once the newest delivery to its session has come as far as `trace`.
    pub fn advanced(&self, trace: Trace, now: Timestamp) -> Self {
        match (self.delivery(), trace) {
            (Some(delivery), Trace::Seen) => Self::Seen(delivery.clone()),
            (Some(_), Trace::Answered) => Self::Answered(now),
            _ => self.clone(),
        }
    }

    /// Once its session is over. None means that it is dropped: a round is made again from what is true by then.
    ///
    /// A session that `finished` has read the prompt of its launch, whether or not it kept a transcript.
    pub fn after_session(&self, body: &Body, finished: bool, now: Timestamp) -> Option<Self> {
        match self {
            Self::Handed(delivery) if delivery.kept && matches!(body, Body::Round(_)) => Some(Self::Answered(now)),
            Self::Handed(delivery) if delivery.kept || delivery.by_inbox || !finished => {
                matches!(body, Body::Tell(_) | Body::Nudge).then_some(Self::Waiting)
            }
            Self::Handed(_) | Self::Seen(_) => Some(Self::Answered(now)),
            Self::Waiting if matches!(body, Body::Comments(_)) => None,
            Self::Waiting | Self::Answered(_) => Some(self.clone()),
        }
    }
}

/// An item's messages, summed up without their text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outbox {
    /// The user's messages that wait.
    pub tells: u32,
    /// Whether a nudge that did not arrive waits to go again.
    pub nudge_waits: bool,
    /// Since the user last stepped in, like `nudges`.
    pub rounds: u32,
    pub nudges: u32,
    /// Every piece that has been handed over, with when that was answered.
    pub sent: Vec<(PieceId, Option<Timestamp>)>,
}

impl Outbox {
    pub fn with(mut self, body: &Body, progress: &Progress, counts: bool) -> Self {
        let waits = *progress == Progress::Waiting;
        match body {
            Body::Tell(_) => self.tells += u32::from(waits),
            Body::Nudge => {
                self.nudge_waits |= waits;
                self.nudges += u32::from(counts);
            }
            Body::Round(pieces) | Body::Comments(pieces) => {
                self.rounds += u32::from(counts);
                let answered = if let Progress::Answered(at) = progress { Some(*at) } else { None };
                self.sent.extend(pieces.iter().map(|piece| (piece.clone(), answered)));
            }
        }
        self
    }
}
