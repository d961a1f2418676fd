use super::follow::{delivered, red, steps_in, world};
use super::world::{World, backoff, id};
use crate::core::agent::AgentKind::Claude;
use crate::core::feedback::followed::Followed;
use crate::core::item::lifecycle::State;
use crate::core::reason::Gate;
use crate::core::snapshot::Presence;
use crate::core::what_if::{Change, Spot, Supposition, changes, follow_through, outcomes, suppose};

fn supposing(world: &World, supposition: Supposition) -> World {
    world.clone().with(|snapshot| suppose(snapshot, &supposition))
}

fn two_repos() -> World {
    World::new().ready("o/a", [1, 2]).ready("o/b", [3])
}

fn finish(number: u32) -> Supposition {
    Supposition::Finish(id(number), format!("o/a#{number}").parse().unwrap())
}

#[test]
fn a_pause_or_hold_stops_what_it_names_and_its_release_restores_everything() {
    let repo = |held| Supposition::HoldRepo("O/A".parse().unwrap(), held);
    for (place, release, queue) in [
        (Supposition::Pause, Supposition::Unpause, "1 paused, 2 paused, 3 paused"),
        (Supposition::Hold(id(2), true), Supposition::Hold(id(2), false), "1 go, 2 held, 3 go"),
        (repo(true), repo(false), "1 held, 2 held, 3 go"),
    ] {
        let placed = supposing(&two_repos(), place);
        assert_eq!(placed.queue(), queue);
        assert_eq!(supposing(&placed, release).0, two_repos().0);
    }
}

#[test]
fn repeating_a_pause_or_hold_keeps_the_first_time() {
    let world = World::behind(&[Gate::Paused, Gate::Held]);
    assert_eq!(supposing(&supposing(&world, Supposition::Pause), Supposition::Hold(id(1), true)).0, world.0);
}

#[test]
fn unpausing_also_lifts_a_usage_limit() {
    assert_eq!(supposing(&World::behind(&[Gate::UsageLimit]), Supposition::Unpause).queue(), "1 go");
}

#[test]
fn holding_or_finishing_an_item_stops_its_rounds_and_no_others() {
    let rounds = |supposition| steps_in(supposing(&world(red(), 0), supposition)).len();
    assert_eq!([1, 2].map(|number| rounds(Supposition::Hold(id(number), true))), [0, 1]);
    assert_eq!([1, 2].map(|number| rounds(finish(number))), [0, 1]);
}

#[test]
fn ending_a_back_off_lets_through_only_what_it_held() {
    let waiting = || backoff(-30, 30, false);
    let repos = two_repos().repo("o/a", |repo| repo.backoff = waiting()).repo("o/b", |repo| repo.backoff = waiting());
    let ended = supposing(&repos, Supposition::EndBackoff("o/a".parse().ok()));
    assert_eq!(ended.queue(), "1 go, 2 go, 3 preparation_failed");
    let machine = two_repos().with(|snapshot| snapshot.accounts[Claude].backoff = waiting());
    assert_eq!(supposing(&machine, Supposition::EndBackoff(None)).queue(), "1 go, 2 go, 3 go");
}

#[test]
fn a_release_a_relaunch_and_a_withdrawal_each_move_their_own_item_alone() {
    let after = |world: World| {
        let mut snapshot = world.ready("o/a", [2]).unfinished("o/a", 3, State::Failed).0;
        follow_through(&mut snapshot);
        let repo = &snapshot.repos[0];
        let queued = repo.queue.iter().map(|item| format!("#{} {:?}", item.issue, item.title));
        let unfinished = repo.unfinished.iter().map(|item| format!("#{} {}", item.issue, item.state));
        queued.chain(unfinished).collect::<Vec<_>>().join(", ")
    };
    let begun = |item: Followed| world(item.clone(), 60).unfinished("o/a", 1, item.state);
    let in_review = Followed { state: State::AwaitingReview, session: None, title: "Red".into(), ..red() };
    let mended = Followed { state: State::Ready, session: None, queued_for_messages: true, ..delivered() };
    assert_eq!(after(begun(delivered())), r#"#2 "Issue 2", #1 awaiting_review, #3 failed"#);
    assert_eq!(after(begun(in_review)), r#"#2 "Issue 2", #1 "Red", #3 failed"#);
    assert_eq!(after(world(mended, 60).ready("o/a", [1])), r#"#2 "Issue 2", #3 failed, #1 awaiting_review"#);
}

#[test]
fn finishing_an_item_frees_its_slot_and_its_repository_and_no_others() {
    let running =
        |world: World, repo, n| world.session(repo, n, Presence::Registered).unfinished(repo, n, State::Active);
    let rest = || running(two_repos(), "o/b", 9);
    assert_eq!(supposing(&running(rest(), "o/a", 8), finish(8)).0, rest().0);
}

#[test]
fn finishing_a_queued_item_unblocks_those_that_waited_for_it_alone() {
    let world = two_repos().ready("o/b", [4]).blocked(2, &["o/a#1"]).blocked(3, &["o/a#1", "o/c#1"]).blocked(4, &[]);
    let after = supposing(&world, finish(1));
    assert_eq!(after.queue(), "2 go, 3 blocked_by, 4 blocked_by");
    assert!(after.decisions()[1].reason().unwrap().to_string().starts_with("blocked by o/c#1;"));
}

#[test]
fn changes_are_the_items_that_move_change_reason_join_or_leave() {
    let before = outcomes(&World::new().ready("o/a", [1, 2, 3, 4]).decisions());
    let after = outcomes(&World::new().ready("o/a", [1, 2, 4, 5]).hold(2).decisions());
    let spot = |position, reason: Option<&str>| Some(Spot { position, reason: reason.map(str::to_owned) });
    let expected = [
        Change { item: id(2), before: spot(2, None), after: spot(2, Some("held")) },
        Change { item: id(4), before: spot(4, None), after: spot(3, None) },
        Change { item: id(5), before: None, after: spot(4, None) },
        Change { item: id(3), before: spot(3, None), after: None },
    ];
    assert_eq!(changes(&before, &after), expected);
}
