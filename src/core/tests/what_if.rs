use super::world::{World, id};
use crate::core::item::lifecycle::State;
use crate::core::reason::Gate;
use crate::core::snapshot::Presence;
use crate::core::what_if::{Change, Spot, Supposition, changes, outcomes, suppose};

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
