use super::*;
use crate::shell::adapters::forge::TokenKind;
use crate::shell::demo::github::levers::Fault;

/// The cache as the next process would load it.
fn reloaded(cache: Cache) -> Cache {
    Cache::new(cache.changes(true).into_iter().map(|(key, page)| (key, page.unwrap())).collect())
}

#[test]
fn an_unchanged_listing_is_free_after_a_restart_whatever_its_length() {
    for count in [0, 1, 100, 200, 250] {
        let (github, client) = with_issues(count);
        let mut cache = Cache::default();
        let first = list(&client, &mut cache).unwrap();
        assert_eq!((first.issues.len(), first.changed), (count, true));

        let (spent, mut cache) = (github.usage().rest, reloaded(cache));
        assert_eq!(list(&client, &mut cache), Ok(Listing { changed: false, ..first }));
        assert_eq!(github.usage().rest, spent, "{count} issues");
        assert_eq!(cache.changes(true), []);
    }
}

#[test]
fn an_old_issue_labelled_behind_a_full_last_page_is_found() {
    // Behind 9,900 issues lies the first page that GitHub refuses by number.
    for count in [100, 9900] {
        let (github, client) = with_issues(0);
        let old = github.open_issue(APP, "Old", "", &[]);
        open_issues(&github, APP, count);
        let mut cache = Cache::default();
        list(&client, &mut cache).unwrap();
        let spent = github.usage().rest;
        assert!(!list(&client, &mut cache).unwrap().changed);
        assert_eq!(github.usage().rest, spent);

        github.set_labels(APP, old, &[LABEL]);
        let Listing { issues, changed } = list(&client, &mut cache).unwrap();
        assert_eq!((issues.len(), issues[count].number, changed), (count + 1, old, true));
    }
}

#[test]
fn a_listing_past_the_limit_is_an_error() {
    let (_github, client) = with_issues(10_001);
    assert!(list(&client, &mut Cache::default()).unwrap_err().to_string().contains("10,000"));
}

#[test]
fn half_a_listing_is_an_error_and_stores_nothing() {
    let (github, client) = with_issues(150);
    github.fail(Fault::on("page=2").status(502));
    let mut cache = Cache::default();
    assert!(matches!(list(&client, &mut cache), Err(ApiError::Unreachable(..))));
    assert_eq!(cache.changes(false), []);
}

#[test]
fn pages_hold_no_issue_body_and_go_only_after_a_complete_poll_without_them() {
    let (_github, client) = with_issues(1);
    let stored = || {
        let mut cache = Cache::default();
        list(&client, &mut cache).unwrap();
        client.issue(&name(APP), 1, &mut cache).unwrap();
        cache
    };
    assert!(!format!("{:?}", stored()).contains("private details"));
    assert_eq!(reloaded(stored()).changes(false), []);

    let mut cache = reloaded(stored());
    list(&client, &mut cache).unwrap();
    assert!(matches!(&cache.changes(true)[..], [(key, None)] if key.ends_with("/issues/1")));
}

#[test]
fn a_damaged_page_is_read_afresh() {
    let (_github, client) = with_issues(2);
    let mut cache = Cache::default();
    let listing = list(&client, &mut cache);
    let mut pages: Vec<_> = cache.changes(true).into_iter().map(|(key, page)| (key, page.unwrap())).collect();
    pages[0].1.body.pop();
    assert_eq!(list(&client, &mut Cache::new(pages.into_iter().collect())), listing);
}

#[test]
fn pull_requests_are_not_issues() {
    let (github, client) = with_issues(1);
    let pull = github.open_pull(APP, "topic", "abc");
    github.set_labels(APP, pull, &[LABEL]);
    assert_eq!(list(&client, &mut Cache::default()).unwrap().issues.len(), 1);
    assert_eq!(client.issue_with_body(&name(APP), pull), Err(ApiError::NotFound(KIND)));
}

#[test]
fn a_label_stays_text_in_a_path_and_in_a_query() {
    let (github, client) = with_issues(1);
    let label = "c++ & ü/#?%20";
    assert_eq!(client.has_label(&name(APP), label), Ok(false));
    let number = github.open_issue(APP, "Odd", "", &[label]);
    assert_eq!(client.has_label(&name(APP), label), Ok(true));
    let listing = client.labelled_issues(&name(APP), label, &mut Cache::default()).unwrap();
    assert_eq!(listing.issues.iter().map(|issue| issue.number).collect::<Vec<_>>(), [number]);
}

#[test]
fn an_issue_read_alone_shows_what_became_of_it() {
    let (github, client) = with_issues(3);
    let mut cache = Cache::default();
    let mut read = |number| client.issue(&name(APP), number, &mut cache);
    github.close(APP, 1);
    assert!(!read(1).unwrap().open);
    github.reopen(APP, 1);
    github.edit_issue(APP, 1, "New title", "New body");
    assert_eq!(client.issue_with_body(&name(APP), 1), Ok((read(1).unwrap(), "New body".into())));

    let id = read(2).unwrap().id;
    github.add_repo("octo/other");
    github.transfer_issue(APP, 2, "octo/other");
    assert_ne!(read(2).unwrap().id, id);

    github.delete_issue(APP, 3);
    assert_eq!([read(3), read(4)], [Err(ApiError::Gone(KIND)), Err(ApiError::NotFound(KIND))]);
    github.fail(Fault::on("").answer(410, &[], r#"{"message": "Issues are disabled for this repo"}"#));
    assert!(matches!(read(1), Err(ApiError::Refused(_))), "disabled issues are not deleted");
}

#[test]
fn a_renamed_repository_is_read_and_written_under_its_old_name() {
    let (github, client) = with_issues(101);
    github.set_default_branch(APP, "trunk");
    github.rename_repo(APP, "acme/next");
    let found = client.repository(&name(APP), &mut Cache::default()).unwrap();
    assert_eq!((found.full_name.as_str(), found.default_branch.as_str()), ("acme/next", "trunk"));
    assert_eq!(list(&client, &mut Cache::default()).unwrap().issues.len(), 101);
    client.comment(&name(APP), 1, "a \"quoted\"\nline").unwrap();
    assert_eq!(github.comments(APP, 1), ["a \"quoted\"\nline"]);

    github.archive_repo(APP);
    assert!(
        matches!(client.comment(&name(APP), 1, "again"), Err(ApiError::Forbidden(KIND, why)) if why.contains("archived"))
    );
}

#[test]
fn open_blockers_come_from_every_page_and_any_repository() {
    let (github, client) = with_issues(1);
    github.add_repo("acme/lib");
    for blocker in open_issues(&github, "acme/lib", 101) {
        github.block_on(APP, 1, "acme/lib", blocker);
    }
    (1..=100).for_each(|blocker| github.close("acme/lib", blocker));
    assert_eq!(
        client.open_dependencies(&name(APP), 1, &mut Cache::default()),
        Ok(vec!["acme/lib#101".parse().unwrap()])
    );
    assert_eq!(list(&client, &mut Cache::default()).unwrap().issues[0].open_dependencies, Some(1));
}

#[test]
fn the_viewer_shows_the_tokens_kind_and_scopes() {
    let (github, client) = start();
    let viewer = client.viewer().unwrap().unwrap();
    assert_eq!((viewer.login.as_str(), viewer.token_kind), (FakeGitHub::LOGIN, TokenKind::Classic));
    assert_eq!(viewer.scopes.unwrap(), ["repo", "read:project"]);

    github.set_scopes(None);
    github.set_token("github_pat_example");
    assert_eq!(client.viewer(), Err(ApiError::Unauthorized(KIND)));
    client.clone().set_token("github_pat_example");
    assert_eq!(
        client.viewer().map(|viewer| viewer.map(|viewer| (viewer.token_kind, viewer.scopes))),
        Ok(Some((TokenKind::FineGrained, None)))
    );
}
