use crate::core::ids::ItemId;
use crate::core::item::issue::Ineligible;
use crate::core::item::lifecycle::{Situation, State, Verb};
use crate::core::item::prospect::Prospect;
use crate::core::policy::EffectLevel;

fn item(state: State) -> Prospect {
    Prospect {
        id: ItemId(7),
        issue: "o/a#3".parse().unwrap(),
        situation: Situation { state, slot: None, kept: false, waiting_relaunch: false },
        simulated: false,
        level: EffectLevel::Live,
        has_transcript: true,
        ineligible: None,
        barred: None,
        needs_force: None,
    }
}

#[test]
fn a_verb_that_is_sure_to_be_refused_is_not_offered() {
    let (interrupted, unlabelled) = (item(State::Interrupted), Some(Ineligible::Unlabelled("go".into())));
    let stranger = Some(Ineligible::OtherAuthor { theirs: None, ours: "me".into() });
    for (prospect, offered) in [
        (interrupted.clone(), "resume restart reset abandon keep"),
        (Prospect { has_transcript: false, ..interrupted.clone() }, "restart reset abandon keep"),
        (Prospect { ineligible: unlabelled, ..interrupted.clone() }, "resume restart abandon keep"),
        (Prospect { simulated: true, ..interrupted.clone() }, "abandon keep"),
        (Prospect { needs_force: Some("it may be alive".into()), ..interrupted.clone() }, "abandon keep"),
        (Prospect { barred: Some("no clone".into()), ..interrupted }, "abandon keep"),
        (Prospect { ineligible: stranger, ..item(State::Failed) }, "abandon keep"),
        (Prospect { ineligible: Some(Ineligible::Closed), ..item(State::Done) }, ""),
    ] {
        let offers = prospect.offers();
        assert_eq!(offers.iter().map(|verb| verb.name()).collect::<Vec<_>>().join(" "), offered);
        assert!(offers.iter().all(|&verb| prospect.check(verb).is_ok()), "{prospect:?}");
        assert_eq!(offers.len() + prospect.vetoes().len(), prospect.situation.verbs().len());
    }
}

#[test]
fn a_refusal_suggests_only_what_is_offered() {
    let refusal = Prospect { has_transcript: false, ..item(State::Interrupted) }.check(Verb::Retry).unwrap_err();
    assert!(refusal.instead.starts_with("from here you can use `robot-army restart 7`"), "{refusal:?}");
}

#[test]
fn a_verb_that_reads_the_issue_again_may_try() {
    let closed = |state| Prospect { ineligible: Some(Ineligible::Closed), ..item(state) };
    assert_eq!(closed(State::Done).check(Verb::Reset), Ok(()));
    assert!(closed(State::Interrupted).check(Verb::Restart).is_err());
}

#[test]
fn a_launch_that_needs_force_is_left_to_the_verb_to_refuse() {
    let doubtful = Prospect { needs_force: Some("it may be alive".into()), ..item(State::Interrupted) };
    assert_eq!(doubtful.check(Verb::Resume), Ok(()));
}
