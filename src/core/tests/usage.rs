//! A cost is counted once however its figures arrive, and a budget stops what robot-army would send by itself.

use super::at;
use super::follow::{delivered, red, sent, steps_in, world};
use super::world::World;
use crate::core::budget::{Allowance, Cost, Usd, Window};
use crate::core::feedback::followed::{Followed, Notice};
use crate::core::feedback::step::{Parcel, Step};
use crate::core::item::activity::Doing;
use crate::core::item::lifecycle::State;
use crate::core::item::reconcile::Ending;
use crate::core::usage::{Allowances, LiveFigures, Tally, Tokens, Usage};

/// What each figure adds. One without a session is final.
fn added<const N: usize>(figures: [(Option<i64>, u64); N]) -> [Option<u64>; N] {
    let mut tally = Tally::default();
    let take = |(session, usd)| match session {
        Some(session) => tally.take_live(session, Usd(usd)),
        None => tally.take_final(Usd(usd)),
    };
    figures.map(take).map(|added| added.map(|usd| usd.0))
}

#[test]
fn live_and_final_figures_are_one_total_that_a_resume_carries_on() {
    let figures =
        [(Some(1), 0), (Some(1), 3), (Some(1), 3), (None, 4), (Some(2), 4), (Some(2), 6), (None, 4), (None, 6)];
    assert_eq!(added(figures), [Some(0), Some(3), None, Some(1), None, Some(2), None, None]);
}

#[test]
fn what_a_killed_session_cost_is_kept_when_the_next_counts_from_less() {
    let figures = [(None, 2), (Some(2), 7), (Some(3), 2), (Some(2), 7), (Some(3), 3), (None, 4)];
    assert_eq!(added(figures), [Some(2), Some(5), None, None, Some(1), Some(1)]);
    assert_eq!(added([(None, 2), (Some(2), 7), (Some(3), 3)]), [Some(2), Some(5), Some(1)]);
}

#[test]
fn an_idle_sessions_old_allowance_never_replaces_a_newer_one() {
    let used = |used_percent| Allowance { window: Window::FiveHour, used_percent, resets_at: at(900) };
    let (mut idle, mut busy, mut known) = (LiveFigures::default(), LiveFigures::default(), Allowances::default());
    idle.note_allowance(used(20), at(0));
    busy.note_allowance(used(50), at(10));
    idle.note_allowance(used(20), at(20));
    [&idle, &busy, &idle].into_iter().for_each(|figures| known.merge(&figures.allowances));
    assert_eq!(known.latest(), [used(50)]);
    assert_eq!([idle, LiveFigures::default()].map(|figures| figures.is_subscribed()), [true, false]);
}

#[test]
fn a_live_cost_dates_from_when_it_last_rose() {
    let mut figures = LiveFigures::default();
    [(1, 0), (3, 10), (3, 20), (2, 30)].into_iter().for_each(|(usd, now)| figures.note_cost("c", Usd(usd), at(now)));
    assert_eq!(figures.costs["c"], Cost { at: at(10), usd: Usd(3) });
}

fn tokens([input, output, cache_read, cache_write]: [u64; 4]) -> Tokens {
    Tokens { input, output, cache_read, cache_write }
}

#[test]
fn a_response_that_is_met_again_adds_only_what_is_new() {
    let added = tokens([1, 25, 300, 4000]).over(tokens([2, 20, 100, 1000]));
    assert_eq!((added, added.total()), (tokens([0, 5, 200, 3000]), 3205));
}

#[test]
fn usage_adds_up_and_has_no_cost_until_the_agent_gives_one() {
    let worked = Usage { tokens: tokens([1, 2, 3, 4]), ..Usage::default() };
    let cost = |usd, subscribed| Usage { cost: Some(Usd(usd)), subscribed, ..Usage::default() };
    assert_eq!([Usage::default(), worked, cost(0, false)].map(|usage| usage.is_empty()), [true, false, false]);
    let mut sum = worked;
    sum += worked;
    assert_eq!(sum, Usage { tokens: tokens([2, 4, 6, 8]), cost: None, subscribed: false });
    [cost(2, true), cost(3, false)].into_iter().for_each(|more| sum += more);
    assert_eq!(sum, Usage { tokens: tokens([2, 4, 6, 8]), ..cost(5, true) });
}

/// It may cost 10, and has cost so much.
fn costing(cost: u64, item: Followed, now: i64) -> World {
    world(Followed { cost: Some(Usd(cost)), ..item }, now).policy(|policy| policy.budget.item_usd = Some(Usd(10)))
}

/// The day's budget was spent at noon.
fn overspent(item: Followed, now: i64) -> World {
    let world = world(item, now).policy(|policy| policy.budget.daily_usd = Some(Usd(5)));
    world.with(|snapshot| snapshot.costs.push(Cost { at: at(0), usd: Usd(5) }))
}

fn stopped_short() -> Followed {
    Followed { pulls: Vec::new(), ..delivered() }
}

#[test]
fn an_item_that_has_cost_its_budget_gets_the_users_words_alone_and_says_so_once() {
    assert!(matches!(steps_in(costing(9, red(), 0))[..], [Step::Send(_)]));
    let notice = Notice::ItemBudgetSpent(Usd(10));
    assert_eq!(steps_in(costing(10, red(), 0)), [Step::Announce(notice.clone())]);
    assert_eq!(steps_in(costing(10, delivered(), 0)), [], "nothing is withheld");
    let mut told = red();
    (told.outbox.tells, told.memory.announced) = (1, [notice].into());
    assert_eq!(steps_in(costing(11, told, 0)), [Step::Send(Parcel { tells: true, ..Parcel::default() })]);
}

#[test]
fn a_session_that_is_too_dear_to_nudge_needs_the_user_and_may_be_released_as_stuck() {
    let activity = |item, now| {
        let snapshot = costing(10, item, now).0;
        let repo = &snapshot.repos[0];
        repo.followed[0].activity(&snapshot.policy.for_repo(&repo.name), snapshot.now).unwrap()
    };
    assert_eq!([59, 60].map(|now| activity(stopped_short(), now).doing), [Doing::Idle, Doing::NeedsYou]);
    assert!(activity(stopped_short(), 60).detail.unwrap().contains("`item_usd`"));
    assert_eq!(activity(Followed { unanswered: sent(true), ..stopped_short() }, 60).doing, Doing::Idle);
    let steps = [60, 1800].map(|now| steps_in(costing(10, stopped_short(), now)));
    assert_eq!(steps, [vec![], vec![Step::End(Ending::Stuck)]]);
}

#[test]
fn the_machines_budget_holds_rounds_and_nudges_until_it_lifts() {
    let ended = Followed { state: State::AwaitingReview, session: None, ..red() };
    for (item, now) in [(red(), 0), (stopped_short(), 60), (ended, 0)] {
        assert_eq!(steps_in(overspent(item.clone(), now)), [Step::Announce(Notice::OverBudget)]);
        assert!(matches!(steps_in(overspent(item, 24 * 3600))[..], [Step::Send(_) | Step::Relaunch]));
    }
    assert_eq!(steps_in(overspent(delivered(), 0)), []);
}

#[test]
fn a_spent_budget_is_told_once_until_it_lifts() {
    let mut told = red();
    told.memory.announced.insert(Notice::OverBudget);
    assert_eq!(steps_in(overspent(told.clone(), 0)), []);
    assert!(matches!(steps_in(overspent(told, 24 * 3600))[..], [Step::Forget(Notice::OverBudget), Step::Send(_)]));
}
