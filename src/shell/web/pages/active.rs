//! `/active`: the open sessions, the queued items that have a pull request, and those that wait for the user's decision.

use askama::Template;
use http::StatusCode;

use super::Frame;
use crate::shell::report::{Entry, ItemView};
use crate::shell::web::reply::{self, Reply};

#[derive(Template)]
#[template(path = "active.html", config = "src/shell/web/askama.toml")]
struct ActivePage<'a> {
    frame: &'a Frame,
    sessions: Vec<&'a ItemView>,
    kept: Vec<&'a ItemView>,
    queued: Vec<&'a Entry>,
    undecided: Vec<&'a ItemView>,
}

pub fn page(frame: &Frame) -> Reply {
    let (open, undecided): (Vec<_>, Vec<_>) = frame.status.items.iter().partition(|item| item.doing.is_some());
    // One that needs the user stays at the top, kept or not.
    let (kept, sessions) = open.into_iter().partition(|item| item.kept && !item.is_asking());
    let queued = frame.status.queue.iter().filter(|entry| entry.pull_request.is_some()).collect();
    reply::html(StatusCode::OK, &ActivePage { frame, sessions, kept, queued, undecided })
}
