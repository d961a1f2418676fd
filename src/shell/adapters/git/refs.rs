//! What the clone's refs and configuration say. On an ordinary clone no program is started for it.

use std::path::PathBuf;

use git2::{ErrorCode, Reference, Repository};

use super::program::text;
use super::{Git, GitError, Result, cannot};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// The directory is missing, or is not the top of a working tree.
    NotAClone,
    /// The clone has no remote named `origin`.
    Missing,
    /// As configured, before any `insteadOf`.
    Url(String),
}

impl Git {
    pub fn origin_url(&self) -> Result<Origin> {
        if let Some(Ok(url)) = self.library().map(|repository| first_origin_url(&repository)) {
            return Ok(url.map_or(Origin::Missing, Origin::Url));
        }
        if !self.clone.is_dir() {
            return Ok(Origin::NotAClone);
        }
        let top = self.git(&["rev-parse", "--show-toplevel"]).path_if_repository()?;
        if top.is_none() || top != self.clone.canonicalize().ok() {
            return Ok(Origin::NotAClone);
        }
        let urls = self.git(&["config", "--get-all", "remote.origin.url"]).optional_line()?.unwrap_or_default();
        Ok(urls.lines().next().map_or(Origin::Missing, |url| Origin::Url(url.to_owned())))
    }

    /// Where `origin/<base>` stood at the last fetch.
    pub fn fetched_head(&self, base: &str) -> Result<Option<String>> {
        self.target_of(&tracking_ref(base)?)
    }

    /// The remote's branches that begin with `prefix`, as far as they have been fetched.
    pub fn fetched_branches(&self, prefix: &str) -> Result<Vec<String>> {
        let glob = format!("{}*", tracking_ref(prefix)?);
        let read = |repository: Repository| -> Result<Vec<String>, git2::Error> {
            repository.references_glob(&glob)?.map(|found| Ok(text(found?.name_bytes()))).collect()
        };
        let names = match self.library().map(read) {
            Some(Ok(names)) => names,
            _ => self.git(&["for-each-ref", "--format=%(refname)", &glob, &format!("{glob}/**")]).lines()?,
        };
        Ok(names.iter().filter_map(|name| Some(name.strip_prefix("refs/remotes/origin/")?.to_owned())).collect())
    }

    pub fn branch_exists(&self, branch: &str) -> Result<bool> {
        Ok(self.branch_head(branch)?.is_some())
    }

    pub fn branch_head(&self, branch: &str) -> Result<Option<String>> {
        self.target_of(&branch_ref(branch)?)
    }

    /// The directory that the clone's worktrees share.
    pub(super) fn common_dir(&self) -> Result<PathBuf> {
        match self.library() {
            Some(repository) => repository.commondir().canonicalize().map_err(cannot("find", repository.commondir())),
            None => self.git(&["rev-parse", "--git-common-dir"]).path(),
        }
    }

    /// `None` where git2 cannot serve, as in a reftable clone.
    pub(super) fn library(&self) -> Option<Repository> {
        let repository = Repository::open(&self.clone).ok()?;
        (repository.workdir()?.canonicalize().ok()? == self.clone.canonicalize().ok()?).then_some(repository)
    }

    fn target_of(&self, reference: &str) -> Result<Option<String>> {
        match self.library().map(|repository| repository.refname_to_id(reference)) {
            Some(Ok(id)) => Ok(Some(id.to_string())),
            Some(Err(error)) if error.code() == ErrorCode::NotFound => Ok(None),
            _ => self.git(&["rev-parse", "--quiet", "--verify", reference]).optional_line(),
        }
    }
}

/// Of several URLs, git fetches from the first.
fn first_origin_url(repository: &Repository) -> Result<Option<String>, git2::Error> {
    let config = repository.config()?;
    let mut urls = config.multivar("remote.origin.url", None)?;
    Ok(urls.next().transpose()?.filter(|entry| entry.has_value()).map(|entry| text(entry.value_bytes())))
}

pub(super) fn branch_ref(branch: &str) -> Result<String> {
    full_name("refs/heads", branch)
}

pub(super) fn tracking_ref(branch: &str) -> Result<String> {
    full_name("refs/remotes/origin", branch)
}

/// Checked, so that a name can be taken for no option, pattern or refspec.
fn full_name(prefix: &str, branch: &str) -> Result<String> {
    let name = format!("{prefix}/{branch}");
    if branch.starts_with('-') || branch.contains('\0') || !Reference::is_valid_name(&name) {
        return Err(GitError::failed(format!("{branch:?} is not a valid branch name")));
    }
    Ok(name)
}
