//! `init`: from a clone to a configuration and an onboarded repository.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::onboard::approve;
use super::{Confirm, clones};
use crate::core::agent::AgentKind;
use crate::core::forge::Limits;
use crate::core::ids::RepoName;
use crate::core::text::counted;
use crate::shell::adapters::agent::Agents;
use crate::shell::adapters::agent::processes::{self, Found};
use crate::shell::adapters::config::{self, Config, ForgeSettings};
use crate::shell::adapters::forge::Cache;
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::Source;
use crate::shell::app::App;
use crate::shell::error::{Context, Error, Result};

pub fn init(file: &Path, api_base: Option<&str>, worker: Option<PathBuf>, confirm: Confirm) -> Result<()> {
    let clones::Pointed { path, repo, others } = clones::at(Path::new("."))?;
    if file.exists() {
        let unused =
            if api_base.is_some() || worker.is_some() { "; set `api_base` and `binary` there yourself" } else { "" };
        console::say(format_args!("{} exists, and is left as it is{unused}", file.display()));
    } else {
        write_configuration(file, &repo, api_base, worker)?;
    }
    let app = App::open(Arc::new(Config::load(file)?), Source::Cli)?;
    let has_the_issues =
        |parent: &RepoName| confirm(&format!("Are the issues in {parent}, and not in its fork {repo}?")).is_ok();
    let repo = parent_among(&app, &repo, others).filter(has_the_issues).unwrap_or(repo);
    console::say(approve(&app, repo.clone(), Some(path), false, confirm)?);
    if let Err(error) = offer_label(&app, &repo, confirm) {
        console::warn(format_args!("the label was not created: {error}"));
    }
    Ok(())
}

/// The forge is asked, since another remote may as well be a colleague's fork. If it cannot say, onboarding says why.
fn parent_among(app: &App, repo: &RepoName, others: Vec<RepoName>) -> Option<RepoName> {
    let parent = app.forge().ok()?.repository(repo, &mut Cache::default()).ok()?.parent?.full_name;
    if !others.contains(&parent) {
        console::say(format_args!(
            "{repo} is a fork. If your issues are in {parent}, add that with `git remote add upstream URL`, \
             and run `robot-army onboard {parent}`"
        ));
    }
    others.into_iter().find(|other| *other == parent)
}

/// If it cannot be told whether the label exists, the `doctor` that follows says why.
fn offer_label(app: &App, repo: &RepoName, confirm: Confirm) -> Result<()> {
    let (forge, label) = (app.forge()?, &app.config.policy.label);
    if matches!(forge.has_label(repo, label), Ok(false))
        && confirm(&format!("{repo} has no label {label:?}. Create it?")).is_ok()
    {
        forge.create_label(repo, label)?;
        console::say(format_args!("created the label {label:?}; put it on an issue of yours to start it"));
    }
    Ok(())
}

fn write_configuration(file: &Path, repo: &RepoName, api_base: Option<&str>, worker: Option<PathBuf>) -> Result<()> {
    let settings = api_base.map(ForgeSettings::at).transpose()?.unwrap_or_default();
    let viewer = settings.connect(Limits::default()).and_then(|forge| Ok(forge.viewer()?));
    let viewer = viewer.map_err(|error| settings.suspecting_the_address(error))?;
    let login = viewer.map(|viewer| viewer.login).unwrap_or_else(|| {
        // An organisation opens no issues, so a wrong guess starts nothing.
        console::warn(format_args!(
            "the token belongs to no user, as an app's does, so the repository's owner is taken for the author; \
             if {} does not open your issues, set `author` in {}",
            repo.owner(),
            file.display()
        ));
        repo.owner().to_owned()
    });
    // A bare name is looked up on PATH; any other path would be taken as relative to the file.
    let absolute =
        |worker: PathBuf| if worker.components().count() > 1 { std::path::absolute(worker) } else { Ok(worker) };
    let worker = worker.map(absolute).transpose().context("--worker")?;
    // The agent that is named, or else the first that is installed.
    let is_meant = |kind: &AgentKind| {
        worker.as_ref().map_or_else(|| which::which(kind.key()).is_ok(), |worker| worker.ends_with(kind.key()))
    };
    let kind = AgentKind::ALL.into_iter().find(is_meant).unwrap_or_default();
    let found = processes::live_sessions(
        kind,
        &Agents::from_environment()?[kind],
        worker.as_deref().unwrap_or(kind.key().as_ref()),
    );
    let (Found::InRegistry(live) | Found::ByName(live, _)) = found.map_err(Error::failed)?;
    let running = live.len();
    let cap = u32::try_from(running + 2).unwrap_or(u32::MAX);
    let write = || {
        let directory = file.parent().filter(|directory| !directory.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut new = tempfile::NamedTempFile::new_in(directory)?;
        new.write_all(config::starter(&login, cap, &settings, kind, worker.as_deref()).as_bytes())?;
        std::io::Result::Ok(new.persist_noclobber(file)?)
    };
    write().context(format_args!("cannot write {}", file.display()))?;
    console::say(format_args!(
        "wrote {}: issues by {login}, and a cap of {cap} ({} running now, plus two)",
        file.display(),
        counted(running, "session")
    ));
    Ok(())
}
