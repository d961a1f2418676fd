//! What is asked of GitHub about a repository's board, and how the answer is stored.

use crate::core::board::{Placements, Ungoverned, dispatch_column};
use crate::core::policy::Policy;
use crate::shell::adapters::forge::github::{BoardOutcome, BoardRequest};
use crate::shell::adapters::store::{Board, BoardSought, RepoRow, Tx};
use crate::shell::app::InForce;
use crate::shell::error::Result;

pub fn board_request(repo: &RepoRow, policy: &Policy, with_cards: bool) -> BoardRequest {
    let project = policy.for_repo(&repo.name).project.cloned();
    BoardRequest { repo: repo.name.clone(), repo_id: repo.github_id, project, with_cards }
}

pub fn store_board(tx: &Tx, in_force: &InForce, request: &BoardRequest, outcome: &BoardOutcome) -> Result<()> {
    let mut repo = tx.repo(&request.repo)?;
    let (earlier, stored) = (repo.board_under(&in_force.policy).cloned(), tx.placements(&repo.name)?);
    let placements;
    (repo.board, repo.board_problem, placements) = match outcome {
        // The last complete read stays in force.
        BoardOutcome::Failed(error) => (earlier, Some(error.to_string()), stored.clone()),
        BoardOutcome::Ungoverned(Ungoverned::Unlinked) => (None, None, Placements::default()),
        BoardOutcome::Ungoverned(why) => (None, Some(why.to_string()), Placements::default()),
        BoardOutcome::Read(read) => {
            let earlier = earlier.filter(|earlier| earlier.url == read.url);
            let believed = if earlier.is_some() { stored.clone() } else { Placements::default() };
            let column = dispatch_column(&read.columns, in_force.policy.for_repo(&repo.name).project_column);
            let (read_at, placements) = match &read.cards {
                Some(cards) => {
                    (Some(tx.now), believed.after(cards.clone(), read.paged, column.map_or("", |name| name)))
                }
                None => (earlier.and_then(|earlier| earlier.read_at), believed),
            };
            let (title, url, columns) = (read.title.clone(), read.url.clone(), read.columns.clone());
            (Some(Board { title, url, columns, read_at }), None, placements)
        }
    };
    repo.board_sought = Some(BoardSought { at: tx.now, project: request.project.clone() });
    if placements != stored {
        tx.set_placements(&repo.name, &placements)?;
    }
    tx.save(&repo)
}
