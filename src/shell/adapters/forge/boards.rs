//! What is asked about a repository's board, and what is answered.

use super::ApiError;
use crate::core::board::{BoardRead, ProjectRef, Ungoverned};
use crate::core::ids::RepoName;

#[derive(Clone, Debug, PartialEq)]
pub struct BoardRequest {
    pub repo: RepoName,
    pub repo_id: i64,
    /// None for whichever project is linked.
    pub project: Option<ProjectRef>,
    pub with_cards: bool,
}

impl BoardRequest {
    /// So many cost one point, and stay well inside the ten seconds that GitHub gives a query.
    pub const PER_QUERY: usize = 50;
}

#[derive(Clone, Debug, PartialEq)]
pub enum BoardOutcome {
    Read(BoardRead),
    Ungoverned(Ungoverned),
    Failed(ApiError),
}

#[derive(Clone, Debug, PartialEq)]
pub struct SortedView {
    pub view: String,
    pub field: String,
}
