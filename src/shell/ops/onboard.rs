//! `onboard` and `offboard`: the whole of adding a repository, and of stopping.

use std::env;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde_json::json;

use super::Confirm;
use crate::core::ids::RepoName;
use crate::core::item::lifecycle::State;
use crate::core::safety::blocker::{Check, Fingerprint, changed_files, unchecked};
use crate::core::safety::origin::{origin_matches, repo_of_origin, without_credentials};
use crate::core::text::counted;
use crate::shell::adapters::forge::{ApiError, Cache, Forge};
use crate::shell::adapters::git::{self, Git, Origin};
use crate::shell::adapters::os::console;
use crate::shell::adapters::state::Wake;
use crate::shell::adapters::store::{About, AnomalyKind, RepoRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Context, Error, Result};
use crate::shell::ops::programs;
use crate::shell::worktree::{blockers, ownership};

/// The clone that the user stands in, and the repository that its origin names.
pub fn clone_here() -> Result<(RepoName, PathBuf)> {
    programs::require_on_path("git")?;
    let here = env::current_dir().context("cannot tell the current directory")?;
    let clone = git::enclosing_clone(&here).ok_or_else(|| {
        Error::refused(format!("{} is not in a git clone", here.display())).with_hint("go into one first")
    })?;
    let named = match Git::new(&clone).origin_url()? {
        Origin::Url(url) => repo_of_origin(&url),
        Origin::Missing | Origin::NotAClone => None,
    };
    let named = named.ok_or_else(|| {
        Error::refused(format!("{} has no `origin` that ends in owner/name", clone.display()))
            .with_hint("add one with `git remote add origin URL`")
    })?;
    Ok((named, clone))
}

fn verify_clone(app: &App, names: &[&RepoName], path: &Path) -> Result<PathBuf> {
    let (name, shown) = (names[0], path.display());
    let fix = format!("run `robot-army onboard` inside its clone, or set `path` under [repos.\"{name}\"]");
    let refusal = match app.git(path).origin_url()? {
        Origin::Url(url) if names.iter().any(|name| origin_matches(&url, name)) => {
            return path.canonicalize().context(shown);
        }
        Origin::Url(url) => format!("{shown} is not a clone of {name}: its origin is {}", without_credentials(&url)),
        Origin::Missing => format!("{shown} has no `origin` remote"),
        Origin::NotAClone => format!("there is no clone of {name} at {shown}"),
    };
    Err(Error::refused(refusal).with_hint(fix))
}

/// `names` are all the spellings that the repository goes by, the one that it is onboarded under first.
fn find_clone(app: &App, names: &[&RepoName], here: Option<PathBuf>, earlier: Option<&RepoRow>) -> Result<PathBuf> {
    if let Some(path) = app.config.repo(names[0]).path.or(here) {
        return verify_clone(app, names, &path);
    }
    let under_root = |name: &&RepoName| app.config.paths.repo_root.join(name.name());
    verify_clone(app, names, &under_root(&names[0])).or_else(|refusal| {
        let elsewhere = names.iter().map(under_root).chain(clone_here().ok().map(|(_, here)| here));
        let mut elsewhere = elsewhere.chain(earlier.map(|earlier| earlier.clone.clone()));
        elsewhere.find_map(|path| verify_clone(app, names, &path).ok()).ok_or(refusal)
    })
}

pub fn onboard(app: &App, name: Option<RepoName>, hold: bool, confirm: Confirm) -> Result<String> {
    programs::require_on_path("git")?;
    let (typed, here) = match name {
        Some(name) => (name, None),
        None => clone_here().map(|(name, clone)| (name, Some(clone)))?,
    };
    let repos = app.store.read(|tx| tx.repos())?;
    let (in_force, forge) = (app.in_force()?, app.forge()?);
    let found = forge.repository(&typed, &mut Cache::default()).map_err(|error| match error {
        ApiError::NotFound(_) => Error::refused(format!("{typed}: {error}")),
        _ => error.into(),
    })?;
    // A renamed repository keeps the name that it was onboarded under, or its issues would be found twice.
    let earlier = repos.iter().find(|repo| repo.forge_id == found.id);
    let spelled = if found.full_name == typed { &found.full_name } else { &typed };
    let name = earlier.map_or(spelled, |repo| &repo.name).clone();
    let clone = find_clone(app, &[&name, &typed, &found.full_name], here, earlier)?;
    let base = app.config.repo(&name).base_branch.unwrap_or_else(|| found.default_branch.clone());
    console::progress(format_args!("fetching origin/{base}"));
    let git = app.git(&clone);
    git.fetch(&base)?;
    let head = git.fetched_head(&base)?.ok_or_else(|| Error::failed(format!("origin has no branch {base}")))?;
    let repo = RepoRow {
        current_name: found.full_name,
        fingerprint: git.fingerprint(&head)?,
        ..RepoRow::new(name, found.id, clone, found.default_branch, Timestamp::now())
    };
    let held = hold || earlier.is_some_and(|earlier| earlier.held_since.is_some());
    describe(app, &in_force, &forge, &repo, earlier.map(|earlier| &earlier.fingerprint), held)?;
    confirm(&format!("Onboard {}?", repo.name))?;
    app.store.write(|tx| store(tx, &repo, hold))?;
    if let Err(error) = ownership::follow_clone(app, &repo) {
        console::warn(format_args!("a worktree could not be tied to the clone again: {error}"));
    }
    let next = if app.state.wake(Wake::Poll) { "" } else { "; start the daemon with `robot-army run`" };
    Ok(format!("{} is onboarded{}{next}", repo.name, if held { " and held" } else { "" }))
}

fn describe(
    app: &App,
    in_force: &InForce,
    forge: &Forge,
    repo: &RepoRow,
    approved: Option<&Fingerprint>,
    held: bool,
) -> Result<()> {
    let (name, policy) = (&repo.name, &in_force.policy);
    let listing = forge.labelled_issues(name, &policy.label, &mut Cache::default())?.issues;
    let would_start = app.store.read(|tx| {
        let eligible = listing.iter().filter(|issue| issue.may_start(policy).is_ok());
        let items =
            eligible.map(|issue| tx.item_of(name, issue, in_force.level.rehearses())).collect::<Result<Vec<_>>>()?;
        Ok(items.iter().filter(|item| item.as_ref().is_none_or(|item| item.state == State::Ready)).count())
    })?;
    let changed = approved.map(|approved| changed_files(approved, &repo.fingerprint)).unwrap_or_default();
    let files =
        repo.fingerprint.keys().map(|file| format!("{file}{}", if changed.contains(file) { " (changed)" } else { "" }));
    let settings = match files.collect::<Vec<_>>().join(", ") {
        files if files.is_empty() => "none that run code".to_owned(),
        files => format!("{files}, which run code unasked; onboarding approves them"),
    };
    let once = if held { " once it is released" } else { "" };
    console::say(format_args!(
        "{name}\n  clone     {}\n  base      origin/{}\n  settings  {settings}\n  issues    {} would start{once} (open, by {}, labelled {:?})",
        repo.clone.display(),
        app.base_branch(repo),
        counted(would_start, "issue"),
        policy.author,
        policy.label,
    ));
    match blockers::check(app, &in_force.claude, repo, false) {
        Check::Clear => {}
        Check::Blocked(blocker) => console::warn(format_args!("launches would fail: {blocker}")),
        Check::Unknown(cause) => console::warn(format_args!("its blockers {}", unchecked(&cause))),
    }
    let heartbeat = in_force.daemon.as_ref().and_then(|daemon| daemon.heartbeat.as_ref());
    let differs = policy.repos.get(name) != app.config.policy.repos.get(name);
    if heartbeat.is_some_and(|beat| differs || (app.config.sections().contains(name) && !beat.sections.contains(name)))
    {
        console::warn(format_args!(
            "the running daemon predates [repos.\"{name}\"] as it is now; `robot-army reload` applies it"
        ));
    }
    Ok(())
}

fn store(tx: &Tx, approved: &RepoRow, hold: bool) -> Result<()> {
    let name = &approved.name;
    let mut repo = approved.clone();
    match tx.find_repo(name)? {
        None => tx.add_repo(&repo)?,
        Some(earlier) if earlier.forge_id == repo.forge_id => {
            let RepoRow { held_since, strikes, listed, board, board_problem, board_sought, .. } = earlier;
            repo = RepoRow { held_since, strikes, listed, board, board_problem, board_sought, ..repo };
            repo.strikes.end_wait();
        }
        Some(earlier) if tx.live_items_in(name)?.is_empty() => repo.held_since = earlier.held_since,
        Some(_) => {
            return Err(Error::refused(format!(
                "{name} is now another repository than the one whose items are still open"
            ))
            .with_hint("abandon those first; `robot-army items` lists them"));
        }
    }
    repo.held_since = repo.held_since.or(hold.then_some(tx.now));
    tx.save(&repo)?;
    tx.clear(AnomalyKind::CloneMoved, About::Repo(name))?;
    tx.clear(AnomalyKind::RepoReplaced, About::Repo(name))?;
    let detail = json!({"clone": repo.clone.to_string_lossy(), "fingerprint": repo.fingerprint, "held": repo.held_since.is_some()});
    tx.log("repo.onboard", About::Repo(name), detail)
}

pub fn offboard(app: &App, name: &RepoName) -> Result<String> {
    app.change(|tx| {
        if tx.update_repo(name, |repo| std::mem::replace(&mut repo.onboarded, false))? {
            tx.log("repo.offboard", About::Repo(name), json!({}))?;
        }
        tx.clear(AnomalyKind::CloneMoved, About::Repo(name))
    })?;
    Ok(format!("{name} is offboarded: nothing new is found or started there, and nothing was deleted"))
}
