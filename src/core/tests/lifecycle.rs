use strum::VariantArray;

use super::table;
use super::world::id;
use crate::core::item::lifecycle::State::{
    self, Abandoned, Active, AwaitingReview, Dispatching, Done, Failed, Interrupted, Ready,
};
use crate::core::item::lifecycle::{Event, Mode, Situation, Slot, Verb, alternatives, next};
use crate::core::item::withheld::{Hindrance, Withheld};
use crate::core::safety::cleanup::{InUse, Owed, in_use, is_owed, when_owed};

const STATES: [State; 8] = [Ready, Dispatching, Active, AwaitingReview, Interrupted, Failed, Done, Abandoned];
const SLOTS: [Option<Slot>; 4] = [None, Some(Slot::Preparing), Some(Slot::Simulated), Some(Slot::Terminal)];

fn events() -> impl Iterator<Item = Event> {
    use Event::{Claimed, Closed, Confirmed, Finished, RelaunchQueued, Reset, Retried};
    let of_sessions = [Claimed, Confirmed, Finished, Event::Interrupted, Event::Failed];
    let of_users = [Closed, Retried, Reset, Event::Abandoned, RelaunchQueued];
    of_sessions.into_iter().chain(of_users).chain(STATES.map(Event::Returned))
}

fn situation(state: State, slot: Option<Slot>) -> Situation {
    Situation { state, slot, kept: false, waiting_relaunch: false }
}

fn every_standing() -> impl Iterator<Item = Situation> {
    let flags = [(false, false), (false, true), (true, false), (true, true)];
    let plain = STATES.into_iter().flat_map(|state| SLOTS.map(|slot| situation(state, slot)));
    plain.flat_map(move |plain| flags.map(|(kept, waiting_relaunch)| Situation { kept, waiting_relaunch, ..plain }))
}

#[test]
fn every_state_meets_every_event() {
    let row = |event| {
        let after = STATES.map(|state| next(state, event).map_or(".".into(), |after| after.to_string()));
        [format!("{event:?}")].into_iter().chain(after).collect()
    };
    let head = ["event, from".into()].into_iter().chain(STATES.map(|state| state.to_string())).collect();
    pinned!("transitions", table(&[head].into_iter().chain(events().map(row)).collect::<Vec<_>>()));
}

#[test]
fn only_reset_leaves_a_terminal_state() {
    for state in STATES {
        let stuck = events().all(|event| event == Event::Reset || next(state, event).is_none());
        assert_eq!((stuck, state.is_terminal()), ([Done, Abandoned].contains(&state), stuck), "{state}");
    }
}

#[test]
fn a_state_and_a_mode_are_stored_under_the_names_that_are_shown() {
    for mode in [Mode::Dispatch, Mode::Resume, Mode::Restart] {
        assert_eq!(serde_json::to_value(mode).unwrap(), mode.name());
    }
    for state in STATES {
        assert_eq!(serde_json::to_value(state).unwrap(), state.name());
    }
}

#[test]
fn every_state_meets_every_verb() {
    for situation @ Situation { state, slot, kept, waiting_relaunch } in every_standing() {
        let from = |states: &[State]| slot.is_none() && states.contains(&state);
        for &verb in Verb::VARIANTS {
            let legal = match verb {
                Verb::Attach => slot == Some(Slot::Terminal),
                Verb::Cancel => slot.is_some() || waiting_relaunch,
                Verb::Resume | Verb::Restart => from(&[Interrupted, AwaitingReview]),
                Verb::Retry => from(&[Failed]),
                Verb::Reset => from(&[Failed, Interrupted, AwaitingReview, Done, Abandoned]),
                Verb::Abandon => ![Done, Abandoned].contains(&state) && [None, Some(Slot::Preparing)].contains(&slot),
                Verb::Keep | Verb::Unkeep => kept || !from(&[Done, Abandoned]),
            };
            assert_eq!(situation.allows(verb), legal, "{verb:?} from {situation:?}");
            let refusal = situation.check(id(7), &"o/a#3".parse().unwrap(), verb).err();
            assert_eq!(refusal.is_none(), legal);
            assert!(refusal.is_none_or(|refusal| refusal.instead.ends_with(" 7`")), "{situation:?} has no way on");
        }
    }
}

#[test]
fn of_keep_and_unkeep_only_the_one_that_changes_something_is_offered() {
    let offered = |situation: Situation| situation.verbs().into_iter().map(Verb::name).collect::<Vec<_>>();
    let running = situation(Active, Some(Slot::Terminal));
    assert_eq!(offered(running), ["attach", "cancel", "keep"]);
    assert_eq!(offered(Situation { kept: true, ..running }), ["attach", "cancel", "unkeep"]);
}

#[test]
fn a_refusal_says_why_and_what_to_do_instead() {
    let refusals = [
        (situation(Dispatching, Some(Slot::Preparing)), Verb::Attach),
        (situation(Active, Some(Slot::Terminal)), Verb::Abandon),
        (situation(Failed, None), Verb::Attach),
        (situation(Ready, None), Verb::Cancel),
        (situation(Interrupted, None), Verb::Retry),
        (situation(Done, None), Verb::Keep),
    ];
    let refusals =
        refusals.map(|(situation, verb)| situation.check(id(7), &"o/a#3".parse().unwrap(), verb).unwrap_err());
    pinned!("refusals", refusals.map(|refusal| format!("{}\n  {}\n", refusal.why, refusal.instead)).concat());
    assert_eq!(alternatives(id(7), &[Verb::Keep]), "`robot-army show 7` says where it stands");
}

#[test]
fn an_issue_that_is_withheld_names_a_command_that_is_legal_now() {
    let (old, terminal) = (|| "o/old#3".parse().unwrap(), Some(Slot::Terminal));
    for (cause, situation, verb) in [
        (Hindrance::Reopened, situation(Done, None), Verb::Reset),
        (Hindrance::Reopened, situation(Done, terminal), Verb::Cancel),
        (Hindrance::TransferredFrom(old()), situation(Failed, None), Verb::Abandon),
        (Hindrance::TransferredFrom(old()), situation(Done, terminal), Verb::Cancel),
        (Hindrance::PerhapsTransferredFrom(old()), situation(Active, terminal), Verb::Cancel),
    ] {
        let text = Withheld { issue: 1, item: id(7), cause }.explain(&"o/a#1".parse().unwrap(), situation);
        assert_eq!(text.split('`').nth(1), Some(&*format!("robot-army {} 7", verb.name())), "{text}");
        assert!(situation.allows(verb) && text.starts_with("o/a#1 "), "{text}");
    }
}

#[test]
fn a_done_items_branch_is_cleaned_up_on_request_once_nothing_uses_it() {
    assert_eq!(STATES.into_iter().filter(|&state| is_owed(state, true)).collect::<Vec<_>>(), [Done]);
    assert!(!is_owed(Done, false));
    let done = situation(Done, None);
    for (item, used, when) in [
        (done, None, Owed::Now),
        (situation(Failed, None), Some(InUse::Unfinished(Failed)), Owed::Later),
        (situation(Done, Some(Slot::Terminal)), Some(InUse::Session), Owed::Later),
        (Situation { kept: true, ..done }, Some(InUse::Kept), Owed::Later),
    ] {
        assert_eq!((in_use(item), when_owed(item, true, true)), (used, when));
    }
    assert_eq!(when_owed(done, true, false), Owed::Never, "`on_issue_close` is off");
    assert_eq!([true, false].map(|on| when_owed(done, false, on)), [Owed::Later; 2], "it is of another effect level");
}
