//! Where GitHub's REST API is its own: the token's kind, labels and dependencies.

use serde::{Deserialize, Serialize};

use super::{GitHub, KIND, unexpected};
use crate::core::ids::{IssueRef, RepoName};
use crate::shell::adapters::forge::client::Call;
use crate::shell::adapters::forge::issues::{Account, Label, State};
use crate::shell::adapters::forge::{ApiError, Cache, TokenKind, Viewer};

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

impl GitHub {
    /// None for a token that belongs to no user, as an app's does.
    pub fn viewer(&self) -> Result<Option<Viewer>, ApiError> {
        let mut reply = match self.send(&self.url(["user"])?, Call::Get { etag: None }) {
            Err(ApiError::Forbidden(..)) => return Ok(None),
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

    pub fn has_label(&self, repo: &RepoName, label: &str) -> Result<bool, ApiError> {
        match self.resource::<Label>(self.repo_url(repo, &["labels", label])?, &mut Cache::default()) {
            Err(ApiError::NotFound(KIND)) => Ok(false),
            other => other.map(|_| true),
        }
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
        open.map(|dependency| dependency.reference().ok_or_else(unexpected)).collect()
    }
}
