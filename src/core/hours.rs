//! The hours of the week in which new issues may start, as the user's own clock shows them.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
const MINUTES_IN_A_DAY: i64 = 24 * 60;

/// Such as `mon-fri 22:00-07:00`. One that passes midnight belongs to the day on which it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Span {
    /// From Monday.
    pub days: [bool; 7],
    /// From the midnight that begins its day.
    pub minutes: Range<i64>,
}

/// How far the user's clock is ahead of UTC, from some days ago until a week from now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LocalTime {
    pub offset_seconds: i32,
    /// The next change to or from summer time: when it is, and the offset from then on.
    pub change: Option<(Timestamp, i32)>,
}

/// When a span next begins, and what the user's clock then shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Opening {
    pub at: Timestamp,
    weekday: usize,
    minute: i64,
}

impl LocalTime {
    /// The second at which the clock first shows this minute. One that it skips is taken by the clock before the change.
    fn second_of(self, minute: i64) -> i64 {
        let by = |offset: i32| minute * 60 - i64::from(offset);
        match self.change {
            Some((at, later)) if by(self.offset_seconds).min(by(later)) >= at.as_second() => by(later),
            _ => by(self.offset_seconds),
        }
    }
}

/// Each time that a span is open, from yesterday's to next week's, with its end.
///
/// They are instants, so a clock that is put back cannot open one twice, nor one that is put forward skip it.
fn openings(spans: &[Span], now: Timestamp, local: LocalTime) -> impl Iterator<Item = (Opening, Timestamp)> {
    let today = (now.as_second() + i64::from(local.offset_seconds)).div_euclid(MINUTES_IN_A_DAY * 60);
    let on = move |day: i64, span: &Span| {
        // Day 0 was a Thursday.
        let weekday = usize::try_from((day + 3).rem_euclid(7)).ok().filter(|&weekday| span.days[weekday])?;
        let Range { start: minute, end: last } = span.minutes;
        let [start, end] = [minute, last].map(|minute| local.second_of(day * MINUTES_IN_A_DAY + minute));
        let end = if end > start { end } else { start + (last - minute) * 60 };
        Some((Opening { at: Timestamp::from_second(start).ok()?, weekday, minute }, Timestamp::from_second(end).ok()?))
    };
    (today - 2..=today + 8).flat_map(move |day| spans.iter().filter_map(move |span| on(day, span)))
}

/// None while a span is open, and if there are no spans.
pub fn closed_until(spans: &[Span], now: Timestamp, local: LocalTime) -> Option<Opening> {
    let unfinished = openings(spans, now, local).filter(|&(_, end)| end > now);
    unfinished.map(|(opening, _)| opening).min_by_key(|opening| opening.at).filter(|opening| opening.at > now)
}

/// The times near now at which a span begins or ends.
pub fn boundaries(spans: &[Span], now: Timestamp, local: LocalTime) -> impl Iterator<Item = Timestamp> {
    openings(spans, now, local).flat_map(|(opening, end)| [opening.at, end])
}

/// Why some text is not a span.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadSpan {
    #[error("does not name days of the week")]
    Days,
    #[error("does not give two times on a 24-hour clock")]
    Times,
    #[error("ends when it begins")]
    Empty,
}

impl FromStr for Span {
    type Err = BadSpan;

    fn from_str(text: &str) -> Result<Self, BadSpan> {
        let text = text.to_lowercase().replace(['\u{2010}', '\u{2011}', '\u{2013}', '\u{2014}', '\u{2212}'], "-");
        let (days, times) = text.split_at(text.find(|c: char| c.is_ascii_digit()).unwrap_or(text.len()));
        let days = days.trim().trim_end_matches([':', ',']);
        Ok(Self {
            days: if days.is_empty() && !times.is_empty() { [true; 7] } else { weekdays(days).ok_or(BadSpan::Days)? },
            minutes: if times.is_empty() { 0..MINUTES_IN_A_DAY } else { minutes(times)? },
        })
    }
}

/// `sat,sun`, `mon-fri` or `fri-mon, wed`.
fn weekdays(text: &str) -> Option<[bool; 7]> {
    let day = |name: &str| DAYS.iter().position(|day| name.trim().len() >= 3 && day.starts_with(name.trim()));
    let mut days = [false; 7];
    for part in text.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (first, last) = (day(first)?, day(last)?);
        (0..=(last + 7 - first) % 7).for_each(|later| days[(first + later) % 7] = true);
    }
    Some(days)
}

/// The minutes are required, or `9-5` would be taken for a span of twenty hours.
fn minutes(text: &str) -> Result<Range<i64>, BadSpan> {
    let time = |text: &str| {
        let (hour, minute) = text.trim().split_once(':').filter(|(_, minute)| minute.len() == 2)?;
        let (hour, minute) = (i64::from(hour.parse::<u8>().ok()?), i64::from(minute.parse::<u8>().ok()?));
        Some(hour * 60 + minute).filter(|&time| minute < 60 && time <= MINUTES_IN_A_DAY)
    };
    let (from, to) = text.split_once('-').ok_or(BadSpan::Times)?;
    match (time(from).filter(|&from| from < MINUTES_IN_A_DAY), time(to)) {
        (Some(from), Some(to)) if from == to => Err(BadSpan::Empty),
        (Some(from), Some(to)) => Ok(from..if to > from { to } else { to + MINUTES_IN_A_DAY }),
        _ => Err(BadSpan::Times),
    }
}

fn clock(minute: i64) -> String {
    let minute = if minute > MINUTES_IN_A_DAY { minute - MINUTES_IN_A_DAY } else { minute };
    format!("{:02}:{:02}", minute / 60, minute % 60)
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.days != [true; 7] {
            let days: Vec<&str> = DAYS.iter().zip(self.days).filter(|(_, on)| *on).map(|(day, _)| &day[..3]).collect();
            write!(f, "{} ", days.join(","))?;
        }
        write!(f, "{}-{}", clock(self.minutes.start), clock(self.minutes.end))
    }
}

/// As the user's clock shows it: `sat 22:00`.
impl fmt::Display for Opening {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", &DAYS[self.weekday][..3], clock(self.minute))
    }
}

impl TryFrom<String> for Span {
    type Error = BadSpan;

    fn try_from(text: String) -> Result<Self, BadSpan> {
        text.parse()
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}
