//! Where the time went: an item's, and that of the slots. Only time in which a daemon looked on is counted.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use crate::core::ids::ItemId;
use crate::shell::adapters::store::{Sample, Tx};
use crate::shell::error::Result;
use crate::shell::ops::age::span;

#[derive(Debug, Serialize)]
pub struct Spent {
    pub working_seconds: i64,
    pub waiting_seconds: i64,
    /// Longest first.
    pub waits: Vec<Waited>,
}

#[derive(Debug, Serialize)]
pub struct Waited {
    pub reason: String,
    pub seconds: i64,
}

impl Spent {
    pub fn of(tx: &Tx, item: ItemId, watched_until: Timestamp) -> Result<Self> {
        let times = tx.times(item, watched_until)?;
        Ok(Self {
            working_seconds: times.working,
            waiting_seconds: times.waits.iter().map(|(_, seconds)| seconds).sum(),
            waits: times.waits.into_iter().map(|(reason, seconds)| Waited { reason, seconds }).collect(),
        })
    }

    /// What it has worked and what it has waited, each with a name, unless that is nothing.
    pub fn lines(&self) -> impl Iterator<Item = (&'static str, String)> {
        let waits: Vec<_> =
            self.waits.iter().map(|wait| format!("{} as {}", span(wait.seconds), wait.reason)).collect();
        let worked = (self.working_seconds > 0).then(|| ("worked", span(self.working_seconds)));
        worked.into_iter().chain((!waits.is_empty()).then(|| ("waited", waits.join(", "))))
    }
}

/// Summed over slots.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct SlotTime {
    pub working_seconds: i64,
    /// While work waited.
    pub idle_seconds: i64,
    /// What most of the queue waited for in most of that time.
    pub idle_reason: Option<String>,
}

impl SlotTime {
    pub fn of(samples: &[Sample], since: Timestamp, until: Timestamp) -> Self {
        let (mut working, mut idle) = (SignedDuration::ZERO, BTreeMap::<&String, SignedDuration>::new());
        for (load, start, end) in Sample::stretches(samples, since, until) {
            let time_of = |slots: u32| end.duration_since(start).saturating_mul(slots.try_into().unwrap_or(i32::MAX));
            working += time_of(load.working);
            if let Some((reason, _)) = load.reasons.iter().max_by_key(|&(_, items)| items) {
                *idle.entry(reason).or_default() += time_of(load.idle);
            }
        }
        let longest = idle.iter().max_by_key(|&(_, time)| time).filter(|(_, time)| time.as_secs() > 0);
        Self {
            working_seconds: working.as_secs(),
            idle_seconds: idle.values().sum::<SignedDuration>().as_secs(),
            idle_reason: longest.map(|(&reason, _)| reason.clone()),
        }
    }

    pub fn working(&self) -> String {
        hours(self.working_seconds)
    }

    pub fn idle(&self) -> String {
        hours(self.idle_seconds)
    }
}

/// Three slots work 30 hours in a night, and "1d 6h" would read as the length of that night.
fn hours(seconds: i64) -> String {
    if seconds < 24 * 3600 { span(seconds) } else { format!("{}h", seconds / 3600) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::adapters::store::Load;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn slot_time_is_summed_inside_the_span_and_not_across_a_gap() {
        let sample = |second, working, idle, reasons: &[(&str, usize)]| {
            let reasons = reasons.iter().map(|&(reason, items)| (reason.to_owned(), items)).collect();
            Sample { time: at(second), load: Some(Load { cap: 4, ours: 4, working, idle, reasons, ..Load::default() }) }
        };
        let samples = [
            sample(0, 3, 1, &[("repo_cap", 9)]),
            Sample { time: at(110), load: None },
            sample(500, 1, 2, &[("awaiting_merge", 2), ("held", 1)]),
            sample(520, 0, 0, &[]),
        ];
        assert_eq!(
            SlotTime::of(&samples, at(100), at(900)),
            SlotTime { working_seconds: 30 + 20, idle_seconds: 10 + 40, idle_reason: Some("awaiting_merge".into()) }
        );
    }
}
