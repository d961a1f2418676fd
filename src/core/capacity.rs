//! How many sessions are running, in four terms that sum to the total.

use std::fmt;
use std::sync::Arc;

use super::snapshot::{Census, OpenSession, Presence, Snapshot};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Count {
    pub ours: u32,
    /// An annotation inside `ours`, never a fifth term.
    pub kept: u32,
    pub others: u32,
    pub simulated: u32,
    pub in_flight: u32,
}

impl Count {
    pub fn total(self) -> u32 {
        self.ours.saturating_add(self.others).saturating_add(self.simulated).saturating_add(self.in_flight)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capacity {
    pub cap: u32,
    /// When the machine is unobservable, only `simulated` and `in_flight` mean anything.
    pub count: Count,
    pub sight: Sight,
}

/// How well the sessions could be counted.
#[derive(Clone, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Sight {
    Registry,
    Degraded,
    Unobservable(Arc<str>),
}

impl Sight {
    pub fn name(&self) -> &'static str {
        self.into()
    }
}

impl Capacity {
    pub fn of(snapshot: &Snapshot) -> Self {
        let (sight, others) = match &snapshot.census {
            Census::Registry { others } => (Sight::Registry, *others),
            Census::Degraded { processes } => (Sight::Degraded, *processes),
            Census::Unobservable { cause } => (Sight::Unobservable(cause.clone()), 0),
        };
        let mut count = Count { others, ..Count::default() };
        for &OpenSession { presence, kept, .. } in snapshot.sessions() {
            match presence {
                Presence::Registered if sight == Sight::Registry => {
                    count.ours += 1;
                    count.kept += u32::from(kept);
                }
                Presence::Simulated => count.simulated += 1,
                Presence::Registered
                | Presence::Starting
                | Presence::Pending
                | Presence::Stuck
                | Presence::Unlisted => count.in_flight += 1,
            }
        }
        Self { cap: snapshot.policy.max_concurrent_sessions, count, sight }
    }

    /// None when the sessions cannot be counted.
    pub fn total(&self) -> Option<u32> {
        match self.sight {
            Sight::Registry | Sight::Degraded => Some(self.count.total()),
            Sight::Unobservable(_) => None,
        }
    }
}

/// The one-line form.
impl fmt::Display for Capacity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Count { ours, kept, others, simulated, in_flight } = self.count;
        let Some(total) = self.total() else {
            return write!(f, "an unknown number of {} sessions running (unobservable)", self.cap);
        };
        write!(f, "{total} of {} sessions running ({ours} ours", self.cap)?;
        if kept > 0 {
            write!(f, " ({kept} kept)")?;
        }
        write!(f, ", {others} other")?;
        for (count, term) in [(simulated, "simulated"), (in_flight, "in flight")] {
            if count > 0 {
                write!(f, ", {count} {term}")?;
            }
        }
        f.write_str(if self.sight == Sight::Degraded { "), degraded count" } else { ")" })
    }
}
