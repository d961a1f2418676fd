//! GitHub: issues over REST, boards and pull requests over GraphQL.

mod batch;
mod boards;
mod checks;
mod graphql;
mod issues;
mod job_log;
mod pulls;
mod remarks;
#[cfg(test)]
mod tests;
mod views;

use std::ops::Deref;

use super::api::Api;
use super::client::Client;
use super::issues::Listing;
use super::{ApiError, BoardOutcome, BoardRequest, Cache, Glance, Probe, Probed, Run, SortedView, Viewer};
use crate::core::feedback::remark::Remark;
use crate::core::forge::ForgeKind;
use crate::core::ids::{IssueRef, RepoName};
use crate::core::item::issue::Issue;

const KIND: ForgeKind = ForgeKind::GitHub;

#[derive(Clone)]
pub struct GitHub(pub Client);

impl Deref for GitHub {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.0
    }
}

fn unexpected() -> ApiError {
    ApiError::unexpected(KIND)
}

fn too_long() -> ApiError {
    ApiError::Malformed(KIND, "a list of checks or comments has too many pages; check `api_base` and any proxy".into())
}

impl Api for GitHub {
    fn labelled_issues(&self, repo: &RepoName, label: &str, cache: &mut Cache) -> Result<Listing, ApiError> {
        self.open_issues(repo, &[("labels", label)], cache)
    }

    fn issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Issue, ApiError> {
        self.read_issue(repo, number, cache)
    }

    fn issue_with_body(&self, repo: &RepoName, number: u32) -> Result<(Issue, String), ApiError> {
        self.read_issue_with_body(repo, number)
    }

    fn remarks(&self, wanted: &[(&RepoName, &Glance)]) -> Vec<Result<Vec<Remark>, ApiError>> {
        self.read_sources(&wanted.iter().map(|&(repo, glance)| (repo, &glance.sources[..])).collect::<Vec<_>>())
    }

    fn viewer(&self) -> Result<Option<Viewer>, ApiError> {
        Self::viewer(self)
    }

    fn has_label(&self, repo: &RepoName, label: &str) -> Result<bool, ApiError> {
        Self::has_label(self, repo, label)
    }

    fn open_dependencies(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Vec<IssueRef>, ApiError> {
        Self::open_dependencies(self, repo, number, cache)
    }

    fn issue_remarks(&self, repo: &RepoName, number: u32) -> Result<Vec<Remark>, ApiError> {
        Self::issue_remarks(self, repo, number)
    }

    fn probe(&self, probes: &[&Probe]) -> Vec<Probed> {
        Self::probe(self, probes)
    }

    fn actions(&self, repo: &RepoName, head: &str, cache: &mut Cache) -> Result<(Vec<Run>, bool), ApiError> {
        Self::actions(self, repo, head, cache)
    }

    fn explain(&self, repo: &RepoName, pull: u32, failed: &mut [&mut Run]) -> Vec<bool> {
        Self::explain(self, repo, pull, failed)
    }

    fn boards(&self, wanted: &[BoardRequest]) -> Vec<BoardOutcome> {
        Self::boards(self, wanted)
    }

    fn sorted_views(&self, request: &BoardRequest, column: &str) -> Result<Vec<SortedView>, ApiError> {
        Self::sorted_views(self, request, column)
    }
}
