//! `doctor`: checks all that a launch depends on, and gives a fix for each failure. It changes nothing.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::programs;
use crate::core::agent::AgentKind;
use crate::core::board::{Ungoverned, dispatch_column};
use crate::core::checkup::CheckStatus::{self, Fail, Warn};
use crate::core::checkup::Checkup;
use crate::core::item::lifecycle::State;
use crate::core::reason::Setback;
use crate::core::safety::blocker::{Check, unchecked};
use crate::core::text::counted;
use crate::shell::adapters::agent::processes::{self, Found};
use crate::shell::adapters::config::{Config, Step};
use crate::shell::adapters::forge::{
    ApiError, BoardOutcome, BoardRequest, Cache, Forge, Repository, TokenKind, Viewer,
};
use crate::shell::adapters::git;
use crate::shell::adapters::host::slurm;
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::{RepoRow, Source};
use crate::shell::app::{App, InForce};
use crate::shell::ops::age::span;
use crate::shell::tracker::boards::board_request;
use crate::shell::tracker::identity::{fork_of, verify_repo};
use crate::shell::tracker::sections;
use crate::shell::worktree::blockers;

/// Past this, or ten polls if that is longer, the order of a repository with queued work is called old.
const OLD_BOARD: SignedDuration = SignedDuration::from_mins(15);

pub fn doctor(file: &Path) -> Checkup {
    let mut checkup = Checkup::default();
    examine(&mut checkup, file);
    checkup
}

/// Stops at a failure that the remaining checks would only repeat.
fn examine(checkup: &mut Checkup, file: &Path) -> Option<()> {
    let config = checkup.require("configuration", Config::load(file))?;
    checkup.ok("configuration", config.file.display());
    checkup.check("git", programs::require_on_path("git").and_then(|()| Ok(git::version()?)));
    checkup.check("tmux", programs::require_on_path("tmux").and_then(|()| Host::version()));
    let app = checkup.require("state directory", App::look(Arc::new(config), Source::Cli))?;
    checkup.check("state directory", app.store.check_integrity().map(|()| app.state.path().display()));
    if let Ok(running) = Config::current(file)
        && ![&app.config.paths.state_dir, app.state.path()].contains(&&*running.paths.state_dir)
    {
        let kept = running.paths.state_dir.display();
        let detail = format!("the daemon keeps {kept} until it is restarted, and these checks are of the new one");
        checkup.note("state directory", Warn, detail);
    }
    let in_force = checkup.require("registry", app.in_force())?;
    let mut repos = checkup.require("repositories", app.store.read(|tx| tx.repos()))?;
    app.config.policy.agents().into_iter().for_each(|kind| agent(checkup, &app, &in_force, kind, &repos));
    if app.config.uses_a_cluster() {
        checkup.check(
            "slurm",
            slurm::try_out(&app.config.slurm_args).map(|()| "`srun --test-only` accepts `[slurm] args`"),
        );
    }
    forge_support(checkup, &app, &repos);
    let forge = app.forge();
    let viewer = forge.clone().and_then(|forge| Ok(forge.viewer()?));
    // First, so that the other checks go by today's names and default branches.
    let mut described = BTreeMap::new();
    if let (Ok(forge), Ok(_)) = (&forge, &viewer) {
        for repo in repos.iter_mut().filter(|repo| repo.onboarded) {
            let found = verify_repo(forge, repo, &mut Cache::default());
            if let Ok(found) = &found {
                (repo.current_name, repo.base_branch) = (found.full_name.clone(), found.default_branch.clone());
            }
            described.insert(repo.name.clone(), found);
        }
    }
    sections::unmatched(&app.config, &repos).into_iter().for_each(|why| checkup.note("configuration", Warn, why));
    repos.retain(|repo| repo.onboarded);
    if repos.is_empty() {
        checkup.note("repositories", Warn, "none is onboarded; run `robot-army onboard` in a clone");
    }
    for repo in &repos {
        blockers(checkup, &app, &in_force, repo);
    }
    let forge = checkup.require("token", forge)?;
    match checkup.require("token", viewer)? {
        Some(viewer) => token(checkup, &app, &viewer, &repos),
        None => checkup.ok("token", "it belongs to no user, as an app's does, so `author` cannot be compared with it"),
    }
    repos.retain(|repo| {
        let found = checkup.require(&repo.name, described[&repo.name].as_ref());
        found.inspect(|found| on_forge(checkup, &app, &forge, repo, found)).is_some()
    });
    repos.iter().for_each(|repo| fork(checkup, &app, &forge, repo));
    repos.retain(|repo| app.config.policy.for_repo(&repo.name).project_ordering);
    let requests: Vec<_> = repos.iter().map(|repo| board_request(repo, &app.config.policy, false)).collect();
    for ((repo, request), outcome) in repos.iter().zip(&requests).zip(forge.boards(&requests)) {
        board(checkup, &app, &forge, repo, request, outcome);
    }
    Some(())
}

fn agent(checkup: &mut Checkup, app: &App, in_force: &InForce, kind: AgentKind, repos: &[RepoRow]) {
    let (agent, own) = (&in_force.agents[kind], app.config.agent(kind, None));
    checkup.check("worker", own.program().map(|program| program.display().to_string()));
    let (registry, cap) =
        (agent.registry().map(|folder| folder.display().to_string()), in_force.policy.max_concurrent_sessions);
    match processes::live_sessions(kind, agent, &own.binary) {
        Ok(Found::InRegistry(live)) => {
            let place = registry.map_or(format!("of {kind}"), |registry| format!("in {registry}"));
            checkup.ok("registry", format!("{} {place}; the cap is {cap}", counted(live.len(), "live session")));
        }
        Ok(Found::ByName(_, error)) => {
            let detail = format!(
                "{}: {error}; the count is degraded until {kind} has been run once",
                registry.unwrap_or_default()
            );
            checkup.note("registry", Warn, detail);
        }
        Err(cause) => checkup.note("registry", Fail, cause),
    }
    let using = repos.iter().filter(|repo| repo.onboarded && app.config.policy.for_repo(&repo.name).agent == kind);
    let mut settings: Vec<_> = using.map(|repo| app.config.agent(kind, Some(&repo.name))).collect();
    settings.extend(settings.is_empty().then_some(own));
    agent.examine(checkup, &settings);
    // A login that has expired still passes for one there.
    if let Ok(Some(since)) = app.store.read(|tx| Ok(tx.meta()?.accounts[kind].sign_in.lost_since())) {
        checkup.checks.retain(|check| check.name != "sign-in" || check.status != CheckStatus::Ok);
        checkup.note("sign-in", Fail, Setback::SignedOut { agent: kind, since });
    }
}

/// Whether a session could open its pull request, and what else the forge cannot do.
fn forge_support(checkup: &mut Checkup, app: &App, repos: &[RepoRow]) {
    let (forge, policy) = (&app.config.forge, &app.config.policy);
    let onboarded = || repos.iter().filter(|repo| repo.onboarded).map(|repo| &repo.name);
    let envs: Vec<_> = onboarded().map(|repo| app.config.repo(repo).env).collect();
    match forge.check_pull_request_tool(&envs) {
        (tool, Ok(why)) => checkup.ok(tool, format!("{why}, so sessions can open pull requests")),
        (tool, Err(fault)) => checkup.note(tool, Warn, format!("a session could not open a pull request: {fault}")),
    }
    forge.shortcomings().into_iter().for_each(|shortcomings| checkup.ok(forge.kind, shortcomings));
    for repo in onboarded().filter(|_| !forge.kind.has_boards()) {
        let own = policy.for_repo(repo);
        if own.project.is_some() || own.project_column.is_some() {
            let detail = format!(
                "`project` and `project_column` have no effect on {}; remove them from [repos.\"{repo}\"]",
                forge.kind
            );
            checkup.note("configuration", Warn, detail);
        }
    }
}

fn fork(checkup: &mut Checkup, app: &App, forge: &Forge, repo: &RepoRow) {
    let (name, git) = (format!("{} fork", repo.name), app.git(repo));
    match fork_of(forge, &git) {
        Ok(Some(fork)) => {
            checkup.ok(&name, format!("branches go to {}, the fork {}", git.remotes().push, fork.full_name))
        }
        Ok(None) => {}
        Err(error) => checkup.note(name, Fail, error),
    }
}

fn blockers(checkup: &mut Checkup, app: &App, in_force: &InForce, repo: &RepoRow) {
    let name = format!("{} clone", repo.name);
    console::progress(format_args!("checking {}", repo.name));
    let (git, base) = (app.git(repo), app.base_branch(repo));
    let remote = &git.remotes().fetch;
    let fetch = |base: &str| git.fetch(base).map_err(|error| error.to_string());
    let agent = app.config.policy.for_repo(&repo.name).agent;
    match blockers::check_around_fetch(app, in_force, agent, repo, &git, fetch) {
        Check::Clear if let Some(blocker) = blockers::for_the_daemon_alone(app, in_force, repo) => {
            checkup.note(&name, Warn, blocker)
        }
        Check::Clear => {
            checkup.ok(&name, format!("{} is trusted, and {remote}/{base} is as approved", repo.clone.display()))
        }
        Check::Blocked(blocker) => return checkup.note(name, Fail, blocker),
        Check::Unknown(cause) => return checkup.note(name, Fail, unchecked(&cause)),
    }
    let Ok(Some(head)) = git.fetched_head(&base) else { return };
    in_force.agents[agent].examine_files(checkup, &name, &|file| git.file_at(&head, file).ok().flatten());
    if git.file_at(&head, ".gitmodules").is_ok_and(|file| file.is_some_and(|file| !file.is_empty())) {
        let detail = "it has submodules, which are empty in a new worktree; if sessions need them, \
                      add the `post_create` step { run = \"git submodule update --init --recursive\" }";
        let fills = |step: &Step| matches!(step, Step::Run { command, .. } if command.contains("submodule"));
        if !app.config.repo(&repo.name).post_create.iter().any(fills) {
            checkup.note(&name, Warn, detail);
        }
    }
}

fn token(checkup: &mut Checkup, app: &App, viewer: &Viewer, repos: &[RepoRow]) {
    let (login, policy) = (&viewer.login, &app.config.policy);
    let kind = match viewer.token_kind {
        TokenKind::Classic => "a classic token",
        TokenKind::FineGrained => "a fine-grained token",
        TokenKind::Other => "a token",
    };
    let scopes =
        viewer.scopes.as_ref().map(|scopes| format!(", with the scopes {}", scopes.join(", "))).unwrap_or_default();
    checkup.ok("token", format!("{kind} of {login}{scopes}"));
    if !login.eq_ignore_ascii_case(&policy.author) {
        checkup.note(
            "author",
            Warn,
            format!("only issues by {} start, and the token is {login}'s; check `author`", policy.author),
        );
    }
    if !repos.iter().any(|repo| policy.for_repo(&repo.name).project_ordering) {
        return;
    }
    let reads_projects =
        |scopes: &Vec<String>| scopes.iter().any(|scope| scope == "read:project" || scope == "project");
    if viewer.scopes.as_ref().is_some_and(|scopes| !reads_projects(scopes)) {
        checkup.note("token", Warn, "boards need the scope read:project; run `gh auth refresh -s read:project`, or set `project_ordering = false`");
    } else if matches!(viewer.token_kind, TokenKind::FineGrained) {
        checkup.note(
            "token",
            Warn,
            "a fine-grained token cannot read a user's own projects; for those, use a classic one with read:project",
        );
    }
}

fn on_forge(checkup: &mut Checkup, app: &App, forge: &Forge, repo: &RepoRow, found: &Repository) {
    let (name, label) = (&repo.name, &app.config.policy.label);
    if !found.has_issues || found.archived {
        checkup.note(
            name,
            Warn,
            format!("it is archived, or has issues turned off; change that on {}, or offboard it", forge.kind()),
        );
    }
    let check = format!("{name} label");
    match checkup.require(&check, forge.has_label(name, label)) {
        Some(true) => checkup.ok(check, format!("{label:?} exists")),
        Some(false) => checkup.note(
            check,
            Warn,
            format!("there is no label {label:?} yet; create it on {}, then put it on an issue", forge.kind()),
        ),
        None => {}
    }
    let check = format!("{name} pull requests");
    match forge.probe_pull_requests(name) {
        Ok(()) => checkup.ok(check, "the token can read them"),
        Err(ApiError::NotFound(_)) => checkup.note(
            check,
            Warn,
            "pull requests are turned off, or hidden from the token; turn them on, or let the token read them",
        ),
        Err(error) => checkup.note(check, Fail, format!("the token cannot read pull requests: {error}")),
    }
    if app.config.policy.for_repo(name).respect_dependencies && repo.lacks_dependencies {
        let detail = format!("{}, or turn `respect_dependencies` off", app.config.forge.without_dependencies());
        checkup.note(format!("{name} dependencies"), Warn, detail);
    }
}

fn board(
    checkup: &mut Checkup,
    app: &App,
    forge: &Forge,
    repo: &RepoRow,
    request: &BoardRequest,
    outcome: BoardOutcome,
) {
    let (name, policy) = (format!("{} board", repo.name), app.config.policy.for_repo(&repo.name));
    // A board is optional until the configuration asks for one.
    let severity = if policy.project.is_some() || policy.project_column.is_some() { Fail } else { Warn };
    let last_read = repo.board_under(&app.config.policy).and_then(|board| board.read_at);
    let age = last_read
        .map(|time| format!("; last read {} ago", span(Timestamp::now().duration_since(time).as_secs())))
        .unwrap_or_default();
    let read = match outcome {
        BoardOutcome::Read(read) => read,
        BoardOutcome::Ungoverned(why @ Ungoverned::Unlinked) => return checkup.ok(name, why),
        BoardOutcome::Ungoverned(why) => return checkup.note(name, severity, why),
        BoardOutcome::Failed(error) => return checkup.note(name, severity, format!("{error}{age}")),
    };
    let column = match dispatch_column(&read.columns, policy.project_column) {
        Ok(column) => column,
        Err(unclear) => return checkup.note(name, severity, format!("{}: {unclear}", read.url)),
    };
    let patience = OLD_BOARD.unsigned_abs().max(app.config.daemon.poll * 10);
    let queued = app.store.read(|tx| tx.live_items_in(&repo.name));
    let queued = queued.is_ok_and(|items| items.iter().any(|item| item.state == State::Ready));
    let old = queued && last_read.is_some_and(|time| Timestamp::now().duration_since(time).unsigned_abs() > patience);
    let (status, fix) = if old { (Warn, "; is the daemon running?") } else { (CheckStatus::Ok, "") };
    checkup.note(&name, status, format!("column {column:?} of {}{age}{fix}", read.url));
    match forge.sorted_views(request, column) {
        Ok(views) => views.into_iter().for_each(|sorted| {
            let (view, field) = (sorted.view, sorted.field);
            let detail = format!("the view {view:?} is sorted by {field:?}, so it shows another order than the manual one that is followed; remove its sort");
            checkup.note(&name, Warn, detail);
        }),
        Err(error) => checkup.note(name, Warn, format!("its views could not be checked: {error}")),
    }
}
