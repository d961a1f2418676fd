//! A model test: random sequences of all that can happen, over the real core, store, locks and transactions.
//!
//! Only the surroundings are simulated: GitHub and the user in `plan`, processes and the registry in `computer`, and
//! the clock. `rig` takes each step by calling the product, one transaction at a time, so that the steps of the
//! daemon, launchers, panes and commands interleave as they do between processes. `promises` checks after each, and
//! `talk` follows every message to the worker that hears it.
//!
//! `ROBOT_ARMY_SEQUENCES` sets the number of sequences, and `ROBOT_ARMY_SEED` their seed.

mod computer;
mod plan;
mod promises;
mod rig;
mod talk;
mod verbs;

use proptest::test_runner::{Config, RngAlgorithm, RngSeed};
use proptest_state_machine::{StateMachineTest, prop_state_machine};

use self::plan::{Fate, Outside, Pick, REPOS, Step, Ticket, Verb};
use self::rig::Rig;
use crate::core::item::backoff::Fault;
use crate::core::item::reconcile::Exit;
use crate::core::policy::EffectLevel;
use crate::shell::ops::relaunch::Timing;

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
    fn nothing_is_lost_and_nothing_starts_twice(sequential 1..80 => Rig);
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

fn one_issue() -> Outside {
    let tickets = vec![Ticket { repo: 0, by_stranger: false, open: true, labelled: true }];
    Outside { cap: 1, repo_cap: 1, wait_for_merge: false, tickets, paused: false, held_repos: [false; REPOS] }
}

/// Too long a coincidence for random sequences to find often.
#[test]
fn a_slow_poll_does_not_close_an_item_that_was_reopened_and_launched_meanwhile() {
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
    Rig::test_sequential(seeded(), one_issue(), steps, None);
}

const COMMENT: Step = Step::Remark { item: Pick(0), by_stranger: false, on_issue: true };

#[test]
fn a_comment_is_still_heard_after_a_restart_that_held_it_has_failed() {
    let it = Pick(0);
    let steps = vec![
        Step::Progress,
        Step::Exit(it, Exit::Code(0)),
        COMMENT,
        Step::Verb(it, Verb::Restart(Timing::Now)),
        Step::Prepare(it, Some(Fault::Passing)),
    ];
    Rig::test_sequential(seeded(), one_issue(), steps, None);
}

#[test]
fn a_rehearsal_sends_no_round_and_queues_no_relaunch() {
    for rest in [Step::Deliver(Pick(0)), Step::Exit(Pick(0), Exit::Code(0))] {
        let outside = one_issue();
        let mut rig = [Step::Progress, rest, Step::Turn { commits: true }, COMMENT]
            .into_iter()
            .fold(Rig::new(&outside), |rig, step| Rig::apply(rig, &outside, step));
        let acts = [EffectLevel::Local, EffectLevel::Live].map(|level| {
            rig.in_force.level = level;
            let before = rig.read(|tx| tx.log_end());
            rig.turn(true);
            rig.send(&outside, Fate::Read);
            rig.read(|tx| tx.log_end()) != before
        });
        assert_eq!(acts, [false, true], "{rest:?}");
    }
}

#[test]
fn rounds_end_at_the_bound_and_begin_again_with_a_tell_with_or_without_a_transcript() {
    for keeps_transcripts in [true, false] {
        let (it, outside) = (Pick(0), one_issue());
        let mut rig = Rig::apply(Rig::new(&outside), &outside, Step::Progress);
        let mut relaunched = Vec::new();
        for news in [COMMENT, COMMENT, Step::Verb(it, Verb::Tell)] {
            if !keeps_transcripts {
                rig.turn(true);
                let _ = std::fs::remove_dir_all(rig.home().join(".claude"));
            }
            let steps = [Step::Exit(it, Exit::Code(0)), Step::Turn { commits: true }, news, Step::Progress];
            rig = steps.into_iter().fold(rig, |rig, step| Rig::apply(rig, &outside, step));
            relaunched.push(rig.computer.truth().runs.len());
        }
        assert_eq!(relaunched, [1, 0, 1], "{keeps_transcripts}");
        Rig::teardown(rig, outside);
    }
}
