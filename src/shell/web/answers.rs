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

/// All that the form holds of the user's words, for the page that says why they were not taken.
pub fn words(form: &Fields) -> Option<String> {
    let answers: Vec<String> = answers(form).flatten().collect();
    form.message().or_else(|| (!answers.is_empty()).then(|| answers.join("\n")))
}

/// A script may send one `message` for all questions.
pub fn reply(app: &App, id: ItemId, request: &str, form: &Fields) -> Result<String> {
    let texts = answers(form).zip(1..).map(|(text, number): (_, u32)| {
        text.or(form.message()).ok_or_else(|| {
            Error::usage(format!("question {number} has no answer")).with_hint("choose one, or write your own")
        })
    });
    answer(app, &Target::Id(id), Which::Named(request), Answer::Reply(texts.collect::<Result<_>>()?))
}

/// Each of the form's `questions` has its choices and the user's own words under `answer-N`.
fn answers(form: &Fields) -> impl Iterator<Item = Option<String>> {
    let questions: u8 = form.get("questions").and_then(|count| count.parse().ok()).unwrap_or(1);
    (1..=questions).map(|number| {
        let text = form.all(&format!("answer-{number}")).collect::<Vec<_>>().join(", ");
        (!text.is_empty()).then(|| text.replace("\r\n", "\n"))
    })
}
