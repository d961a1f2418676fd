//! Items.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::column::{json_columns, table, values, word_columns};
use super::{About, AnomalyKind, Tx};
use crate::core::agent::AgentKind;
use crate::core::feedback::followed::Memory;
use crate::core::feedback::message::{Body, Progress};
use crate::core::ids::{IssueRef, ItemId, RepoName};
use crate::core::item::issue::{BlockedBy, Issue};
use crate::core::item::lifecycle::{self, Event, Mode, Situation, Slot, State};
use crate::core::notify::event::News;
use crate::core::policy::Policy;
use crate::core::safety::blocker::FailedOn;
use crate::core::safety::cleanup;
use crate::core::usage::Usage;
use crate::shell::error::{Error, Result};

table!(
    "items",
    pub struct ItemRow {
        pub id: ItemId,
        pub repo: RepoName,
        pub issue: u32,
        pub forge_id: i64,
        pub simulated: bool,
        pub title: String,
        pub author: Option<String>,
        pub labels: Vec<String>,
        pub created_at: Timestamp,
        pub blocked_by: Option<BlockedBy>,
        pub state: State,
        pub state_since: Timestamp,
        /// Whether a launch has come to anything, which makes the item unfinished until it is terminal.
        pub dispatched: bool,
        pub kept: bool,
        pub held_since: Option<Timestamp>,
        /// The sentence recorded when it last failed. Never wiped.
        pub failure: Option<String>,
        pub relaunch: Option<Relaunch>,
        /// 1, and one more for each branch of its own that was discarded.
        pub generation: u32,
        /// Stored before they are created: this record is what makes a branch and a directory ours.
        pub branch: Option<String>,
        pub worktree: Option<PathBuf>,
        /// When every `post_create` step had succeeded in this worktree.
        pub prepared_at: Option<Timestamp>,
        /// The id that its last conversation had last.
        pub conversation: Option<String>,
        pub cleanup_due: bool,
        /// The blocker that `failure` tells of, if it was one.
        pub failed_on: Option<FailedOn>,
        /// Its issue was closed as not planned, so nothing that its session does is wanted.
        pub unwanted: bool,
        pub follow_up: Memory,
        /// Of all its sessions.
        pub usage: Usage,
        /// That of `conversation`.
        pub agent: AgentKind,
    }
);

table!(
    "items",
    /// The part of an item that the queue needs.
    pub struct QueuedRow {
        pub id: ItemId,
        pub issue: u32,
        pub title: String,
        pub labels: Vec<String>,
        pub created_at: Timestamp,
        pub blocked_by: Option<BlockedBy>,
        pub dispatched: bool,
        pub held_since: Option<Timestamp>,
        pub relaunch: Option<Relaunch>,
        pub agent: AgentKind,
    }
);

/// A `resume` or `restart`, waiting or under way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Relaunch {
    pub mode: Mode,
    pub message: Option<String>,
    /// The state that the item returns to if it comes to nothing.
    pub from: State,
    pub requested_at: Timestamp,
    pub faulted: bool,
    /// Nobody ran `resume` or `restart`: it is there to deliver the item's messages, and leaves no comment.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub for_messages: bool,
}

json_columns!(Vec<String>, BlockedBy, FailedOn, Memory, Relaunch);
word_columns!(State, Mode);

impl ItemRow {
    pub fn name(&self) -> IssueRef {
        IssueRef { repo: self.repo.clone(), number: self.issue }
    }

    /// As an answer names it: an id alone is easily taken for an issue's number.
    pub fn mention(&self) -> String {
        format!("item {} ({})", self.id, self.name())
    }

    /// Makes sure that an error says which issue it concerns.
    pub fn naming(&self, error: Error) -> Error {
        if error.message.contains(&self.name().to_string()) { error } else { error.about(self.name()) }
    }

    pub fn about(&self) -> About<'_> {
        About::Item(self.id, &self.repo)
    }

    pub fn situation(&self, slot: Option<Slot>) -> Situation {
        Situation {
            state: self.state,
            slot,
            kept: self.kept,
            waiting_relaunch: self.state == State::Ready && self.relaunch.is_some(),
        }
    }

    /// A conversation keeps its agent, and a new one has its repository's.
    pub fn agent_for(&self, mode: Mode, policy: &Policy) -> AgentKind {
        if mode == Mode::Resume && self.conversation.is_some() { self.agent } else { policy.for_repo(&self.repo).agent }
    }

    /// That of the launch which it waits for, or else of its last conversation.
    pub fn next_agent(&self, policy: &Policy) -> AgentKind {
        let unasked = if self.state == State::Ready { Mode::Dispatch } else { Mode::Resume };
        self.agent_for(self.relaunch.as_ref().map_or(unasked, |relaunch| relaunch.mode), policy)
    }

    pub fn is_relaunched_for_messages(&self) -> bool {
        self.relaunch.as_ref().is_some_and(|relaunch| relaunch.for_messages)
    }

    /// Refuses while its last session may still be at work, where nothing here can see it.
    pub fn require_no_stray(&self) -> Result<()> {
        let verb = match (self.state.is_terminal(), &self.conversation) {
            (true, _) => "reset",
            (false, None) => "restart",
            (false, Some(_)) => "resume",
        };
        if self.follow_up.may_be_alive { Err(self.stray(&format!("{verb} {} --force", self.id))) } else { Ok(()) }
    }

    /// `command` does it all the same.
    pub fn stray(&self, command: &str) -> Error {
        Error::refused(format!(
            "the last session of {} was lost with its node or its job, and may still be alive",
            self.mention()
        ))
        .with_hint(format!("once you know that it is not, run `robot-army {command}`"))
    }

    pub fn is_unfinished(&self) -> bool {
        !self.state.is_terminal() && (self.dispatched || self.state == State::Dispatching)
    }

    /// Takes over what a new read of its issue says.
    pub fn refresh(&mut self, issue: &Issue) {
        (self.title, self.author, self.labels) = (issue.title.clone(), issue.author.clone(), issue.labels.clone());
        self.unwanted = issue.unwanted;
    }
}

const LIVE: &str = "INDEXED BY items_live WHERE state NOT IN ('done', 'abandoned')";

impl Tx<'_> {
    pub fn add_item(
        &self,
        repo: &RepoName,
        issue: &Issue,
        simulated: bool,
        failure: Option<String>,
    ) -> Result<ItemRow> {
        let mut item = ItemRow {
            id: ItemId(0),
            repo: repo.clone(),
            issue: issue.number,
            forge_id: issue.id,
            simulated,
            title: issue.title.clone(),
            author: issue.author.clone(),
            labels: issue.labels.clone(),
            created_at: issue.created_at,
            blocked_by: None,
            state: if failure.is_some() { State::Failed } else { State::Ready },
            state_since: self.now,
            dispatched: false,
            kept: false,
            held_since: None,
            failure,
            relaunch: None,
            generation: 1,
            branch: None,
            worktree: None,
            prepared_at: None,
            conversation: None,
            cleanup_due: false,
            failed_on: None,
            unwanted: false,
            follow_up: Memory::default(),
            usage: Usage::default(),
            agent: AgentKind::default(),
        };
        item.id = ItemId(self.append(&item)?);
        let (issue, to, reason) = (item.issue, item.state, item.failure.clone());
        self.announce(item.about(), News::Found { issue, to, reason, simulated })?;
        Ok(item)
    }

    /// The only way in which an item changes state. It saves the row, moved or not, and says whether it moved.
    pub fn transition(&self, item: &mut ItemRow, event: Event, reason: &str) -> Result<bool> {
        let next = lifecycle::next(item.state, event);
        if let Some(next) = next {
            self.announce(item.about(), News::Transition { from: item.state, to: next, reason: reason.to_owned() })?;
            (item.state, item.state_since) = (next, self.now);
            self.end_relaunch(item)?;
            if next == State::Failed {
                (item.failure, item.failed_on) = (Some(reason.to_owned()), None);
            }
            // It advises a verb for the state that the item was left in.
            self.clear(AnomalyKind::RelaunchFailed, item.about())?;
            item.cleanup_due = cleanup::is_owed(next, item.branch.is_some());
        }
        self.save(item)?;
        Ok(next.is_some())
    }

    /// Ends a relaunch that has left the queue and has come to no session. Its message then waits for the next launch,
    /// which the user must ask for. The caller saves the item.
    pub fn end_relaunch(&self, item: &mut ItemRow) -> Result<()> {
        let is_queued = matches!(item.state, State::Ready | State::Dispatching);
        if item.relaunch.is_none() || is_queued || self.open_session(item.id)?.is_some() {
            return Ok(());
        }
        let unheard = item.relaunch.take().and_then(|relaunch| relaunch.message);
        item.follow_up.halted |= unheard.is_some();
        unheard.map_or(Ok(()), |message| self.add_message(item.id, Body::Tell(message), Progress::Waiting, false))
    }

    pub fn item(&self, id: ItemId) -> Result<ItemRow> {
        self.first("WHERE id = ?", values![id])?.ok_or_else(|| {
            Error::refused(format!("there is no item {id}")).with_hint("`robot-army items --all` lists them")
        })
    }

    /// The real item of an issue and its simulated one, as far as they exist, newest first.
    pub fn items_of_issue(&self, issue: &IssueRef) -> Result<Vec<ItemRow>> {
        self.select("WHERE repo = ? AND issue = ? ORDER BY id DESC", values![issue.repo, issue.number])
    }

    pub fn item_of(&self, repo: &RepoName, issue: &Issue, simulated: bool) -> Result<Option<ItemRow>> {
        let key = values![*repo, issue.number, simulated, issue.id];
        self.first("WHERE repo = ? AND issue = ? AND simulated = ? AND forge_id = ?", key)
    }

    /// Those that are not terminal, in no particular order.
    pub fn live_items(&self) -> Result<Vec<ItemRow>> {
        self.select(LIVE, [])
    }

    /// Those that are neither terminal nor `ready`, in no particular order.
    pub fn unqueued_items(&self) -> Result<Vec<ItemRow>> {
        self.select("INDEXED BY items_unqueued WHERE state NOT IN ('ready', 'done', 'abandoned')", [])
    }

    /// Those that are unfinished or have an open session, in no particular order.
    pub fn items_in_hand(&self) -> Result<Vec<ItemRow>> {
        let unfinished =
            "SELECT id FROM items INDEXED BY items_live WHERE state NOT IN ('done', 'abandoned') AND dispatched";
        let running = "SELECT item FROM sessions INDEXED BY sessions_open WHERE closed_at IS NULL";
        self.select(&format!("WHERE id IN ({unfinished} UNION {running})"), [])
    }

    /// The real items that have been dispatched and are not terminal, in no particular order.
    pub fn begun_items(&self) -> Result<Vec<ItemRow>> {
        self.select(
            "INDEXED BY items_begun WHERE dispatched AND NOT simulated AND state NOT IN ('done', 'abandoned')",
            [],
        )
    }

    pub fn queued_in(&self, repo: &RepoName, simulated: bool) -> Result<Vec<QueuedRow>> {
        self.select(&format!("{LIVE} AND repo = ? AND state = 'ready' AND simulated = ?"), values![*repo, simulated])
    }

    pub fn live_items_in(&self, repo: &RepoName) -> Result<Vec<ItemRow>> {
        self.select(&format!("{LIVE} AND repo = ?"), values![*repo])
    }

    pub fn all_items(&self) -> Result<Vec<ItemRow>> {
        self.select("ORDER BY id", [])
    }

    /// Those that became `done` at that time or later.
    pub fn items_done_since(&self, since: Timestamp) -> Result<Vec<ItemRow>> {
        self.select("INDEXED BY items_done WHERE state = 'done' AND state_since >= ?", values![since])
    }

    pub fn held_items(&self) -> Result<Vec<ItemRow>> {
        self.select("INDEXED BY items_held WHERE held_since IS NOT NULL", [])
    }

    pub fn kept_items(&self) -> Result<Vec<ItemRow>> {
        self.select("INDEXED BY items_kept WHERE kept", [])
    }

    pub fn items_due_for_cleanup(&self) -> Result<Vec<ItemRow>> {
        self.select("INDEXED BY items_cleanup_due WHERE cleanup_due", [])
    }

    /// The terminal items that still have a worktree or a branch.
    pub fn items_with_remains(&self) -> Result<Vec<ItemRow>> {
        let terminal = "state IN ('done', 'abandoned')";
        self.select(&format!("WHERE {terminal} AND (worktree IS NOT NULL OR branch IS NOT NULL) ORDER BY id"), [])
    }

    pub fn items_with_worktrees(&self, repo: &RepoName) -> Result<Vec<ItemRow>> {
        self.select("WHERE repo = ? AND worktree IS NOT NULL ORDER BY id", values![*repo])
    }

    pub fn simulated_items(&self) -> Result<Vec<ItemRow>> {
        self.select("WHERE simulated ORDER BY id", [])
    }

    /// Its sessions, pull requests and anomalies go with it.
    pub fn delete_simulated_item(&self, id: ItemId) -> Result<()> {
        self.execute("DELETE FROM items WHERE id = ? AND simulated", values![id]).map(drop)
    }
}
