use jiff::Timestamp;

use super::at;
use super::world::backoff;
use crate::core::item::backoff::Blame::{self, Item, Surroundings};
use crate::core::item::backoff::{Failure, Fault, Strikes, needs_a_person};

/// Fails again as soon as each wait is over. Gives each failure's blame and the seconds of its wait.
fn failing(fault: Fault, times: usize) -> (Vec<Blame>, Vec<i64>) {
    let (mut strikes, mut now) = (Strikes::default(), at(0));
    let fail = |_| {
        let (blame, before) = (strikes.record(fault, &Failure::new("it broke", ""), now), now);
        now = strikes.backoff.as_ref().map_or(now, |backoff| backoff.until);
        assert_eq!(strikes.failing_since, Some(at(0)));
        (blame, now.duration_since(before).as_secs())
    };
    (0..times).map(fail).unzip()
}

#[test]
fn a_passing_fault_blames_no_item_and_waits_from_five_seconds_to_five_minutes() {
    assert_eq!(failing(Fault::Passing, 8), (vec![Surroundings; 8], vec![5, 10, 20, 40, 80, 160, 300, 300]));
    assert_eq!(failing(Fault::Passing, 100).1[99], 300);
}

#[test]
fn two_failed_preparations_back_off_and_later_probes_are_not_blamed() {
    let (blames, waits) = failing(Fault::Preparation, 8);
    assert_eq!(blames[..4], [Item, Item, Surroundings, Surroundings]);
    assert_eq!(waits, [0, 60, 120, 240, 480, 960, 1800, 1800]);
}

#[test]
fn three_workers_that_exit_early_back_off() {
    assert_eq!(failing(Fault::Worker, 4), (vec![Item, Item, Item, Surroundings], vec![0, 0, 60, 120]));
    assert_eq!(failing(Fault::Worker, 9).1[8], 1800);
}

#[test]
fn launches_that_fail_together_are_one_fault() {
    let mut strikes = Strikes::default();
    strikes.record(Fault::Passing, &Failure::new("unreachable", ""), at(0));
    let before = strikes.clone();
    assert_eq!(strikes.record(Fault::Passing, &Failure::new("unreachable too", ""), at(4)), Surroundings);
    assert_eq!(strikes, before);
}

#[test]
fn only_a_back_off_from_failed_launches_probes_and_a_passing_fault_does_not_end_that() {
    let probes = |faults: &[Fault]| {
        let mut strikes = Strikes::default();
        for (hour, &fault) in (0..).zip(faults) {
            strikes.record(fault, &Failure::new("it broke", ""), at(hour * 3600));
        }
        strikes.backoff.unwrap().probes
    };
    assert!(!probes(&[Fault::Passing, Fault::Passing]));
    assert!(!probes(&[Fault::Preparation, Fault::Passing]));
    assert!(probes(&[Fault::Preparation, Fault::Preparation]));
    assert!(probes(&[Fault::Preparation, Fault::Preparation, Fault::Passing]));
}

#[test]
fn a_wait_that_the_user_ends_goes_on_growing() {
    let mut strikes = Strikes::default();
    strikes.record(Fault::Passing, &Failure::new("unreachable", ""), at(0));
    strikes.end_wait();
    strikes.record(Fault::Passing, &Failure::new("still unreachable", ""), at(1));
    let backoff = strikes.backoff.unwrap();
    assert_eq!((backoff.until, &*backoff.fault), (at(11), "still unreachable"));
}

#[test]
fn a_wait_ends_on_time_or_when_the_clock_is_set_back() {
    assert_eq!([-1, 0, 59, 60].map(|now| backoff(0, 60, true).unwrap().in_force(at(now))), [false, true, true, false]);
}

#[test]
fn the_largest_count_at_the_last_instant_does_not_overflow() {
    let mut strikes = Strikes { failures: u32::MAX, ..Strikes::default() };
    strikes.record(Fault::Worker, &Failure::new("it broke", ""), Timestamp::MAX);
    assert_eq!((strikes.failures, strikes.backoff.unwrap().until), (u32::MAX, Timestamp::MAX));
}

#[test]
fn fifteen_minutes_of_failure_need_a_person() {
    assert_eq!([899, 900].map(|now| needs_a_person(at(0), at(now))), [false, true]);
}

#[test]
fn a_probe_that_fails_in_another_way_is_blamed() {
    let mut strikes = Strikes::default();
    let mut fail = |what, output, time| strikes.record(Fault::Preparation, &Failure::new(what, output), at(time));
    let blames = [
        fail("exit 3", "in issue-1", 0),
        fail("exit 3", "in issue-2", 1),
        fail("exit 3", "in issue-3", 100),
        fail("exit 9", "in issue-3", 1000),
        fail("exit 9", "", 2000),
    ];
    assert_eq!(blames, [Item, Item, Surroundings, Item, Surroundings]);
}

#[test]
fn a_passing_fault_in_the_same_words_excuses_no_failed_preparation() {
    let mut strikes = Strikes::default();
    let mut fail = |fault, time| strikes.record(fault, &Failure::new("git failed", ""), at(time));
    assert_eq!(
        [fail(Fault::Preparation, 0), fail(Fault::Passing, 1), fail(Fault::Preparation, 9)],
        [Item, Surroundings, Item]
    );
}
