//! The views that text, JSON and HTML all print. They hold no logic of their own, so the surfaces cannot disagree.
//!
//! Their field names are the JSON interface. Add freely; never rename or remove one.

mod boards;
mod explain;
mod item;
pub mod json;
mod lists;
mod log;
mod morning;
mod notices;
mod reload;
mod status;
pub mod text;
mod times;
mod usage;

use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

pub use self::boards::BoardView;
pub use self::explain::{Decided, Replay, WhatIf, Why};
pub use self::item::{ItemView, Show, Stored};
pub use self::lists::{Anomalies, Health, Holds, Items, Repos};
pub use self::log::LogRecord;
pub use self::morning::{Group, Morning, Row};
pub use self::notices::broken_file;
pub use self::reload::Reload;
pub use self::status::{CapacityReport, Entry, Status};
use self::text::Text;
pub use self::usage::UsageView;
use crate::core::text::instant;
use crate::shell::adapters::os::clock;
use crate::shell::ops::age::span;

pub trait Report: Serialize {
    fn text(&self, text: &mut Text);

    fn json(&self) -> String
    where
        Self: Sized,
    {
        json::text(&json::Document::of(self))
    }
}

/// RFC 3339 in UTC, in whole seconds, which is what `jq`'s `fromdate` reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Time(pub Timestamp);

impl Time {
    /// How long ago it was.
    pub fn age(self) -> String {
        span(Timestamp::now().duration_since(self.0).as_secs())
    }

    /// By this machine's clock, as `Fri 25 Dec 22:10 CET`.
    pub fn local(self) -> String {
        self.0.to_zoned_datetime(clock::zone()).strftime("%a %-d %b %H:%M %Z").to_string()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&instant(self.0))
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
