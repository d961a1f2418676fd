use std::collections::BTreeMap;
use std::sync::Arc;

use crate::core::board::{
    BadProject, BoardRead, Card, Linked, Placements, ProjectRef, Ungoverned, believe, choose_project, dispatch_column,
};
use crate::core::tests::at;

fn linked(title: &str, closed: bool) -> Linked {
    Linked { id: title.into(), title: title.into(), url: format!("https://example.com/{title}"), closed }
}

fn column(columns: &[&str], wanted: Option<&str>) -> Result<String, String> {
    let columns: Vec<Arc<str>> = columns.iter().map(|&column| column.into()).collect();
    dispatch_column(&columns, wanted).map(ToString::to_string).map_err(|unclear| unclear.to_string())
}

fn cards(cards: &[(u32, &str)]) -> BTreeMap<u32, Card> {
    cards.iter().map(|&(number, column)| (number, Card { column: column.into(), position: number })).collect()
}

#[test]
fn a_project_is_a_number_or_a_url() {
    for (text, owner) in [
        (" 3 ", None),
        ("https://github.com/users/me/projects/3", Some("me")),
        ("https://github.com/orgs/acme/projects/3/", Some("acme")),
        ("https://git.example.com/orgs/acme/projects/3/views/2?filterQuery=a/b#top", Some("acme")),
    ] {
        assert_eq!(text.parse(), Ok(ProjectRef { owner: owner.map(str::to_owned), number: 3 }), "{text}");
    }
    for text in ["", "0", "-3", "2147483648", "three", "github.com/o/a/projects/3", "github.com/users//projects/3"] {
        assert_eq!(text.parse::<ProjectRef>(), Err(BadProject), "{text}");
    }
}

#[test]
fn the_one_open_project_governs() {
    assert_eq!(choose_project(&[linked("old", true), linked("new", false)]), Ok(&linked("new", false)));
    assert_eq!(choose_project(&[linked("old", true)]), Err(Ungoverned::Unlinked));
}

#[test]
fn the_column_is_the_one_that_is_named_or_the_only_usual_one() {
    for usual in ["Ready", "TODO", "To do "] {
        assert_eq!(column(&["Backlog", usual, "Not ready"], None).unwrap(), usual);
    }
    assert_eq!(column(&["Ready", "Next"], Some("next")).unwrap(), "Next");
    assert_eq!(column(&["NEXT", "Next"], Some("Next")).unwrap(), "Next");
}

#[test]
fn whatever_is_unclear_is_reported_and_not_guessed() {
    let messages = [
        BadProject.to_string(),
        Ungoverned::Unlinked.to_string(),
        Ungoverned::Closed("Plan".into()).to_string(),
        choose_project(&[linked("a", false), linked("b", true), linked("c", false)]).unwrap_err().to_string(),
        column(&["Ready", "Todo", "Done"], None).unwrap_err(),
        column(&["Now", "Later"], None).unwrap_err(),
        column(&["Ready", "Done"], Some("Next")).unwrap_err(),
    ];
    pinned!("unclear_boards", messages.join("\n"));
}

#[test]
fn a_parked_card_that_vanishes_between_pages_is_believed_gone_at_the_second_read() {
    let known = Placements { cards: cards(&[(1, "Backlog"), (2, "Ready"), (3, "Backlog")]), doubted: Vec::new() };
    let read = || cards(&[(3, "Ready")]);
    let believed = Placements { cards: read(), doubted: Vec::new() };
    let doubting = known.after(read(), true, "Ready");
    assert_eq!(doubting, Placements { cards: cards(&[(1, "Backlog"), (3, "Ready")]), doubted: vec![1] });
    assert_eq!(doubting.after(read(), true, "Ready"), believed);
    assert_eq!(doubting.after(known.cards.clone(), true, "Ready"), known);
    assert_eq!(known.after(read(), false, "Ready"), believed, "one page hides nothing");
}

#[test]
fn a_failed_read_keeps_the_board_and_an_answer_replaces_it() {
    let cards = Some([(1, Card { column: "Later".into(), position: 0 })].into());
    let read = BoardRead { title: "Plan".into(), url: "a".into(), columns: vec!["Ready".into()], cards, paged: false };
    let known = believe(None, Some(Ok(&read)), None, at(0));
    let after = |answer| believe(known.clone(), answer, None, at(9));
    assert_eq!(known.as_ref().map(|(board, cards)| (board.read_at, cards.cards.len())), Some((Some(at(0)), 1)));
    let found = BoardRead { cards: None, ..read.clone() };
    let other = BoardRead { url: "b".into(), ..found.clone() };
    assert_eq!([after(None), after(Some(Ok(&found)))], [known.clone(), known.clone()]);
    assert_eq!(after(Some(Ok(&other))).map(|(board, cards)| (board.read_at, cards.cards.len())), Some((None, 0)));
    assert_eq!(after(Some(Err(&Ungoverned::Unlinked))), None);
}
