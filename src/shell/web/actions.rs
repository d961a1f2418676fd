//! The POSTs. Each calls the operation that the command line calls, and none can force.
//!
//! A page's form says which showing of the page it is from (`once`), and what its item was at then (`shown`).

use super::answers;
use super::guard::Caller;
use super::pages::{self, Problem, Sent, Visit};
use super::repeats::Repeats;
use super::reply::{self, Reply};
use super::route::{self, Action, Fields, Page};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Mode, Verb};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::relaunch::{self, Request, Timing};
use crate::shell::ops::stamp::Stamp;
use crate::shell::ops::target::Target;
use crate::shell::ops::{cancel, reload, requeue, steer, tell};
use crate::shell::session::reconcile;

pub fn post(visit: &Visit, repeats: &Repeats, action: &Action, form: &Fields) -> Result<Reply, Problem> {
    let back = form.get("back").and_then(route::own_page).unwrap_or_else(|| home(action));
    require_subject(visit.app, action)?;
    let came_to_nothing = |error: Error| {
        let sent = sent(action, form, &error).map(Box::new);
        Problem { back: back.clone(), sent, ..error.into() }
    };
    let (unasked, from_a_page) = (visit.caller == Caller::Browser && !form.is_set("confirmed"), form.is_set("once"));
    match *action {
        Action::Item(id, verb) if unasked && (pages::is_grave(&verb) || (verb == Verb::Restart && from_a_page)) => {
            require_as_shown(visit.app, id, form).map_err(came_to_nothing)?;
            return pages::ask_about_verb(visit, id, verb, form.message(), &back);
        }
        Action::ResumeAll if unasked && from_a_page => return pages::ask_what_to_resume(visit, form, &back),
        Action::Reload if unasked => return pages::html(visit, Page::Reload),
        _ => {}
    }
    let act = || perform(visit.app, action, form);
    let said = if from_a_page { repeats.once(&form.address(visit.path), act) } else { act() };
    Ok(reply::see_other(&back, &said.map_err(came_to_nothing)?))
}

/// Where to go afterwards, if the form does not say.
fn home(action: &Action) -> String {
    match action {
        Action::Pause(_) | Action::HoldItem(..) | Action::HoldRepo(..) | Action::Reload => "/queue".to_owned(),
        Action::Item(id, _) | Action::Tell(id) | Action::Allow(id) | Action::Deny(id) => {
            format!("/item/{id}")
        }
        Action::ResumeAll => "/active".to_owned(),
        Action::Acknowledge(_) => "/anomalies".to_owned(),
    }
}

fn require_subject(app: &App, action: &Action) -> Result<(), Problem> {
    let found = app.store.read(|tx| match action {
        Action::Item(id, _) | Action::HoldItem(id, _) | Action::Tell(id) | Action::Allow(id) | Action::Deny(id) => {
            tx.item(*id).map(drop)
        }
        Action::HoldRepo(name, _) => tx.repo(name).map(drop),
        Action::Pause(_) | Action::ResumeAll | Action::Acknowledge(_) | Action::Reload => Ok(()),
    });
    found.map_err(Problem::missing)
}

fn perform(app: &App, action: &Action, form: &Fields) -> Result<String> {
    match *action {
        Action::Pause(on) => steer::pause(app, on),
        Action::HoldItem(id, on) => steer::hold_item(app, id, on),
        Action::HoldRepo(ref name, on) => steer::hold_repo(app, name, on),
        Action::Item(id, verb) => apply(app, id, verb, form),
        Action::Allow(id) => answers::allow(app, id, form),
        Action::Deny(id) => answers::deny(app, id, form),
        Action::Tell(id) if let Some(request) = form.get("request") => answers::reply(app, id, request, form),
        Action::Tell(id) => tell::tell(app, &Target::Id(id), &form.message().unwrap_or_default()),
        Action::ResumeAll => resume_all(app, form),
        Action::Reload => reload::reload(app, form.get("fingerprint").unwrap_or(&app.config.fingerprint())),
        Action::Acknowledge(anomaly) => steer::acknowledge(app, anomaly),
    }
}

fn apply(app: &App, id: ItemId, verb: Verb, form: &Fields) -> Result<String> {
    require_as_shown(app, id, form)?;
    // An operation holds on to what it asked about, so this closes the gap between the check above and the act.
    let (target, agreed) = (&Target::Id(id), &|_: &str| require_as_shown(app, id, form));
    let timing = if form.is_set("wait") { Timing::Wait } else { Timing::Now };
    match verb {
        Verb::Attach => Err(Error::refused("a session is joined from a terminal")
            .with_hint(format!("run `robot-army attach {id}` there"))),
        Verb::Cancel => cancel::cancel(app, target, agreed),
        Verb::Resume | Verb::Restart => {
            let mode = if verb == Verb::Resume { Mode::Resume } else { Mode::Restart };
            relaunch::relaunch(app, target, &Request { mode, message: form.message(), timing })
        }
        Verb::Retry => requeue::retry(app, target),
        Verb::Reset => requeue::reset(app, target, false, agreed),
        Verb::Abandon => cancel::abandon(app, target, agreed),
        Verb::Keep | Verb::Unkeep => steer::keep(app, target, verb == Verb::Keep),
    }
}

/// A form for several items has a field for each.
fn require_as_shown(app: &App, id: ItemId, form: &Fields) -> Result<()> {
    let Some(shown) = form.get(&format!("shown-{id}")).or(form.get("shown")) else { return Ok(()) };
    reconcile::preview(app, &app.in_force()?, |tx, _| Stamp::from(shown).require(tx, id))
}

/// A page's form names its items, and the one that its message is `for`.
fn resume_all(app: &App, form: &Fields) -> Result<String> {
    if !form.is_set("once") {
        return relaunch::resume_all(app, form.message(), &|_| Ok(()));
    }
    // By itself, so that its refusal is a page that still has the message.
    let queue_told = |id| {
        let request = Request { mode: Mode::Resume, message: form.message(), timing: Timing::Wait };
        require_as_shown(app, id, form).and_then(|()| relaunch::relaunch(app, &Target::Id(id), &request))
    };
    let told = form.items("for").pop().map(queue_told).transpose()?;
    let others = relaunch::resume_each(app, form.items("item"), None, |id| require_as_shown(app, id, form));
    let Some(told) = told else { return others };
    Ok(format!("{told}\n{}", others.unwrap_or_else(|error| error.to_string())))
}

fn sent(action: &Action, form: &Fields, error: &Error) -> Option<Sent> {
    let (item, verb) = match *action {
        Action::Item(id, verb) => (id, Some(verb)),
        Action::Tell(id) | Action::Deny(id) => (id, None),
        _ => (form.items("for").pop()?, None),
    };
    Some(Sent { item, message: answers::words(form), could_wait: verb.filter(|_| error.at_gate) })
}
