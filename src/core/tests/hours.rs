//! The hours as people type them, and what they hold back.

use jiff::{SignedDuration, Timestamp};

use super::at;
use super::world::World;
use crate::core::hours::{BadSpan, LocalTime, Span, boundaries};

/// The present is noon UTC on a Thursday.
fn within(spans: &[&str], offset_hours: i32) -> World {
    World::behind(&[])
        .policy(|policy| policy.hours = spans.iter().map(|span| span.parse().unwrap()).collect())
        .with(|snapshot| snapshot.local_time.offset_seconds = offset_hours * 3600)
}

#[test]
fn a_span_is_understood_as_people_type_it() {
    for (typed, meant) in [
        ("9:00-17:30", "09:00-17:30"),
        (" 22:00 \u{2013} 07:00 ", "22:00-07:00"),
        ("22:00-00:00", "22:00-24:00"),
        ("Mon-Fri 9:00-17:30", "mon,tue,wed,thu,fri 09:00-17:30"),
        ("Friday \u{2014} Monday:\u{a0}0:00-6:00", "mon,fri,sat,sun 00:00-06:00"),
        ("Sat, Sun", "sat,sun 00:00-24:00"),
        ("tues-thurs,sun, 23:59-0:01", "tue,wed,thu,sun 23:59-00:01"),
    ] {
        let span: Span = typed.parse().unwrap();
        assert_eq!(span.to_string(), meant);
        assert_eq!(meant.parse(), Ok(span));
    }
}

#[test]
fn a_span_that_could_be_misread_is_refused() {
    let times =
        ["9-5", "9am-5pm", "9:00", "9:0-10:00", "22:00-25:00", "24:00-06:00", "9:60-11:00", "1:00-2:00, 3:00-4:00"];
    let days = ["", "s 1:00-2:00", "mon- 1:00-2:00", "weekends", "mon,,tue", "é"];
    times.iter().for_each(|text| assert_eq!(text.parse::<Span>(), Err(BadSpan::Times), "{text}"));
    days.iter().for_each(|text| assert_eq!(text.parse::<Span>(), Err(BadSpan::Days), "{text}"));
    assert_eq!("0:00-00:00".parse::<Span>(), Err(BadSpan::Empty));
}

#[test]
fn a_span_includes_its_start_and_belongs_to_the_day_of_it() {
    for (spans, offset, queue) in [
        (&["12:00-13:00"][..], 0, "1 go"),
        (&["11:00-12:00"], 0, "1 outside_hours"),
        (&["11:00-12:00"], -1, "1 go"),
        (&["wed 22:00-13:00"], 0, "1 go"),
        (&["thu 22:00-13:00"], 0, "1 outside_hours"),
        (&["fri"], 12, "1 go"),
        (&["fri 00:00-01:00"], 14, "1 outside_hours"),
        (&["mon", "thu"], 0, "1 go"),
        (&[], 0, "1 go"),
    ] {
        assert_eq!(within(spans, offset).queue(), queue, "{spans:?} at {offset}");
    }
}

#[test]
fn only_fresh_items_wait_for_the_hours() {
    let world = within(&["22:00-07:00"], 0).ready("o/a", [2, 3]).retried(2).relaunch(3, -5);
    assert_eq!(world.queue(), "3 go, 1 outside_hours, 2 go");
}

#[test]
fn the_decisions_expire_when_a_span_begins_or_ends() {
    let expiry = |spans| within(spans, 9).0.expires_at();
    assert_eq!(expiry(&["sun", "22:00-07:00"]), Some(at(3600)));
    assert_eq!(expiry(&["20:00-21:30"]), Some(at(1800)));
    assert_eq!(expiry(&["thu 20:00-21:00"]), Some(at(7 * 86_400 - 3600)));
}

/// In Berlin both changes come at 01:00 UTC: from 02:00 to 03:00 in spring, and from 03:00 to 02:00 in autumn.
#[test]
fn a_change_of_the_clocks_neither_skips_nor_doubles_a_span() {
    let in_utc = |span: &str, sunday: &str, before: i32, after: i32| {
        let change: Timestamp = format!("{sunday}T01:00:00Z").parse().unwrap();
        let local = LocalTime { offset_seconds: before * 3600, change: Some((change, after * 3600)) };
        let spans = [span.parse().unwrap()];
        let that_night = boundaries(&spans, change, local)
            .filter(|time| time.duration_since(change).abs() < SignedDuration::from_hours(12));
        that_night.map(|time| time.strftime("%R").to_string()).collect::<Vec<_>>().join("-")
    };
    for (span, spring, autumn) in [
        ("22:00-07:00", "21:00-05:00", "20:00-06:00"),
        ("05:00-06:00", "03:00-04:00", "04:00-05:00"),
        ("02:00-02:30", "01:00-01:30", "00:00-00:30"),
        ("02:00-03:00", "01:00-02:00", "00:00-02:00"),
        ("02:30-03:00", "01:30-02:00", "00:30-02:00"),
    ] {
        assert_eq!([in_utc(span, "2026-03-29", 1, 2), in_utc(span, "2026-10-25", 2, 1)], [spring, autumn], "{span}");
    }
}
