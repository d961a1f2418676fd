//! Gitea, and Forgejo, which has its API. It looks like GitHub's REST API, and ignores a filter that it does not know.

mod pulls;
mod remarks;
mod statuses;
#[cfg(test)]
mod tests;

use std::ops::Deref;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::api::Api;
use super::client::Client;
use super::issues::{Account, Label, Listing, Named};
use super::{ApiError, Cache, Glance, Probe, Probed, Run, TokenKind, Viewer};
use crate::core::feedback::remark::{Remark, Subject};
use crate::core::ids::{IssueRef, RepoName};
use crate::core::item::issue::{Issue, has_label};
use crate::core::text::same_name;

/// Several times what Gitea takes to look for conflicts after a push.
const MERGE_CHECK: Duration = Duration::from_secs(4);

pub struct Gitea {
    client: Client,
    /// How long a new value of `mergeable` must stand before it is believed.
    merge_check: Duration,
}

impl Deref for Gitea {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

/// One that the token cannot see has no repository, and an empty state even once it is closed.
#[derive(Serialize, Deserialize)]
struct Dependency {
    number: u32,
    state: String,
    repository: Option<Named>,
}

impl Gitea {
    pub fn new(client: Client) -> Self {
        Self { client, merge_check: MERGE_CHECK }
    }

    /// The repository's own labels of that name, in any case. Gitea lets several have one name.
    fn labels_named(&self, repo: &RepoName, name: &str, cache: &mut Cache) -> Result<Vec<String>, ApiError> {
        let (labels, _) = self.list::<Label>(&self.repo_url(repo, &["labels"])?, cache)?;
        Ok(labels.into_iter().map(|label| label.name).filter(|own| same_name(own, name)).collect())
    }

    /// A deleted issue answers 404, like one out of the token's sight. It is gone if the others can be read.
    fn or_gone<T>(&self, repo: &RepoName, mut read: impl FnMut() -> Result<T, ApiError>) -> Result<T, ApiError> {
        match read() {
            Err(ApiError::NotFound(_)) => self.probe_list(repo, "issues")?,
            read => return read,
        }
        // Once more, since all of them may have been out of sight until just now.
        match read() {
            Err(ApiError::NotFound(forge)) => Err(ApiError::Gone(forge)),
            read => read,
        }
    }
}

impl Api for Gitea {
    fn viewer(&self) -> Result<Option<Viewer>, ApiError> {
        let Account { login } = self.get(&self.url(["user"])?)?;
        Ok(Some(Viewer { login, token_kind: TokenKind::Other, scopes: None }))
    }

    fn has_label(&self, repo: &RepoName, label: &str) -> Result<bool, ApiError> {
        let cache = &mut Cache::default();
        // The labels of an organisation take another scope to list, but one that is in use shows on its issues.
        Ok(!self.labels_named(repo, label, cache)?.is_empty()
            || !self.labelled_issues(repo, label, cache)?.issues.is_empty())
    }

    /// The filter only saves pages. It lets every issue through for a name that no label has in just that case, and
    /// next to none for a name that two have.
    fn labelled_issues(&self, repo: &RepoName, label: &str, cache: &mut Cache) -> Result<Listing, ApiError> {
        let mut listing = match &self.labels_named(repo, label, cache)?[..] {
            [only] => self.open_issues(repo, &[("type", "issues"), ("labels", only)], cache)?,
            _ => self.open_issues(repo, &[("type", "issues")], cache)?,
        };
        listing.issues.retain(|issue| has_label(&issue.labels, label));
        Ok(listing)
    }

    fn issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Issue, ApiError> {
        self.or_gone(repo, || self.read_issue(repo, number, cache))
    }

    fn issue_with_body(&self, repo: &RepoName, number: u32) -> Result<(Issue, String), ApiError> {
        self.or_gone(repo, || self.read_issue_with_body(repo, number))
    }

    fn open_dependencies(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Vec<IssueRef>, ApiError> {
        let url = self.repo_url(repo, &["issues", &number.to_string(), "dependencies"])?;
        let (dependencies, _) = match self.list::<Dependency>(&url, cache) {
            // It says that they are turned off only if the issue is still there.
            Err(error @ ApiError::NotFound(_)) => return self.issue(repo, number, cache).and(Err(error)),
            read => read?,
        };
        let unclosed = dependencies.into_iter().filter(|dependency| dependency.state != "closed");
        let named: Vec<_> =
            unclosed.map(|open| Some(IssueRef { repo: open.repository?.full_name, number: open.number })).collect();
        if !named.is_empty() && named.iter().all(Option::is_none) {
            return Err(ApiError::Forbidden(self.kind(), "the token cannot see an issue that blocks this one".into()));
        }
        Ok(named.into_iter().flatten().collect())
    }

    fn issue_remarks(&self, repo: &RepoName, number: u32) -> Result<Vec<Remark>, ApiError> {
        self.comments(repo, number, &Subject::Issue)
    }

    fn probe(&self, probes: &[&Probe]) -> Vec<Probed> {
        self.probe_all(probes)
    }

    fn remarks(&self, wanted: &[(&RepoName, &Glance)]) -> Vec<Result<Vec<Remark>, ApiError>> {
        wanted.iter().map(|(_, glance)| Ok(glance.remarks.clone())).collect()
    }

    fn explain(&self, repo: &RepoName, pull: u32, failed: &mut [&mut Run]) -> Vec<bool> {
        let base = self.pull(repo, pull).and_then(|pull| self.statuses(repo, &pull.base.sha));
        statuses::compare(failed, base.as_deref().unwrap_or_default());
        vec![base.is_err_and(|error| error.may_pass()); failed.len()]
    }
}
