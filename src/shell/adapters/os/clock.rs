//! The user's time zone.

use std::{env, fs};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use crate::core::hours::LocalTime;

pub fn local_time(now: Timestamp) -> LocalTime {
    around(now, &zone())
}

/// `TimeZone::system` first lists every zone that there is, which would add a tenth to the time of `status`.
pub fn zone() -> TimeZone {
    let machines = || TimeZone::tzif("local", &fs::read("/etc/localtime").ok()?).ok();
    env::var_os("TZ").is_none().then(machines).flatten().unwrap_or_else(TimeZone::system)
}

/// It starts early enough for a span that began yesterday, before the clocks changed.
fn around(now: Timestamp, zone: &TimeZone) -> LocalTime {
    let from = now - SignedDuration::from_hours(3 * 24);
    LocalTime {
        offset_seconds: zone.to_offset(from).seconds(),
        change: zone.following(from).next().map(|change| (change.timestamp(), change.offset().seconds())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::core::hours::closed_until;

    /// For how many minutes the span is open each time that it opens, from the noon before a Sunday until the noon after.
    fn open_minutes(span: &str, saturday: &str) -> Vec<usize> {
        let (zone, spans) = (TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(), [span.parse().unwrap()]);
        let noon: Timestamp = format!("{saturday}T12:00:00Z").parse().unwrap();
        let minutes = (0..24 * 60).map(|minute| noon + SignedDuration::from_mins(minute));
        let open: Vec<bool> = minutes.map(|now| closed_until(&spans, now, around(now, &zone)).is_none()).collect();
        open.split(|open| !open).map(<[bool]>::len).filter(|&length| length > 0).collect()
    }

    #[test]
    fn a_change_of_the_clocks_neither_skips_nor_doubles_a_night() {
        for (span, forward, back) in [
            ("22:00-07:00", 8 * 60, 10 * 60),
            ("sat 22:00-02:30", 270, 270),
            ("02:00-02:30", 30, 30),
            ("02:30-03:00", 30, 90),
            ("sun 05:00-06:00", 60, 60),
        ] {
            assert_eq!(open_minutes(span, "2026-03-28"), [forward], "{span} in spring");
            assert_eq!(open_minutes(span, "2026-10-24"), [back], "{span} in autumn");
        }
    }

    #[test]
    fn an_opening_after_the_change_goes_by_the_new_clock() {
        let (zone, now) = (TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap(), "2026-03-25T12:00:00Z");
        let now = now.parse().unwrap();
        let opening = closed_until(&["mon 22:00-23:00".parse().unwrap()], now, around(now, &zone)).unwrap();
        assert_eq!(format!("{opening} is {}", opening.at), "mon 22:00 is 2026-03-30T20:00:00Z");
    }
}
