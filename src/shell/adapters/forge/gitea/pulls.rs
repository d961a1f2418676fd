//! The probe, as one list for each repository and a few requests for each item.

use std::collections::BTreeMap;
use std::thread;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::Gitea;
use super::remarks::requests_changes;
use crate::core::feedback::pull::Reading;
use crate::core::feedback::remark::Subject;
use crate::core::feedback::watch::Found;
use crate::core::ids::RepoName;
use crate::core::item::issue::{Issue, PullRequest, PullSize, PullState};
use crate::shell::adapters::forge::api::Api;
use crate::shell::adapters::forge::issues::State;
use crate::shell::adapters::forge::pages::with;
use crate::shell::adapters::forge::{ApiError, Cache, Glance, Probe, Probed};

/// How far before the start of the work pull requests are listed. The server's clock is not ours.
const MARGIN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub(super) struct Pull {
    number: u32,
    state: State,
    merged: bool,
    draft: bool,
    /// False for a conflict, but also for a draft and while Gitea is still looking. After a push it lags.
    mergeable: bool,
    html_url: String,
    head: End,
    pub base: End,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    comments: u32,
    /// These three are not in a list.
    additions: Option<u32>,
    deletions: Option<u32>,
    changed_files: Option<u32>,
}

#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct End {
    /// The branch's name, which unlike `ref` outlives the branch.
    label: String,
    pub sha: String,
    repo_id: i64,
}

impl Pull {
    fn size(&self) -> Option<PullSize> {
        Some(PullSize { additions: self.additions?, deletions: self.deletions?, files: self.changed_files? })
    }

    /// Only for an entry of a list. Read alone, a merged one has its branch's tip for a head, which would prove that
    /// commits were merged that were pushed afterwards.
    fn found(&self, size: Option<PullSize>) -> Found {
        let state = match self.state {
            State::Open => PullState::Open,
            State::Closed if self.merged => PullState::Merged,
            State::Closed => PullState::Closed,
        };
        Found {
            pull: PullRequest {
                number: self.number,
                state,
                head_sha: self.head.sha.clone(),
                url: self.html_url.clone(),
                size,
            },
            branch: self.head.label.clone(),
            opened_at: self.created_at,
            closed_at: self.closed_at.filter(|_| state != PullState::Open),
        }
    }

    /// None where `mergeable` says nothing of conflicts.
    fn claim(&self) -> Option<bool> {
        (self.state == State::Open && !self.draft).then_some(self.mergeable)
    }

    /// Whether it claims something other than what the last poll believed.
    fn is_news(&self, probe: &Probe) -> bool {
        self.claim().is_some_and(|claim| probe.mergeable != Some((self.head.sha.clone(), claim)))
    }

    /// What to believe, given what it was before Gitea had had the time to look. It has looked if it then says yes.
    fn verdict_since(&self, before: &Self) -> Option<bool> {
        let stood = before.claim() == Some(false) && before.base == self.base;
        self.claim().filter(|&mergeable| before.head == self.head && (mergeable || stood))
    }
}

/// Runs requests until one times out, since each after that would wait out another.
#[derive(Default)]
struct Patience(Option<ApiError>);

impl Patience {
    fn ask<T>(&mut self, request: impl FnOnce() -> Result<T, ApiError>) -> Result<T, ApiError> {
        let answer = self.0.clone().map_or_else(request, Err);
        self.0 = answer.as_ref().err().filter(|error| error.is_timeout()).cloned();
        answer
    }
}

impl Gitea {
    pub(super) fn pull(&self, repo: &RepoName, number: u32) -> Result<Pull, ApiError> {
        self.get(&self.repo_url(repo, &["pulls", &number.to_string()])?)
    }

    pub(super) fn probe_all(&self, probes: &[&Probe]) -> Vec<Probed> {
        let patience = &mut Patience::default();
        let open = self.open_pulls(probes, patience);
        // The issues come before the lists: once one is seen closed, the merge that closed it is seen too.
        let issues: Vec<_> = probes.iter().map(|probe| patience.ask(|| self.issue_of(probe))).collect();
        let mut lists = BTreeMap::new();
        let answer = |((probe, issue), open): ((&&Probe, Result<Option<Issue>, _>), Result<_, _>)| {
            let list = lists.entry(probe.repo_id).or_insert_with(|| patience.ask(|| self.recent_pulls(probe, probes)));
            let is_its =
                |pull: &&Pull| pull.head.repo_id == probe.head_repo_id && probe.branches.contains(&pull.head.label);
            let pulls = list.as_ref().map_err(ApiError::clone).and_then(|list| {
                let with_size =
                    |pull: &Pull| Ok(pull.found(patience.ask(|| self.pull(&probe.repo, pull.number))?.size()));
                list.iter().filter(is_its).map(with_size).collect()
            });
            Probed {
                pulls,
                issue_closed: matches!(&issue, Ok(Some(issue)) if !issue.open),
                rest: patience.ask(|| self.glance(probe, issue?, open?)),
            }
        };
        probes.iter().zip(issues).zip(open).map(answer).collect()
    }

    /// The open pull request of each, and whether it can be merged. News of that is read twice, after one wait for all.
    fn open_pulls(&self, probes: &[&Probe], patience: &mut Patience) -> Vec<Result<Option<Judged>, ApiError>> {
        let mut read = |probe: &Probe| patience.ask(|| probe.open.map(|open| self.pull(&probe.repo, open)).transpose());
        let first: Vec<_> = probes.iter().map(|probe| (probe, read(probe))).collect();
        if first.iter().any(|(probe, pull)| matches!(pull, Ok(Some(pull)) if pull.is_news(probe))) {
            thread::sleep(self.merge_check);
        }
        let judge = |(probe, pull): (&&Probe, Result<Option<Pull>, _>)| match pull? {
            Some(before) if before.is_news(probe) => Ok(read(probe)?.map(|pull| (pull.verdict_since(&before), pull))),
            pull => Ok(pull.map(|pull| (pull.claim(), pull))),
        };
        first.into_iter().map(judge).collect()
    }

    /// None if it is deleted, which the poll of its repository deals with.
    fn issue_of(&self, probe: &Probe) -> Result<Option<Issue>, ApiError> {
        match self.issue(&probe.repo, probe.issue, &mut Cache::default()) {
            Err(ApiError::Gone(_)) => Ok(None),
            read => read.map(Some),
        }
    }

    /// Those of the probe's repository, as far back as any of `all` needs. Gitea cannot list them by branch, and
    /// `/pulls/BASE/HEAD` gives only the oldest.
    fn recent_pulls(&self, probe: &Probe, all: &[&Probe]) -> Result<Vec<Pull>, ApiError> {
        probe.check_repo(self.repository(&probe.repo, &mut Cache::default())?.id)?;
        let searching = all.iter().filter(|other| other.repo_id == probe.repo_id && !other.branches.is_empty());
        let Some(since) = searching.map(|other| other.since).min() else { return Ok(Vec::new()) };
        let url = with(&self.repo_url(&probe.repo, &["pulls"])?, &[("state", "all")]);
        let is_older = |pull: &Pull| since.duration_since(pull.created_at) > MARGIN;
        let (mut pulls, _) = self.list_until(&url, &mut Cache::default(), is_older)?;
        // One that is opened between two requests pushes another onto a second page.
        pulls.sort_by_key(|pull| pull.number);
        pulls.dedup_by_key(|pull| pull.number);
        Ok(pulls)
    }

    /// It reads every remark, since no count or time changes when a conversation is resolved.
    fn glance(&self, probe: &Probe, issue: Option<Issue>, open: Option<Judged>) -> Result<Glance, ApiError> {
        let (repo, mut glance) = (&probe.repo, Glance::default());
        if issue.is_some_and(|issue| issue.comments > 0) {
            glance.remarks = self.comments(repo, probe.issue, &Subject::Issue)?;
        }
        if let Some((mergeable, pull)) = open {
            if pull.comments > 0 {
                glance.remarks.extend(self.comments(repo, pull.number, &Subject::PullRequest)?);
            }
            let reviews = self.reviews(repo, pull.number)?;
            glance.remarks.extend(self.review_remarks(repo, pull.number, &reviews)?);
            glance.runs = Some(self.statuses(repo, &pull.head.sha)?);
            glance.reading = Some(Reading {
                head: pull.head.sha,
                base: pull.base.label,
                draft: pull.draft,
                mergeable,
                changes_requested: requests_changes(&reviews),
                checks: None,
                only_statuses: false,
            });
        }
        glance.remarks.sort_by_key(|remark| remark.made_at);
        Ok(Glance { digest: hex::encode(Sha256::digest(format!("{:?}", glance.remarks))), ..glance })
    }
}

/// Whether a pull request can be merged, if that is known, and the pull request.
type Judged = (Option<bool>, Pull);
