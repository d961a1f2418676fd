//! What the REST API says of the user, repositories and issues.
//!
//! The private types name the fields that are used, and are also what a stored page holds.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::client::Call;
use super::pages::with;
use super::{ApiError, Cache, Client};
use crate::core::ids::{IssueRef, RepoName};
use crate::core::item::issue::Issue;

#[derive(Clone, Debug, PartialEq)]
pub struct Viewer {
    pub login: String,
    pub token_kind: TokenKind,
    /// None for a token that has permissions rather than scopes.
    pub scopes: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A classic personal token, or an OAuth token such as `gh` holds.
    Classic,
    FineGrained,
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    pub id: i64,
    pub full_name: RepoName,
    pub default_branch: String,
    pub has_issues: bool,
    pub archived: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Listing {
    pub issues: Vec<Issue>,
    /// Whether some page was not a 304.
    pub changed: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Account {
    pub login: String,
}

#[derive(Serialize, Deserialize)]
struct Label {
    name: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Open,
    Closed,
}

#[derive(Serialize, Deserialize)]
struct Present {}

#[derive(Serialize, Deserialize)]
struct Dependencies {
    blocked_by: Option<u32>,
}

#[derive(Serialize, Deserialize)]
struct IssueOrPull {
    id: i64,
    number: u32,
    title: String,
    user: Option<Account>,
    labels: Vec<Label>,
    created_at: Timestamp,
    state: State,
    state_reason: Option<String>,
    issue_dependencies_summary: Option<Dependencies>,
    pull_request: Option<Present>,
    #[serde(default)]
    comments: u32,
}

impl IssueOrPull {
    fn into_issue(self) -> Option<Issue> {
        self.pull_request.is_none().then(|| Issue {
            id: self.id,
            number: self.number,
            title: self.title,
            author: self.user.map(|user| user.login),
            labels: self.labels.into_iter().map(|label| label.name).collect(),
            created_at: self.created_at,
            open: self.state == State::Open,
            unwanted: self.state == State::Closed
                && matches!(self.state_reason.as_deref(), Some("not_planned" | "duplicate")),
            open_dependencies: self.issue_dependencies_summary.and_then(|summary| summary.blocked_by),
            comments: self.comments,
        })
    }
}

#[derive(Deserialize)]
struct WithBody {
    #[serde(flatten)]
    issue: IssueOrPull,
    body: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Dependency {
    number: u32,
    state: State,
    repository_url: String,
}

impl Dependency {
    fn reference(&self) -> Option<IssueRef> {
        let (rest, name) = self.repository_url.rsplit_once('/')?;
        let (_, owner) = rest.rsplit_once('/')?;
        Some(IssueRef { repo: format!("{owner}/{name}").parse().ok()?, number: self.number })
    }
}

impl Client {
    pub(super) fn repo_url(&self, repo: &RepoName, tail: &[&str]) -> Result<Url, ApiError> {
        self.url(["repos", repo.owner(), repo.name()].iter().chain(tail).copied())
    }

    /// None for a token that belongs to no user, as an app's does.
    pub fn viewer(&self) -> Result<Option<Viewer>, ApiError> {
        let mut reply = match self.send(&self.url(["user"])?, Call::Get { etag: None }) {
            Err(ApiError::Forbidden(_)) => return Ok(None),
            reply => reply?,
        };
        reply.answered();
        let Account { login } = reply.json()?;
        let scopes = reply
            .header("x-oauth-scopes")
            .map(|scopes| scopes.split([',', ' ']).filter(|scope| !scope.is_empty()).map(str::to_owned).collect());
        let token_kind = match scopes {
            Some(_) => TokenKind::Classic,
            None if self.token().starts_with("github_pat_") => TokenKind::FineGrained,
            None => TokenKind::Other,
        };
        Ok(Some(Viewer { login, token_kind, scopes }))
    }

    pub fn repository(&self, repo: &RepoName, cache: &mut Cache) -> Result<Repository, ApiError> {
        self.resource(self.repo_url(repo, &[])?, cache)
    }

    pub fn has_label(&self, repo: &RepoName, label: &str) -> Result<bool, ApiError> {
        match self.resource::<Label>(self.repo_url(repo, &["labels", label])?, &mut Cache::default()) {
            Err(ApiError::NotFound) => Ok(false),
            other => other.map(|_| true),
        }
    }

    /// Fails if the token may not read the repository's pull requests, or they are turned off.
    pub fn probe_pull_requests(&self, repo: &RepoName) -> Result<(), ApiError> {
        let url = with(&self.repo_url(repo, &["pulls"])?, &[("per_page", "1")]);
        self.resource::<Vec<Present>>(url, &mut Cache::default()).map(drop)
    }

    /// Every open issue that carries the label, newest first.
    pub fn labelled_issues(&self, repo: &RepoName, label: &str, cache: &mut Cache) -> Result<Listing, ApiError> {
        let url = with(&self.repo_url(repo, &["issues"])?, &[("labels", label), ("state", "open")]);
        let (entries, changed) = self.list(&url, cache)?;
        // An issue labelled between two requests pushes another onto a second page.
        let mut seen = BTreeSet::new();
        let issues = entries.into_iter().filter_map(IssueOrPull::into_issue).filter(|issue| seen.insert(issue.id));
        Ok(Listing { issues: issues.collect(), changed })
    }

    /// A transferred issue is followed to its new place, where it has another id.
    pub fn issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Issue, ApiError> {
        let found: IssueOrPull = self.resource(self.repo_url(repo, &["issues", &number.to_string()])?, cache)?;
        found.into_issue().ok_or(ApiError::NotFound)
    }

    /// Keeps the stored page of an issue that is not read this time, so that its next read is conditional.
    pub fn skip_issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) {
        if let Ok(url) = self.repo_url(repo, &["issues", &number.to_string()]) {
            cache.keep(url.into(), None);
        }
    }

    pub fn issue_with_body(&self, repo: &RepoName, number: u32) -> Result<(Issue, String), ApiError> {
        let mut reply = self.send(&self.repo_url(repo, &["issues", &number.to_string()])?, Call::Get { etag: None })?;
        reply.answered();
        let WithBody { issue, body } = reply.json()?;
        Ok((issue.into_issue().ok_or(ApiError::NotFound)?, body.unwrap_or_default()))
    }

    pub fn open_dependencies(
        &self,
        repo: &RepoName,
        number: u32,
        cache: &mut Cache,
    ) -> Result<Vec<IssueRef>, ApiError> {
        let url = self.repo_url(repo, &["issues", &number.to_string(), "dependencies", "blocked_by"])?;
        let (dependencies, _) = self.list::<Dependency>(&url, cache)?;
        let open = dependencies.iter().filter(|dependency| dependency.state == State::Open);
        open.map(|dependency| dependency.reference().ok_or_else(ApiError::unexpected)).collect()
    }

    /// Never tried twice: after an error the comment may be there all the same.
    pub fn comment(&self, repo: &RepoName, number: u32, body: &str) -> Result<(), ApiError> {
        let url = self.repo_url(repo, &["issues", &number.to_string(), "comments"])?;
        self.post(&url, &serde_json::json!({ "body": body }).to_string())
    }
}
