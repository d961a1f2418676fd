//! A verb that is given several items. Every name is resolved before anything is done, and an item that is refused
//! does not stop those after it.

use serde::Serialize;

use super::args::Global;
use super::output::complain;
use crate::core::ids::{ItemId, RepoName};
use crate::core::item::lifecycle::State;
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

pub fn each(global: &Global, targets: &[Target], verb: impl Fn(&App, &Target) -> Result<String>) -> Result<()> {
    let app = global.app()?;
    if let [target] = targets {
        return global.done(verb(&app, target));
    }
    verdict(&apply(global, &app, &target::resolve_all(&app, targets)?, verb)?)
}

/// As with `resume --all`, it is no failure that some cannot be queued.
pub fn retry_all(global: &Global) -> Result<()> {
    let app = global.app()?;
    let failed = ops::items_in(&app, State::Failed)?;
    if failed.is_empty() && !global.json {
        return global.done(Ok("no item has failed".to_owned()));
    }
    let mut endings = apply(global, &app, &failed, requeue::retry)?;
    if endings.contains(&None) {
        endings.retain(|&ending| ending != Some(Kind::Refused));
    }
    verdict(&endings)
}

/// Returns the kind of error that each item met, if any.
fn apply(
    global: &Global,
    app: &App,
    items: &[ItemRow],
    verb: impl Fn(&App, &Target) -> Result<String>,
) -> Result<Vec<Option<Kind>>> {
    let (mut endings, mut outcomes) = (Vec::new(), Vec::new());
    for item in items {
        let answer = verb(app, &Target::Id(item.id));
        let ending = answer.as_ref().err().map(|error| error.kind);
        let outcome = ending.map_or("done", |kind| if kind == Kind::Refused { "refused" } else { "failed" });
        endings.push(ending);
        let message = answer.clone().unwrap_or_else(|error| error.to_string());
        outcomes.push(Outcome { id: item.id, repo: item.repo.clone(), issue: item.issue, outcome, message });
        match answer {
            Ok(_) if global.json => {}
            Ok(_) => global.done(answer)?,
            Err(error) => complain(&item.naming(error)),
        }
    }
    if global.json {
        let message: Vec<&str> = outcomes.iter().map(|outcome| outcome.message.as_str()).collect();
        global.show_fields(serde_json::json!({"message": message.join("\n"), "items": outcomes}))?;
    }
    Ok(endings)
}

/// A refusal promises that nothing has changed, so a command that did only a part has failed.
pub fn verdict(endings: &[Option<Kind>]) -> Result<()> {
    let (undone, all) = (endings.iter().flatten().count(), endings.len());
    if undone == 0 {
        Ok(())
    } else if endings.iter().all(|&ending| ending == Some(Kind::Refused)) {
        Err(Error::refused("every item was refused, so nothing was changed"))
    } else {
        Err(Error::failed(format!("that was done for only {} of the {all} items", all - undone)))
    }
}
