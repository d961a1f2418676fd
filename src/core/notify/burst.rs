//! Cuts a burst of notifications to a few and one summary.

use jiff::{SignedDuration, Timestamp};

/// Events that follow each other more closely than this are one burst.
const QUIET: SignedDuration = SignedDuration::from_secs(2);
/// A burst that never lets up still gets its summary.
const LONGEST: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, Default)]
pub struct Burst {
    /// Its first and its latest event.
    span: Option<(Timestamp, Timestamp)>,
    sent: u32,
    withheld: u32,
}

impl Burst {
    /// Whether one more event may go out by itself.
    pub fn admit(&mut self, max: u32, now: Timestamp) -> bool {
        self.span = Some((self.span.map_or(now, |(first, _)| first), now));
        let admitted = self.sent < max;
        *(if admitted { &mut self.sent } else { &mut self.withheld }) += 1;
        admitted
    }

    pub fn is_over(&self, now: Timestamp) -> bool {
        self.span.is_some_and(|(first, latest)| {
            now.duration_since(latest).abs() >= QUIET || now.duration_since(first) >= LONGEST
        })
    }

    pub fn owes_a_summary(&self) -> bool {
        self.withheld > 0
    }

    /// Ends the burst, and says how many events its summary stands for.
    pub fn end(&mut self) -> u32 {
        std::mem::take(self).withheld
    }
}
