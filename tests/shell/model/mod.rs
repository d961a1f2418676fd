//! A model test: random sequences of all that can happen, over the real core, store, locks and transactions.
//!
//! Only the surroundings are simulated: GitHub and the user in `plan`, processes and the registry in `computer`, and
//! the clock. `rig` takes each step by calling the product, one transaction at a time, so that the steps of the
//! daemon, launchers, panes and commands interleave as they do between processes. `promises` checks after each.
//!
//! `ROBOT_ARMY_SEQUENCES` sets the number of sequences, and `ROBOT_ARMY_SEED` their seed.

mod computer;
mod plan;
mod promises;
mod rig;
mod verbs;

use proptest::test_runner::{Config, RngAlgorithm, RngSeed};
use proptest_state_machine::{StateMachineTest, prop_state_machine};

use self::plan::{Outside, Pick, REPOS, Step, Ticket, Verb};
use self::rig::Rig;
use crate::core::item::reconcile::Exit;

fn seeded() -> Config {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().expect(name));
    Config {
        cases: number("ROBOT_ARMY_SEQUENCES", 150),
        rng_seed: RngSeed::Fixed(number("ROBOT_ARMY_SEED", 1).into()),
        rng_algorithm: RngAlgorithm::XorShift,
        ..Config::default()
    }
}

prop_state_machine! {
    #![proptest_config(seeded())]

    #[test]
    fn nothing_is_lost_and_nothing_starts_twice(sequential 1..60 => Rig);
}

impl StateMachineTest for Rig {
    type SystemUnderTest = Self;
    type Reference = Outside;

    fn init_test(outside: &Outside) -> Self {
        Self::new(outside)
    }

    fn apply(mut rig: Self, outside: &Outside, step: Step) -> Self {
        rig.take(outside, step);
        rig.check(outside);
        rig
    }

    fn teardown(mut rig: Self, outside: Outside) {
        rig.check_that_all_eligible_work_starts(outside);
        rig.put_away();
    }
}

/// Too long a coincidence for random sequences to find often.
#[test]
fn a_slow_poll_does_not_close_an_item_that_was_reopened_and_launched_meanwhile() {
    let tickets = vec![Ticket { repo: 0, by_stranger: false, open: true, labelled: true }];
    let outside =
        Outside { cap: 1, repo_cap: 1, wait_for_merge: false, tickets, paused: false, held_repos: [false; REPOS] };
    let (it, turn) = (Pick(0), Step::Turn { commits: true });
    let steps = vec![
        Step::Progress,
        Step::Exit(it, Exit::Code(1)),
        turn,
        Step::SetOpen(it, false),
        Step::Poll { slow: true },
        Step::SetOpen(it, true),
        Step::Verb(it, Verb::Retry),
        turn,
        Step::Poll { slow: false },
        turn,
    ];
    Rig::test_sequential(seeded(), outside, steps, None);
}
