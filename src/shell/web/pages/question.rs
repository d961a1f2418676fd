//! What a browser is asked before an action that is hard to take back.

use askama::Template;
use http::StatusCode;

use super::item::{effect, gather, is_grave};
use super::{Frame, Problem, Visit};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Verb;
use crate::shell::report::ItemView;
use crate::shell::web::reply::{self, Reply};
use crate::shell::web::route::Fields;
use crate::shell::worktree::stakes::Stakes;

#[derive(Template)]
#[template(path = "confirm.html", config = "src/shell/web/askama.toml")]
struct ConfirmPage<'a> {
    frame: &'a Frame,
    item: &'a ItemView,
    verb: Verb,
    message: Option<String>,
    stakes: Option<Stakes>,
}

#[derive(Template)]
#[template(path = "resume_all.html", config = "src/shell/web/askama.toml")]
struct ResumeAllPage<'a> {
    frame: &'a Frame,
    /// The item whose refusal led here. The message is for it alone.
    told: Option<&'a ItemView>,
    message: Option<String>,
    /// Each with its heading, and whether it is ticked.
    groups: [(&'static str, bool, Vec<&'a ItemView>); 2],
}

pub fn ask_about_verb(
    visit: &Visit,
    id: ItemId,
    verb: Verb,
    message: Option<String>,
    back: &str,
) -> Result<Reply, Problem> {
    let (frame, _, stored, _) = gather(visit, id)?;
    let stakes = (verb == Verb::Reset).then(|| Stakes::of(visit.app, id)).transpose()?;
    let page = ConfirmPage { frame: &frame.in_answer(back), item: &stored.item, verb, message, stakes };
    Ok(reply::html(StatusCode::OK, &page))
}

pub fn ask_what_to_resume(visit: &Visit, form: &Fields, back: &str) -> Result<Reply, Problem> {
    let (frame, told) = match form.items("for").pop() {
        Some(id) => gather(visit, id).map(|(frame, _, stored, _)| (frame, Some(stored.item)))?,
        None => (Frame::gather(visit)?, None),
    };
    let frame = &frame.in_answer(back);
    let others = frame.interrupted().into_iter().filter(|item| told.as_ref().is_none_or(|told| told.id != item.id));
    let (cancelled, cut_off) = others.partition(|item| item.cancelled);
    let groups = [("Interrupted", true, cut_off), ("Cancelled by you", false, cancelled)];
    Ok(reply::html(StatusCode::OK, &ResumeAllPage { frame, told: told.as_ref(), message: form.message(), groups }))
}
