//! A request, whole, with the commands that answer it.

use anstyle::AnsiColor;

use super::{BOLD, DIM, GOOD, PLAIN, Text, cell, plain};
use crate::core::ids::ItemId;
use crate::core::item::request::{Asks, Request, Role};
use crate::core::text::revealed;
use crate::shell::report::Report;

impl Report for Request {
    fn text(&self, text: &mut Text) {
        match &self.asks {
            Asks::Permission(parts) => {
                text.section([cell(BOLD, format!("It asks to use {}", self.tool))]);
                for part in parts {
                    let (mark, style) = match part.role {
                        Role::Subject | Role::Detail => ('│', PLAIN),
                        Role::Removed => ('-', AnsiColor::Red.on_default()),
                        Role::Added => ('+', GOOD),
                    };
                    text.line(2, [cell(DIM, &part.label)]);
                    text.quote(mark, style, &revealed(&part.text));
                }
            }
            Asks::Questions(questions) => {
                text.section([cell(BOLD, "It asks")]);
                for question in questions {
                    text.quote('│', PLAIN, &question.text);
                    let mark = if question.several { "[ ]" } else { "( )" };
                    let choices = question.choices.iter();
                    text.table(
                        4,
                        choices.map(|one| vec![cell(DIM, mark), plain(&one.label), cell(DIM, &one.description)]),
                    );
                }
            }
        }
    }
}

/// The commands that answer it.
pub(super) fn answers(request: &Request, item: ItemId) -> String {
    let command = |verb: &str, rest: &str| format!("`robot-army {verb} {item} --request {}{rest}`", request.id);
    match &request.asks {
        _ if !request.answerable => format!("only its terminal can answer this: `robot-army attach {item}`"),
        Asks::Permission(_) => format!("{} or {}", command("allow", ""), command("deny", " [TEXT]")),
        Asks::Questions(all) => {
            command("tell", &format!(" TEXT{}", " --next TEXT".repeat(all.len().saturating_sub(1))))
        }
    }
}
