//! `/item/ID`, and the question that a browser is asked before a verb that is hard to take back.

use askama::Template;
use http::StatusCode;

use super::{Frame, Problem, Visit};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Verb;
use crate::shell::app::InForce;
use crate::shell::ops::target::Target;
use crate::shell::report::{ItemView, Show, Stored, Why};
use crate::shell::web::reply::{self, Reply};

#[derive(Template)]
#[template(path = "item.html", config = "src/shell/web/askama.toml")]
struct ItemPage<'a> {
    frame: &'a Frame,
    item: &'a ItemView,
    show: &'a Show,
    why: &'a Why,
    issue_url: Option<String>,
}

#[derive(Template)]
#[template(path = "confirm.html", config = "src/shell/web/askama.toml")]
struct ConfirmPage<'a> {
    frame: &'a Frame,
    item: &'a ItemView,
    verb: Verb,
}

impl ItemPage<'_> {
    fn open_gates(&self) -> Vec<&'static str> {
        self.why.gates.iter().filter(|gate| !gate.applies).map(|gate| gate.reason).collect()
    }
}

fn gather(visit: &Visit, id: ItemId) -> Result<(Frame, InForce, Stored, Why), Problem> {
    let gathered = Frame::with(visit, |tx, in_force, seen| {
        let item = Stored::read(tx, &in_force, &seen.machine, id)?;
        Ok((Why::of(tx, &in_force, seen, Some(&Target::Id(id)))?, item, in_force))
    });
    gathered.map(|(frame, (why, item, in_force))| (frame, in_force, item, why)).map_err(Problem::missing)
}

pub fn page(visit: &Visit, id: ItemId) -> Result<Reply, Problem> {
    let (frame, in_force, item, why) = gather(visit, id)?;
    let show = item.checked(visit.app, &in_force)?;
    let issue_url = issue_url(visit.app.config.forge.api_base.as_str(), &show.item);
    Ok(reply::html(StatusCode::OK, &ItemPage { frame: &frame, item: &show.item, show: &show, why: &why, issue_url }))
}

/// None if the verb needs no asking.
pub fn confirmation(visit: &Visit, id: ItemId, verb: Verb, back: &str) -> Result<Option<Reply>, Problem> {
    if !is_grave(&verb) {
        return Ok(None);
    }
    let (frame, _, item, _) = gather(visit, id)?;
    let frame = &Frame { here: back.to_owned(), ..frame };
    Ok(Some(reply::html(StatusCode::OK, &ConfirmPage { frame, item: &item.item, verb })))
}

fn is_grave(verb: &Verb) -> bool {
    matches!(verb, Verb::Cancel | Verb::Abandon | Verb::Reset)
}

fn effect(verb: &Verb) -> &'static str {
    match verb {
        Verb::Attach => "Joins its terminal.",
        Verb::Cancel => "Ends its session, or withdraws its waiting relaunch. The worktree and conversation stay.",
        Verb::Resume => "Continues its last conversation in a new session.",
        Verb::Restart => "Begins a fresh conversation in the same worktree.",
        Verb::Retry => "Queues it again, with its worktree as it is.",
        Verb::Reset => "Discards its worktree and local branch, and queues it again. Refused if work would be lost.",
        Verb::Abandon => "Gives it up. Nothing is deleted.",
        Verb::Keep => "Its session is never ended for being done or idle.",
        Verb::Unkeep => "Lets its session be ended again.",
    }
}

/// None where the API's address does not tell where the pages are.
fn issue_url(api_base: &str, item: &ItemView) -> Option<String> {
    let site = match api_base.trim_end_matches('/') {
        "https://api.github.com" => "https://github.com",
        enterprise => enterprise.strip_suffix("/api/v3")?,
    };
    Some(format!("{site}/{}/issues/{}", item.repo, item.issue))
}
