//! What is asked of the forge about a repository's board, and how the answer is stored.

use crate::core::board::{Ungoverned, believe};
use crate::core::policy::Policy;
use crate::shell::adapters::forge::{BoardOutcome, BoardRequest};
use crate::shell::adapters::store::{BoardSought, RepoRow, Tx};
use crate::shell::app::InForce;
use crate::shell::error::Result;

pub fn board_request(repo: &RepoRow, policy: &Policy, with_cards: bool) -> BoardRequest {
    let project = policy.for_repo(&repo.name).project.cloned();
    BoardRequest { repo: repo.name.clone(), repo_id: repo.forge_id, project, with_cards }
}

pub fn store_board(tx: &Tx, in_force: &InForce, request: &BoardRequest, outcome: &BoardOutcome) -> Result<()> {
    let mut repo = tx.repo(&request.repo)?;
    let (policy, stored) = (&in_force.policy, tx.placements(&repo.name)?);
    let earlier = repo.board_under(policy).map(|board| (board.clone(), stored.clone()));
    let (answer, problem) = match outcome {
        BoardOutcome::Failed(error) => (None, Some(error.to_string())),
        BoardOutcome::Ungoverned(why) => (Some(Err(why)), (*why != Ungoverned::Unlinked).then(|| why.to_string())),
        BoardOutcome::Read(read) => (Some(Ok(read)), None),
    };
    let (board, placements) = believe(earlier, answer, policy.for_repo(&repo.name).project_column, tx.now).unzip();
    let placements = placements.unwrap_or_default();
    (repo.board, repo.board_problem) = (board, problem);
    repo.board_sought = Some(BoardSought { at: tx.now, project: request.project.clone() });
    if placements != stored {
        tx.set_placements(&repo.name, &placements)?;
    }
    tx.save(&repo)
}
