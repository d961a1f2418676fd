//! Gathers the facts behind a repository's blockers. Launches, `retry`, `reset`, `show` and `doctor` all ask here.

use std::collections::BTreeMap;

use super::ownership;
use crate::core::agent::AgentKind;
use crate::core::ids::RepoName;
use crate::core::item::lifecycle::Mode;
use crate::core::safety::blocker::{Blocker, Check, Obstacle, changed_files};
use crate::core::safety::origin::{origin_matches, without_credentials};
use crate::core::safety::remotes::Remotes;
use crate::shell::adapters::git::Git;
use crate::shell::adapters::store::{About, AnomalyKind, ItemRow, RepoRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// The first blocker of new work.
pub fn check(app: &App, in_force: &InForce, repo: &RepoRow, fetch: bool) -> Check {
    check_for(app, in_force, in_force.policy.for_repo(&repo.name).agent, repo, fetch)
}

/// A fetch that fails leaves the last one to go by.
fn check_for(app: &App, in_force: &InForce, agent: AgentKind, repo: &RepoRow, fetch: bool) -> Check {
    let git = app.git(repo);
    check_around_fetch(app, in_force, agent, repo, &git, |base| {
        let _ = fetch.then(|| git.fetch(base));
        Ok(())
    })
}

/// The first blocker. `fetch` gets the base branch, and runs just before the check that depends on it.
pub fn check_around_fetch(
    app: &App,
    in_force: &InForce,
    agent: AgentKind,
    repo: &RepoRow,
    git: &Git,
    fetch: impl FnOnce(&str) -> Result<(), String>,
) -> Check {
    match approved_head(app, in_force, agent, repo, git, fetch) {
        Ok(Ok(_)) => Check::Clear,
        Ok(Err(obstacle)) => Check::Blocked(Blocker { repo: repo.name.clone(), obstacle }),
        Err(cause) => Check::Unknown(cause),
    }
}

/// The first blocker of the item's repository, or else of its own worktree.
pub fn check_item(app: &App, in_force: &InForce, mode: Mode, repo: &RepoRow, item: &ItemRow, fetch: bool) -> Check {
    match check_for(app, in_force, item.agent_for(mode, &in_force.policy), repo, fetch) {
        Check::Clear => match ownership::blocker(app, &app.git(repo), repo, item) {
            Ok(blocker) => blocker.map_or(Check::Clear, Check::Blocked),
            Err(error) => Check::Unknown(error.to_string()),
        },
        other => other,
    }
}

/// The commit that passed the checks. A launch uses no other, since the remote's base branch may move at any time.
/// The outer error is why the checks could not be made.
pub fn approved_head(
    app: &App,
    in_force: &InForce,
    agent: AgentKind,
    repo: &RepoRow,
    git: &Git,
    fetch: impl FnOnce(&str) -> Result<(), String>,
) -> Result<Result<String, Obstacle>, String> {
    let clone = repo.clone.display().to_string();
    if !repo.onboarded {
        return Ok(Err(Obstacle::Offboarded));
    }
    if let Some(path) = app.config.repo(&repo.name).path
        && path.canonicalize().unwrap_or_else(|_| path.clone()) != repo.clone
    {
        return Ok(Err(Obstacle::CloneElsewhere { approved: clone, configured: path.display().to_string() }));
    }
    let Some(urls) = git.remote_urls().map_err(|error| error.to_string())? else {
        return Ok(Err(Obstacle::CloneMissing { approved: clone }));
    };
    let Remotes { fetch: remote, push } = git.remotes().clone();
    let url = urls.get(&remote);
    if !url.is_some_and(|url| [&repo.name, &repo.current_name].iter().any(|name| origin_matches(url, name))) {
        let origin = url.map_or_else(|| "not set".into(), |url| without_credentials(url));
        let configured = app.config.repo(&repo.name).remote.is_some();
        return Ok(Err(Obstacle::OtherOrigin { clone, remote, origin, configured }));
    }
    if !urls.contains_key(&push) {
        return Ok(Err(Obstacle::NoPushRemote { clone, remote: push }));
    }
    let (settings, agent) = (app.config.agent(agent, Some(&repo.name)), &in_force.agents[agent]);
    if !app.has_one_agent()
        && let Err(missing) = settings.program()
    {
        return Ok(Err(Obstacle::AgentUnready { problem: missing.to_string() }));
    }
    if let Some(obstacle) = agent.obstacle(&settings, &repo.clone)? {
        return Ok(Err(obstacle));
    }
    let base = app.base_branch(repo);
    fetch(&base)?;
    let head = git.fetched_head(&base).map_err(|error| error.to_string())?;
    let head = head.ok_or_else(|| format!("{remote}/{base} has not been fetched into {clone}"))?;
    let found = git.fingerprint(&head, agent.guarded_files()).map_err(|error| error.to_string())?;
    let mut files = changed_files(&repo.fingerprint, &found);
    files.retain(|file| agent.guarded_files().contains(&file.as_str()));
    Ok(if files.is_empty() { Ok(head) } else { Err(Obstacle::SettingsChanged { remote, base, files }) })
}

/// What stands now in each repository where a launch met a blocker. One that could not be checked is left out.
pub type Rechecked = BTreeMap<RepoName, Option<Blocker>>;

/// Call it outside a transaction: it may run git.
pub fn recheck(app: &App, in_force: &InForce, repos: &[RepoRow]) -> Rechecked {
    let now = |repo: &RepoRow| match check(app, in_force, repo, false) {
        Check::Clear => Some((repo.name.clone(), for_the_daemon_alone(app, in_force, repo))),
        Check::Blocked(blocker) => Some((repo.name.clone(), Some(blocker))),
        Check::Unknown(_) => None,
    };
    repos.iter().filter(|repo| repo.blocker.is_some()).filter_map(now).collect()
}

/// Of a repository that this process finds clear. Whether a second agent is ready depends on the environment, and the
/// daemon's may be another.
pub fn for_the_daemon_alone(app: &App, in_force: &InForce, repo: &RepoRow) -> Option<Blocker> {
    let found = repo.blocker.as_ref().filter(|_| in_force.daemon.is_some() && !app.has_one_agent())?;
    let problem = format!(
        "{found}. Only the daemon still finds that; if it lasts, restart the daemon with this shell's PATH and variables"
    );
    Some(Blocker { repo: repo.name.clone(), obstacle: Obstacle::AgentUnready { problem } })
}

/// Stores what stands, so that the repository's other items wait for it and do not fail on it one by one.
pub fn record(tx: &Tx, repo: &RepoName, blocker: Option<&Blocker>) -> Result<()> {
    if blocker.is_some_and(|blocker| blocker.obstacle.concerns_one_item()) {
        return Ok(());
    }
    tx.update_repo(repo, |repo| repo.blocker = blocker.map(ToString::to_string))?;
    if let Some(moved) = blocker.filter(|blocker| blocker.obstacle.is_a_moved_clone()) {
        return tx.reword(AnomalyKind::CloneMoved, About::Repo(repo), &moved.to_string()).map(drop);
    }
    tx.clear(AnomalyKind::CloneMoved, About::Repo(repo))
}

/// Only an attempt to use the clone raises this; looking never does.
pub fn raise_if_moved(tx: &Tx, blocker: &Blocker) -> Result<()> {
    if !blocker.obstacle.is_a_moved_clone() {
        return Ok(());
    }
    record(tx, &blocker.repo, Some(blocker))?;
    tx.raise(AnomalyKind::CloneMoved, About::Repo(&blocker.repo), &blocker.to_string())
}
