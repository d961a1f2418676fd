//! The queries, as they are sent, against GitHub's published schema.

use std::io::{Seek, Write};
use std::process::Command;

use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What the schema has against some requests.
fn validate(requests: &str) -> Result<(), String> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(requests.as_bytes()).and_then(|()| input.rewind()).unwrap();
    let script = format!("{ROOT}/tests/graphql/validate.mjs");
    let output = Command::new("node").arg(script).stdin(input).output().expect("Node.js is installed");
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// A JSON array of requests that use every query, alone and in batches.
fn sent() -> String {
    let (github, client) = start();
    let linked = request(&github, APP);
    let boards = ["First", "Second"].map(|title| github.add_board("octo", title, &["Ready"]));
    github.link_board(boards[0], APP);
    github.add_sorted_view(boards[0], "View", "Priority");
    for number in open_issues(&github, APP, 101) {
        github.place_bottom(boards[0], APP, number, "Ready");
    }
    let naming = |project: &str| BoardRequest { project: project.parse().ok(), ..linked.clone() };
    client.boards(&[linked.clone(), naming("2"), naming("https://github.com/users/octo/projects/2")]);
    client.sorted_views(&linked, "Ready").unwrap();
    let (other, client, probes) = pulls::with_pulls(2);
    other.fail_check(APP, 3, "test", "");
    other.review(APP, 3, "mate", "COMMENTED", "Hm.", &[("a.rs", 1, "Why?")]);
    (0..101).for_each(|_| other.comment_as("mate", APP, 3, "More."));
    pulls::remarks(&client, &probes);
    pulls::failure(&client, &probes);
    let posted = [github, other].into_iter().flat_map(|github| github.requests()).filter(|sent| sent.method == "POST");
    format!("[{}]", posted.map(|request| request.body).collect::<Vec<_>>().join(","))
}

#[test]
#[ignore = "needs Node.js, and `npm install --prefix tests/graphql`"]
fn every_query_is_valid_against_githubs_schema() {
    let sent = sent();
    let shape = |text: &str| text.replace("\\n", "").replace("_N", "").replace(|c: char| !c.is_alphabetic(), "");
    for file in std::fs::read_dir(format!("{ROOT}/src/shell/adapters/forge/github/queries")).unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        assert!(shape(&sent).contains(&shape(text.split_once('{').unwrap().1)), "never sent: {text}");
    }
    assert_eq!(validate(&sent), Ok(()));

    for (right, wrong, complaint) in [
        ("isArchived", "isShelved", "Cannot query field \"isShelved\""),
        ("\"number_1\":2", "\"number_1\":\"two\"", "Int cannot represent"),
    ] {
        let problems = validate(&sent.replace(right, wrong)).unwrap_err();
        assert!(problems.contains(complaint), "{problems}");
    }
}
