//! How two configurations differ, key by key, and what follows from that. It knows no list of the keys.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::forge::ForgeKind;
use super::ids::RepoName;
use crate::core::agent::AgentKind;

/// A key of the configuration file. It is shown as TOML's dotted key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Key {
    pub section: String,
    /// For a key under `[repos."owner/name"]`.
    pub repo: Option<RepoName>,
    pub name: String,
}

impl Key {
    pub fn global(section: &str, name: &str) -> Self {
        Self { section: section.to_owned(), repo: None, name: name.to_owned() }
    }

    pub fn of_repo(repo: &RepoName, name: &str) -> Self {
        Self { repo: Some(repo.clone()), ..Self::global("repos", name) }
    }

    pub fn is(&self, section: &str, name: &str) -> bool {
        self.section == section && self.name == name
    }

    pub fn is_of_the_forge(&self) -> bool {
        ForgeKind::VARIANTS.iter().any(|forge| forge.key() == self.section)
    }

    fn is_of_the_worker(&self) -> bool {
        match self.repo {
            Some(_) => matches!(&*self.name, "agent" | "place" | "permission_mode" | "model" | "env"),
            None => self.section == "slurm" || AgentKind::ALL.iter().any(|agent| self.section == agent.words().section),
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.repo {
            Some(repo) => write!(f, "{}.\"{repo}\".{}", self.section, self.name),
            None => write!(f, "{}.{}", self.section, self.name),
        }
    }
}

/// The keys on which a file differs from a running daemon.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Difference {
    pub reloadable: Vec<Key>,
    pub needs_restart: Vec<Key>,
    /// The repositories whose own steps, in the file, stand in for those under `[hooks]`.
    with_own_steps: BTreeSet<RepoName>,
}

impl Difference {
    /// Neither side holds a key that is at its default.
    pub fn between<V: PartialEq>(running: &BTreeMap<Key, V>, file: &BTreeMap<Key, V>) -> Self {
        let keys = running.keys().chain(file.keys()).filter(|key| running.get(key) != file.get(key));
        let keys: BTreeSet<Key> = keys.cloned().collect();
        // Another forge's token and author must not be used on this one.
        let other_forge = keys.iter().any(|key| key.is_of_the_forge() && key.name == "api_base");
        let (needs_restart, reloadable) = keys.into_iter().partition(|key| {
            key.is("paths", "state_dir") || key.is("daemon", "effect_level") || (other_forge && key.is_of_the_forge())
        });
        let own_steps = file.keys().filter(|key| key.name == "post_create");
        Self { reloadable, needs_restart, with_own_steps: own_steps.filter_map(|key| key.repo.clone()).collect() }
    }

    /// Those that a reload applies, and those that need a restart.
    pub fn names(&self) -> [Vec<String>; 2] {
        [&self.reloadable, &self.needs_restart].map(|keys| keys.iter().map(Key::to_string).collect())
    }

    /// Whether a reload changes how workers are run, which ends the machine's back-off.
    pub fn changes_the_worker(&self) -> bool {
        self.reloadable.iter().any(Key::is_of_the_worker)
    }

    /// Whether a reload changes which issues are taken, which only a poll can show.
    pub fn changes_the_issues(&self) -> bool {
        self.reloadable.iter().any(|key| key.is_of_the_forge() && matches!(&*key.name, "label" | "author"))
    }

    /// Whether a launch in this repository that began before the reload would go on by settings that are taken back.
    pub fn outdates_a_launch(&self, repo: &RepoName) -> bool {
        let applies = |key: &Key| key.is_of_the_worker() && key.repo.as_ref().is_none_or(|own| own == repo);
        self.reloadable.iter().any(applies) || self.changes_the_preparation(repo)
    }

    /// Whether a reload changes how this repository's launches are prepared, which ends its back-off.
    pub fn changes_the_preparation(&self, repo: &RepoName) -> bool {
        self.reloadable.iter().any(|key| match (&key.repo, &*key.name) {
            (Some(own), "path" | "base_branch" | "remote" | "push_remote" | "post_create" | "env" | "place") => {
                own == repo
            }
            (None, "post_create") => !self.with_own_steps.contains(repo),
            (None, "args") => key.section == "slurm",
            (None, "place" | "worktree_root" | "token_env" | "token_file" | "timeout_seconds") => true,
            _ => false,
        })
    }
}
