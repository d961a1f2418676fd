use std::io::Write;

use super::*;
use crate::shell::demo::github::levers::Fault;

fn error_from(fault: Fault) -> ApiError {
    let (github, client) = with_issues(1);
    github.fail(fault);
    list(&client, &mut Cache::default()).unwrap_err()
}

#[test]
fn an_answer_that_is_not_a_listing_is_never_an_empty_one() {
    for (status, body) in [(200, "<html>Sign in</html>"), (200, ""), (200, "{}"), (200, "[{}]"), (200, "["), (304, "")]
    {
        assert_eq!(error_from(Fault::on("").answer(status, &[], body)), unexpected(), "{body}");
    }
}

#[test]
fn the_size_limit_counts_decompressed_bytes() {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&vec![b' '; 1 << 20]).unwrap();
    let packed = packer.finish().unwrap().repeat(33);
    let error = error_from(Fault::on("").answer(200, &[("content-encoding", "gzip")], packed));
    assert!(error.to_string().contains("32 MiB"), "{error}");
}

#[test]
fn loops_of_links_and_redirects_end() {
    let link = error_from(Fault::on("").answer(200, &[("link", "</again>; rel=\"next\"")], "[]"));
    assert!(link.to_string().contains("never end"), "{link}");
    let redirect = error_from(Fault::on("").answer(301, &[("location", "/again")], ""));
    assert!(redirect.to_string().contains("without end"), "{redirect}");
}

#[test]
fn nothing_is_sent_to_another_origin() {
    let other = FakeGitHub::start().unwrap();
    let link = format!("<{}/user>; rel=\"next\"", other.url());
    for (status, header) in [(301, ("location", other.url().as_str())), (200, ("link", link.as_str()))] {
        assert!(error_from(Fault::on("").answer(status, &[header], "[]")).to_string().contains("another host"));
    }
    assert!(other.requests().is_empty());
}

#[test]
fn an_error_is_one_printable_line_without_the_token() {
    let said = serde_json::json!({ "message": format!("no\n\u{1b}access for {}", FakeGitHub::TOKEN) });
    let error = error_from(Fault::on("").answer(403, &[], said.to_string()));
    assert_eq!(error, ApiError::Forbidden(KIND, "no access for ***".into()));
}

#[test]
fn a_bad_address_or_token_is_named_and_nothing_is_sent() {
    assert!(client_of("not an address", FOREVER).viewer().unwrap_err().to_string().contains("`api_base`"));
    let (github, client) = start();
    client.set_token("two\nlines");
    assert!(client.viewer().unwrap_err().to_string().contains("line break"));
    assert!(github.requests().is_empty());
}

#[test]
fn a_closed_connection_repeats_a_read_but_never_a_comment() {
    let (github, client) = with_issues(1);
    client.viewer().unwrap().unwrap();
    github.fail(Fault::on("GET").disconnect().times(1));
    assert!(client.viewer().is_ok());

    github.fail(Fault::on("POST").disconnect().times(1));
    assert!(matches!(client.comment(&name(APP), 1, "once"), Err(ApiError::Unreachable(..))));
    assert_eq!(github.requests().iter().filter(|request| request.method == "POST").count(), 1);
}

#[test]
fn a_hanging_request_times_out() {
    let github = FakeGitHub::start().unwrap();
    github.fail(Fault::on("").hang(FOREVER));
    let error = client_of(&github.url(), Duration::from_millis(50)).viewer();
    assert_eq!(error, Err(ApiError::TimedOut(KIND)));
}

#[test]
fn eight_requests_are_open_at_most() {
    let (github, client) = start();
    github.fail(Fault::on("").hang(FOREVER));
    github.set_latency(Duration::from_millis(20));
    std::thread::scope(|scope| {
        for client in vec![client; 24] {
            scope.spawn(move || client.viewer().unwrap().unwrap());
        }
        while github.requests().len() < 8 {
            std::thread::yield_now();
        }
        github.clear_faults();
    });
    assert_eq!((github.usage().max_concurrent, github.usage().rest), (8, 24));
}

#[test]
fn a_rest_limit_stops_rest_alone_and_survives_a_restart() {
    for fault in [
        Fault::on("").status(429),
        Fault::on("").answer(403, &[("retry-after", "600")], ""),
        Fault::on("").answer(403, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "99999999999")], ""),
        Fault::on("").answer(403, &[], r#"{"message": "You have exceeded a secondary rate limit."}"#),
    ] {
        let (github, client) = start();
        github.fail(fault.times(1));
        let limited = client.viewer();
        assert_eq!(
            limited,
            Err(ApiError::RateLimited { forge: KIND, until: client.limits().rest.blocked_until.unwrap() })
        );
        assert_eq!(client.clone().viewer(), limited);
        assert_eq!(limited_client(&github.url(), FOREVER, client.limits()).viewer(), limited);
        assert_eq!(github.requests().len(), 1);
        assert!(matches!(client.boards(&[request(&github, APP)])[..], [BoardOutcome::Ungoverned(_)]));
    }
}

#[test]
fn a_graphql_limit_comes_in_a_200_and_stops_graphql_alone() {
    let (github, client) = start();
    github.fail(Fault::on("graphql").answer(200, &[], r#"{"errors": [{"type": "RATE_LIMITED", "message": ""}]}"#));
    let outcomes = client.boards(&vec![request(&github, APP); 60]);
    let until = client.limits().graphql.blocked_until.unwrap();
    assert_eq!(outcomes, vec![BoardOutcome::Failed(ApiError::RateLimited { forge: KIND, until }); 60]);
    assert_eq!(github.requests().len(), 1);
    assert!(client.viewer().is_ok());
}

#[test]
fn requests_resume_once_the_limit_is_over() {
    let github = FakeGitHub::start().unwrap();
    let mut limits = Limits::default();
    limits.rest.blocked_until = Some(jiff::Timestamp::UNIX_EPOCH);
    let client = limited_client(&github.url(), FOREVER, limits);
    client.viewer().unwrap().unwrap();
    assert_eq!((client.limits().rest.remaining, client.limits().rest.blocked_until), (Some(4999), None));
}
