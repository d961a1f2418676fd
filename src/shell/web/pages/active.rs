//! `/active`: the open sessions, and the items that have none and wait for the user's decision.

use askama::Template;
use http::StatusCode;

use super::Frame;
use crate::core::item::activity::Doing;
use crate::shell::report::ItemView;
use crate::shell::web::reply::{self, Reply};

#[derive(Template)]
#[template(path = "active.html", config = "src/shell/web/askama.toml")]
struct ActivePage<'a> {
    frame: &'a Frame,
    sessions: Vec<&'a ItemView>,
    kept: Vec<&'a ItemView>,
    undecided: Vec<&'a ItemView>,
}

pub fn page(frame: &Frame) -> Reply {
    let (open, undecided): (Vec<_>, Vec<_>) = frame.status.items.iter().partition(|item| item.doing.is_some());
    // One that needs the user stays at the top, kept or not.
    let (kept, sessions) = open.into_iter().partition(|item| item.kept && item.doing != Some(Doing::NeedsYou));
    reply::html(StatusCode::OK, &ActivePage { frame, sessions, kept, undecided })
}
