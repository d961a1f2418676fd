//! `prompt`: what a session for an issue would be told. It creates nothing.

use crate::core::ids::IssueRef;
use crate::core::item::naming;
use crate::core::item::prompt::Brief;
use crate::shell::adapters::forge::ApiError;
use crate::shell::adapters::os::console;
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::target::Target;
use crate::shell::session::launch::{comments_on, first_prompt};
use crate::shell::tracker::identity;

pub fn prompt(app: &App, target: &Target) -> Result<String> {
    let IssueRef { repo: ref name, number } = app.store.read(|tx| target.issue(tx))?;
    let (in_force, repo) = (app.in_force()?, app.store.read(|tx| tx.repo(name))?);
    let named = IssueRef { repo: repo.name.clone(), number };
    let forge = app.forge()?;
    let repo = identity::refresh_repo(&app.store, &forge, repo)?;
    let (issue, body) = forge.issue_with_body(name, number).map_err(|error| match error {
        ApiError::NotFound(_) | ApiError::Gone(_) => Error::refused(format!("{named}: {error}")),
        _ => error.into(),
    })?;
    if let Err(why) = issue.may_start(&in_force.policy) {
        console::warn(format_args!("it would not start: {why}"));
    }
    let item = app.store.read(|tx| tx.item_of(name, &issue, false))?;
    let generation = item.as_ref().map_or(1, |item| item.generation);
    let branch = item
        .as_ref()
        .and_then(|item| item.branch.clone())
        .unwrap_or_else(|| naming::branch(number, &issue.title, generation, false));
    let (git, base) = (app.git(&repo), app.base_branch(&repo));
    if let Err(error) = git.fetch(&base) {
        console::warn(format_args!("the house rules are as last fetched: {error}"));
    }
    let how_to_open = app.config.forge.how_to_open_a_pull_request(&repo.current_name);
    let fork = git.fork()?;
    let brief = Brief {
        push_to: &git.remotes().push,
        fork: fork.as_ref(),
        forge: forge.kind(),
        how_to_open: how_to_open.as_deref(),
        issue: &named,
        title: &issue.title,
        body: &body,
        branch: &branch,
        base: &base,
        repo: &repo.current_name,
        may_push: in_force.level.may_push(),
    };
    let head = git.fetched_head(&base)?;
    let remarks = comments_on(&forge, &repo.current_name, &issue)?;
    Ok(first_prompt(&git, head.as_deref(), &brief, &remarks, &in_force.policy, item.as_ref()).map_err(Error::failed)?.0)
}
