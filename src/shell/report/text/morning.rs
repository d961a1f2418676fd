//! `report`. Its first line says all that there is to do.

use super::{BAD, BOLD, Cell, DIM, GOOD, PLAIN, Text, WAITING, cell, cut, plain, title};
use crate::core::item::outlook::{Next, Outlook};
use crate::core::text::counted;
use crate::shell::report::morning::Totals;
use crate::shell::report::{Morning, Report, Row};

/// Of a group that asks nothing of the user.
const ROWS_SHOWN: usize = 5;
/// It takes one line of 80 columns.
const MESSAGE_WIDTH: usize = 76;

impl Report for Morning {
    fn text(&self, text: &mut Text) {
        let Totals { usage, slots } = &self.totals;
        text.line(0, [cell(BOLD, self.headline())]);
        let idle_reason = slots.idle_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        let (working, idle) = (slots.working(), slots.idle());
        let used = [Some(usage.tokens()), usage.cost()].into_iter().flatten().collect::<Vec<_>>();
        let facts = [
            ("since", Some(self.since.local())),
            ("slots", Some(format!("{working} working, {idle} idle while work waited{idle_reason}"))),
            ("used", (!usage.0.is_empty()).then(|| used.join(", "))),
            ("queue", (self.queued > 0).then(|| format!("{} yet to start", counted(self.queued, "item")))),
            ("daemon", (!self.daemon_running).then(|| "not running; start it with `robot-army run`".into())),
        ];
        text.table(2, facts.into_iter().filter_map(|(name, fact)| Some(vec![cell(DIM, name), plain(fact?)])));
        for (index, group) in self.groups().into_iter().enumerate().filter(|(_, group)| !group.rows.is_empty()) {
            text.section([cell(BOLD, format!("{} ({})", group.heading, group.rows.len()))]);
            let (rows, more) = if index < Self::TASKS { (group.rows, 0) } else { text.shorten(group.rows, ROWS_SHOWN) };
            for row in rows {
                text.line(2, [cell(BOLD, row.item.name()), title(&row.item.title)]);
                details(row).into_iter().flatten().for_each(|line| text.line(4, [line]));
            }
            text.more(2, more);
        }
    }
}

fn details(row: &Row) -> [Option<Cell>; 4] {
    let (item, figures) = (&row.item, row.figures());
    let style = match item.outlook {
        Some(Outlook::NeedsYou(_)) => WAITING,
        Some(Outlook::Failed) => BAD,
        _ => PLAIN,
    };
    let in_progress =
        || (item.outlook == Some(Outlook::InProgress)).then(|| item.activity.unwrap_or(item.state.name()));
    let pull = item.pull_request.as_ref().map(|pull| {
        let size = row.size.map(|size| format!(", {size}")).unwrap_or_default();
        match row.next {
            Some(Next::Merge) => cell(GOOD, format!("merge {} ({}{size})", pull.url, pull.word())),
            _ => plain(format!("{} ({}{size})", pull.url, pull.word())),
        }
    });
    let command = row.next_command.as_ref().map(|command| format!("`{command}`"));
    let step: Vec<&str> = row.cause.as_deref().or_else(in_progress).into_iter().chain(command.as_deref()).collect();
    [
        (!step.is_empty()).then(|| cell(style, step.join("; "))),
        pull,
        row.last_message.as_ref().map(|message| cut(DIM, &format!("> {message}"), MESSAGE_WIDTH)),
        (!figures.is_empty()).then(|| cell(DIM, figures.join(", "))),
    ]
}
