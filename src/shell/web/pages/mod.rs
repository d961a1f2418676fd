//! The pages. Each takes one snapshot, arranges the reports made from it, and leaves the escaping to its template.

mod active;
mod frame;
mod history;
mod item;
mod log;
mod problem;
mod question;
mod queue;
mod reload;
mod report;

use askama::Template;
use http::StatusCode;
use jiff::Timestamp;
use serde::Serialize;

use self::frame::Frame;
pub use self::item::{is_grave, page as item_page};
pub use self::problem::{Problem, Sent, bare, problem, sign_in};
pub use self::question::{ask_about_verb, ask_what_to_resume};
use super::guard::Caller;
use super::reply::{self, Reply};
use super::route::{Fields, Page};
use crate::shell::app::App;
use crate::shell::error::Error;
use crate::shell::ops::age::ago;
use crate::shell::report::json::{self, Document};
use crate::shell::report::{Anomalies, Morning, Reload, Report, Show, Status};

/// A request that has passed the guards.
pub struct Visit<'a> {
    pub app: &'a App,
    pub path: &'a str,
    pub query: Fields,
    pub caller: Caller,
    /// What the action that led here said.
    pub said: Option<String>,
}

impl Visit<'_> {
    /// How far back a page about the past goes.
    fn range(&self) -> &str {
        self.query.get("since").unwrap_or("24h")
    }

    fn since(&self) -> Result<Timestamp, Error> {
        ago(self.range()).map_err(|expected| Error::usage(format!("`since`: {expected}")))
    }
}

#[derive(Template)]
#[template(path = "anomalies.html", config = "src/shell/web/askama.toml")]
struct AnomaliesPage<'a> {
    frame: &'a Frame,
}

pub fn html(visit: &Visit, page: Page) -> Result<Reply, Problem> {
    match page {
        Page::Queue => queue::page(visit),
        Page::Active => Ok(active::page(&Frame::gather(visit)?)),
        Page::Item(id) => item::page(visit, id, None),
        Page::Report => report::page(visit),
        Page::History => history::page(visit),
        Page::Anomalies => Ok(reply::html(StatusCode::OK, &AnomaliesPage { frame: &Frame::gather(visit)? })),
        Page::Log => log::page(visit),
        Page::Reload => reload::page(visit),
    }
}

pub fn json(visit: &Visit, page: Page) -> Result<Reply, Problem> {
    let app = visit.app;
    let document = match page {
        Page::Queue | Page::Active => Status::gather(app)?.json(),
        Page::Item(id) => Show::gather(app, id).map_err(Problem::missing)?.json(),
        Page::Report => Morning::gather(app, visit.since()?)?.json(),
        Page::History => document(&app.store.read(|tx| history::series(tx, visit))?),
        Page::Anomalies => Anomalies::gather(app)?.json(),
        Page::Reload => Reload::gather(app)?.json(),
        Page::Log => document(&app.store.read(|tx| log::Excerpt::of(tx, visit))?),
    };
    Ok(reply::json(StatusCode::OK, document))
}

/// For facts that the command line has no report of.
fn document(facts: &impl Serialize) -> String {
    json::text(&Document::of(facts))
}
