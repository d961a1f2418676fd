//! What each forge answers in its own way. What they answer alike is on the `Client` that each derefs to.

use std::ops::Deref;

use super::client::Client;
use super::issues::Listing;
use super::{ApiError, BoardOutcome, BoardRequest, Cache, Glance, Probe, Probed, Run, SortedView, Viewer};
use crate::core::board::Ungoverned;
use crate::core::feedback::remark::Remark;
use crate::core::ids::{IssueRef, RepoName};
use crate::core::item::issue::Issue;

pub trait Api: Deref<Target = Client> + Send + Sync {
    /// None for a token that belongs to no user, as an app's does.
    fn viewer(&self) -> Result<Option<Viewer>, ApiError>;

    fn has_label(&self, repo: &RepoName, label: &str) -> Result<bool, ApiError>;

    /// Every open issue that carries the label, newest first.
    fn labelled_issues(&self, repo: &RepoName, label: &str, cache: &mut Cache) -> Result<Listing, ApiError>;

    /// A deleted issue is `Gone`. A transferred one is followed to its new place, where it has another id.
    fn issue(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Issue, ApiError>;

    fn issue_with_body(&self, repo: &RepoName, number: u32) -> Result<(Issue, String), ApiError>;

    /// `NotFound` where the server or the repository has no dependencies, and `Forbidden` where the token sees none of them.
    fn open_dependencies(&self, repo: &RepoName, number: u32, cache: &mut Cache) -> Result<Vec<IssueRef>, ApiError>;

    /// An issue's comments, oldest first.
    fn issue_remarks(&self, repo: &RepoName, number: u32) -> Result<Vec<Remark>, ApiError>;

    /// One result for each, in order.
    fn probe(&self, probes: &[&Probe]) -> Vec<Probed>;

    /// For each entry all of its remarks, oldest first, or an error.
    fn remarks(&self, wanted: &[(&RepoName, &Glance)]) -> Vec<Result<Vec<Remark>, ApiError>>;

    /// Fills in the failures as far as it can. Says for each whether asking again later could bring more.
    fn explain(&self, repo: &RepoName, pull: u32, failed: &mut [&mut Run]) -> Vec<bool>;

    /// For a probe that was refused the checks: those that can be read another way, and whether some stay hidden.
    fn actions(&self, _repo: &RepoName, _head: &str, _cache: &mut Cache) -> Result<(Vec<Run>, bool), ApiError> {
        Ok((Vec::new(), true))
    }

    /// One outcome for each, in order.
    fn boards(&self, wanted: &[BoardRequest]) -> Vec<BoardOutcome> {
        vec![BoardOutcome::Ungoverned(Ungoverned::Unlinked); wanted.len()]
    }

    fn sorted_views(&self, _request: &BoardRequest, _column: &str) -> Result<Vec<SortedView>, ApiError> {
        Ok(Vec::new())
    }
}
