//! What the clone's refs and configuration say. On an ordinary clone no program is started for it.

use std::path::PathBuf;

use git2::{ErrorCode, Reference, Repository};

use super::program::text;
use super::{Git, GitError, Result, cannot};
use crate::core::ids::RepoName;
use crate::core::safety::remotes::{Remote, Remotes, Urls};

const URL_KEYS: &str = r"^remote\..+\.url$";

impl Git {
    /// As configured, before any `insteadOf`. None if the directory is missing, or is not the top of a working tree.
    pub fn remote_urls(&self) -> Result<Option<Urls>> {
        if let Some(Ok(entries)) = self.library().map(url_entries) {
            return Ok(Some(urls_of(&entries)));
        }
        if !self.clone.is_dir() {
            return Ok(None);
        }
        let top = self.git(&["rev-parse", "--show-toplevel"]).path_if_repository()?;
        if top.is_none() || top != self.clone.canonicalize().ok() {
            return Ok(None);
        }
        let entries = self.git(&["config", "--get-regexp", URL_KEYS]).optional_line()?;
        Ok(Some(urls_of(&entries.unwrap_or_default())))
    }

    /// The repository that branches are pushed to, if that is another than the one with the issues.
    pub fn fork(&self) -> Result<Option<RepoName>> {
        let Remotes { fetch, push } = &self.remotes;
        if fetch == push {
            return Ok(None);
        }
        let urls = self.remote_urls()?.filter(|urls| urls.contains_key(push));
        let missing = || GitError::failed(format!("{} has no remote named {push}", self.clone.display()));
        Ok(self.remotes.fork(&urls.ok_or_else(missing)?))
    }

    /// Where the remote's base branch stood at the last fetch.
    pub fn fetched_head(&self, base: &str) -> Result<Option<String>> {
        self.target_of(&tracking_ref(&self.remotes.fetch, base)?)
    }

    /// The pushed branches that begin with `prefix`, as far as they have been fetched.
    pub fn fetched_branches(&self, prefix: &str) -> Result<Vec<String>> {
        let start = tracking_ref(&self.remotes.push, prefix)?;
        let glob = format!("{start}*");
        let read = |repository: &Repository| -> Result<Vec<String>, git2::Error> {
            repository.references_glob(&glob)?.map(|found| Ok(text(found?.name_bytes()))).collect()
        };
        let names = match self.library().map(read) {
            Some(Ok(names)) => names,
            _ => self.git(&["for-each-ref", "--format=%(refname)", &glob, &format!("{glob}/**")]).lines()?,
        };
        Ok(names.iter().filter_map(|name| Some(format!("{prefix}{}", name.strip_prefix(&start)?))).collect())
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
    pub(super) fn library(&self) -> Option<&Repository> {
        let open = || {
            let repository = Repository::open(&self.clone).ok()?;
            (repository.workdir()?.canonicalize().ok()? == self.clone.canonicalize().ok()?).then_some(repository)
        };
        self.library.get_or_init(open).as_ref()
    }

    pub(super) fn target_of(&self, reference: &str) -> Result<Option<String>> {
        match self.library().map(|repository| repository.refname_to_id(reference)) {
            Some(Ok(id)) => Ok(Some(id.to_string())),
            Some(Err(error)) if error.code() == ErrorCode::NotFound => Ok(None),
            _ => self.git(&["rev-parse", "--quiet", "--verify", reference]).optional_line(),
        }
    }
}

/// As `git config --get-regexp` prints them.
fn url_entries(repository: &Repository) -> Result<String, git2::Error> {
    let mut entries = String::new();
    repository.config()?.entries(Some(URL_KEYS))?.for_each(|entry| {
        if entry.has_value() {
            entries += &format!("{} {}\n", text(entry.name_bytes()), text(entry.value_bytes()));
        }
    })?;
    Ok(entries)
}

/// Of several URLs, git fetches from the first.
fn urls_of(entries: &str) -> Urls {
    let url = |entry: &str| {
        let (remote, url) = entry.strip_prefix("remote.")?.split_once(".url ")?;
        Some((Remote(remote.to_owned()), url.to_owned()))
    };
    entries.lines().rev().filter_map(url).collect()
}

pub(super) fn branch_ref(branch: &str) -> Result<String> {
    full_name("refs/heads", branch)
}

pub(super) fn tracking_ref(remote: &Remote, branch: &str) -> Result<String> {
    full_name(&format!("refs/remotes/{remote}"), branch)
}

/// Checked, so that a name can be taken for no option, pattern or refspec.
fn full_name(prefix: &str, branch: &str) -> Result<String> {
    let name = format!("{prefix}/{branch}");
    if branch.starts_with('-') || branch.contains('\0') || !Reference::is_valid_name(&name) {
        return Err(GitError::failed(format!("{branch:?} is not a valid branch name")));
    }
    Ok(name)
}
