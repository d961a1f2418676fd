//! The client against fixed answers in the shapes that Gitea gives. `make test-gitea` asks a real one.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::*;
use crate::core::feedback::pull::{CheckState, Reading};
use crate::core::feedback::remark::UNKNOWN_EDITOR;
use crate::core::forge::{ForgeKind, Limits};
use crate::core::item::issue::PullState;
use crate::shell::demo::github::FakeGitHub;
use crate::shell::demo::github::levers::Fault;

const NOON: &str = "2026-01-10T12:00:00Z";

/// Of its answers, the first that matches is given. The loopback GitHub serves only to carry them.
struct Server(FakeGitHub);

impl Server {
    fn start() -> (Self, Gitea) {
        let server = FakeGitHub::start().unwrap();
        let (api, timeout) = (format!("{}/api/v1", server.url()), Duration::from_secs(60));
        let client = Client::new(ForgeKind::Gitea, &api, FakeGitHub::TOKEN.into(), timeout, Limits::default());
        (Self(server), Gitea { client, merge_check: Duration::ZERO })
    }

    /// `path` follows the repository's, and ends in a space if nothing may follow it.
    fn answer(path: &str, body: &Value) -> Fault {
        let total = body.as_array().map_or(0, Vec::len).to_string();
        Fault::on(&format!("/repos/octo/app{path}")).answer(200, &[("x-total-count", &total)], body.to_string())
    }

    fn on(&self, path: &str, body: Value) {
        self.0.fail(Self::answer(path, &body));
    }

    fn once(&self, path: &str, body: Value) {
        self.0.fail(Self::answer(path, &body).times(1));
    }

    /// For whatever has no answer yet: issue 1, and its open pull request 2, on which nothing has happened.
    fn probe(&self, client: &Gitea, believed: Option<bool>) -> Probed {
        self.on("/issues/1 ", issue(1, "robot-army"));
        self.on("/pulls/2 ", pull(json!({})));
        self.on(
            " ",
            json!({"id": 1, "full_name": "octo/app", "default_branch": "main", "has_issues": true, "archived": false}),
        );
        self.on("/", json!([]));
        let (branches, mergeable) = (vec!["work".into()], believed.map(|believed| ("a".into(), believed)));
        let since = NOON.parse::<Timestamp>().unwrap();
        client
            .probe(&[&Probe {
                repo: app(),
                repo_id: 1,
                head_repo_id: 1,
                issue: 1,
                branches,
                open: Some(2),
                mergeable,
                since,
            }])
            .remove(0)
    }
}

fn app() -> RepoName {
    "octo/app".parse().unwrap()
}

fn changed(mut value: Value, changes: Value) -> Value {
    value.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    value
}

fn issue(number: u32, label: &str) -> Value {
    json!({"id": number, "number": number, "title": "Task", "user": {"login": "octo"}, "original_author": "",
        "labels": [{"name": label}], "created_at": NOON, "state": "open", "pull_request": null, "body": ""})
}

fn end(label: &str, sha: &str, repo_id: i64) -> Value {
    json!({"label": label, "ref": "refs/pull/2/head", "sha": sha, "repo_id": repo_id})
}

fn pull(changes: Value) -> Value {
    let usual = json!({"number": 2, "state": "open", "merged": false, "draft": false, "mergeable": true, "html_url": "",
        "head": end("work", "a", 1), "base": end("main", "m", 1), "created_at": NOON, "comments": 0});
    changed(usual, changes)
}

fn said(id: u32, login: &str, changes: Value) -> Value {
    let usual = json!({"id": id, "user": {"login": login}, "body": format!("text {id}"), "html_url": "", "created_at": NOON,
        "updated_at": NOON, "submitted_at": NOON, "dismissed": false, "comments_count": 0, "path": "a", "position": id,
        "original_position": 0, "resolver": null});
    changed(usual, changes)
}

#[test]
fn a_listing_holds_only_issues_with_the_label_from_every_page_and_trusts_no_migrated_author() {
    let (server, client) = Server::start();
    server.on("/labels", json!([{"name": "bug"}]));
    let migrated = changed(issue(3, "robot-army"), json!({"original_author": "octo"}));
    let deleted = changed(issue(2, "robot-army"), json!({"user": {"login": "Ghost"}}));
    let pages = [json!([issue(4, "bug"), migrated]), json!([deleted, issue(1, "Robot-Army")]), json!([])];
    for (number, page) in (1..).zip(pages) {
        let elsewhere = [("link", "<https://git.example/next>; rel=\"next\"")];
        server.0.fail(Fault::on(&format!("&page={number} ")).answer(200, &elsewhere, page.to_string()));
    }
    let issues = client.labelled_issues(&app(), "robot-army", &mut Cache::default()).unwrap().issues;
    let found: Vec<_> = issues.iter().map(|issue| (issue.number, issue.author.as_deref())).collect();
    assert_eq!(found, [(3, Some("octo (migrated)")), (2, None), (1, Some("octo"))]);
}

#[test]
fn a_missing_issue_is_deleted_only_if_the_others_can_be_read() {
    let (server, client) = Server::start();
    server.once("/issues?", json!([]));
    server.0.fail(Fault::on("").status(404));
    let read = || client.issue(&app(), 1, &mut Cache::default()).unwrap_err();
    assert_eq!([read(), read()], [ApiError::Gone(ForgeKind::Gitea), ApiError::NotFound(ForgeKind::Gitea)]);
}

#[test]
fn a_hidden_dependency_is_reported_once_no_other_is_open() {
    let read = |state: &str| {
        let (server, client) = Server::start();
        let seen = json!({"number": 2, "state": state, "repository": {"full_name": "octo/app"}});
        server.on("/issues/1/dependencies", json!([{"number": 0, "state": "", "repository": null}, seen]));
        client.open_dependencies(&app(), 1, &mut Cache::default())
    };
    assert_eq!(read("open"), Ok(vec![IssueRef { repo: app(), number: 2 }]));
    assert!(matches!(read("closed"), Err(ApiError::Forbidden(..))));
}

#[test]
fn mergeable_is_believed_only_once_it_has_stood() {
    let (yes, no) = (json!({}), json!({"mergeable": false}));
    let but = |changes| changed(no.clone(), changes);
    for (believed, first, second, expected) in [
        (None, &yes, yes.clone(), Some(true)),
        (Some(true), &no, no.clone(), Some(false)),
        (Some(true), &no, yes.clone(), Some(true)),
        (None, &yes, no.clone(), None),
        (None, &no, but(json!({"head": end("work", "b", 1)})), None),
        (None, &no, but(json!({"base": end("main", "n", 1)})), None),
        (None, &but(json!({"draft": true})), no.clone(), None),
        (Some(false), &no, yes.clone(), Some(false)),
    ] {
        let (server, client) = Server::start();
        server.once("/pulls/2 ", pull(first.clone()));
        server.once("/pulls/2 ", pull(second.clone()));
        let Reading { mergeable, .. } = server.probe(&client, believed).rest.unwrap().reading.unwrap();
        assert_eq!(mergeable, expected, "{believed:?}, then {first}, then {second}");
    }
}

#[test]
fn pull_requests_are_those_of_the_branch_in_this_repository_and_old_pages_are_not_read() {
    let (server, client) = Server::start();
    let merged = pull(json!({"number": 3, "state": "closed", "merged": true}));
    let forked = pull(json!({"number": 4, "head": end("work", "f", 9)}));
    let old = pull(json!({"number": 1, "head": end("other", "o", 1), "created_at": "2026-01-08T12:00:00Z"}));
    let page = json!([forked, merged, pull(json!({})), old]).to_string();
    server.0.fail(Fault::on("/pulls?state=all&limit=50&page=1").answer(200, &[("x-total-count", "900")], page));
    server.0.fail(Fault::on("/pulls?").status(500));
    server.on("/pulls/3 ", changed(merged, json!({"head": end("work", "pushed after the merge", 1)})));
    let found = server.probe(&client, None).pulls.unwrap();
    let found: Vec<_> =
        found.iter().map(|found| (found.pull.number, found.pull.state, &*found.pull.head_sha)).collect();
    assert_eq!(found, [(2, PullState::Open, "a"), (3, PullState::Merged, "a")]);
}

#[test]
fn remarks_are_what_still_stands_and_an_edit_has_an_unknown_editor() {
    let (server, client) = Server::start();
    let review = |id, state: &str, changes| said(id, "mate", changed(json!({"state": state}), changes));
    let reviews = [
        review(1, "REQUEST_CHANGES", json!({"dismissed": true, "comments_count": 1})),
        review(2, "APPROVED", json!({})),
        review(3, "REQUEST_CHANGES", json!({})),
        review(4, "COMMENT", json!({"comments_count": 3})),
        review(5, "PENDING", json!({"comments_count": 1})),
        review(6, "REQUEST_REVIEW", json!({"user": null})),
    ];
    server.on("/pulls/2/reviews?", json!(reviews));
    server.on("/issues/2/timeline ", json!([{"type": "dismiss_review", "review_id": 1}]));
    server.on("/pulls/2/reviews/1/comments", json!([said(10, "mate", json!({"resolver": {"login": "octo"}}))]));
    let (reply, edited) = (json!({"position": 10}), json!({"updated_at": "2026-01-10T12:00:01Z"}));
    server.on(
        "/pulls/2/reviews/4/comments",
        json!([said(11, "mate", reply), said(12, "mate", edited), said(13, "mate", json!({}))]),
    );
    let glance = server.probe(&client, None).rest.unwrap();
    let remarks = client.remarks(&[(&app(), &glance)]).remove(0).unwrap();
    let found: Vec<_> = remarks.iter().map(|remark| (remark.text.as_str(), remark.editor.as_deref())).collect();
    assert_eq!(found, [("text 3", None), ("text 4", None), ("text 12", Some(UNKNOWN_EDITOR)), ("text 13", None)]);
    assert_eq!(remarks[3].on, Subject::Code { path: "a".into(), line: Some(13) });
    assert!(glance.reading.unwrap().changes_requested);

    let unedited = Remark { editor: None, ..remarks[2].clone() };
    assert_eq!(remarks[2].clone().after(std::slice::from_ref(&unedited)), unedited);
    assert_eq!(remarks[2].clone().after(&[Remark { text: "other".into(), ..unedited }]), remarks[2]);
}

#[test]
fn a_superseded_review_stands_unless_it_or_a_later_one_of_its_reviewer_was_dismissed() {
    for (dismissed, expected) in [(3, &["text 1", "text 2"][..]), (1, &["text 2"]), (2, &[])] {
        let (server, client) = Server::start();
        let review =
            |id, login, marked: bool| said(id, login, json!({"state": "REQUEST_CHANGES", "dismissed": marked}));
        let reviews = [review(1, "mate", true), review(2, "mate", dismissed == 2), review(3, "other", true)];
        server.on("/pulls/2/reviews?", json!(reviews));
        let events = json!([{"type": "review", "review_id": 1}, {"type": "dismiss_review", "review_id": dismissed}]);
        server.on("/issues/2/timeline ", events);
        let remarks = server.probe(&client, None).rest.unwrap().remarks;
        assert_eq!(remarks.iter().map(|remark| &remark.text).collect::<Vec<_>>(), expected, "{dismissed}");
    }
}

#[test]
fn the_last_status_of_each_context_counts_and_is_compared_with_the_base() {
    let (server, client) = Server::start();
    let status = |id: u32, context: &str, status: &str| json!({"id": id, "context": context, "status": status, "target_url": "", "description": "why"});
    let on_head =
        [status(3, "lint", "warning"), status(2, "lint", "error"), status(1, "ci / test (pull_request)", "failure")];
    server.on("/commits/a/statuses", json!(on_head));
    server.on("/commits/m/statuses", json!([status(4, "ci / test (push)", "failure")]));
    let [mut test, lint] = server.probe(&client, None).rest.unwrap().runs.unwrap().try_into().unwrap();
    assert_eq!((client.explain(&app(), 2, &mut [&mut test]), lint.check.state), (vec![false], CheckState::Passed));
    let CheckState::Failed(failure) = test.check.state else { panic!("{test:?}") };
    assert_eq!((failure.summary.as_str(), failure.url, failure.fails_on_base), ("why", None, Some(true)));
}

#[test]
fn a_comment_follows_a_rename() {
    let (server, client) = Server::start();
    server.0.fail(Fault::on("/octo/app/").answer(301, &[("location", "/api/v1/repos/octo/new/issues/1/comments")], ""));
    server.0.fail(Fault::on("POST /api/v1/repos/octo/new/issues/1/comments {\"body\":\"hello\"}").answer(
        201,
        &[],
        "{}",
    ));
    assert_eq!(client.comment(&app(), 1, "hello"), Ok(()));
}
