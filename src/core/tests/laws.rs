//! The quick share of the laws, and proof that the generators reach what the laws are about.

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::{TestCaseError, proptest};

use super::seeded;
use crate::core::decide::{decide, why};
use crate::core::harness::rules::{RANKING, turns};
use crate::core::harness::{CounterExample, Law, check, snapshots};
use crate::core::reason::{Gate, Reason};

const QUICK_SHARE: u32 = 1000;

proptest! {
    #![proptest_config(seeded(QUICK_SHARE))]

    #[test]
    fn the_policy_keeps_every_law(snapshot in snapshots()) {
        if let Err(complaint) = check(&decide, &Law::ALL, &snapshot) {
            return Err(TestCaseError::fail(CounterExample { complaint, snapshot }.to_string()));
        }
    }

    #[test]
    fn why_lists_every_gate_that_applies_and_begins_with_the_decision(snapshot in snapshots()) {
        for turn in turns(&snapshot, &decide(&snapshot)) {
            let reasons = why(&snapshot, turn.entry.item.id).unwrap();
            assert_eq!(reasons.first(), turn.decision.reason());
            assert!(reasons.iter().map(Reason::gate).eq(turn.entry.gates(&turn.started)));
        }
    }
}

/// Neighbours in the ranking that never apply together: a count that is unknown cannot be at its cap.
const EXCLUSIVE: [(Gate, Gate); 1] = [(Gate::CapacityUnobservable, Gate::GlobalCap)];

#[test]
fn the_quick_share_reaches_every_reason_and_every_adjacent_pair() {
    // Only the two highest reasons of an item count: swapping two lower ones would change no decision.
    let reached = RefCell::new((BTreeSet::new(), BTreeSet::new()));
    proptest!(seeded(QUICK_SHARE), |(snapshot in snapshots())| {
        let (alone, pairs) = &mut *reached.borrow_mut();
        for turn in turns(&snapshot, &decide(&snapshot)) {
            match turn.entry.gates(&turn.started).collect::<Vec<_>>()[..] {
                [first, second, ..] => pairs.insert((first, second)),
                ref at_most_one => alone.insert(at_most_one.first().copied()),
            };
        }
    });
    let (alone, pairs) = reached.into_inner();
    assert_eq!(RANKING, Gate::RANKED);
    assert_eq!(alone, Gate::RANKED.into_iter().map(Some).chain([None]).collect());
    let adjacent = Gate::RANKED.array_windows().map(|&[higher, lower]| (higher, lower));
    assert_eq!(adjacent.filter(|pair| !pairs.contains(pair)).collect::<Vec<_>>(), EXCLUSIVE);
}
