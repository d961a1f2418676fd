//! `/report`: what to answer, what to merge and what failed, and then how the rest went.

use askama::Template;
use http::StatusCode;

use super::{Frame, Problem, Visit};
use crate::core::item::lifecycle::Verb;
use crate::core::item::outlook::Next;
use crate::shell::report::{Group, Morning, Row};
use crate::shell::web::reply::{self, Reply};

const RANGES: [&str; 4] = ["12h", "24h", "3d", "7d"];

#[derive(Template)]
#[template(path = "report.html", config = "src/shell/web/askama.toml")]
struct ReportPage<'a> {
    frame: &'a Frame,
    range: &'a str,
    report: &'a Morning,
    /// The groups that ask something of the user.
    tasks: &'a [Group<'a>],
    others: &'a [Group<'a>],
}

/// A row's next step, as a browser takes it.
enum Button {
    Link(&'static str, String),
    Verb(&'static str),
}

pub fn page(visit: &Visit) -> Result<Reply, Problem> {
    let since = visit.since()?;
    let (frame, report) =
        Frame::with(visit, |tx, in_force, seen| Morning::of(tx, visit.app, &in_force, &seen.machine, since))?;
    let groups = report.groups();
    let (tasks, others) = groups.split_at(Morning::TASKS);
    Ok(reply::html(StatusCode::OK, &ReportPage { frame: &frame, range: visit.range(), report: &report, tasks, others }))
}

impl ReportPage<'_> {
    fn button(&self, Row { item, next, .. }: &Row) -> Option<Button> {
        let own_page = |label, part| Button::Link(label, format!("/item/{}{part}", item.id));
        match next.as_ref()? {
            _ if item.is_asking() => Some(own_page("Answer", "")),
            Next::Verb(verb @ (Verb::Resume | Verb::Restart | Verb::Retry)) => Some(Button::Verb(verb.name())),
            Next::Tell => Some(own_page("Tell", "#verbs")),
            Next::Merge => {
                let pull = item.pull_request.as_ref().filter(|pull| self.frame.is_web_address(&pull.url))?;
                Some(Button::Link("Review", pull.url.clone()))
            }
            Next::CloseIssue => Some(Button::Link("Close", self.frame.issue_url(&item.repo, &item.issue))),
            Next::Verb(_) | Next::Allow | Next::Reply(_) | Next::Why | Next::Show => None,
        }
    }

    /// The part of the counted slot time that was work, as a percentage.
    fn working_share(&self) -> Option<i64> {
        let slots = &self.report.totals.slots;
        (slots.working_seconds * 100).checked_div(slots.working_seconds + slots.idle_seconds)
    }
}

fn are_empty(groups: &[Group]) -> bool {
    groups.iter().all(|group| group.rows.is_empty())
}
