//! A sandbox's repositories. Each exists three times: on the loopback GitHub, as a bare remote, and as a clone.

use std::path::{Path, PathBuf};
use std::{fs, io};

use jiff::Timestamp;

use super::{Ran, Sandbox};
use crate::core::ids::RepoName;
use crate::shell::adapters::state::StateDir;
use crate::shell::adapters::store::{RepoRow, Source, Store};
use crate::shell::error::{Context, Error, Result};

/// In each clone's own configuration, so that it also holds for a session started from the user's terminal.
const CLONE_SETTINGS: [(&str, &str); 5] = [
    ("user.name", "robot-army sandbox"),
    ("user.email", "sandbox@example.invalid"),
    ("commit.gpgsign", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
];

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let entry = entry?;
        let to = to.join(entry.file_name());
        if entry.file_type()?.is_dir() { copy_tree(&entry.path(), &to) } else { fs::copy(entry.path(), to).map(drop) }
    })
}

fn configure(clone: &Path, settings: &[(&str, &str)]) -> Result<()> {
    let mut config = git2::Config::open(&clone.join(".git/config")).context(clone.display())?;
    settings.iter().try_for_each(|(key, value)| config.set_str(key, value).context(key))
}

impl Sandbox {
    pub fn clone_of(&self, repo: &str) -> PathBuf {
        self.root.join("src").join(repo.rsplit('/').next().unwrap_or(repo))
    }

    pub fn remote_of(&self, repo: &str) -> PathBuf {
        self.root.join(format!("remotes/{repo}.git"))
    }

    /// Where a launch puts it.
    pub fn worktree_of(&self, repo: &str, issue: u32) -> PathBuf {
        self.root.join(format!("worktrees/{repo}/issue-{issue}"))
    }

    /// What git printed, trimmed. It must exit 0.
    pub fn git(&self, directory: &Path, args: &[&str]) -> Result<String> {
        let ran = Ran::of(self.tool("git").current_dir(directory).args(args))?;
        Ok(ran.success().context(format_args!("git {}", args.join(" ")))?.stdout.trim().to_owned())
    }

    /// One commit on `main`, and the label. Gives the clone, which is trusted and not yet onboarded.
    pub fn add_repo(&self, repo: &str) -> Result<PathBuf> {
        self.create(repo).map(|(_, clone)| clone)
    }

    fn create(&self, repo: &str) -> Result<(i64, PathBuf)> {
        let (template, clone, remote) = (self.template()?, self.clone_of(repo), self.remote_of(repo));
        if clone.exists() {
            return Err(Error::failed(format!("{} is taken; give {repo} another name", clone.display())));
        }
        copy_tree(&template.join("clone"), &clone).context(clone.display())?;
        copy_tree(&template.join("remote"), &remote).context(remote.display())?;
        configure(&clone, &[("remote.origin.url", &remote.to_string_lossy())])?;
        self.set_trust(&clone, true)?;
        let id = self.github.add_repo(repo);
        self.github.add_label(repo, Self::LABEL);
        Ok((id, clone))
    }

    /// Every repository is a copy of this one, which is much cheaper than running git.
    fn template(&self) -> Result<PathBuf> {
        let template = self.root.join("template");
        let clone = template.join("clone");
        if !template.exists() {
            fs::create_dir(&template).context(template.display())?;
            self.git(&template, &["init", "--template=", "--initial-branch=main", "--bare", "remote"])?;
            self.git(&template, &["clone", "--template=", "remote", "clone"])?;
            configure(&clone, &CLONE_SETTINGS)?;
            self.git(&clone, &["symbolic-ref", "HEAD", "refs/heads/main"])?;
            self.commit(&clone, "README.md", "A repository in a sandbox.\n")?;
            self.git(&clone, &["push", "--set-upstream", "origin", "main"])?;
        }
        Ok(template)
    }

    /// Runs `onboard --yes`.
    pub fn onboard(&self, repo: &str) -> Result<Ran> {
        self.run(&["onboard", repo, "--yes"])?.success()
    }

    /// Adds repositories and stores them as `onboard` would, with no process or request for any of them.
    pub fn add_onboarded(&self, repos: impl IntoIterator<Item = impl AsRef<str>>) -> Result<()> {
        self.store_onboarded(repos, |repo| self.create(repo))
    }

    /// `create` gives a repository's id and its clone.
    pub fn store_onboarded(
        &self,
        repos: impl IntoIterator<Item = impl AsRef<str>>,
        create: impl Fn(&str) -> Result<(i64, PathBuf)>,
    ) -> Result<()> {
        let rows = repos.into_iter().map(|repo| {
            let (forge_id, clone) = create(repo.as_ref())?;
            let name: RepoName = repo.as_ref().parse().context(repo.as_ref())?;
            Ok(RepoRow::new(name, forge_id, clone, "main".into(), Timestamp::now()))
        });
        let rows = rows.collect::<Result<Vec<_>>>()?;
        let store = Store::open(&StateDir::open(&self.state_dir())?.database(), Source::Cli)?;
        store.write(|tx| rows.iter().try_for_each(|row| tx.add_repo(row).and_then(|()| tx.save(row))))
    }

    /// Opens an issue that is eligible, and gives its number.
    pub fn open_issue(&self, repo: &str, title: &str) -> u32 {
        self.github.open_issue(repo, title, "Please see to this, and add a test.", &[Self::LABEL])
    }

    /// Writes one file and commits it. Gives the commit.
    pub fn commit(&self, directory: &Path, file: &str, text: &str) -> Result<String> {
        let path = directory.join(file);
        path.parent().map(fs::create_dir_all).transpose().and_then(|_| fs::write(&path, text)).context(file)?;
        self.git(directory, &["add", "--force", "--", file])?;
        self.git(directory, &["commit", "--message", &format!("Change {file}")])?;
        self.git(directory, &["rev-parse", "HEAD"])
    }

    /// Someone else pushes a change to `main`; the clone has not fetched it.
    pub fn upstream(&self, repo: &str, change: impl FnOnce(&Path) -> Result<String>) -> Result<String> {
        let clone = tempfile::tempdir_in(self.mark()).context("cannot create a directory")?;
        self.git(clone.path(), &["clone", "--template=", &self.remote_of(repo).to_string_lossy(), "."])?;
        configure(clone.path(), &CLONE_SETTINGS)?;
        let outcome = change(clone.path())?;
        self.git(clone.path(), &["push", "origin", "HEAD"])?;
        Ok(outcome)
    }

    /// Opens a pull request for what an issue's worktree has checked out. Gives its number.
    pub fn open_pull(&self, repo: &str, issue: u32) -> Result<u32> {
        let worktree = self.worktree_of(repo, issue);
        let branch = self.git(&worktree, &["branch", "--show-current"])?;
        Ok(self.github.open_pull(repo, &branch, &self.git(&worktree, &["rev-parse", "HEAD"])?))
    }

    /// The user merges an issue's pushed branch: `main` moves, the pull request is merged and the issue closes.
    pub fn merge(&self, repo: &str, issue: u32, pull: u32) -> Result<()> {
        let branch = self.git(&self.worktree_of(repo, issue), &["branch", "--show-current"])?;
        self.upstream(repo, |clone| self.git(clone, &["merge", "--no-ff", "--no-edit", &format!("origin/{branch}")]))?;
        self.github.merge_pull(repo, pull);
        self.github.close(repo, issue);
        Ok(())
    }
}
