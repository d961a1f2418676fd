//! One item: its row in a listing, and all that `show` says about it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::{LogRecord, Time};
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::activity::Doing;
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::item::lifecycle::{Mode, State, Verb};
use crate::core::safety::blocker::{self, Blocked};
use crate::core::safety::cleanup::{branch_work, worktree_work};
use crate::shell::adapters::store::{Closed, ItemRow, LogFilter, SessionRow};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::session::census::{self, Seen};
use crate::shell::worktree::{blockers, discard};

const HISTORY: u32 = 50;

#[derive(Clone, Debug, Serialize)]
pub struct ItemView {
    pub id: ItemId,
    pub repo: RepoName,
    pub issue: u32,
    pub title: String,
    pub state: State,
    pub state_since: Time,
    pub simulated: bool,
    pub kept: bool,
    pub held: bool,
    pub branch: Option<String>,
    pub worktree: Option<PathBuf>,
    /// Null without an open session, like the next two.
    pub activity: Option<&'static str>,
    pub activity_since: Option<Time>,
    pub activity_detail: Option<String>,
    /// Its newest.
    pub pull_request: Option<PullView>,
    /// Only while it is `failed`.
    pub failure: Option<String>,
    #[serde(skip)]
    pub doing: Option<Doing>,
    #[serde(skip)]
    pub verbs: Vec<Verb>,
}

#[derive(Clone, Debug, Serialize)]
pub struct PullView {
    pub number: u32,
    pub state: PullState,
    pub url: String,
}

impl From<&PullRequest> for PullView {
    fn from(pull: &PullRequest) -> Self {
        Self { number: pull.number, state: pull.state, url: pull.url.clone() }
    }
}

impl ItemView {
    pub fn of(item: &ItemRow, seen: Option<&Seen>, pulls: &[PullRequest], now: Timestamp) -> Self {
        let activity = seen.map(|seen| seen.watched.activity(now));
        Self {
            id: item.id,
            repo: item.repo.clone(),
            issue: item.issue,
            title: item.title.clone(),
            state: item.state,
            state_since: Time(item.state_since),
            simulated: item.simulated,
            kept: item.kept,
            held: item.held_since.is_some(),
            branch: item.branch.clone(),
            worktree: item.worktree.clone(),
            activity: activity.as_ref().map(|activity| activity.doing.name()),
            activity_since: activity.as_ref().map(|activity| Time(activity.since)),
            doing: activity.as_ref().map(|activity| activity.doing),
            activity_detail: activity.and_then(|activity| activity.detail),
            pull_request: pulls.last().map(PullView::from),
            failure: item.failure.clone().filter(|_| item.state == State::Failed),
            verbs: item.situation(seen.map(|seen| seen.session.slot())).verbs(),
        }
    }

    /// `owner/name#N`.
    pub fn name(&self) -> String {
        format!("{}#{}", self.repo, self.issue)
    }

    pub fn actions(&self) -> Vec<&'static str> {
        self.verbs.iter().map(|verb| verb.name()).collect()
    }
}

#[derive(Debug, Serialize)]
pub struct Show {
    pub item: ItemView,
    pub failure: Option<String>,
    pub blocked: Option<Blocked>,
    pub actions: Vec<&'static str>,
    pub sessions: Vec<SessionView>,
    pub pull_requests: Vec<PullView>,
    /// What its worktree and branch hold that is nowhere else, as far as can be told offline.
    pub work: Vec<String>,
    /// Its latest log records, oldest first.
    pub history: Vec<LogRecord>,
}

#[derive(Debug, Serialize)]
pub struct SessionView {
    /// Claude Code's id for the conversation.
    pub session: String,
    pub mode: Mode,
    pub pid: Option<u32>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// How it ended.
    pub outcome: Option<String>,
}

impl From<SessionRow> for SessionView {
    fn from(session: SessionRow) -> Self {
        let outcome = session.closed.as_ref().and_then(|Closed { exit, failure, .. }| {
            failure.clone().or(session.ending.map(|ending| ending.to_string())).or(exit.map(|exit| exit.to_string()))
        });
        Self {
            pid: session.agent().map(|process| process.pid),
            session: session.conversation,
            mode: session.mode,
            started_at: Time(session.claimed_at),
            ended_at: session.closed.map(|closed| Time(closed.at)),
            outcome,
        }
    }
}

impl Show {
    /// Read-only and offline.
    pub fn gather(app: &App, id: ItemId) -> Result<Self> {
        let in_force = app.in_force()?;
        let item = app.store.read(|tx| {
            let (row, pulls) = (tx.item(id)?, tx.pull_requests(id)?);
            Ok(ItemView::of(&row, census::look(tx, app, &in_force)?.session_of(id), &pulls, tx.now))
        })?;
        Self::of(app, &in_force, item)
    }

    /// Runs git, so it is called outside any transaction.
    pub fn of(app: &App, in_force: &InForce, item: ItemView) -> Result<Self> {
        let id = item.id;
        let (row, repo, pulls, sessions, history) = app.store.read(|tx| {
            let (row, pulls) = (tx.item(id)?, tx.pull_requests(id)?);
            let history = tx.newest_records(&LogFilter { item: Some(id), ..LogFilter::default() }, HISTORY)?;
            let repo = tx.repo(&row.repo)?;
            Ok((row, repo, pulls, tx.sessions_of(id)?, history))
        })?;
        let blocked = blocker::blocked(row.state, row.failure.as_deref(), row.failed_on, || {
            blockers::check(app, &in_force.claude, &repo, false)
        });
        let work = match row.branch.as_ref().map(|branch| discard::work(&app.git(&repo.clone), &row, branch)) {
            None => Vec::new(),
            Some(Err(error)) => vec![format!("unknown: {error}")],
            Some(Ok(facts)) => {
                let on_branch = branch_work(&facts, &discard::merged_heads(&pulls));
                worktree_work(&facts).into_iter().chain(on_branch).map(|work| work.to_string()).collect()
            }
        };
        Ok(Self {
            actions: item.actions(),
            item,
            failure: row.failure,
            blocked,
            sessions: sessions.into_iter().map(SessionView::from).collect(),
            pull_requests: pulls.iter().map(PullView::from).collect(),
            work,
            history: history.into_iter().rev().map(LogRecord::from).collect(),
        })
    }
}
