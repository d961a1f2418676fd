//! From a claim to a prepared worktree and a prompt.

use std::path::PathBuf;

use serde_json::json;

use super::{Attempt, Launcher};
use crate::core::item::backoff::{Failure, Fault};
use crate::core::item::issue::{Ineligible, Issue};
use crate::core::item::lifecycle::Mode;
use crate::core::item::naming;
use crate::core::item::poll::Located;
use crate::core::item::prompt::Brief;
use crate::core::item::stop::Stop;
use crate::core::safety::blocker::Blocker;
use crate::core::snapshot::Census;
use crate::shell::adapters::forge::{ApiError, Cache};
use crate::shell::adapters::git::{Git, GitError};
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{AnomalyKind, ItemRow, RepoRow};
use crate::shell::error::Error;
use crate::shell::session::census;
use crate::shell::tracker::identity::{self, ReadError};
use crate::shell::worktree::blockers;

pub struct Prepared {
    pub worktree: PathBuf,
    pub prompt: String,
    /// The guarded files that the worktree holds just as the user approved them.
    pub approved: Vec<&'static str>,
}

impl From<GitError> for Stop {
    fn from(error: GitError) -> Self {
        match error {
            GitError::Passing(why) => Self::Fault(Fault::Passing, Failure::new(why, "")),
            GitError::Failed(why) => Self::Fault(Fault::Preparation, why),
        }
    }
}

impl Launcher<'_> {
    /// None where the session is simulated.
    pub(super) fn prepare(self, attempt: &mut Attempt) -> Result<Option<Prepared>, Stop> {
        let Self { app, in_force, .. } = self;
        attempt.end_predecessors_leftovers(app)?;
        let repo = app.store.read(|tx| tx.repo(&attempt.item.repo))?;
        let (mut read, mut body) = self.read_issue(attempt, &repo)?;
        let repo = identity::refresh_repo(&app.store, self.forge, repo)?;
        // It was checked when the item was queued, which may be hours ago.
        if attempt.item.worktree.is_some() {
            let machine = app.store.read(|tx| census::look(tx, app, in_force))?;
            let blind = matches!(machine.census, Census::Unobservable { .. });
            let stop = |why: Error| if blind { why.into() } else { Stop::Failed(why.to_string()) };
            machine.require_vacant(&attempt.item).map_err(stop)?;
        }
        let git = app.git(&repo).for_attempt(&attempt.session.attempt);
        crash::point("launch.before_fetch");
        let head = self.approved_head(attempt, &repo, &git)?;
        crash::point("launch.after_fetch");
        if !in_force.level.makes_worktrees() {
            return Ok(None);
        }
        let base = app.base_branch(&repo);
        if in_force.policy.for_repo(&repo.name).wait_for_merge && !attempt.item.simulated {
            crash::point("launch.before_fast_forward");
            self.fast_forward(attempt, &git, &base, &head)?;
        }
        let (worktree, branch) = self.make_worktree(attempt, &repo, &git, &head)?;
        crash::point("launch.after_worktree");
        // Steps can take minutes, in which the issue may have been edited, unlabelled or deleted.
        if self.run_steps(attempt, &repo, &worktree)? {
            (read, body) = self.read_issue(attempt, &repo)?;
        }
        crash::point("launch.after_steps");
        if attempt.item.simulated {
            return Ok(None);
        }
        let (issue, may_push, title) = (&attempt.item.name(), in_force.level.may_push(), &attempt.item.title);
        let how_to_open = app.config.forge.how_to_open_a_pull_request(&repo.current_name);
        let (forge, how_to_open) = (self.forge.kind(), how_to_open.as_deref());
        let fork = git.fork()?;
        let brief = Brief {
            push_to: &git.remotes().push,
            fork: fork.as_ref(),
            issue,
            title,
            body: &body,
            branch: &branch,
            base: &base,
            repo: &repo.current_name,
            may_push,
            forge,
            how_to_open,
        };
        let prompt = self.prompt(attempt, &git, &head, &brief, &read, &worktree)?;
        let mut approved = Vec::new();
        for &file in in_force.agents[attempt.session.agent].guarded_files() {
            let committed =
                repo.fingerprint.contains_key(file).then(|| git.file_at(&head, file)).transpose()?.flatten();
            approved
                .extend((committed.is_some() && committed == std::fs::read(worktree.join(file)).ok()).then_some(file));
        }
        Ok(Some(Prepared { worktree, prompt, approved }))
    }

    /// Stores what the issue says now, and returns it with its body if it may be worked on.
    fn read_issue(self, attempt: &mut Attempt, repo: &RepoRow) -> Result<(Issue, String), Stop> {
        let read = identity::reread(self.forge, repo, &attempt.item);
        if matches!(read, Err(ReadError::Api(ApiError::NotFound(_)))) && attempt.session.mode == Mode::Dispatch {
            self.set_aside_if_unlisted(attempt, repo)?;
        }
        match read.map_err(|error| Error::failed(format!("reading {}: {error}", attempt.item.name())))? {
            Located::Vanished(why) => Err(Stop::Vanished(why)),
            Located::Here(issue, body) => {
                self.update_item(attempt, |item| item.refresh(&issue))?;
                let policy = &self.in_force.policy;
                let fresh = attempt.session.mode == Mode::Dispatch;
                (if fresh { issue.may_start(policy) } else { issue.may_continue(policy) }).map_err(Stop::Ineligible)?;
                Ok((issue, body))
            }
        }
    }

    /// A 404 proves no deletion. But an issue that is not listed either would fail first at every try, and hold its
    /// whole repository back. It waits as unlabelled instead, until a poll lists it again.
    fn set_aside_if_unlisted(self, attempt: &mut Attempt, repo: &RepoRow) -> Result<(), Stop> {
        let label = &self.in_force.policy.label;
        let listing = self.forge.labelled_issues(&repo.name, label, &mut Cache::default());
        if !listing.is_ok_and(|listing| listing.issues.iter().all(|issue| issue.id != attempt.item.forge_id)) {
            return Ok(());
        }
        let detail = format!(
            "{} is no longer listed and answers 404, so it may be deleted or out of the token's sight",
            attempt.item.name()
        );
        self.while_claimed(attempt, |tx, item| {
            tx.raise(AnomalyKind::IssueGone, item.about(), &detail)?;
            tx.save(&ItemRow { labels: Vec::new(), ..item })
        })?;
        Err(Stop::Ineligible(Ineligible::Unlabelled(label.to_string())))
    }

    /// Checks the blockers, and gives the commit that passed them.
    fn approved_head(self, Attempt { item, session, .. }: &Attempt, repo: &RepoRow, git: &Git) -> Result<String, Stop> {
        let mut fetch_fault = None;
        // A new branch needs a name that the remote does not have yet.
        let prefix = item.branch.is_none().then(|| naming::branch_prefix(item.issue, item.simulated));
        let fetch = |base: &str| {
            let fetched =
                if self.in_force.level.makes_worktrees() { git.fetch_with(base, prefix.as_deref()) } else { Ok(()) };
            fetched.map_err(|error| fetch_fault.insert(error).to_string())
        };
        match blockers::approved_head(self.app, self.in_force, session.agent, repo, git, fetch) {
            Ok(head) => head.map_err(|obstacle| Stop::Blocked(Blocker { repo: repo.name.clone(), obstacle })),
            Err(cause) => Err(fetch_fault.map_or(Stop::Fault(Fault::Passing, Failure::new(cause, "")), Stop::from)),
        }
    }

    fn fast_forward(self, attempt: &Attempt, git: &Git, base: &str, head: &str) -> Result<(), Stop> {
        let moved = git.fast_forward(base, head);
        crash::point("launch.after_fast_forward");
        let outcome = if moved.skipped.is_some() { "skipped" } else { "ok" };
        let detail = json!({"reason": moved.skipped, "branch": base, "from": moved.from, "to": head});
        Ok(self.app.store.write(|tx| tx.log_outcome("git.fast_forward", outcome, attempt.item.about(), detail))?)
    }
}
