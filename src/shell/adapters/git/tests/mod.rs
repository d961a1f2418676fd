//! Real git, in scratch directories whose names hold spaces and accents.

mod clones;
mod fast_forward;
mod work;
mod worktrees;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use super::{Ensured, Git, GitError, Result};
use crate::core::item::issue::PullRequest;
use crate::core::safety::cleanup::WorkFacts;
use crate::shell::adapters::os::subprocess;

const GUARDED: &[&str] = &[".claude/settings.json", ".claude/settings.local.json", ".mcp.json"];
pub const BRANCH: &str = "robot-army/issue-7-x";

/// Keeps this machine's git configuration out of a test.
pub fn isolate(command: &mut Command) {
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("GIT_")) {
        if !command.get_envs().any(|(set, _)| set == name) {
            command.env_remove(name);
        }
    }
    command.env("HOME", "/nonexistent").env_remove("XDG_CONFIG_HOME").env("GIT_CONFIG_NOSYSTEM", "1");
}

/// An upstream with a working tree of its own, the user's clone of it, and the place for an item's worktree.
pub struct World {
    _scratch: TempDir,
    root: PathBuf,
    pub clone: PathBuf,
    pub tree: PathBuf,
    pub git: Git,
}

impl World {
    pub fn new() -> Self {
        Self::cloned_with("")
    }

    fn cloned_with(options: &str) -> Self {
        let scratch = tempfile::Builder::new().prefix("café au lait").tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let clone = root.join("clone");
        let git = Git::new(&clone);
        let world = Self { _scratch: scratch, tree: root.join("trees/issue-7"), root, clone, git };
        world.sh(&format!(
            "git init -b main upstream; cd upstream; git config uploadpack.allowFilter true
             mkdir src; echo hello > README; echo code > 'src/é b'; echo .env > .gitignore
             git add .; git commit -m one; git commit --allow-empty -m two
             git clone {options} \"file://$ROOT/upstream\" ../clone"
        ));
        world
    }

    pub fn launched(self) -> Self {
        self.git.write_turn().unwrap().add_worktree(&self.tree, BRANCH, &self.start()).unwrap();
        self
    }

    pub fn in_clone(&self, script: &str) -> String {
        self.sh_in(&self.clone, script)
    }

    pub fn in_tree(&self, script: &str) -> String {
        self.sh_in(&self.tree, script)
    }

    fn sh(&self, script: &str) -> String {
        self.sh_in(&self.root, script)
    }

    fn sh_in(&self, dir: &Path, script: &str) -> String {
        let mut shell = Command::new("sh");
        isolate(&mut shell);
        shell.args(["-ec", script]).current_dir(dir).env("ROOT", &self.root).env("BRANCH", BRANCH);
        let settings = "'user.name=Test' 'user.email=test@example.invalid' 'protocol.file.allow=always' 'gc.auto=0' \
                        'maintenance.auto=false'";
        let done = subprocess::run(shell.env("GIT_CONFIG_PARAMETERS", settings), Duration::from_secs(120)).unwrap();
        assert!(done.status.success(), "{script}: {}", done.last_words());
        done.stdout_text().trim().to_owned()
    }

    /// Commits what `script` does upstream, fetches it and returns the commit.
    fn publish(&self, script: &str) -> String {
        self.sh(&format!("cd upstream; {script}; git add -Af; git commit -m more"));
        self.git.fetch("main").unwrap();
        self.start()
    }

    fn start(&self) -> String {
        self.git.fetched_head("main").unwrap().unwrap()
    }

    fn ensure(&self) -> Result<Ensured> {
        self.git.write_turn().unwrap().ensure_worktree(&self.tree, BRANCH, &self.start())
    }

    pub fn work(&self) -> WorkFacts {
        self.work_after(&[])
    }

    /// As a removal sees it.
    fn work_after(&self, merged: &[PullRequest]) -> WorkFacts {
        let proof = self.git.write_turn().unwrap().ask_remotes(Some(&self.tree), BRANCH, "main", merged).unwrap();
        self.git.work_in(Some(&self.tree), BRANCH, &proof).unwrap()
    }

    fn hook(&self, name: &str, body: &str) {
        self.in_clone(&format!(
            "cd .git; mkdir -p hooks; printf '#!/bin/sh\\n%s\\n' '{body}' > hooks/{name}; chmod +x hooks/{name}"
        ));
    }
}

#[track_caller]
fn assert_failed<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    assert!(matches!(&outcome, Err(GitError::Failed(failure)) if failure.to_string().contains(words)), "{outcome:?}");
}

#[track_caller]
fn assert_passing<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    assert!(matches!(&outcome, Err(GitError::Passing(sentence)) if sentence.contains(words)), "{outcome:?}");
}
