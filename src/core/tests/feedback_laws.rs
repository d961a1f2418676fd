//! The quick share of the laws of feedback, and proof that each catches a policy that is wrong in its way.

use proptest::prelude::{TestCaseError, proptest};
use strum::VariantArray;

use super::seeded;
use super::world::World;
use crate::core::agent::AgentKind::Claude;
use crate::core::feedback::followed::Followed;
use crate::core::feedback::piece::PieceId;
use crate::core::feedback::step::Step;
use crate::core::harness::feedback::{Law, Plan, Planner, check, plan, snapshots};
use crate::core::harness::{CounterExample, search_among};
use crate::core::item::activity::{Status, Watched};
use crate::core::item::lifecycle::State;
use crate::core::policy::Feedback;
use crate::core::snapshot::Snapshot;

const QUICK_SHARE: u32 = 2000;

proptest! {
    #![proptest_config(seeded(QUICK_SHARE))]

    #[test]
    fn the_policy_keeps_every_law_of_feedback(snapshot in snapshots()) {
        if let Err(complaint) = check(&plan, Law::VARIANTS, &snapshot) {
            return Err(TestCaseError::fail(CounterExample { complaint, snapshot }.to_string()));
        }
    }
}

/// The law catches the policy within the quick share, on a snapshot that the real policy gets right.
#[track_caller]
fn caught(law: Law, how: &str, wrong: Planner) {
    let found = search_among(snapshots(), &|snapshot| check(wrong, &[law], snapshot), QUICK_SHARE, 1);
    let CounterExample { complaint, snapshot } = found.expect("the law catches it");
    assert!(complaint.starts_with(&format!("{law} is broken: ")) && complaint.contains(how), "{complaint}");
    assert_eq!(check(&plan, Law::VARIANTS, &Snapshot::from_json(&snapshot.to_json()).unwrap()), Ok(()));
}

/// The real policy, shown a false snapshot.
fn misreading(change: impl Fn(&mut Snapshot)) -> impl Fn(&Snapshot) -> Plan {
    move |snapshot| plan(&World(snapshot.clone()).with(&change).0)
}

fn misreading_items(change: impl Fn(&mut Followed)) -> impl Fn(&Snapshot) -> Plan {
    misreading(move |snapshot| snapshot.repos.iter_mut().flat_map(|repo| &mut repo.followed).for_each(&change))
}

fn misreading_sessions(change: impl Fn(&mut Watched)) -> impl Fn(&Snapshot) -> Plan {
    misreading_items(move |item| item.session.iter_mut().for_each(&change))
}

/// The real policy, with its answers changed afterwards.
fn amending(change: impl Fn(&mut Plan)) -> impl Fn(&Snapshot) -> Plan {
    move |snapshot| {
        let mut plan = plan(snapshot);
        change(&mut plan);
        plan
    }
}

fn amending_rounds(change: impl Fn(&mut Vec<PieceId>)) -> impl Fn(&Snapshot) -> Plan {
    amending(move |plan| {
        for (_, step) in &mut plan.steps {
            if let Step::Send(parcel) = step {
                change(&mut parcel.round);
            }
        }
    })
}

fn always_idle(session: &mut Watched) {
    session.report.iter_mut().for_each(|report| report.status = Status::Idle);
}

#[test]
fn law_f1_catches_a_short_memory() {
    let law = Law::NeverTwice;
    caught(law, "again", &misreading_items(|item| item.outbox.sent.retain(|(_, answered)| answered.is_some())));
    caught(law, "announced again", &misreading_items(|item| item.memory.announced.clear()));
    caught(law, "at once", &amending(|plan| plan.steps.extend(plan.steps.clone())));
}

#[test]
fn law_f2_catches_a_strangers_words_and_stale_or_unasked_feedback() {
    let law = Law::OnlyTrusted;
    caught(law, "not allowed", &misreading_items(|item| item.pieces.iter_mut().for_each(|p| p.writers.truncate(1))));
    caught(law, "\"lint\"", &misreading(|snapshot| snapshot.policy.feedback.trust.push("lint".into())));
    caught(law, "not allowed", &misreading(|snapshot| snapshot.policy.feedback.deliver.push(Feedback::Checks)));
    caught(law, "no longer stands", &amending_rounds(|round| round.push(PieceId::Remark("resolved".into()))));
    caught(law, "early", &misreading_items(|item| item.pieces.iter_mut().for_each(|piece| piece.ripe_at = None)));
}

#[test]
fn law_f3_catches_each_stop_that_is_overlooked() {
    let law = Law::StopsHold;
    caught(law, "past the pause", &misreading(|snapshot| snapshot.paused_since = None));
    caught(law, "past the usage limit", &misreading(|snapshot| snapshot.accounts[Claude].usage_limit_until = None));
    caught(law, "past a hold", &misreading(|s| s.repos.iter_mut().for_each(|repo| repo.held_since = None)));
    caught(law, "past a hold", &misreading_items(|item| item.held_since = None));
    caught(law, "past a halt", &misreading_items(|item| item.memory.halted = false));
    caught(law, "past someone attached", &misreading_sessions(|session| session.attached = false));
    caught(law, "past a turn", &misreading_sessions(always_idle));
    caught(law, "in doubt", &misreading_items(|item| item.unanswered.iter_mut().for_each(|sent| sent.seen = true)));
    let reviving = |item: &mut Followed| {
        if item.state == State::Interrupted {
            item.state = State::AwaitingReview;
        }
    };
    caught(law, "past its state", &misreading_items(reviving));
}

#[test]
fn law_f4_catches_what_is_left_behind() {
    let law = Law::NothingWithheld;
    caught(law, "does not get", &amending_rounds(|round| round.truncate(1)));
    caught(law, "does not get", &misreading(|snapshot| snapshot.paused_since = Some(snapshot.now)));
    caught(
        law,
        "is not told",
        &amending(|plan| plan.steps.retain(|(_, step)| !matches!(step, Step::Send(sent) if sent.tells))),
    );
    caught(law, "launched without", &misreading(|snapshot| snapshot.policy.feedback.trust.clear()));
    caught(law, "loses its place", &misreading_items(|item| item.unread = false));
}

#[test]
fn law_f5_catches_one_too_many() {
    caught(Law::Bounded, "round 4", &misreading(|snapshot| snapshot.policy.feedback.max_rounds += 1));
    caught(Law::Bounded, "nudge 3", &misreading_items(|item| item.outbox.nudges = 0));
}

#[test]
fn law_f6_catches_a_relaunch_that_skips_the_queue() {
    let skipping = amending(|plan| {
        let relaunched = plan.steps.iter().filter(|(id, step)| *step == Step::Relaunch && !plan.starts.contains(id));
        plan.starts.extend(relaunched.map(|(id, _)| *id).collect::<Vec<_>>());
    });
    caught(Law::CapsHold, "cap", &skipping);
    caught(Law::CapsHold, "machine's cap", &misreading(|snapshot| snapshot.policy.max_concurrent_sessions += 1));
    caught(Law::CapsHold, "repository's cap", &misreading(|snapshot| snapshot.policy.default_repo_max_sessions += 1));
}

#[test]
fn law_f7_catches_an_early_end() {
    let law = Law::EndsSafely;
    caught(law, "kept or attached", &misreading_items(|item| item.kept = false));
    caught(law, "not idle", &misreading_sessions(always_idle));
    caught(law, "with a message", &misreading_items(|item| item.unanswered = None));
    caught(law, "with a message", &misreading_items(|item| item.outbox.tells = 0));
    caught(law, "not lost", &misreading_items(|item| item.unanswered.iter_mut().for_each(|sent| sent.seen = false)));
}

#[test]
fn laws_f3_and_f8_catch_a_budget_that_is_overlooked_or_kept_quiet() {
    let (penniless, costless) = (
        misreading(|s| {
            s.costs.clear();
            s.accounts.values_mut().for_each(|account| account.allowances.clear())
        }),
        misreading_items(|i| i.cost = None),
    );
    caught(Law::StopsHold, "past the machine's budget", &penniless);
    caught(Law::StopsHold, "past its own budget", &costless);
    caught(Law::BudgetsHold, "is started past", &misreading_items(|item| item.queued_for_messages = false));
    let quiet = amending(|plan| plan.steps.retain(|(_, step)| !matches!(step, Step::Announce(_))));
    caught(Law::BudgetsHold, "nobody is told", &quiet);
}
