//! A verb that is given several items. Every name is resolved before anything is done, and an item that is refused
//! does not stop those after it.

use serde::Serialize;

use super::args::Global;
use super::output::complain;
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::lifecycle::State;
use crate::core::text::counted;
use crate::shell::adapters::store::ItemRow;
use crate::shell::app::App;
use crate::shell::error::{Error, Kind, Result};
use crate::shell::ops::target::{self, Target};
use crate::shell::ops::{self, requeue};

#[derive(Serialize)]
struct Outcome {
    id: ItemId,
    repo: RepoName,
    issue: u32,
    /// `done`, `refused` or `failed`.
    outcome: &'static str,
    message: String,
}

/// How many items ended in each way.
#[derive(Default)]
struct Tally {
    done: usize,
    refused: usize,
    failed: usize,
}

pub fn each(global: &Global, targets: &[Target], verb: impl Fn(&App, &Target) -> Result<String>) -> Result<()> {
    let app = global.app()?;
    if let [target] = targets {
        return global.done(verb(&app, target));
    }
    apply(global, &app, &target::resolve_all(&app, targets)?, verb)?.verdict()
}

/// As with `resume --all`, it is no failure that some cannot be queued.
pub fn retry_all(global: &Global) -> Result<()> {
    let app = global.app()?;
    let failed = ops::items_in(&app, State::Failed)?;
    if failed.is_empty() && !global.json {
        return global.done(Ok("no item has failed".to_owned()));
    }
    match apply(global, &app, &failed, requeue::retry)? {
        Tally { done: 1.., failed: 0, .. } => Ok(()),
        tally => tally.verdict(),
    }
}

fn apply(
    global: &Global,
    app: &App,
    items: &[ItemRow],
    verb: impl Fn(&App, &Target) -> Result<String>,
) -> Result<Tally> {
    let (mut tally, mut outcomes) = (Tally::default(), Vec::new());
    for item in items {
        let answer = verb(app, &Target::Id(item.id));
        let (outcome, count) = match &answer {
            Ok(_) => ("done", &mut tally.done),
            Err(error) if error.kind == Kind::Refused => ("refused", &mut tally.refused),
            Err(_) => ("failed", &mut tally.failed),
        };
        *count += 1;
        let message = answer.clone().unwrap_or_else(|error| error.to_string());
        outcomes.push(Outcome { id: item.id, repo: item.repo.clone(), issue: item.issue, outcome, message });
        match answer {
            Ok(_) if global.json => {}
            Ok(_) => global.done(answer)?,
            Err(error) => complain(&error.about(item.mention())),
        }
    }
    if global.json {
        let message: Vec<&str> = outcomes.iter().map(|outcome| outcome.message.as_str()).collect();
        global.show_fields(serde_json::json!({"message": message.join("\n"), "items": outcomes}))?;
    }
    Ok(tally)
}

impl Tally {
    /// A refusal promises that nothing has changed, so a command that did only a part has failed.
    fn verdict(self) -> Result<()> {
        let Self { done, refused, failed } = self;
        let all = counted(done + refused + failed, "item");
        match (done, refused, failed) {
            (_, 0, 0) => Ok(()),
            (0, _, 0) => Err(Error::refused(format!("{all} refused, so nothing was changed"))),
            _ => Err(Error::failed(format!("of {all}, {done} done, {refused} refused and {failed} failed"))),
        }
    }
}
