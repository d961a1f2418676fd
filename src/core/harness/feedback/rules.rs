//! A second statement of what an item is owed and of what stops that. It reads the snapshot's fields, and calls none
//! of the policy's code.

use crate::core::feedback::followed::Followed;
use crate::core::feedback::piece::{Piece, PieceId};
use crate::core::harness::rules::is_over_budget;
use crate::core::item::activity::{ErrorKind, Status};
use crate::core::item::lifecycle::State;
use crate::core::policy::Feedback;
use crate::core::snapshot::{Repo, Snapshot};

/// An item whose work has begun, in its surroundings.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub snapshot: &'a Snapshot,
    pub repo: &'a Repo,
    pub item: &'a Followed,
}

pub fn cases(snapshot: &Snapshot) -> impl Iterator<Item = Case<'_>> {
    snapshot.repos.iter().flat_map(move |repo| repo.followed.iter().map(move |item| Case { snapshot, repo, item }))
}

fn first(causes: &[(bool, &'static str)]) -> Option<&'static str> {
    causes.iter().find(|(applies, _)| *applies).map(|&(_, cause)| cause)
}

impl Case<'_> {
    pub fn was_sent(self, piece: &PieceId) -> bool {
        self.item.outbox.sent.iter().any(|(sent, _)| sent == piece)
    }

    /// Whether the user has asked for its kind, and trusts all who wrote it.
    pub fn allows(self, piece: &Piece) -> bool {
        let policy = &self.snapshot.policy;
        let own = policy.repos.get(&self.repo.name).and_then(|own| own.feedback.as_ref());
        let kind = match piece.id {
            PieceId::Check { .. } => Feedback::Checks,
            PieceId::Conflict { .. } => Feedback::Conflicts,
            PieceId::Remark(_) => Feedback::Reviews,
        };
        let trusted = || policy.feedback.trust.iter().chain([&policy.author]).map(|login| login.to_lowercase());
        own.unwrap_or(&policy.feedback.deliver).contains(&kind)
            && piece.writers.iter().all(|writer| trusted().any(|login| login == writer.to_lowercase()))
    }

    pub fn has_a_round_left(self) -> bool {
        self.item.outbox.rounds < self.snapshot.policy.feedback.max_rounds
    }

    pub fn is_ripe(self, piece: &Piece) -> bool {
        piece.ripe_at.is_none_or(|at| at <= self.snapshot.now)
    }

    pub fn owed(self) -> Vec<PieceId> {
        let is_owed = |piece: &&Piece| {
            self.has_a_round_left() && self.allows(piece) && self.is_ripe(piece) && !self.was_sent(&piece.id)
        };
        self.item.pieces.iter().filter(is_owed).map(|piece| piece.id.clone()).collect()
    }

    pub fn status(self) -> Option<Status> {
        let report = self.item.session.as_ref()?.report.as_ref()?;
        report.prompted.then(|| report.status.clone())
    }

    /// What keeps even the user's own words from it.
    pub fn stops_everything(self) -> Option<&'static str> {
        let item = self.item;
        let Some(session) = &item.session else {
            return first(&[(item.state != State::AwaitingReview, "its state"), (item.memory.halted, "a halt")]);
        };
        first(&[
            (item.state != State::Active, "its state"),
            (!matches!(self.status(), Some(Status::Idle | Status::Shell)), "a turn"),
            (session.limit.is_some_and(|limit| limit.until() > self.snapshot.now), "its session's limit"),
            (item.unanswered.is_some_and(|message| !message.seen), "a message in doubt"),
        ])
    }

    /// Which budget is reached, if any.
    pub fn overspent(self) -> Option<&'static str> {
        let own = self.item.cost.zip(self.snapshot.policy.budget.item_usd);
        first(&[
            (own.is_some_and(|(cost, limit)| cost.0 >= limit.0), "its own budget"),
            (is_over_budget(self.snapshot, &self.snapshot.accounts[self.item.agent]), "the machine's budget"),
        ])
    }

    pub fn is_blocked(self) -> bool {
        let policy = &self.snapshot.policy;
        let agent = policy.repos.get(&self.repo.name).and_then(|own| own.agent).unwrap_or(policy.agent);
        self.repo.blocker.is_some() && self.item.agent == agent
    }

    /// What keeps a round or a nudge from it.
    pub fn stops_rounds(self) -> Option<&'static str> {
        let Self { snapshot, repo, item } = self;
        let session = item.session.as_ref();
        let error = session.and_then(|session| session.error.as_ref());
        let account = &snapshot.accounts[item.agent];
        let limited = account.usage_limit_until.is_some_and(|until| until > snapshot.now);
        self.stops_everything().or(self.overspent()).or(first(&[
            (snapshot.paused_since.is_some(), "the pause"),
            (item.held_since.or(repo.held_since).is_some(), "a hold"),
            (limited && snapshot.policy.respect_usage_limit, "the usage limit"),
            (account.signed_out_since.is_some(), "being signed out"),
            (session.is_none() && self.is_blocked(), "a blocker"),
            (session.is_some_and(|session| session.attached), "someone attached"),
            (session.is_some_and(|session| session.worktree_gone), "a deleted worktree"),
            (error.is_some_and(|error| error.kind != ErrorKind::Passing), "a lasting error"),
            (item.unanswered.is_some(), "an unanswered message"),
        ]))
    }
}
