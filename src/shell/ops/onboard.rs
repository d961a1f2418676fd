//! `onboard` and `offboard`: the whole of adding a repository, and of stopping.

use std::collections::BTreeSet;
use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::json;

use super::Confirm;
use crate::core::ids::RepoName;
use crate::core::item::lifecycle::State;
use crate::core::safety::blocker::{Check, Fingerprint, changed_files, unchecked};
use crate::core::safety::remotes::Remotes;
use crate::core::text::counted;
use crate::shell::adapters::forge::{ApiError, Cache, Forge};
use crate::shell::adapters::os::console;
use crate::shell::adapters::state::Wake;
use crate::shell::adapters::store::{About, AnomalyKind, RepoRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};
use crate::shell::ops::wanted::Wanted;
use crate::shell::ops::{clones, programs};
use crate::shell::session::reconcile;
use crate::shell::tracker::identity;
use crate::shell::worktree::{blockers, ownership};

pub fn onboard(app: &App, wanted: Option<Wanted>, hold: bool, confirm: Confirm) -> Result<String> {
    match wanted.unwrap_or(Wanted::At(".".into())) {
        Wanted::Named(name) => approve(app, name, None, hold, confirm),
        Wanted::At(directory) => {
            let clones::Pointed { path, repo, others } = clones::at(&directory)?;
            let repos = app.store.read(|tx| tx.repos())?;
            // The clone of a fork may be onboarded already, for the issues of its parent.
            let is_onboarded = |name: &RepoName| repos.iter().any(|repo| repo.clone == path && repo.name == *name);
            let name = [&repo].into_iter().chain(&others).find(|name| is_onboarded(name)).unwrap_or(&repo).clone();
            approve(app, name, Some(path), hold, confirm)
        }
    }
}

/// With the clone at `here`, unless the configuration names another.
pub(super) fn approve(
    app: &App,
    typed: RepoName,
    here: Option<PathBuf>,
    hold: bool,
    confirm: Confirm,
) -> Result<String> {
    programs::require_on_path("git")?;
    reconcile::settle_withdrawn_jobs(app)?;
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
    let (clone, remotes) = clones::find(app, &[&name, &typed, &found.full_name], here, earlier)?;
    let mut repo = RepoRow {
        current_name: found.full_name,
        remotes,
        ..RepoRow::new(name, found.id, clone, found.default_branch, Timestamp::now())
    };
    let (git, base) = (app.git(&repo), app.base_branch(&repo));
    let remote = &git.remotes().fetch;
    console::progress(format_args!("fetching {remote}/{base}"));
    git.fetch(&base)?;
    let head = git.fetched_head(&base)?.ok_or_else(|| Error::failed(format!("{remote} has no branch {base}")))?;
    // An item's conversation may be that of an agent which the repository had before.
    let begun =
        app.store.read(|tx| tx.live_items_in(&repo.name))?.into_iter().filter(|item| item.conversation.is_some());
    let configured = [&app.config.policy, &in_force.policy].map(|policy| policy.for_repo(&repo.name).agent);
    for agent in begun.map(|item| item.agent).chain(configured).collect::<BTreeSet<_>>() {
        repo.fingerprint.extend(git.fingerprint(&head, in_force.agents[agent].guarded_files())?);
    }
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
    let git = app.git(repo);
    let (Remotes { fetch, push }, fork) = (git.remotes(), identity::fork_of(forge, &git));
    let branches = match &fork {
        Ok(Some(fork)) => format!("\n  branches  go to {push}, the fork {}", fork.full_name),
        _ => String::new(),
    };
    let once = if held { " once it is released" } else { "" };
    console::say(format_args!(
        "{name}\n  clone     {}\n  base      {fetch}/{}{branches}\n  settings  {settings}\n  issues    {} would start{once} (open, by {}, labelled {:?})",
        repo.clone.display(),
        app.base_branch(repo),
        counted(would_start, "issue"),
        policy.author,
        policy.label,
    ));
    if let Err(error) = fork {
        console::warn(format_args!("its pull requests would not be found: {error}"));
    }
    match blockers::check(app, in_force, repo, false) {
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
    reconcile::withdraw_jobs(app)?;
    Ok(format!("{name} is offboarded: nothing new is found or started there, and nothing was deleted"))
}
