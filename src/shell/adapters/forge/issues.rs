//! What the REST APIs say of the user, repositories and issues, as far as they agree.
//!
//! The types that are not public name the fields that are used, and are also what a stored page holds.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::client::Client;
use super::pages::with;
use super::{ApiError, Cache};
use crate::core::ids::RepoName;
use crate::core::item::issue::Issue;
use crate::core::text::one_line;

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
    /// The one that it is a fork of.
    pub parent: Option<Named>,
}

/// A repository that an answer refers to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Named {
    pub full_name: RepoName,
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

/// Who wrote an issue or a comment.
#[derive(Serialize, Deserialize)]
pub(super) struct Author {
    user: Option<Account>,
    /// Gitea's, for what was migrated from elsewhere. `user` is then whoever migrated it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    original_author: String,
}

impl Author {
    /// None for a deleted account.
    pub fn name(&self) -> Option<String> {
        /// Gitea's name for one, which nobody can register.
        const GHOST: &str = "Ghost";
        if !self.original_author.is_empty() {
            // No login holds a space, so nobody can trust this one.
            return Some(format!("{} (migrated)", one_line(&self.original_author)));
        }
        self.user.as_ref().map(|user| user.login.clone()).filter(|login| login != GHOST)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Label {
    pub name: String,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum State {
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
    #[serde(default, skip_serializing_if = "String::is_empty")]
    original_author: String,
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
            author: Author { user: self.user, original_author: self.original_author }.name(),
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

impl Client {
    pub(super) fn repo_url(&self, repo: &RepoName, tail: &[&str]) -> Result<Url, ApiError> {
        self.url(["repos", repo.owner(), repo.name()].iter().chain(tail).copied())
    }

    pub fn repository(&self, repo: &RepoName, cache: &mut Cache) -> Result<Repository, ApiError> {
        self.resource(self.repo_url(repo, &[])?, cache)
    }

    /// Fails if the token may not read the repository's pull requests, or they are turned off.
    pub fn probe_pull_requests(&self, repo: &RepoName) -> Result<(), ApiError> {
        self.probe_list(repo, "pulls")
    }

    /// Fails unless the list can be read. Each forge ignores the other's word for a page's size.
    pub(super) fn probe_list(&self, repo: &RepoName, list: &str) -> Result<(), ApiError> {
        let url = with(&self.repo_url(repo, &[list])?, &[("per_page", "1"), ("limit", "1")]);
        self.get::<Vec<Present>>(&url).map(drop)
    }

    /// The open issues that `filter` lets through, newest first.
    pub(super) fn open_issues(
        &self,
        repo: &RepoName,
        filter: &[(&str, &str)],
        cache: &mut Cache,
    ) -> Result<Listing, ApiError> {
        let url = with(&with(&self.repo_url(repo, &["issues"])?, filter), &[("state", "open")]);
        let (entries, changed) = self.list(&url, cache)?;
        // An issue labelled between two requests pushes another onto a second page.
        let mut seen = BTreeSet::new();
        let issues = entries.into_iter().filter_map(IssueOrPull::into_issue).filter(|issue| seen.insert(issue.id));
        Ok(Listing { issues: issues.collect(), changed })
    }

    pub(super) fn read_issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Issue, ApiError> {
        let found: IssueOrPull = self.resource(self.repo_url(repo, &["issues", &number.to_string()])?, cache)?;
        found.into_issue().ok_or(ApiError::NotFound(self.kind()))
    }

    /// Keeps the stored page of an issue that is not read this time, so that its next read is conditional.
    pub fn skip_issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) {
        if let Ok(url) = self.repo_url(repo, &["issues", &number.to_string()]) {
            cache.keep(url.into(), None);
        }
    }

    pub(super) fn read_issue_with_body(&self, repo: &RepoName, number: u32) -> Result<(Issue, String), ApiError> {
        let WithBody { issue, body } = self.get(&self.repo_url(repo, &["issues", &number.to_string()])?)?;
        Ok((issue.into_issue().ok_or(ApiError::NotFound(self.kind()))?, body.unwrap_or_default()))
    }

    pub fn create_label(&self, repo: &RepoName, name: &str) -> Result<(), ApiError> {
        let label = serde_json::json!({"name": name, "color": "5319e7", "description": "Starts an agent's session"});
        self.post(&self.repo_url(repo, &["labels"])?, &label.to_string())
    }

    /// Never tried twice: after an error the comment may be there all the same.
    pub fn comment(&self, repo: &RepoName, number: u32, body: &str) -> Result<(), ApiError> {
        let url = self.repo_url(repo, &["issues", &number.to_string(), "comments"])?;
        self.post(&url, &serde_json::json!({ "body": body }).to_string())
    }
}
