//! The forms that answer a session's request.

use super::route::Fields;
use crate::core::ids::ItemId;
use crate::core::item::request::{Answer, Request};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::answer::{Which, answer};
use crate::shell::ops::target::Target;

pub fn allow(app: &App, id: ItemId, form: &Fields) -> Result<String> {
    let unseen = |_: &Request| {
        Err(Error::refused("only a request that is named can be allowed")
            .with_hint(format!("send the `id` of the `request` in /item/{id}.json as the field `request`")))
    };
    let which = form.get("request").map_or(Which::Oldest(&unseen), Which::Named);
    answer(app, &Target::Id(id), which, Answer::Allow)
}

pub fn deny(app: &App, id: ItemId, form: &Fields) -> Result<String> {
    let which = form.get("request").map_or(Which::Oldest(&|_| Ok(())), Which::Named);
    answer(app, &Target::Id(id), which, Answer::Deny(form.message()))
}

/// Each of the form's `questions` has its choices and the user's own words under `answer-N`. A script may send one
/// `message` for all.
pub fn reply(app: &App, id: ItemId, request: &str, form: &Fields) -> Result<String> {
    let text = |number: u8| {
        let text = form.all(&format!("answer-{number}")).collect::<Vec<_>>().join(", ");
        let text = Some(text).filter(|text| !text.is_empty()).or(form.message());
        text.ok_or_else(|| {
            Error::usage(format!("question {number} has no answer")).with_hint("choose one, or write your own")
        })
    };
    let questions = form.get("questions").and_then(|count| count.parse().ok()).unwrap_or(1);
    let texts = (1..=questions).map(text).collect::<Result<_>>()?;
    answer(app, &Target::Id(id), Which::Named(request), Answer::Reply(texts))
}
