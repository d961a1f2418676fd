//! What a reset of one item would remove, for the question that is asked before it. It reads, and asks no remote.

use std::fmt;

use super::discard::Losses;
use crate::core::ids::ItemId;
use crate::core::safety::cleanup::Work;
use crate::core::text::one_line;
use crate::shell::adapters::store::{ItemRow, RepoRow};
use crate::shell::app::App;
use crate::shell::error::Result;

/// Empty for an item that has never been started.
pub struct Stakes {
    pub lists: Vec<Stake>,
    /// Whether some of it is nowhere else, so that only `--force` would remove it.
    pub has_work: bool,
}

pub struct Stake {
    pub heading: &'static str,
    /// The first few.
    pub entries: Vec<String>,
    pub more: usize,
}

impl Stakes {
    pub fn of(app: &App, id: ItemId) -> Result<Self> {
        let (item, pulls) = app.store.read(|tx| Ok((tx.item(id)?, tx.pull_requests(id)?)))?;
        let repo = app.store.read(|tx| tx.repo(&item.repo))?;
        let mut stakes = Self { lists: Vec::new(), has_work: false };
        stakes.add("The worktree that is removed", item.worktree.iter().map(|path| path.display().to_string()));
        stakes.add("The local branch that is deleted", item.branch.clone());
        // `reset --force` is the way out of a worktree that git cannot read, so that must not stop the question.
        if let Err(error) = stakes.add_contents(app, &repo, &item) {
            stakes.add("What they hold could not be listed", [error.to_string()]);
        }
        let pulls = pulls.iter().map(|pull| format!("#{} ({}) {}", pull.number, pull.state.name(), pull.url));
        stakes.add("Pull requests that stay as they are, and stop counting", pulls);
        Ok(stakes)
    }

    fn add_contents(&mut self, app: &App, repo: &RepoRow, item: &ItemRow) -> Result<()> {
        let (git, losses) = (app.git(repo), Losses::offline(app, repo, item)?);
        let (mut files, mut other_work) = (Vec::new(), Vec::new());
        for work in losses.all() {
            match work {
                Work::Uncommitted(paths) => files.clone_from(paths),
                other => other_work.push(other.to_string()),
            }
        }
        self.has_work = losses.all().next().is_some();
        let mut ignored = item.worktree.as_ref().map_or(Ok(Vec::new()), |worktree| git.ignored_in(worktree))?;
        ignored.retain(|path| !files.contains(path));
        self.add("Uncommitted files", files);
        if let Some(branch) = &item.branch {
            self.add("Commits on the branch", git.commits_on(branch, &app.base_branch(repo))?);
        }
        self.add("Work that is nowhere else", other_work);
        self.add("Ignored files that go with it", ignored);
        Ok(())
    }

    fn add(&mut self, heading: &'static str, entries: impl IntoIterator<Item = String>) {
        const LISTED: usize = 20;
        let mut rest = entries.into_iter();
        let entries: Vec<String> = rest.by_ref().take(LISTED).map(|entry| one_line(&entry)).collect();
        if !entries.is_empty() {
            self.lists.push(Stake { heading, entries, more: rest.count() });
        }
    }
}

/// Whole lines.
impl fmt::Display for Stakes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Stake { heading, entries, more } in &self.lists {
            writeln!(f, "{heading}:")?;
            let more = (*more > 0).then(|| format!("and {more} more"));
            entries.iter().chain(&more).try_for_each(|entry| writeln!(f, "  {entry}"))?;
        }
        Ok(())
    }
}
