//! A commit's statuses, which are all the checks that Gitea has. Its Actions report through them too.

use serde::{Deserialize, Serialize};

use super::Gitea;
use crate::core::feedback::pull::CheckState;
use crate::core::feedback::remark::shortened;
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::pages::with;
use crate::shell::adapters::forge::probe::{fails_among, latest, linked};
use crate::shell::adapters::forge::{ApiError, Cache, Run};

#[derive(Serialize, Deserialize)]
struct Status {
    id: i64,
    context: String,
    status: String,
    target_url: String,
    description: String,
}

impl Gitea {
    /// The last of each context. The combined status is of no use: its count and its state are those of one page.
    pub(super) fn statuses(&self, repo: &RepoName, commit: &str) -> Result<Vec<Run>, ApiError> {
        // By index, since the order by time leaves ties to chance from page to page.
        let url = with(&self.repo_url(repo, &["commits", commit, "statuses"])?, &[("sort", "highestindex")]);
        let run = |Status { id, context, status, target_url, description }| {
            // Actions give a path on the server.
            let link = url.join(&target_url).ok().filter(|_| !target_url.is_empty()).map(String::from);
            let failure = linked(link.as_deref(), Some(&shortened(&description, 16 << 10)));
            let title = context.trim_end_matches(" (pull_request)").trim_end_matches(" (push)").to_owned();
            Run { serial: id, title, ..Run::new(context, id.to_string(), Some(&status), failure) }
        };
        Ok(latest(self.list(&url, &mut Cache::default())?.0.into_iter().map(run).collect()))
    }
}

/// Notes in each failure whether the base branch has it too.
pub(super) fn compare(failed: &mut [&mut Run], base: &[Run]) {
    for run in failed {
        if let CheckState::Failed(failure) = &mut run.check.state {
            failure.fails_on_base = fails_among(base, &run.title);
        }
    }
}
