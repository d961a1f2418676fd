//! `why`, `what-if`, `decide` and `replay`.

use super::item::commands;
use super::status::{entry_row, pull_line, queue};
use super::{BAD, BOLD, DIM, GOOD, Text, cell, notice_rows, plain};
use crate::core::text::counted;
use crate::shell::report::explain::ChangeView;
use crate::shell::report::{Decided, Replay, Report, WhatIf, Why};

const CHANGES_SHOWN: usize = 20;
const PASSES_SHOWN: usize = 20;

impl Report for Why {
    fn text(&self, text: &mut Text) {
        text.line(0, [cell(BOLD, &self.summary)]);
        self.item.iter().flat_map(|item| &item.pull_request).for_each(|pull| text.line(0, [pull_line(pull)]));
        if !self.daemon_running {
            text.line(0, [cell(BAD, "no daemon is running,"), plain("so nothing starts; run `robot-army run`")]);
        }
        text.table(0, notice_rows("notice:", &self.notices));
        let stops =
            self.gates.iter().filter_map(|gate| Some(vec![cell(BAD, gate.reason), plain(gate.detail.as_ref()?)]));
        text.table(2, stops);
        let passed: Vec<&str> = self.gates.iter().filter(|gate| !gate.applies).map(|gate| gate.reason).collect();
        if !passed.is_empty() {
            text.line(2, [cell(GOOD, "These do not apply:"), cell(DIM, passed.join(", "))]);
        }
        if let Some(item) = self.item.as_ref().filter(|_| self.gates.is_empty()) {
            item.failure.iter().chain(&item.activity_detail).for_each(|detail| text.line(2, [plain(detail)]));
            item.feedback.lines().iter().for_each(|line| text.line(2, [cell(DIM, "feedback:"), plain(line)]));
            commands(&self.actions, item.id).into_iter().for_each(|verbs| text.line(2, [cell(DIM, "you can"), verbs]));
        }
        queue(text, &self.queue);
    }
}

impl Report for Decided {
    fn text(&self, text: &mut Text) {
        if self.queue.is_empty() {
            text.say("the queue is empty");
        }
        text.whole = true;
        queue(text, &self.queue);
    }
}

fn changes(text: &mut Text, changes: &[ChangeView]) {
    // A new reason matters more than a new position.
    let mut changes: Vec<&ChangeView> = changes.iter().collect();
    changes.sort_by_key(|change| matches!(change.reasons(), [was, is] if was == is));
    let (shown, more) = text.shorten(&changes, CHANGES_SHOWN);
    text.table(
        2,
        shown.iter().map(|change @ ChangeView { id, repo, issue, before, after }| {
            let name = repo.as_ref().zip(*issue).map(|(repo, issue)| format!("{repo}#{issue}")).unwrap_or_default();
            let [was, is] = change.reasons();
            let moved = before.as_ref().zip(after.as_ref()).filter(|(before, after)| before.position != after.position);
            vec![
                cell(BOLD, id),
                plain(name),
                if was == is { cell(DIM, is) } else { plain(format!("{was} -> {is}")) },
                plain(
                    moved
                        .map(|(before, after)| format!("position {} -> {}", before.position, after.position))
                        .unwrap_or_default(),
                ),
            ]
        }),
    );
    text.more(2, more);
}

impl Report for WhatIf {
    fn text(&self, text: &mut Text) {
        if !self.releases.is_empty() {
            let ids: Vec<String> = self.releases.iter().map(|id| format!("item {id}")).collect();
            text.section([
                cell(BOLD, format!("{} would be ended:", counted(ids.len(), "session"))),
                plain(ids.join(", ")),
            ]);
        }
        text.section([cell(BOLD, format!("{} would start", counted(self.starts.len(), "item")))]);
        text.table(2, self.queue.iter().filter(|entry| entry.reason.is_none()).map(entry_row));
        text.section([cell(BOLD, format!("{} would change", counted(self.changes.len(), "decision")))]);
        changes(text, &self.changes);
    }
}

impl Report for Replay {
    fn text(&self, text: &mut Text) {
        let (shown, more) = text.shorten(&self.differences, PASSES_SHOWN);
        text.say(match (self.passes, self.differing) {
            (0, _) => "no pass has been recorded in that time".to_owned(),
            (passes, 0) => format!("recorded passes: {passes}, and each is decided as it was then"),
            (passes, differing) => format!("recorded passes: {passes}, decided differently: {differing}"),
        });
        for difference in shown {
            text.section([cell(BOLD, format!("pass {}", difference.pass)), cell(DIM, difference.time)]);
            changes(text, &difference.changes);
        }
        text.more(0, more);
    }
}
