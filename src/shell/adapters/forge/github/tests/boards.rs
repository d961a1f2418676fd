use serde_json::json;

use super::*;
use crate::core::board::{BoardRead, Ungoverned};
use crate::shell::demo::github::levers::Fault;

fn linked_board(github: &FakeGitHub, repo: &str) -> u32 {
    let board = github.add_board("octo", "Plan", &["Backlog", "Ready"]);
    github.link_board(board, repo);
    board
}

fn one(client: &GitHub, request: &BoardRequest) -> BoardOutcome {
    client.boards(std::slice::from_ref(request)).remove(0)
}

fn read(outcome: &BoardOutcome) -> &BoardRead {
    let BoardOutcome::Read(read) = outcome else { panic!("not read: {outcome:?}") };
    read
}

fn failure(outcome: &BoardOutcome) -> String {
    let BoardOutcome::Failed(error) = outcome else { panic!("did not fail: {outcome:?}") };
    error.to_string()
}

/// Issue numbers and columns, top first.
fn order(outcome: &BoardOutcome) -> Vec<(u32, &str)> {
    let mut cards: Vec<_> = read(outcome).cards.as_ref().unwrap().iter().collect();
    cards.sort_by_key(|(_, card)| card.position);
    cards.into_iter().map(|(&number, card)| (number, &*card.column)).collect()
}

#[test]
fn a_shared_board_is_read_once_and_each_repository_gets_its_own_cards() {
    let (github, client) = start();
    let (app, lib) = (request(&github, APP), request(&github, "acme/lib"));
    let idle = BoardRequest { with_cards: false, ..request(&github, "octo/idle") };
    let board = linked_board(&github, APP);
    github.link_board(board, "octo/idle");
    let lib = BoardRequest { project: "https://github.com/users/octo/projects/1".parse().ok(), ..lib };
    for number in open_issues(&github, "acme/lib", 150) {
        github.place_bottom(board, "acme/lib", number, "Backlog");
    }
    for number in open_issues(&github, APP, 5) {
        github.place_bottom(board, APP, number, "Ready");
    }
    github.place_top(board, APP, 2, "Backlog");
    github.archive_card(board, APP, 3);
    github.remove_card(board, APP, 4);
    github.delete_issue(APP, 5);
    github.place_top(board, APP, github.open_pull(APP, "topic", "abc"), "Ready");

    let outcomes = client.boards(&[app, lib, idle]);
    assert_eq!(order(&outcomes[0]), [(2, "Backlog"), (1, "Ready")]);
    assert_eq!(order(&outcomes[1]), (1..=150).map(|number| (number, "Backlog")).collect::<Vec<_>>());
    assert!(read(&outcomes[0]).paged);
    assert_eq!((&read(&outcomes[2]).cards, read(&outcomes[2]).columns.len()), (&None, 2));
    assert_eq!(github.requests().len(), 3, "one to find the board, and its two pages");
}

#[test]
fn only_one_open_project_governs() {
    let (github, client) = start();
    let app = request(&github, APP);
    let (first, second) = (linked_board(&github, APP), linked_board(&github, APP));
    assert!(matches!(one(&client, &app), BoardOutcome::Ungoverned(Ungoverned::Ambiguous(both)) if both.len() == 2));
    github.close_board(first);
    assert!(read(&one(&client, &app)).url.ends_with("/projects/2"));
    github.unlink_board(second, APP);
    assert_eq!(one(&client, &app), BoardOutcome::Ungoverned(Ungoverned::Unlinked));

    let numbered = |number: &str| one(&client, &BoardRequest { project: number.parse().ok(), ..app.clone() });
    assert!(matches!(numbered("1"), BoardOutcome::Ungoverned(Ungoverned::Closed(_))));
    assert!(!read(&numbered("2")).paged);
    assert!(failure(&numbered("9")).contains("check `project`"));
    github.fail(Fault::on("repositoryOwner").answer(200, &[], r#"{"data": {"answer_0": null}}"#));
    assert!(failure(&numbered("https://github.com/users/nobody/projects/1")).contains("no user or organisation"));
}

#[test]
fn a_board_without_a_status_field_has_no_columns() {
    let (github, client) = start();
    let app = request(&github, APP);
    github.link_board(github.add_board("octo", "Bare", &[]), APP);
    assert!(read(&one(&client, &app)).columns.is_empty());
}

#[test]
fn one_repositorys_failure_leaves_the_rest_of_its_batch() {
    let (github, client) = start();
    let (app, replaced) = (request(&github, APP), request(&github, "octo/old"));
    let missing = BoardRequest { repo: name("octo/missing"), ..app.clone() };
    github.add_repo("octo/old");
    linked_board(&github, APP);
    let outcomes = client.boards(&[missing, app, replaced]);
    assert!(failure(&outcomes[0]).contains("octo/missing"));
    assert_eq!(read(&outcomes[1]).title, "Plan");
    assert!(failure(&outcomes[2]).contains("another repository"));
}

#[test]
fn a_token_that_cannot_read_boards_is_told_what_it_needs() {
    let (github, client) = start();
    let app = request(&github, APP);
    linked_board(&github, APP);
    github.set_scopes(Some(&["repo"]));
    assert!(failure(&one(&client, &app)).contains("gh auth refresh -s read:project"));
    github.set_scopes(None);
    assert!(failure(&one(&client, &app)).contains("fine-grained"));
}

#[test]
fn a_null_or_a_partial_answer_is_a_failure_and_not_an_empty_board() {
    let (github, client) = start();
    let app = request(&github, APP);
    linked_board(&github, APP);
    let page = |more: bool| json!({ "nodes": [null], "pageInfo": { "hasNextPage": more, "endCursor": "same" } });
    let partial = json!([{ "message": "timed out", "path": ["answer_0", "items", "nodes", 0] }]);
    for (question, answer) in [
        ("projectsV2", json!({ "data": { "answer_0": { "databaseId": app.repo_id, "projectsV2": page(false) } } })),
        ("projectsV2", json!({ "data": null })),
        ("items", json!({ "data": { "answer_0": null } })),
        ("items", json!({ "data": { "answer_0": { "items": page(false) } }, "errors": partial })),
        ("items", json!({ "data": { "answer_0": { "items": page(true) } } })),
    ] {
        github.fail(Fault::on(question).answer(200, &[], answer.to_string()));
        assert!(matches!(one(&client, &app), BoardOutcome::Failed(_)), "{answer}");
        github.clear_faults();
    }
}

#[test]
fn a_board_past_the_limit_is_an_error() {
    let mut cursor = crate::shell::adapters::forge::github::graphql::Cursor::default();
    let page = |n: u32| serde_json::from_value(json!({ "hasNextPage": true, "endCursor": n.to_string() })).unwrap();
    assert!((1..500).all(|n| cursor.advance(page(n)) == Ok(true)));
    assert!(cursor.advance(page(500)).unwrap_err().to_string().contains("50,000"));
}

#[test]
fn after_a_timeout_nothing_more_is_sent_but_a_quick_failure_spoils_one_batch() {
    let (github, client) = start();
    let wanted = vec![request(&github, APP); 150];
    github.fail(Fault::on("").status(502).times(1));
    assert_eq!(client.boards(&wanted).iter().filter(|outcome| matches!(outcome, BoardOutcome::Failed(_))).count(), 50);

    github.fail(Fault::on("").hang(FOREVER).times(1));
    let outcomes = client_of(&github.url(), Duration::from_millis(500)).boards(&wanted);
    assert!(outcomes.iter().all(|outcome| failure(outcome).contains("timed out")));
    assert!(github.requests().len() <= 3 + 1);
}

#[test]
fn enterprise_server_has_graphql_beside_its_rest_prefix() {
    let github = FakeGitHub::start().unwrap();
    let client = client_of(&format!("{}/api/v3/", github.url()), FOREVER);
    client.viewer().unwrap().unwrap();
    assert_eq!(one(&client, &request(&github, APP)), BoardOutcome::Ungoverned(Ungoverned::Unlinked));
    let targets: Vec<_> = github.requests().into_iter().map(|request| request.target).collect();
    assert_eq!(targets, ["/api/v3/user", "/api/graphql"]);
}

#[test]
fn a_sorted_view_matters_only_when_its_field_has_a_value_in_the_column() {
    let (github, client) = start();
    let app = request(&github, APP);
    let board = linked_board(&github, APP);
    for number in open_issues(&github, APP, 101) {
        github.place_bottom(board, APP, number, "Backlog");
    }
    github.add_sorted_view(board, "By urgency", "Priority");
    github.add_sorted_view(board, "By size", "Size");
    github.fill_field(board, APP, 101, "Priority");
    assert_eq!(client.sorted_views(&app, "Ready"), Ok(vec![]));
    github.place_bottom(board, APP, 101, "Ready");
    let sorted = SortedView { view: "By urgency".into(), field: "Priority".into() };
    assert_eq!(client.sorted_views(&app, "Ready"), Ok(vec![sorted]));
}

#[test]
fn an_hour_of_250_repositories_and_25_boards_costs_390_points() {
    let (github, client) = start();
    let mut wanted: Vec<_> = (0..250).map(|n| request(&github, &format!("octo/r{n}"))).collect();
    let (busy, idle) = wanted.split_at_mut(25);
    idle.iter_mut().for_each(|request| request.with_cards = false);
    for repo in busy.iter().map(|request| request.repo.as_str()) {
        github.place_top(linked_board(&github, repo), repo, open_issues(&github, repo, 1)[0], "Ready");
    }
    for minute in 0..60 {
        assert!(client.boards(busy).iter().all(|outcome| order(outcome) == [(1, "Ready")]));
        if minute % 10 == 0 {
            assert_eq!(client.boards(idle), vec![BoardOutcome::Ungoverned(Ungoverned::Unlinked); 225]);
        }
    }
    assert_eq!((github.requests().len(), github.usage().graphql_points), (390, 390));
}
