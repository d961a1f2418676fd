//! `/reload`: what applying the configuration file would change, and the button that applies just that.

use askama::Template;
use http::StatusCode;

use super::{Frame, Problem, Visit};
use crate::shell::report::{Entry, Reload};
use crate::shell::web::reply::{self, Reply};

/// How many of the decisions that change are listed.
const CHANGES_SHOWN: usize = 20;

#[derive(Template)]
#[template(path = "reload.html", config = "src/shell/web/askama.toml")]
struct ReloadPage<'a> {
    frame: &'a Frame,
    reload: &'a Reload,
    starts: Vec<&'a Entry>,
}

pub fn page(visit: &Visit) -> Result<Reply, Problem> {
    let reload = &Reload::gather(visit.app)?;
    let starts = reload.what_if.queue.iter().filter(|entry| entry.reason.is_none()).collect();
    Ok(reply::html(StatusCode::OK, &ReloadPage { frame: &Frame::gather(visit)?, reload, starts }))
}
