//! Whether an item's worktree and branch are really its own, and not another state directory's or another clone's.

use crate::core::item::naming;
use crate::core::safety::blocker::{Blocker, Obstacle};
use crate::shell::adapters::git::{Claim, Git, GitError, Turn};
use crate::shell::adapters::store::{ItemRow, RepoRow};
use crate::shell::app::App;
use crate::shell::error::Result;

fn name(item: &ItemRow) -> String {
    naming::folder(item.issue, item.simulated)
}

/// It only reads. The answer lasts as long as the caller's turn at the clone.
pub fn blocker(app: &App, git: &Git, repo: &RepoRow, item: &ItemRow) -> Result<Option<Blocker>, GitError> {
    let obstacle = match (git.rival(&name(item), app.state.path())?, &item.worktree) {
        (Some(rival), _) => Obstacle::ClaimedElsewhere { issue: item.issue, state_dir: rival.display().to_string() },
        (None, Some(worktree)) if git.is_foreign(worktree)? => Obstacle::ForeignWorktree {
            worktree: worktree.display().to_string(),
            clone: repo.clone.display().to_string(),
        },
        _ => return Ok(None),
    };
    Ok(Some(Blocker { repo: repo.name.clone(), obstacle }))
}

/// Tells other state directories what the item's row says, or that it has nothing left.
pub fn publish(app: &App, turn: &Turn, item: &ItemRow) -> Result<(), GitError> {
    let Some(branch) = item.branch.clone() else { return turn.give_up_claim(&name(item)) };
    turn.claim(&name(item), &Claim { state_dir: app.state.path().to_owned(), worktree: item.worktree.clone(), branch })
}

/// Ties the repository's worktrees to its clone again, where that has moved.
pub fn follow_clone(app: &App, repo: &RepoRow) -> Result<()> {
    let items = app.store.read(|tx| tx.items_with_worktrees(&repo.name))?;
    let git = app.git(repo);
    for worktree in items.iter().filter_map(|item| item.worktree.as_ref()) {
        git.write_turn()?.relink(worktree)?;
    }
    Ok(())
}
