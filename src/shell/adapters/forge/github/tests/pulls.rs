//! The probe, remarks, checks and logs.

use std::io::Read;

use super::super::job_log::end_of;
use super::*;
use crate::core::feedback::pull::{CheckFailure, CheckState, Log};
use crate::core::feedback::remark::{Remark, Subject};
use crate::core::item::issue::PullState;
use crate::shell::demo::github::levers::Fault;

/// So many issues, each with an open pull request.
pub fn with_pulls(count: usize) -> (FakeGitHub, GitHub, Vec<Probe>) {
    let (github, client) = start();
    let repo_id = github.add_repo(APP);
    let probe = |issue: u32| {
        let branch = format!("work/{issue}");
        let open = Some(github.open_pull(APP, &branch, &format!("head{issue}")));
        Probe {
            repo: name(APP),
            repo_id,
            head_repo_id: repo_id,
            issue,
            branches: vec![branch],
            open,
            mergeable: None,
            since: jiff::Timestamp::MIN,
        }
    };
    let probes = open_issues(&github, APP, count).into_iter().map(probe).collect();
    (github, client, probes)
}

fn glances(client: &GitHub, probes: &[Probe]) -> Vec<Result<Glance, ApiError>> {
    client.probe(&probes.iter().collect::<Vec<_>>()).into_iter().map(|probed| probed.rest).collect()
}

pub fn remarks(client: &GitHub, probes: &[Probe]) -> Vec<Remark> {
    let glance = glances(client, probes).remove(0).unwrap();
    client.remarks(&[(&name(APP), &glance)]).remove(0).unwrap()
}

/// The first check's failure, and whether asking again could bring more.
pub fn failure(client: &GitHub, probes: &[Probe]) -> (CheckFailure, bool) {
    let mut run = glances(client, probes).remove(0).unwrap().runs.unwrap().remove(0);
    let incomplete = client.explain(&name(APP), probes[0].open.unwrap(), &mut [&mut run]);
    let CheckState::Failed(failure) = run.check.state else { panic!("{run:?}") };
    (*failure, incomplete[0])
}

#[test]
fn only_the_branchs_own_pull_requests_count() {
    let (github, client, mut probes) = with_pulls(1);
    github.merge_pull(APP, 2);
    (0..100).for_each(|_| _ = github.open_fork_pull(APP, "work/1", "theirs"));
    github.open_pull(APP, "work/2", "other");
    github.close(APP, github.open_pull(APP, "work/1", "later"));
    let found = client.probe(&[&probes[0]]).remove(0).pulls.unwrap();
    let found: Vec<_> = found.iter().map(|found| (found.pull.state, found.pull.head_sha.as_str())).collect();
    assert_eq!(found, [(PullState::Merged, "head1"), (PullState::Closed, "later")]);

    probes[0].repo_id += 1;
    let replaced = client.probe(&[&probes[0]]).remove(0).pulls.unwrap_err();
    assert!(replaced.to_string().contains("another repository"), "{replaced}");
}

#[test]
fn every_page_of_remarks_is_read_oldest_first() {
    let (github, client, probes) = with_pulls(1);
    github.comment_as("lint[bot]", APP, 1, &"é".repeat(20_000));
    github.review(APP, 2, "mate", "APPROVED", "Praise.", &[]);
    github.review(APP, 2, "mate", "CHANGES_REQUESTED", "No.", &[("a.rs", 7, "Here."); 120]);
    github.resolve_thread(APP, 2, 0);
    (0..250).for_each(|number| github.comment_as("visitor", APP, 2, &number.to_string()));
    let all = remarks(&client, &probes);
    let count = |on: Subject| all.iter().filter(|remark| remark.on == on).count();
    let code = Subject::Code { path: "a.rs".into(), line: Some(7) };
    assert_eq!([Subject::Issue, Subject::Review, code, Subject::PullRequest].map(count), [1, 1, 119, 250]);
    assert_eq!((all[0].author.as_deref(), &*all[1].text, &*all[370].text), (Some("lint[bot]"), "No.", "249"));
    assert!(all[0].text.len() <= 16 << 10);

    assert_eq!(client.issue_remarks(&name(APP), 1).unwrap(), all[..1]);
    github.fail(Fault::on("graphql").status(404));
    assert_eq!(client.issue_remarks(&name(APP), 1).unwrap(), all[..1], "REST gives the same");
    assert_eq!(client.issue(&name(APP), 1, &mut Cache::default()).unwrap().comments, 1);

    let edited = r#"[{"node_id": "1", "html_url": "", "body": "Hm.", "user": {"login": "octo"},
        "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-01T00:00:09Z"}]"#;
    github.fail(Fault::on("/comments").answer(200, &[], edited));
    assert!(client.issue_remarks(&name(APP), 1).unwrap()[0].editor.is_some(), "anyone may have edited it");
}

#[test]
fn a_batch_that_times_out_is_halved_and_an_outage_is_given_up_on() {
    let (github, client, probes) = with_pulls(25);
    github.fail(Fault::on("answer_30").status(504));
    assert!(glances(&client, &probes).iter().all(Result::is_ok));
    assert_eq!(github.requests().len(), 2 + 4);

    github.clear_faults();
    github.fail(Fault::on("\"work/1\"").status(502));
    let failed: Vec<_> = glances(&client, &probes).iter().map(Result::is_err).collect();
    assert!(failed[0] && !failed[1..].contains(&true), "{failed:?}");

    github.fail(Fault::on("graphql").status(502));
    let before = github.requests().len();
    assert!(glances(&client, &probes).iter().all(Result::is_err));
    assert_eq!(github.requests().len() - before, 7);
}

#[test]
fn a_partial_answer_spoils_only_its_own_item_and_gives_no_advice_about_boards() {
    let (github, client, mut probes) = with_pulls(3);
    github.set_scopes(Some(&["repo"]));
    probes[1].repo = name("octo/hidden");
    let errors: Vec<_> = glances(&client, &probes).into_iter().map(Result::err).collect();
    assert_eq!(errors, [None, Some(ApiError::NotFound(KIND)), None]);

    for kind in ["INSUFFICIENT_SCOPES", "FORBIDDEN", "NOT_FOUND", "OTHER"] {
        let body = format!(r#"{{"errors": [{{"type": "{kind}", "message": "No."}}]}}"#);
        github.fail(Fault::on("graphql").times(1).answer(200, &[], body));
        let error = glances(&client, &probes).remove(0).err().unwrap().to_string();
        assert!(!error.contains("project") && !error.contains("board"), "{error}");
    }
}

#[test]
fn a_failure_comes_with_its_log_which_is_fetched_without_the_token() {
    let (github, client, probes) = with_pulls(1);
    github.fail_check(APP, 2, "test", "\x1b[31mexpected 3\x1b[0m\n##[error]Exit code 1.\nCleaning up");
    assert_eq!(failure(&client, &probes).0.fails_on_base, None);
    github.fail_check_on_base(APP, 2, "test");
    let (found, incomplete) = failure(&client, &probes);
    assert_eq!(found.log, Log::End("expected 3\n##[error]Exit code 1.".into()));
    assert_eq!((&*found.summary, &*found.annotations[0]), ("test failed", ".github:1: Exit code 1."));
    assert!(found.fails_on_base == Some(true) && found.url.is_some() && !incomplete);
    let download = github.requests().pop().unwrap();
    assert!(download.target.contains("sig=") && !download.headers.contains_key("authorization"));

    for (fault, may_pass) in [
        (Fault::on("/logs").status(410), false),
        (Fault::on("/logs").status(404), false),
        (Fault::on("sig=").status(503), true),
        (Fault::on("sig=").disconnect(), true),
    ] {
        github.clear_faults();
        github.fail(fault);
        let (found, incomplete) = failure(&client, &probes);
        assert!(matches!(&found.log, Log::Unavailable(cause) if !cause.contains("sig=")), "{found:?}");
        assert_eq!((incomplete, &*found.summary), (may_pass, "test failed"));
    }
}

#[test]
fn of_a_huge_log_only_the_end_before_the_cleanup_is_kept() {
    let end = |log: &mut dyn Read| end_of(log, |text| text.replace("secret", "***")).unwrap();
    let noise = "2025-01-01T00:00:00.0000001Z \x1b[1;32mcompiling é\x1b[0m\r\n".repeat(20_000);
    let log = format!("##[error]early\n{noise}a secret\n2025-01-01T00:00:01.0000001Z ##[error]late\n{noise}");
    let found = end(&mut log.as_bytes());
    assert!(found.starts_with("compiling é\n") && found.ends_with("compiling é\na ***\n##[error]late"));
    assert!((16_000..=16 << 10).contains(&found.len()));

    let one_line = end(&mut std::io::repeat(b'x').take(3 << 20).chain(&b"\xff the end"[..]));
    assert!(one_line.ends_with("x\u{fffd} the end") && one_line.len() == 16 << 10);
}
