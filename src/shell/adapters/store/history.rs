//! The daemon's past: recorded passes for `replay`, and samples of the load for charts. Both are bounded.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::Tx;
use super::column::{get, json_columns, table, to_json, values};
use crate::core::snapshot::Snapshot;
use crate::core::what_if::Outcome;
use crate::shell::error::{Context, Error, Result};

const SAMPLES_KEPT: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct RecordedPass {
    pub outcomes: Vec<Outcome>,
    pub snapshot: Snapshot,
}

impl RecordedPass {
    /// The most that a snapshot may measure as JSON.
    pub const LIMIT: u64 = 256 << 20;

    pub fn compress(&self) -> Vec<u8> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        let lines = format!("{}\n{}", to_json(&self.outcomes), self.snapshot.to_json());
        encoder.write_all(lines.as_bytes()).and_then(|()| encoder.finish()).expect("writing to memory does not fail")
    }

    fn decompress(data: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let mut lines = String::new();
        GzDecoder::new(data).take(Self::LIMIT).read_to_string(&mut lines)?;
        let (outcomes, snapshot) = lines.split_once('\n').ok_or("it holds no snapshot")?;
        Ok(Self { outcomes: serde_json::from_str(outcomes)?, snapshot: Snapshot::from_json(snapshot)? })
    }
}

/// The slots in use and the queue's reasons, as they were from one moment on.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    pub cap: u32,
    pub ours: u32,
    pub others: u32,
    pub simulated: u32,
    pub in_flight: u32,
    /// As in a `Timesheet`.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub working: u32,
    #[serde(default, skip_serializing_if = "is_zero")]
    pub idle: u32,
    /// How many items waited for each reason.
    pub reasons: BTreeMap<String, usize>,
}

fn is_zero(slots: &u32) -> bool {
    *slots == 0
}

json_columns!(Load);

table!(
    "samples",
    pub struct Sample {
        pub time: Timestamp,
        /// None from the moment a daemon stopped.
        pub load: Option<Load>,
    }
);

impl Sample {
    /// Each load, and from when to when it held within a span. A sample holds until the next.
    pub fn stretches(
        samples: &[Self],
        since: Timestamp,
        until: Timestamp,
    ) -> impl Iterator<Item = (&Load, Timestamp, Timestamp)> {
        let ends = samples.iter().skip(1).map(|next| next.time).chain([until]);
        samples.iter().zip(ends).filter_map(move |(sample, end)| {
            let (start, end) = (sample.time.max(since), end.min(until));
            Some((sample.load.as_ref().filter(|_| start < end)?, start, end))
        })
    }
}

impl Tx<'_> {
    /// Stores a compressed pass, and drops the oldest until all of them fit `max_bytes`.
    pub fn record_pass(&self, time: Timestamp, data: Vec<u8>, max_bytes: u64) -> Result<()> {
        let size = |bytes: usize| i64::try_from(bytes).unwrap_or(i64::MAX);
        let mut total =
            self.value("SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'pass_bytes'", [])?.unwrap_or(0);
        total += size(data.len());
        self.execute("INSERT INTO passes (time, data) VALUES (?, ?)", values![time, data])?;
        let drop_oldest = "DELETE FROM passes WHERE id = (SELECT min(id) FROM passes) RETURNING length(data)";
        while total.unsigned_abs() > max_bytes {
            total = self.value::<i64>(drop_oldest, [])?.map_or(0, |freed| total - freed);
        }
        self.execute("INSERT OR REPLACE INTO meta VALUES ('pass_bytes', ?)", values![total.to_string()]).map(drop)
    }

    /// The ids and times of the recorded passes, oldest first.
    pub fn passes_since(&self, since: Timestamp) -> Result<Vec<(i64, Timestamp)>> {
        let sql = "SELECT id, time FROM passes WHERE time >= ? ORDER BY id";
        self.query(sql, values![since], |row| Ok((get(row, 0)?, get(row, 1)?)))
    }

    pub fn pass(&self, id: i64) -> Result<RecordedPass> {
        let data: Option<Vec<u8>> = self.value("SELECT data FROM passes WHERE id = ?", values![id])?;
        let data = data.ok_or_else(|| Error::refused(format!("there is no recorded pass {id}")))?;
        RecordedPass::decompress(&data)
            .context(format_args!("cannot read recorded pass {id} in {}", self.file.display()))
    }

    /// Writes only if the load differs from the last sample's.
    pub fn record_load(&self, load: Load) -> Result<()> {
        if self.first::<Sample>("ORDER BY time DESC", [])?.is_some_and(|last| last.load.as_ref() == Some(&load)) {
            return Ok(());
        }
        self.execute("DELETE FROM samples WHERE time < ? OR time >= ?", values![self.now - SAMPLES_KEPT, self.now])?;
        self.execute("INSERT INTO samples VALUES (?, ?)", values![self.now, load]).map(drop)
    }

    /// Nothing is known of the load or the items from `time` on, or from just after their last record if that is later.
    pub fn end_observation(&self, time: Timestamp) -> Result<()> {
        self.end_spells(time)?;
        let sql = "INSERT INTO samples SELECT max(?, time + 1), NULL FROM samples \
                   WHERE time = (SELECT max(time) FROM samples) AND load IS NOT NULL";
        self.execute(sql, values![time]).map(drop)
    }

    /// The samples that cover the time from `since` on, so the first may be older. The last says that nothing is known
    /// after `watched_until`.
    pub fn samples_between(&self, since: Timestamp, watched_until: Timestamp) -> Result<Vec<Sample>> {
        let clauses = "WHERE time >= coalesce((SELECT max(time) FROM samples WHERE time <= ?1), ?1) ORDER BY time";
        let mut samples: Vec<Sample> = self.select(clauses, values![since])?;
        samples.extend(samples.last().map(|last| Sample { time: watched_until.max(last.time), load: None }));
        Ok(samples)
    }
}
