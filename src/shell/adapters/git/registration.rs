//! What stands at a worktree's path, and what the clone has on record about it.
//!
//! The records under `.git/worktrees` are read directly, as gitrepository-layout(5) describes them: git's own commands
//! fail on a half-written one, and can prune only all of them at once.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::program::path_of;
use super::{Git, GitError, Result, cannot};

/// The lock reason that `git worktree add` writes first and removes last.
const BEING_MADE: &[u8] = b"initializing";

/// One directory under `.git/worktrees`.
pub(super) struct Registration {
    pub dir: PathBuf,
}

impl Registration {
    pub fn being_made(&self) -> bool {
        self.read("locked").is_some_and(|reason| reason == BEING_MADE)
    }

    pub fn locked_by_user(&self) -> bool {
        self.read("locked").is_some_and(|reason| reason != BEING_MADE)
    }

    /// Whether git can open it.
    pub fn is_readable(&self) -> bool {
        self.is_written("commondir") && self.is_written("HEAD")
    }

    /// An empty file, or the all-zero HEAD that some versions of git begin with, is only a placeholder.
    fn is_written(&self, file: &str) -> bool {
        self.read(file).is_some_and(|content| content.iter().any(|&byte| byte != b'0'))
    }

    /// Whether git would go by another repository's hooks and configuration there. A sandboxed session can write this.
    fn leads_elsewhere(&self) -> bool {
        let common = self.read("commondir").filter(|common| !common.is_empty());
        common.is_some_and(|common| resolved(&self.dir.join(path_of(&common))) != resolved(&self.dir.join("../..")))
    }

    pub fn worktree(&self) -> Option<PathBuf> {
        let link = self.read("gitdir").filter(|link| !link.is_empty())?;
        Some(resolved(self.dir.join(path_of(&link)).parent()?))
    }

    fn read(&self, file: &str) -> Option<Vec<u8>> {
        fs::read(self.dir.join(file)).ok().map(|content| content.trim_ascii_end().to_vec())
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Absent,
    /// Left by a git that was killed while making it or taking it back, or else cut off from its record.
    HalfMade,
    Whole,
}

pub(super) struct Survey {
    /// Absolute, and free of links.
    pub path: PathBuf,
    pub condition: Condition,
    pub registration: Option<Registration>,
}

impl Survey {
    /// Whether this canonical path is removed with the worktree.
    pub fn takes_along(&self, path: &Path) -> bool {
        path.starts_with(&self.path) || self.registration.as_ref().is_some_and(|record| path.starts_with(&record.dir))
    }
}

impl Git {
    /// Fails if something is at `path` that is no worktree of this clone.
    pub(super) fn survey(&self, given: &Path) -> Result<Survey> {
        self.try_survey(given)?.ok_or_else(|| {
            GitError::failed(format!(
                "{} is not a worktree of {} and was left untouched; move it away, or run `git worktree repair` on it if \
                 either has been moved",
                given.display(),
                self.clone.display()
            ))
        })
    }

    pub(super) fn try_survey(&self, given: &Path) -> Result<Option<Survey>> {
        let path = resolved(&std::path::absolute(given).map_err(cannot("find", given))?);
        let records = self.common_dir()?.join("worktrees");
        let registration = self.registration_of(&path)?;
        let condition = match given.symlink_metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => Some(Condition::Absent),
            Err(error) => return Err(cannot("read", given)(error)),
            Ok(found) if found.is_dir() => condition_of(&path, registration.as_ref(), &records),
            Ok(_) => None,
        };
        Ok(condition.map(|condition| Survey { path, condition, registration }))
    }

    pub(super) fn registration_of(&self, path: &Path) -> Result<Option<Registration>> {
        let (all, path) = (registrations(&self.common_dir()?.join("worktrees"))?, resolved(path));
        Ok(all.into_iter().find(|found| found.worktree().as_ref() == Some(&path)))
    }

    /// The git directories of all the clone's working trees, the main one included.
    pub(super) fn git_dirs(&self) -> Result<Vec<PathBuf>> {
        let common = self.common_dir()?;
        let linked = registrations(&common.join("worktrees"))?;
        Ok(linked.into_iter().map(|registration| registration.dir).chain([common]).collect())
    }

    /// Removes the placeholders of a killed `git worktree add`, which fail every fetch in the clone, and so every
    /// launch before it can repair that worktree. Says whether there were any.
    pub(super) fn drop_placeholders(&self) -> Result<bool> {
        let mut dropped = false;
        for registration in registrations(&self.common_dir()?.join("worktrees"))? {
            for file in ["HEAD", "commondir"] {
                if registration.being_made() && !registration.is_written(file) {
                    dropped |= fs::remove_file(registration.dir.join(file)).is_ok();
                }
            }
        }
        Ok(dropped)
    }
}

/// Whether git can find its repository from this checkout. It runs no git.
pub fn is_linked(checkout: &Path) -> bool {
    link_in(checkout).unwrap_or_else(|| checkout.join(".git")).exists()
}

/// Where the `.git` file of a checkout says that its git directory is.
pub(super) fn link_in(checkout: &Path) -> Option<PathBuf> {
    let link = fs::read(checkout.join(".git")).ok()?;
    Some(resolved(&checkout.join(path_of(link.trim_ascii_end().strip_prefix(b"gitdir: ")?))))
}

fn condition_of(path: &Path, registration: Option<&Registration>, records: &Path) -> Option<Condition> {
    let (link, points_at) = (fs::read(path.join(".git")), link_in(path));
    let not_linked_yet = link.map_or_else(|error| error.kind() == ErrorKind::NotFound, |link| link.is_empty());
    match (registration, points_at) {
        (Some(record), _) if record.leads_elsewhere() => None,
        (Some(record), Some(dir)) if dir == record.dir => {
            Some(if record.being_made() || !record.is_readable() { Condition::HalfMade } else { Condition::Whole })
        }
        (Some(record), None) if record.being_made() && not_linked_yet => Some(Condition::HalfMade),
        (None, Some(dir)) if dir.parent() == Some(records) && !dir.exists() => Some(Condition::HalfMade),
        _ => fs::read_dir(path).is_ok_and(|mut entries| entries.next().is_none()).then_some(Condition::HalfMade),
    }
}

pub(super) fn registrations(records: &Path) -> Result<Vec<Registration>> {
    match fs::read_dir(records) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        listing => listing
            .and_then(|entries| entries.map(|entry| Ok(Registration { dir: entry?.path() })).collect())
            .map_err(cannot("read", records)),
    }
}

/// The path with as much of it made canonical as exists.
fn resolved(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => resolved(parent).join(name),
        _ => path.to_owned(),
    }
}
