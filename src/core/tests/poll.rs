use super::at;
use super::issue::issue;
use crate::core::item::lifecycle::State;
use crate::core::item::poll::{Conclusion, ItemFacts, Located, Vanished};

/// Its issue was asked for at second 10, and the answer is stored at second 20.
fn facts(state: State, since: i64, claimed: Option<i64>) -> ItemFacts {
    let (state_since, last_claimed) = (at(since), claimed.map(at));
    ItemFacts { state, dispatched: false, state_since, last_claimed, asked_at: at(10), now: at(20) }
}

#[test]
fn a_vanished_issue_ends_only_a_queued_item_and_only_if_nobody_has_read_it_since() {
    let why = Vanished::Deleted("o/a#1".parse().unwrap());
    let found = Located::Vanished(why.clone());
    for (facts, expected) in [
        (facts(State::Ready, 10, None), Conclusion::Abandon(&why)),
        (facts(State::Ready, 21, None), Conclusion::Abandon(&why)),
        (facts(State::Ready, 20, None), Conclusion::Outdated),
        (facts(State::Active, 15, Some(5)), Conclusion::AskUser(&why)),
        (facts(State::Active, 15, Some(11)), Conclusion::Outdated),
    ] {
        assert_eq!(facts.conclude(&found), expected);
    }
}

#[test]
fn an_issue_that_a_listing_lacks_is_closed_only_if_it_says_so() {
    let [open, closed] = [true, false].map(|open| issue(None, "", open));
    let active = facts(State::Active, 0, None);
    assert_eq!(active.conclude(&Located::Here(open.clone(), ())), Conclusion::StillOpen(&open));
    assert_eq!(active.conclude(&Located::Here(closed.clone(), ())), Conclusion::Closed(&closed));
}
