//! Turns samples of the load into what the history charts show. It reads nothing, not even the clock.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

use crate::shell::adapters::store::Sample;
use crate::shell::report::Time;

/// The minutes from one clock time on the axis to the next.
const STEPS: [i64; 11] = [1, 5, 15, 30, 60, 2 * 60, 3 * 60, 6 * 60, 12 * 60, DAY, 7 * DAY];
const DAY: i64 = 24 * 60;
/// About as many as a phone has room for.
const MOST_TICKS: i64 = 7;

#[derive(Debug, Serialize)]
pub struct Series {
    pub since: Time,
    pub until: Time,
    /// Equal stretches of time, oldest first; null where no daemon was running.
    pub slots: Vec<Option<Slots>>,
    /// Longest first.
    pub waits: Vec<Wait>,
}

/// Means over the part of a stretch in which a daemon was running.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Slots {
    pub ours: f64,
    pub others: f64,
    pub simulated: f64,
    pub in_flight: f64,
    pub cap: f64,
}

impl Slots {
    pub fn terms(&self) -> [f64; 4] {
        [self.ours, self.others, self.simulated, self.in_flight]
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Wait {
    pub reason: String,
    /// Summed over items: two that wait a minute count 120.
    pub seconds: i64,
    pub most_items: usize,
}

impl Series {
    /// The series starts no earlier than the first, so that a young one is legible.
    pub fn of(samples: &[Sample], since: Timestamp, until: Timestamp, stretches: usize) -> Self {
        let since = samples.first().map_or(since, |first| first.time.max(since)).min(until);
        let offset = |time: Timestamp| time.duration_since(since).as_secs_f64();
        let width = offset(until) / stretches as f64;
        let mut sums = vec![(0.0, [0.0; 5]); stretches];
        let mut waits: BTreeMap<&str, (f64, usize)> = BTreeMap::new();
        for (load, start, end) in Sample::stretches(samples, since, until) {
            let (start, end) = (offset(start), offset(end));
            for (reason, &items) in &load.reasons {
                let (seconds, most) = waits.entry(reason).or_default();
                (*seconds, *most) = (*seconds + (end - start) * items as f64, items.max(*most));
            }
            let values = [load.ours, load.others, load.simulated, load.in_flight, load.cap].map(f64::from);
            let touched =
                sums.iter_mut().enumerate().take((end / width).ceil() as usize).skip((start / width) as usize);
            for (index, (covered, sums)) in touched {
                let overlap = (end.min((index + 1) as f64 * width) - start.max(index as f64 * width)).max(0.0);
                *covered += overlap;
                sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value * overlap);
            }
        }
        let mean = |(covered, sums): (f64, [f64; 5])| {
            let [ours, others, simulated, in_flight, cap] = sums.map(|sum| (sum / covered * 100.0).round() / 100.0);
            (covered > 0.0).then_some(Slots { ours, others, simulated, in_flight, cap })
        };
        let wait = |(reason, (seconds, most_items)): (&str, (f64, usize))| Wait {
            reason: reason.to_owned(),
            seconds: seconds.round() as i64,
            most_items,
        };
        let mut waits: Vec<Wait> = waits.into_iter().map(wait).collect();
        waits.sort_by_key(|wait| std::cmp::Reverse(wait.seconds));
        Self { since: Time(since), until: Time(until), slots: sums.into_iter().map(mean).collect(), waits }
    }

    /// Round times of that zone's clock, each with how far along it lies, as a percentage. A midnight has its date.
    pub fn ticks(&self, zone: &TimeZone) -> Vec<(f64, String)> {
        let (since, until) = (self.since.0, self.until.0);
        let length = until.duration_since(since);
        let Some(step) = STEPS.into_iter().find(|step| length.as_mins() < step * MOST_TICKS) else { return Vec::new() };
        let rounds = zone.to_datetime(since).start_of_day().series(step.minutes());
        // A time that the clocks skip, or show twice, is no place on the axis.
        let rounds = rounds.filter_map(|round| Some((round, zone.to_ambiguous_timestamp(round).unambiguous().ok()?)));
        let within = rounds.skip_while(|&(_, time)| time <= since).take_while(|&(_, time)| time < until);
        within
            .map(|(round, time)| {
                let label = round.strftime(if round == round.start_of_day() { "%-d %b" } else { "%H:%M" });
                (time.duration_since(since).div_duration_f64(length) * 100.0, label.to_string())
            })
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::adapters::store::Load;

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    fn sample(second: i64, ours: u32, reasons: &[(&str, usize)]) -> Sample {
        let reasons = reasons.iter().map(|&(reason, items)| (reason.to_owned(), items)).collect();
        Sample { time: at(second), load: Some(Load { cap: 4, ours, reasons, ..Load::default() }) }
    }

    fn ours(series: &Series) -> Vec<Option<f64>> {
        series.slots.iter().map(|slots| slots.map(|slots| slots.ours)).collect()
    }

    #[test]
    fn a_stretch_is_the_mean_over_its_time_and_not_over_its_samples() {
        let series = Series::of(&[sample(0, 4, &[]), sample(11, 0, &[]), sample(19, 1, &[])], at(0), at(30), 3);
        assert_eq!(ours(&series), [Some(4.0), Some(0.5), Some(1.0)]);
    }

    #[test]
    fn time_without_a_daemon_is_a_gap_in_which_nothing_waits() {
        let samples = [sample(0, 2, &[("held", 1)]), Sample { time: at(5), load: None }, sample(20, 1, &[])];
        let series = Series::of(&samples, at(0), at(30), 3);
        assert_eq!(ours(&series), [Some(2.0), None, Some(1.0)]);
        assert_eq!(series.waits[0].seconds, 5);
    }

    #[test]
    fn waits_add_up_over_items_inside_the_window_only() {
        let samples = [sample(0, 1, &[("held", 1), ("repo_cap", 3)]), sample(110, 1, &[("repo_cap", 2)])];
        let waits = Series::of(&samples, at(100), at(130), 3).waits;
        let wait = |reason: &str, seconds, most_items| Wait { reason: reason.to_owned(), seconds, most_items };
        assert_eq!(waits, [wait("repo_cap", 70, 3), wait("held", 10, 1)]);
    }

    #[test]
    fn the_axis_has_round_local_times_also_when_the_clocks_change() {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let ticks = |since: &str, until: &str| {
            let ticks = Series::of(&[], since.parse().unwrap(), until.parse().unwrap(), 1).ticks(&zone);
            ticks.iter().map(|(along, label)| format!("{label} at {along:.0}")).collect::<Vec<_>>().join(", ")
        };
        assert_eq!(
            ticks("2026-03-28T20:00Z", "2026-03-29T06:00Z"),
            "22:00 at 10, 29 Mar at 30, 04:00 at 60, 06:00 at 80"
        );
        assert_eq!(ticks("2026-07-01T10:00Z", "2026-07-01T10:20Z"), "12:05 at 25, 12:10 at 50, 12:15 at 75");
        assert_eq!(ticks("2026-07-01T10:00Z", "2026-07-01T10:00Z"), "");
    }

    #[test]
    fn a_young_history_fills_the_chart() {
        let series = Series::of(&[sample(990, 1, &[])], at(0), at(1000), 2);
        assert_eq!((series.since, ours(&series)), (Time(at(990)), vec![Some(1.0); 2]));
    }

    #[test]
    fn no_samples_or_a_clock_set_back_give_an_empty_series() {
        for samples in [vec![], vec![sample(50, 1, &[("held", 1)])]] {
            let series = Series::of(&samples, at(0), at(10), 2);
            assert_eq!((ours(&series), series.waits), (vec![None; 2], vec![]));
        }
    }
}
