//! Proof that the harness bites: each law catches a policy that is wrong in its way.

use std::cell::Cell;

use super::at;
use super::world::World;
use crate::core::agent::AgentKind::Claude;
use crate::core::agent::PerAgent;
use crate::core::capacity::Count;
use crate::core::decide::{Decision, decide, why};
use crate::core::harness::{Decider, Law, check, search};
use crate::core::reason::{Cause, Gate, Reason};
use crate::core::snapshot::{Arrival, Census, Queued, Snapshot};

/// The law catches the policy, with a small snapshot that `decide` reads and that the real policy gets right.
#[track_caller]
fn caught(law: Law, how: &str, wrong: Decider) {
    let printed = search(wrong, &[law], 5000, 1).expect("the law catches it").to_string();
    let (complaint, json) = printed.split_once('\n').unwrap();
    assert!(complaint.starts_with(&format!("{law} is broken: ")) && complaint.contains(how), "{printed}");
    let snapshot = Snapshot::from_json(json).unwrap();
    assert!(snapshot.queued().count() <= 5, "{printed}");
    assert_eq!(check(wrong, &[law], &snapshot), Err(complaint.to_owned()));
    assert_eq!(check(&decide, &Law::ALL, &snapshot), Ok(()));
}

/// The real policy, shown a false snapshot.
fn misreading(change: impl Fn(&mut Snapshot)) -> impl Fn(&Snapshot) -> Vec<Decision> {
    move |snapshot| decide(&World(snapshot.clone()).with(&change).0)
}

/// The real policy, with its answers changed afterwards.
fn amending(change: impl Fn(&Snapshot, &mut Vec<Decision>)) -> impl Fn(&Snapshot) -> Vec<Decision> {
    move |snapshot| {
        let mut decisions = decide(snapshot);
        change(snapshot, &mut decisions);
        decisions
    }
}

fn rewording(change: impl Fn(&mut Cause)) -> impl Fn(&Snapshot) -> Vec<Decision> {
    amending(move |_, decisions| {
        for decision in decisions {
            if let Decision::Wait(_, Reason(cause)) = decision {
                change(cause);
            }
        }
    })
}

fn items(snapshot: &mut Snapshot) -> impl Iterator<Item = &mut Queued> {
    snapshot.repos.iter_mut().flat_map(|repo| &mut repo.queue)
}

fn item<'a>(snapshot: &'a Snapshot, decision: &Decision) -> &'a Queued {
    snapshot.queued().map(|(_, item)| item).find(|item| item.id == decision.item()).unwrap()
}

#[test]
fn law_1_catches_a_lost_item_and_a_wrong_order() {
    let law = Law::OneDecisionEach;
    caught(law, "the queue is", &amending(|_, decisions| decisions.retain(|decision| decision.reason().is_none())));
    caught(law, "the queue is", &misreading(|s| s.policy.repos.values_mut().for_each(|own| own.priority = None)));
    caught(law, "the queue is", &misreading(|s| items(s).for_each(|item| item.arrival = Arrival::Fresh)));
}

#[test]
fn law_1_catches_a_policy_that_reads_only_the_first_of_a_list() {
    caught(
        Law::OneDecisionEach,
        "reversing",
        &misreading(|s| s.repos.iter_mut().for_each(|r| r.unfinished.truncate(1))),
    );
}

#[test]
fn law_2_catches_a_cap_off_by_one() {
    caught(Law::CapsHold, "past global_cap", &misreading(|s| s.policy.max_concurrent_sessions += 1));
    caught(Law::CapsHold, "past repo_cap", &misreading(|s| s.policy.default_repo_max_sessions += 1));
}

#[test]
fn law_2_catches_an_ignored_pause_and_an_unknown_count_taken_for_zero() {
    caught(Law::CapsHold, "past paused", &misreading(|s| s.paused_since = None));
    let blind_is_empty = |snapshot: &mut Snapshot| {
        if let Census::Unobservable { .. } = snapshot.census {
            snapshot.census = Census::Registry { others: 0 };
        }
    };
    caught(Law::CapsHold, "past capacity_unobservable", &misreading(blind_is_empty));
}

#[test]
fn law_3_catches_two_ranks_swapped() {
    for (higher, lower) in [(Gate::Held, Gate::NotLabelled), (Gate::AwaitingMerge, Gate::OffColumn)] {
        let swapped = amending(|snapshot, decisions| {
            for decision in decisions {
                if let [first, second, ..] = &why(snapshot, decision.item()).unwrap()[..]
                    && (first.gate(), second.gate()) == (higher, lower)
                {
                    *decision = Decision::Wait(decision.item(), second.clone());
                }
            }
        });
        caught(Law::HighestReason, &format!("gets {}, and should get {}", lower.code(), higher.code()), &swapped);
    }
}

#[test]
fn law_3_catches_hours_in_utc_and_a_budget_that_forgets_a_cost_or_a_reset() {
    caught(Law::HighestReason, "outside_hours", &misreading(|s| s.local_time.offset_seconds = 0));
    caught(Law::HighestReason, "should get over_budget", &misreading(|s| s.costs.truncate(1)));
    let never_resets = |s: &mut Snapshot| s.accounts[Claude].allowances.iter_mut().for_each(|a| a.resets_at = at(3600));
    caught(Law::HighestReason, "gets over_budget", &misreading(never_resets));
}

#[test]
fn law_3_catches_one_agents_trouble_holding_anothers_items() {
    let one_account = |s: &mut Snapshot| s.accounts = PerAgent::from_fn(|_| s.accounts[Claude].clone());
    caught(Law::HighestReason, "should get", &misreading(one_account));
}

#[test]
fn law_4_catches_a_slot_held_back() {
    let one_short = |s: &mut Snapshot| s.policy.max_concurrent_sessions = s.policy.max_concurrent_sessions.max(1) - 1;
    caught(Law::NoIdleSlot, "nothing stops it", &misreading(one_short));
}

#[test]
fn law_5_catches_a_term_left_out_and_too_many_kept() {
    let miscounting = |change: fn(&mut Count)| {
        rewording(move |cause| {
            if let Cause::GlobalCap(load) = cause {
                change(&mut load.capacity.count);
            }
        })
    };
    caught(Law::TermsSum, "should total", &miscounting(|count| count.simulated = 0));
    caught(Law::TermsSum, "keeps more", &miscounting(|count| count.kept += count.in_flight));
}

#[test]
fn law_6_catches_held_items_sinking() {
    let sinking = amending(|snapshot, decisions| decisions.sort_by_key(|d| item(snapshot, d).held_since.is_some()));
    caught(Law::OrderStands, "item's hold turns the order", &sinking);
}

#[test]
fn law_6_catches_a_policy_that_remembers_a_pause() {
    let paused = Cell::new(None);
    let remembering = misreading(|snapshot| {
        paused.set(paused.get().or(snapshot.paused_since));
        snapshot.paused_since = paused.get();
    });
    assert!(check(&remembering, &[Law::OrderStands], &World::behind(&[]).0).unwrap_err().contains("undoing"));
}

#[test]
fn law_7_catches_a_board_that_crosses_repositories() {
    let crossing = amending(|snapshot, decisions| {
        if snapshot.repos.iter().any(|repo| repo.board_columns.is_some()) {
            decisions.sort_by_key(|decision| item(snapshot, decision).card.as_ref().map(|card| card.position));
        }
    });
    caught(Law::BoardOnlyPermutes, "positions that a repository holds", &crossing);
}

#[test]
fn law_7_catches_a_card_that_stands_in_for_the_label() {
    let labelling = misreading(|snapshot| {
        let governed = snapshot.repos.iter_mut().filter(|repo| repo.board_columns.is_some());
        governed.flat_map(|repo| &mut repo.queue).for_each(|item| item.labels = ["robot-army".to_owned()].into());
    });
    caught(Law::BoardOnlyPermutes, "lifts not_labelled", &labelling);
}

#[test]
fn law_8_catches_two_starts_in_one_repository() {
    caught(Law::Serial, "second to start", &misreading(|snapshot| snapshot.policy.wait_for_merge = false));
}

#[test]
fn law_8_catches_a_retried_item_that_holds_its_own_dependency() {
    // The item stays blocked, but `wait_for_merge` no longer sees by what.
    let unnamed = misreading(|snapshot| {
        items(snapshot).flat_map(|item| &mut item.blocked_by).for_each(|by| by.issues.clear());
    });
    caught(Law::Serial, "wait for each other", &unnamed);
}

#[test]
fn law_9_catches_one_dispatch_a_pass() {
    let timid = amending(|_, decisions| {
        let first = decisions.iter().position(|decision| decision.reason().is_none());
        decisions.truncate(first.map_or(usize::MAX, |first| first + 1));
    });
    caught(Law::Settles, "second pass", &timid);
}

#[test]
fn law_10_catches_a_reason_that_leaves_a_cause_out() {
    let one_hold = rewording(|cause| match cause {
        Cause::Held(holds) if holds.item.is_some() => holds.repo = None,
        _ => {}
    });
    caught(Law::RemediesWork, "still gets held", &one_hold);
    let one_unfinished = rewording(|cause| {
        if let Cause::AwaitingMerge { unfinished } = cause {
            *unfinished = unfinished[..1].into();
        }
    });
    caught(Law::RemediesWork, "still gets awaiting_merge", &one_unfinished);
}

#[test]
fn a_policy_that_panics_gets_a_counter_example_too() {
    let fragile = misreading(|snapshot| assert!(snapshot.paused_since.is_none(), "no pauses, please"));
    let found = search(&fragile, &[Law::CapsHold], 1000, 1).unwrap();
    assert!(found.complaint.contains("no pauses, please") && found.snapshot.paused_since.is_some());
}
