//! Whether what the forge answers under a name is still the repository or the issue that we know by it.

use serde_json::json;

use crate::core::ids::RepoName;
use crate::core::item::issue::Issue;
use crate::core::item::poll::{Located, Vanished};
use crate::shell::adapters::forge::{ApiError, Cache, Forge, Repository};
use crate::shell::adapters::git::Git;
use crate::shell::adapters::store::{About, ItemRow, RepoRow, Store, Tx};
use crate::shell::error::Result;

/// Why nothing can be concluded.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ReadError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error(
        "the name {0} now belongs to another repository than the one that was onboarded, so it is not polled; \
         run `robot-army offboard {0}`, abandon its open items, and onboard the one that you mean"
    )]
    Replaced(RepoName),
}

pub fn verify_repo(forge: &Forge, repo: &RepoRow, cache: &mut Cache) -> Result<Repository, ReadError> {
    let found = forge.repository(&repo.name, cache)?;
    if found.id == repo.forge_id { Ok(found) } else { Err(ReadError::Replaced(repo.name.clone())) }
}

/// Stores what the forge now says of a repository: its name and its default branch.
pub fn store_repo(tx: &Tx, name: &RepoName, found: &Repository) -> Result<()> {
    let before = tx.update_repo(name, |repo| {
        repo.current_name = found.full_name.clone();
        std::mem::replace(&mut repo.base_branch, found.default_branch.clone())
    })?;
    if before == found.default_branch {
        return Ok(());
    }
    tx.log("repo.default_branch", About::Repo(name), json!({"from": before, "to": found.default_branch}))
}

/// A launch asks, since a new default branch changes no listing. A failed read keeps what was known.
pub fn refresh_repo(store: &Store, forge: &Forge, repo: RepoRow) -> Result<RepoRow> {
    match verify_repo(forge, &repo, &mut Cache::default()) {
        Ok(found) if (&found.full_name, &found.default_branch) != (&repo.current_name, &repo.base_branch) => {
            store.write(|tx| store_repo(tx, &repo.name, &found).and_then(|()| tx.repo(&repo.name)))
        }
        _ => Ok(repo),
    }
}

/// The fork that the clone's branches go to, if any. The forge is asked, since a URL may keep a former name.
pub fn fork_of(forge: &Forge, git: &Git) -> Result<Option<Repository>, ApiError> {
    let Some(fork) = git.fork().map_err(|error| ApiError::Refused(error.to_string()))? else { return Ok(None) };
    forge.repository(&fork, &mut Cache::default()).map(Some).map_err(|error| match error {
        ApiError::NotFound(_) => ApiError::Refused(format!(
            "branches go to the remote {}, and the forge shows the token no {fork}; give the token access to that \
             fork, or name another remote as the repository's `push_remote`",
            git.remotes().push
        )),
        error => error,
    })
}

/// Interprets one read of an item's issue. `T` is whatever was read along with it.
pub fn locate<T>(
    forge: &Forge,
    repo: &RepoRow,
    item: &ItemRow,
    read: Result<(Issue, T), ApiError>,
) -> Result<Located<T>, ReadError> {
    let vanished = match read {
        Ok((issue, rest)) if (issue.id, issue.number) == (item.forge_id, item.issue) => {
            return Ok(Located::Here(issue, rest));
        }
        Ok(_) => Vanished::Transferred(item.name()),
        Err(ApiError::Gone(_)) => Vanished::Deleted(item.name()),
        Err(error) => return Err(error.into()),
    };
    verify_repo(forge, repo, &mut Cache::default())?;
    Ok(Located::Vanished(vanished))
}

/// Reads an item's issue afresh, with its body.
pub fn reread(forge: &Forge, repo: &RepoRow, item: &ItemRow) -> Result<Located<String>, ReadError> {
    locate(forge, repo, item, forge.issue_with_body(&repo.name, item.issue))
}
