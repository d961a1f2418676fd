//! `allow`, `deny` and `tell`: which request each is for.

use std::io::Write;

use super::args::{Answering, Global};
use crate::core::item::request::{Answer, Request};
use crate::shell::adapters::os::wrap;
use crate::shell::error::{Context, Error, Result};
use crate::shell::ops::answer::{self, Which};
use crate::shell::ops::tell;
use crate::shell::report::text::Text;

/// Unless the user names a request, they are shown the one that they would allow.
pub fn allow(global: &Global, to: &Answering) -> Result<()> {
    let agree = |request: &Request| {
        let shown = Text::within(wrap::columns(std::io::stderr()), request, true);
        write!(anstream::stderr(), "{shown}").context("cannot show the request")?;
        let named =
            |error: Error| error.with_hint(format!("to allow this very request, add `--request {}`", request.id));
        global.confirm("Allow it?").map_err(named)
    };
    give(global, to, &agree, Answer::Allow)
}

pub fn deny(global: &Global, to: &Answering, why: Option<String>) -> Result<()> {
    give(global, to, &|_| Ok(()), Answer::Deny(why))
}

/// Words that name no request answer none.
pub fn tell(global: &Global, to: &Answering, text: String, next: Vec<String>) -> Result<()> {
    let app = global.app()?;
    global.done(match &to.request {
        Some(name) => answer::answer(&app, &to.target, Which::Named(name), Answer::Reply([vec![text], next].concat())),
        None => tell::tell(&app, &to.target, &text),
    })
}

fn give(global: &Global, to: &Answering, agree: &dyn Fn(&Request) -> Result<()>, answer: Answer) -> Result<()> {
    let which = to.request.as_deref().map_or(Which::Oldest(agree), Which::Named);
    global.done(answer::answer(&global.app()?, &to.target, which, answer))
}
