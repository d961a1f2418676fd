//! When usage is read, and when spending has to wait for that. With nothing new to read, no job is started.

use crate::shell::adapters::store::Tx;
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::session::census::Machine;
use crate::shell::session::usage::Traces;

/// What a turn finds that there may be to read.
pub struct Unread {
    running: Traces,
    /// Whether a session has ended whose last figures have yet to be read.
    ended: bool,
}

impl Unread {
    pub fn of(tx: &Tx, app: &App, in_force: &InForce, machine: &Machine) -> Result<Self> {
        let ended = tx.metered_items()?.into_iter().any(|item| machine.session_of(item).is_none());
        Ok(Self { running: Traces::of(app, in_force, machine), ended })
    }
}

#[derive(Default)]
pub struct Metering {
    /// As they were when the last read that succeeded began.
    read: Option<Traces>,
    /// As they were when the read that is under way began.
    reading: Option<Traces>,
    failing: bool,
}

impl Metering {
    pub fn is_behind(&self, unread: &Unread) -> bool {
        unread.ended || self.read.as_ref().map_or(!unread.running.is_empty(), |read| *read != unread.running)
    }

    /// Whether much may have been spent unseen: by a session that has ended, or while no daemon ran. Busy sessions are
    /// always a little ahead, and a read that fails may do so for hours, so nothing waits for those.
    pub fn is_urgent(&self, unread: &Unread) -> bool {
        !self.failing && self.is_behind(unread) && (unread.ended || self.read.is_none())
    }

    pub fn begin(&mut self, unread: Unread) {
        self.reading = Some(unread.running);
    }

    pub fn succeeded(&mut self) {
        self.read = self.reading.take();
    }

    /// It follows `succeeded`, if that comes at all.
    pub fn is_over(&mut self) {
        self.failing = self.reading.take().is_some();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spending_waits_for_an_ended_sessions_figures_unless_they_cannot_be_read() {
        let unread = |ended| Unread { running: Traces::default(), ended };
        let mut metering = Metering::default();
        assert!(!metering.is_behind(&unread(false)));
        metering.begin(unread(true));
        assert!(metering.is_urgent(&unread(true)));
        metering.is_over();
        assert!(metering.is_behind(&unread(true)) && !metering.is_urgent(&unread(true)));
        metering.begin(unread(true));
        metering.succeeded();
        metering.is_over();
        assert!(metering.is_urgent(&unread(true)) && !metering.is_behind(&unread(false)));
    }
}
