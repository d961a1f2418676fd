//! What every page shows around its own content, and the words and colours that pages share.

use super::Visit;
use crate::core::item::activity::Doing;
use crate::core::item::lifecycle::State;
use crate::core::text::{counted, one_line};
use crate::shell::adapters::store::Tx;
use crate::shell::app::InForce;
use crate::shell::error::Result;
use crate::shell::report::{ItemView, Status};
use crate::shell::session::observe::{self, Observation};

/// The terms of the session count, each with its style and its name.
pub const TERMS: [(&str, &str); 4] =
    [("ours", "ours"), ("others", "other"), ("simulated", "simulated"), ("in-flight", "in flight")];

pub struct Frame {
    pub status: Status,
    /// The page that is refreshed, and that a button comes back to.
    pub here: String,
    pub said: Option<String>,
}

pub struct Tab {
    pub path: &'static str,
    pub name: &'static str,
    pub count: Option<usize>,
    pub urgent: bool,
    pub current: bool,
}

/// One term's part of the meter, in slots.
pub struct Segment {
    pub style: &'static str,
    pub name: &'static str,
    pub start: u32,
    pub count: u32,
}

impl Frame {
    pub fn gather(visit: &Visit) -> Result<Self> {
        Ok(Self::with(visit, |_, _, _| Ok(()))?.0)
    }

    /// The frame, and whatever else a page needs of the same snapshot.
    pub fn with<T>(visit: &Visit, more: impl FnOnce(&Tx, InForce, &Observation) -> Result<T>) -> Result<(Self, T)> {
        observe::now(visit.app, |tx, in_force, seen| {
            let status = Status::of(tx, visit.app, &in_force, &seen)?;
            let frame = Self { status, here: visit.query.address(visit.path), said: visit.said.clone() };
            Ok((frame, more(tx, in_force, &seen)?))
        })
    }

    pub fn needing_you(&self) -> Vec<&ItemView> {
        self.status.items.iter().filter(|item| item.doing == Some(Doing::NeedsYou)).collect()
    }

    pub fn interrupted(&self) -> usize {
        self.status.items.iter().filter(|item| item.state == State::Interrupted).count()
    }

    pub fn tabs(&self) -> [Tab; 5] {
        let Status { queue, items, anomalies, .. } = &self.status;
        let here = self.here.split('?').next().filter(|&path| path != "/").unwrap_or("/queue");
        [
            ("/queue", "Queue", Some(queue.len()), false),
            ("/active", "Active", Some(items.len()), !self.needing_you().is_empty()),
            ("/history", "History", None, false),
            ("/anomalies", "Anomalies", Some(anomalies.len()), !anomalies.is_empty()),
            ("/log", "Log", None, false),
        ]
        .map(|(path, name, count, urgent)| Tab { path, name, count, urgent, current: path == here })
    }

    /// Empty when sessions cannot be counted.
    pub fn meter(&self) -> Vec<Segment> {
        let capacity = &self.status.capacity;
        let Some((ours, others)) = capacity.ours.zip(capacity.others) else { return Vec::new() };
        let terms = TERMS.into_iter().zip([ours, others, capacity.simulated, capacity.in_flight]);
        let segments = terms.scan(0, |end, ((style, name), count)| {
            Some(Segment { style, name, start: std::mem::replace(end, *end + count), count })
        });
        segments.collect()
    }

    /// More than the cap when the user's own sessions have gone past it.
    pub fn meter_slots(&self) -> u32 {
        self.status.capacity.total.unwrap_or(0).max(self.status.capacity.cap).max(1)
    }

    /// Where one slot ends and the next begins, if there are few enough to tell apart.
    pub fn meter_ticks(&self) -> std::ops::Range<u32> {
        1..Some(self.meter_slots()).filter(|&slots| slots <= 32).unwrap_or(1)
    }

    pub fn counted(&self, count: &usize, noun: &str) -> String {
        counted(*count, noun)
    }

    /// Without the marks that would reorder the text around it.
    pub fn line(&self, text: &str) -> String {
        one_line(text)
    }

    /// An address from the forge becomes a link only if following it can run nothing.
    pub fn is_web_address(&self, url: &str) -> bool {
        url.starts_with("https://") || url.starts_with("http://")
    }

    /// The one word for what an item is at, and its colour.
    pub fn badge(&self, item: &ItemView) -> (&'static str, &'static str) {
        match (item.doing, item.state) {
            (Some(doing @ Doing::NeedsYou), _) => (doing.name(), "bad"),
            (Some(doing @ Doing::Working), _) => (doing.name(), "good"),
            (Some(doing), _) if !item.simulated => (doing.name(), "wait"),
            (_, state @ State::Failed) => (state.name(), "bad"),
            (_, state @ State::Interrupted) => (state.name(), "wait"),
            (_, state) => (state.name(), "calm"),
        }
    }
}
