//! Finds the repositories that would go with a worktree: submodules at any depth, checked out or not, and the clones
//! and worktrees that somebody made inside it, ignored or not.

use std::fs;
use std::path::{Path, PathBuf};

use super::changes::tracked_files;
use super::registration::{Condition, Survey, link_in};
use super::{Git, Result, cannot};

pub(super) struct Nested {
    pub name: PathBuf,
    /// None if it is bare, or a submodule that is not checked out.
    pub checkout: Option<PathBuf>,
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    /// False for a checkout of a repository that is kept elsewhere, whose branches and tags survive.
    pub goes_too: bool,
}

#[derive(Default)]
pub(super) struct Inside {
    pub repositories: Vec<Nested>,
    /// Worktrees whose repository is gone, so that nothing can be told of their files.
    pub orphans: Vec<PathBuf>,
}

impl Git {
    pub(super) fn nested_in(&self, survey: &Survey) -> Result<Inside> {
        let mut inside = Inside::default();
        let found =
            if survey.condition == Condition::Whole { repositories_under(&survey.path)? } else { Found::default() };
        for name in found.checkouts {
            let dir = survey.path.join(&name);
            let Some(git_dir) = self.git_in(&dir, &["rev-parse", "--git-dir"]).path_if_repository()? else {
                if link_in(&dir).is_some_and(|lost| lost.parent().is_some_and(|dir| dir.ends_with("worktrees"))) {
                    inside.orphans.push(name);
                }
                continue;
            };
            let common_dir = self.git_in(&dir, &["rev-parse", "--git-common-dir"]).path()?;
            let goes_too = survey.takes_along(&common_dir);
            inside.repositories.push(Nested { name, checkout: Some(dir), git_dir, common_dir, goes_too });
        }
        let mut bare = Vec::new();
        if !found.git_dirs.is_empty() {
            // A committed one, such as a test's fixture, is only files.
            let tracked = tracked_files(&survey.path)?;
            let is_own = |name: &PathBuf| !tracked.contains(&*name.join("HEAD").to_string_lossy());
            bare.extend(found.git_dirs.into_iter().filter(is_own).map(|name| (survey.path.join(&name), name)));
        }
        if let Some(modules) = survey.registration.as_ref().map(|it| it.dir.join("modules")).filter(|dir| dir.is_dir())
        {
            bare.extend(repositories_under(&modules)?.git_dirs.into_iter().map(|name| (modules.join(&name), name)));
        }
        for (git_dir, name) in bare {
            if inside.repositories.iter().all(|seen| seen.git_dir != git_dir) {
                let common_dir = git_dir.clone();
                inside.repositories.push(Nested { name, checkout: None, git_dir, common_dir, goes_too: true });
            }
        }
        Ok(inside)
    }

    /// The commits at the refs that go with it, the stash among them. What was only fetched is left out.
    pub(super) fn tips_of(&self, nested: &Nested, with_tags: bool) -> Result<Vec<String>> {
        let tips = self.git_at(&nested.git_dir, &["rev-list", "--no-walk", "--ignore-missing", "HEAD"]);
        if !nested.goes_too {
            return tips.arg("--").lines();
        }
        let tips = if with_tags { tips } else { tips.arg("--exclude=refs/tags/*") };
        tips.arg("--exclude=refs/remotes/*").arg("--exclude=refs/prefetch/*").arg("--all").arg("--").lines()
    }
}

/// Relative paths.
#[derive(Default)]
pub(super) struct Found {
    /// The directories that have a `.git`.
    pub checkouts: Vec<PathBuf>,
    /// The git directories, other than those that are named `.git`.
    pub git_dirs: Vec<PathBuf>,
}

pub(super) fn repositories_under(top: &Path) -> Result<Found> {
    let mut found = Found::default();
    walk(top, &mut |path, is_dir| {
        let Some(parent) = path.parent().filter(|dir| dir.file_name().is_some()) else { return true };
        if path.ends_with(".git") {
            found.checkouts.push(parent.to_owned());
        } else if !is_dir
            && path.ends_with("HEAD")
            && !parent.ends_with(".git")
            && ["objects", "refs"].iter().all(|part| top.join(parent).join(part).is_dir())
        {
            found.git_dirs.push(parent.to_owned());
        }
        // Below a `.git`, only the repositories of submodules matter.
        !parent.ends_with(".git") || path.ends_with("modules")
    })?;
    Ok(found)
}

/// Shows `visit` each entry's relative path and whether it is a directory, which is entered if `visit` says so.
/// Links are not followed.
pub(super) fn walk(top: &Path, visit: &mut impl FnMut(&Path, bool) -> bool) -> Result<()> {
    let mut pending = vec![PathBuf::new()];
    while let Some(dir) = pending.pop() {
        let full = top.join(&dir);
        for entry in fs::read_dir(&full).map_err(cannot("read", &full))? {
            let entry = entry.map_err(cannot("read", &full))?;
            let is_dir = entry.file_type().map_err(cannot("read", &full))?.is_dir();
            let path = dir.join(entry.file_name());
            if visit(&path, is_dir) && is_dir {
                pending.push(path);
            }
        }
    }
    Ok(())
}
