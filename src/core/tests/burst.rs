use super::at;
use crate::core::notify::burst::Burst;

#[test]
fn a_burst_is_cut_to_a_few_and_one_summary() {
    let mut burst = Burst::default();
    let admitted = [0; 5].map(|now| (burst.admit(2, at(now)), burst.owes_a_summary()));
    assert_eq!(admitted, [(true, false), (true, false), (false, true), (false, true), (false, true)]);
    assert_eq!(burst.end(), 3);
    assert!(burst.admit(2, at(0)) && !burst.owes_a_summary());
}

#[test]
fn it_is_over_after_two_quiet_seconds_or_a_clock_set_back() {
    let mut burst = Burst::default();
    assert!(!burst.is_over(at(0)));
    burst.admit(2, at(0));
    assert_eq!([-2, 1, 2].map(|now| burst.is_over(at(now))), [true, false, true]);
}

#[test]
fn one_that_never_lets_up_is_over_after_a_minute() {
    let mut burst = Burst::default();
    let over = (0..100).find(|&now| {
        burst.admit(2, at(now));
        burst.is_over(at(now))
    });
    assert_eq!(over, Some(60));
}
