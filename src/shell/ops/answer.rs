//! `allow`, `deny` and `tell --request`: the user's answer reaches the one request that it is for, or none.

use jiff::Timestamp;
use serde_json::json;

use super::target::Target;
use super::tell;
use crate::core::item::request::{Answer, Misfit, Request};
use crate::core::text::counted;
use crate::shell::adapters::agent::Answered;
use crate::shell::adapters::store::ItemRow;
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::session::requests;

/// Which request an answer is for.
#[derive(Clone, Copy)]
pub enum Which<'a> {
    Named(&'a str),
    /// The oldest, unless this refuses when it is shown it.
    Oldest(&'a dyn Fn(&Request) -> Result<()>),
}

pub fn answer(app: &App, target: &Target, which: Which, answer: Answer) -> Result<String> {
    let (answer, in_force) = (tidied(answer)?, app.in_force()?);
    let item = app.store.read(|tx| target.resolve(tx, &in_force))?;
    let id = item.id;
    let find = |name: Option<&str>| {
        let mut pending = requests::pending(app, &in_force, id, None)?.into_iter();
        let request = pending.find(|request| name.is_none_or(|name| request.id == name.trim()));
        let request = request.ok_or_else(|| not_pending(&item, name))?;
        request.check(&answer).map_err(|misfit| refusal(&item, &request, misfit)).map(|()| request)
    };
    let request = match which {
        Which::Named(name) => find(Some(name))?,
        // Looked for again, since the user may have thought for a long time.
        Which::Oldest(agree) => find(None).and_then(|seen| agree(&seen).and_then(|()| find(Some(&seen.id))))?,
    };
    let session = app.store.read(|tx| tx.open_session(id))?.ok_or_else(|| not_pending(&item, Some(&request.id)))?;
    let agent = in_force.agents[session.agent].requests().ok_or_else(|| not_pending(&item, Some(&request.id)))?;
    let delivery = agent.answer(&app.state.session_files(&session.attempt), &request, &answer)?;
    if delivery == Answered::TooLate {
        return Err(not_pending(&item, Some(&request.id)));
    }
    if delivery == Answered::Ignored {
        let why = format!("{} has not denied the call, which seems to have been approved elsewhere", item.mention());
        return Err(Error::refused(why).with_hint(format!("`robot-army peek {id}` shows its screen")));
    }
    let (action, done) = match answer {
        Answer::Allow => ("request.allowed", "allowed"),
        Answer::Deny(_) => ("request.denied", "denied"),
        Answer::Reply(_) => ("request.answered", "answered"),
    };
    let outcome = if delivery == Answered::Taken { "ok" } else { "failed" };
    app.change(|tx| {
        tx.log_outcome(action, outcome, item.about(), json!({"request": request.id, "tool": request.tool}))
    })?;
    if delivery == Answered::Uncollected {
        return Err(Error::failed(format!("the session of {} has not taken the answer", item.mention()))
            .with_hint(format!("`robot-army peek {id}` shows its screen")));
    }
    // This waits, so whoever looks next no longer finds the session at that dialog.
    let more = match requests::pending(app, &in_force, id, Some(Timestamp::now()))?.len() {
        0 => String::new(),
        left => format!("; it has {} pending, which `robot-army show {id}` gives", counted(left, "more request")),
    };
    Ok(format!("{}: its {} request is {done}{more}", item.mention(), request.tool))
}

fn tidied(answer: Answer) -> Result<Answer> {
    Ok(match answer {
        Answer::Allow => Answer::Allow,
        Answer::Deny(why) => {
            Answer::Deny(why.filter(|why| !why.trim().is_empty()).as_deref().map(tell::checked).transpose()?)
        }
        Answer::Reply(texts) => Answer::Reply(texts.iter().map(|text| tell::checked(text)).collect::<Result<_>>()?),
    })
}

fn not_pending(item: &ItemRow, name: Option<&str>) -> Error {
    let (id, item) = (item.id, item.mention());
    let what = name.map_or("no request".to_owned(), |name| format!("no request {name}"));
    Error::refused(format!("{item} has {what} pending, so nothing was answered"))
        .with_hint(format!("`robot-army show {id}` says what it asks for now, if anything"))
}

fn refusal(item: &ItemRow, request: &Request, misfit: Misfit) -> Error {
    let (id, item, name) = (item.id, item.mention(), &request.id);
    match misfit {
        Misfit::OnlyInTerminal => Error::refused(format!("only the terminal of {item} can answer this request"))
            .with_hint(format!("join it with `robot-army attach {id}`")),
        Misfit::IsAQuestion => Error::refused(format!("{item} asks a question, and not for permission"))
            .with_hint(format!("answer it with `robot-army tell {id} --request {name} TEXT`")),
        Misfit::IsAPermission => Error::refused(format!("{item} asks for permission, and not a question"))
            .with_hint(format!("use `robot-army allow {id} --request {name}`, or `deny` with your reason")),
        Misfit::Miscounted { questions } => Error::usage(format!("the request has {}", counted(questions, "question")))
            .with_hint("give one answer for each, or one for all"),
    }
}
