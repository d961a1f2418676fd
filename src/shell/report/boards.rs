//! Which board and column govern a repository, or why none does.

use std::sync::Arc;

use serde::Serialize;

use super::Time;
use crate::core::board::{Ungoverned, dispatch_column};
use crate::core::ids::RepoName;
use crate::core::policy::Policy;
use crate::shell::adapters::store::RepoRow;

#[derive(Debug, Serialize)]
pub struct BoardView {
    pub repo: RepoName,
    pub governs: bool,
    pub project: Option<String>,
    pub title: Option<String>,
    pub column: Option<Arc<str>>,
    pub read_at: Option<Time>,
    /// Why no board governs, or why the one that does could not be read again.
    pub problem: Option<String>,
    /// False where having no board is simply how things are set up.
    pub needs_attention: bool,
}

impl BoardView {
    pub fn of(repo: &RepoRow, policy: &Policy) -> Self {
        let settings = policy.for_repo(&repo.name);
        let board = repo.board_under(policy).filter(|_| settings.project_ordering);
        let column = board.map(|board| dispatch_column(&board.columns, settings.project_column));
        let sought = repo.board_sought.as_ref().is_some_and(|sought| sought.project.as_ref() == settings.project);
        let (problem, needs_attention) = match (&column, &repo.board_problem) {
            _ if !settings.project_ordering => (Some("`project_ordering` is off".to_owned()), false),
            _ if !sought => (Some("the next poll looks for a board".to_owned()), false),
            (Some(Err(unclear)), _) => (Some(unclear.to_string()), true),
            (_, Some(problem)) => (Some(problem.clone()), true),
            (Some(Ok(_)), None) => (None, false),
            (None, None) => (Some(Ungoverned::Unlinked.to_string()), false),
        };
        let column = column.and_then(Result::ok).cloned();
        Self {
            repo: repo.name.clone(),
            governs: column.is_some(),
            project: board.map(|board| board.url.clone()),
            title: board.map(|board| board.title.clone()),
            column,
            read_at: board.and_then(|board| board.read_at).map(Time),
            problem,
            needs_attention,
        }
    }
}
