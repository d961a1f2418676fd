//! `/item/ID`: all that is known of an item, and what can be done with it.

use askama::Template;
use http::StatusCode;

use super::{Frame, Problem, Visit};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Verb;
use crate::core::item::request::Asks;
use crate::core::text::{printable, revealed};
use crate::shell::app::InForce;
use crate::shell::ops::peek::peek;
use crate::shell::ops::stamp::Stamp;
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
    /// A message that came back from a refusal or a question.
    draft: String,
    screen: Option<String>,
}

impl ItemPage<'_> {
    fn open_gates(&self) -> Vec<&'static str> {
        self.why.gates.iter().filter(|gate| !gate.applies).map(|gate| gate.reason).collect()
    }

    /// The buttons under the message box, each with its effect. They share a form, so each takes the message along.
    fn message_buttons(&self) -> Vec<(&'static str, &'static str)> {
        let offered = |verb: Verb| self.item.verbs.contains(&verb).then(|| (verb.name(), effect(&verb)));
        let tell = ("tell", "Its session gets this once its turn is over, or with its next launch.");
        let tell = (!self.item.state.is_terminal() && !self.item.simulated).then_some(tell);
        [offered(Verb::Resume), tell, offered(Verb::Restart)].into_iter().flatten().collect()
    }

    fn other_verbs(&self) -> impl Iterator<Item = &Verb> {
        self.item.verbs.iter().filter(|verb| !matches!(verb, Verb::Resume | Verb::Restart))
    }
}

pub(super) fn gather(visit: &Visit, id: ItemId) -> Result<(Frame, InForce, Stored, Why), Problem> {
    let gathered = Frame::with(visit, |tx, in_force, seen| {
        let item = Stored::read(tx, &in_force, &seen.machine, id)?;
        Ok((Why::of(tx, &in_force, seen, Some(&Target::Id(id)))?, item, Stamp::of(tx, id)?, in_force))
    });
    let (mut frame, (why, item, stamp, in_force)) = gathered.map_err(Problem::missing)?;
    frame.stamps.insert(id, stamp);
    Ok((frame, in_force, item, why))
}

pub fn page(visit: &Visit, id: ItemId, draft: Option<String>) -> Result<Reply, Problem> {
    let (frame, in_force, item, why) = gather(visit, id)?;
    let frame = &Frame { here: format!("/item/{id}"), ..frame };
    let (show, draft) = (item.checked(visit.app, &in_force)?, draft.unwrap_or_default());
    let screen = peek(visit.app, id).ok().filter(|screen| !screen.trim().is_empty());
    Ok(reply::html(StatusCode::OK, &ItemPage { frame, item: &show.item, show: &show, why: &why, draft, screen }))
}

pub fn is_grave(verb: &Verb) -> bool {
    matches!(verb, Verb::Cancel | Verb::Abandon | Verb::Reset)
}

fn style(verb: &Verb) -> &'static str {
    match verb {
        Verb::Retry => "primary",
        verb if is_grave(verb) => "grave",
        _ => "",
    }
}

pub(super) fn effect(verb: &Verb) -> &'static str {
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
