//! The POSTs. Each calls the operation that the command line calls, and none can force.

use super::guard::Caller;
use super::pages::{self, Problem, Visit, Waiting};
use super::reply::{self, Reply};
use super::route::{self, Action, Fields};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Mode, Verb};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::relaunch::{self, Request, Timing};
use crate::shell::ops::target::Target;
use crate::shell::ops::{cancel, requeue, steer, tell};

pub fn post(visit: &Visit, action: &Action, form: &Fields) -> Result<Reply, Problem> {
    let back = form.get("back").and_then(route::own_page).unwrap_or_else(|| home(action));
    require_subject(visit.app, action)?;
    if let Action::Item(id, verb) = *action
        && visit.caller == Caller::Browser
        && !form.is_set("confirmed")
        && let Some(question) = pages::confirmation(visit, id, verb, &back)?
    {
        return Ok(question);
    }
    match perform(visit.app, action, form) {
        Ok(said) => Ok(reply::see_other(&back, &said)),
        Err(error) => {
            let waiting =
                waiting_would_help(action, &error).map(|verb| Box::new(Waiting { verb, message: message(form) }));
            Err(Problem { back, waiting, ..error.into() })
        }
    }
}

/// Where to go afterwards, if the form does not say.
fn home(action: &Action) -> String {
    match action {
        Action::Pause(_) | Action::HoldItem(..) | Action::HoldRepo(..) => "/queue".to_owned(),
        Action::Item(id, _) | Action::Tell(id) => format!("/item/{id}"),
        Action::ResumeAll => "/active".to_owned(),
        Action::Acknowledge(_) => "/anomalies".to_owned(),
    }
}

fn require_subject(app: &App, action: &Action) -> Result<(), Problem> {
    let found = app.store.read(|tx| match action {
        Action::Item(id, _) | Action::HoldItem(id, _) | Action::Tell(id) => tx.item(*id).map(drop),
        Action::HoldRepo(name, _) => tx.repo(name).map(drop),
        Action::Pause(_) | Action::ResumeAll | Action::Acknowledge(_) => Ok(()),
    });
    found.map_err(Problem::missing)
}

fn perform(app: &App, action: &Action, form: &Fields) -> Result<String> {
    match *action {
        Action::Pause(on) => steer::pause(app, on),
        Action::HoldItem(id, on) => steer::hold_item(app, id, on),
        Action::HoldRepo(ref name, on) => steer::hold_repo(app, name, on),
        Action::Item(id, verb) => apply(app, id, verb, form),
        Action::Tell(id) => tell::tell(app, &Target::Id(id), &message(form).unwrap_or_default()),
        Action::ResumeAll => relaunch::resume_all(app, message(form)),
        Action::Acknowledge(anomaly) => steer::acknowledge(app, anomaly),
    }
}

fn apply(app: &App, id: ItemId, verb: Verb, form: &Fields) -> Result<String> {
    let (target, agreed) = (&Target::Id(id), &|_: &str| Ok(()));
    let timing = if form.is_set("wait") { Timing::Wait } else { Timing::Now };
    match verb {
        Verb::Attach => Err(Error::refused("a session is joined from a terminal")
            .with_hint(format!("run `robot-army attach {id}` there"))),
        Verb::Cancel => cancel::cancel(app, target, agreed),
        Verb::Resume => {
            relaunch::relaunch(app, target, &Request { mode: Mode::Resume, message: message(form), timing })
        }
        Verb::Restart => relaunch::relaunch(app, target, &Request { mode: Mode::Restart, message: None, timing }),
        Verb::Retry => requeue::retry(app, target),
        Verb::Reset => requeue::reset(app, target, false, agreed),
        Verb::Abandon => cancel::abandon(app, target),
        Verb::Keep | Verb::Unkeep => steer::keep(app, target, verb == Verb::Keep),
    }
}

/// A browser sends each line break of a text area as CR LF.
fn message(form: &Fields) -> Option<String> {
    form.get("message").map(|message| message.replace("\r\n", "\n"))
}

fn waiting_would_help(action: &Action, error: &Error) -> Option<Verb> {
    let Action::Item(_, verb) = *action else { return None };
    error.at_gate.then_some(verb)
}
