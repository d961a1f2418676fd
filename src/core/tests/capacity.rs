use super::world::World;
use crate::core::capacity::{Capacity, Count};
use crate::core::snapshot::{Census, Presence};

fn counted(census: Census) -> Capacity {
    let presences =
        [Presence::Registered, Presence::Starting, Presence::Stuck, Presence::Unlisted, Presence::Simulated];
    let world = (1..).zip(presences).fold(World::new(), |world, (n, presence)| world.session("o/a", n, presence));
    Capacity::of(&world.kept("o/b", 6, true).cap(12).census(census).0)
}

#[test]
fn every_session_is_in_one_term_and_kept_is_inside_ours() {
    let capacity = counted(Census::Registry { others: 4 });
    assert_eq!(capacity.count, Count { ours: 2, kept: 1, others: 4, simulated: 1, in_flight: 3 });
    assert_eq!((capacity.total(), capacity.sight.name()), (Some(10), "registry"));
    assert_eq!(capacity.to_string(), "10 of 12 sessions running (2 ours (1 kept), 4 other, 1 simulated, 3 in flight)");
}

#[test]
fn without_the_registry_every_process_is_an_other_and_our_sessions_are_in_flight() {
    let capacity = counted(Census::Degraded { processes: 3 });
    assert_eq!(capacity.sight.name(), "degraded");
    assert_eq!(
        capacity.to_string(),
        "9 of 12 sessions running (0 ours, 3 other, 1 simulated, 5 in flight), degraded count"
    );
}

#[test]
fn without_the_process_table_the_count_is_unknown_and_not_zero() {
    let capacity = counted(Census::Unobservable { cause: "denied".into() });
    assert_eq!((capacity.total(), capacity.sight.name()), (None, "unobservable"));
    assert_eq!(capacity.to_string(), "an unknown number of 12 sessions running (unobservable)");
}

#[test]
fn the_line_omits_the_terms_that_are_usually_zero() {
    assert_eq!(Capacity::of(&World::new().0).to_string(), "0 of 9 sessions running (0 ours, 0 other)");
}
