//! Whether what GitHub answers under a name is still the repository or the issue that we know by it.

use crate::core::ids::RepoName;
use crate::core::item::issue::Issue;
use crate::core::item::poll::{Located, Vanished};
use crate::shell::adapters::forge::github::{ApiError, Cache, Client, Repository};
use crate::shell::adapters::store::{ItemRow, RepoRow};

/// Why nothing can be concluded.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(
        "the name {0} now belongs to another repository than the one that was onboarded, so it is not polled; \
         run `robot-army offboard {0}`, and onboard the one that you mean"
    )]
    Replaced(RepoName),
}

pub fn verify_repo(github: &Client, repo: &RepoRow, cache: &mut Cache) -> Result<Repository, ReadError> {
    let found = github.repository(&repo.name, cache)?;
    if found.id == repo.github_id { Ok(found) } else { Err(ReadError::Replaced(repo.name.clone())) }
}

/// Interprets one read of an item's issue. `T` is whatever was read along with it.
pub fn locate<T>(
    github: &Client,
    repo: &RepoRow,
    item: &ItemRow,
    read: Result<(Issue, T), ApiError>,
) -> Result<Located<T>, ReadError> {
    let vanished = match read {
        Ok((issue, rest)) if (issue.id, issue.number) == (item.github_id, item.issue) => {
            return Ok(Located::Here(issue, rest));
        }
        Ok(_) => Vanished::Transferred(item.name()),
        Err(ApiError::Gone) => Vanished::Deleted(item.name()),
        Err(error) => return Err(error.into()),
    };
    verify_repo(github, repo, &mut Cache::default())?;
    Ok(Located::Vanished(vanished))
}

/// Reads an item's issue afresh, with its body.
pub fn reread(github: &Client, repo: &RepoRow, item: &ItemRow) -> Result<Located<String>, ReadError> {
    locate(github, repo, item, github.issue_with_body(&repo.name, item.issue))
}
