//! The client against the loopback GitHub.

mod boards;
mod issues;
mod pulls;
mod schema;
mod transport;

use std::time::Duration;

use super::*;
use crate::core::forge::Limits;
use crate::shell::demo::github::FakeGitHub;

const APP: &str = "octo/app";
const LABEL: &str = "robot-army";
/// Longer than any test runs.
const FOREVER: Duration = Duration::from_secs(600);

fn name(repo: &str) -> RepoName {
    repo.parse().unwrap()
}

fn client_of(api_base: &str, timeout: Duration) -> GitHub {
    limited_client(api_base, timeout, Limits::default())
}

fn limited_client(api_base: &str, timeout: Duration, limits: Limits) -> GitHub {
    GitHub(Client::new(KIND, api_base, FakeGitHub::TOKEN.into(), timeout, limits))
}

fn start() -> (FakeGitHub, GitHub) {
    let github = FakeGitHub::start().unwrap();
    let client = client_of(&github.url(), Duration::from_secs(60));
    (github, client)
}

/// With one repository, whose labelled issues are numbered from 1.
fn with_issues(count: usize) -> (FakeGitHub, GitHub) {
    let (github, client) = start();
    github.add_repo(APP);
    open_issues(&github, APP, count);
    (github, client)
}

fn open_issues(github: &FakeGitHub, repo: &str, count: usize) -> Vec<u32> {
    (0..count).map(|_| github.open_issue(repo, "Fix it", "private details", &[LABEL])).collect()
}

fn list(client: &GitHub, cache: &mut Cache) -> Result<Listing, ApiError> {
    client.labelled_issues(&name(APP), LABEL, cache)
}

/// Adds a repository, and asks for the cards of its linked board.
fn request(github: &FakeGitHub, repo: &str) -> BoardRequest {
    BoardRequest { repo: name(repo), repo_id: github.add_repo(repo), project: None, with_cards: true }
}
