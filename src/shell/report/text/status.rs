//! `status` and `capacity`. The answer comes first, and the length does not grow with the queue.

use super::{BAD, BOLD, Cell, DIM, GOOD, Text, WAITING, cell, notice_rows, plain, title};
use crate::core::item::activity::Doing;
use crate::core::item::lifecycle::{State, Verb};
use crate::core::item::outlook::Need;
use crate::core::policy::EffectLevel;
use crate::core::text::counted;
use crate::shell::report::item::PullView;
use crate::shell::report::notices::some_of;
use crate::shell::report::status::CapacityView;
use crate::shell::report::{BoardView, CapacityReport, Entry, ItemView, Report, Status};

/// A queue up to this long is listed whole.
const SHORT_QUEUE: usize = 15;
const ITEMS_SHOWN: usize = 10;

impl Report for Status {
    fn text(&self, text: &mut Text) {
        let daemon = cell(if self.daemon.responding { GOOD } else { BAD }, self.daemon.word());
        let level = self.daemon.effect_level;
        let remarks = [
            (level != EffectLevel::Live).then(|| format!("effect level {}", level.name())),
            self.last_poll.map(|time| format!("polled {} ago", time.age())),
            (!self.daemon.running).then(|| "start it with `robot-army run`".to_owned()),
        ];
        let remarks = remarks.into_iter().flatten().collect::<Vec<_>>().join(", ");
        let mut head = vec![
            vec![cell(BOLD, "daemon"), Cell(daemon.0, format!("{}{}", daemon.1, bracketed(&remarks)))],
            vec![cell(BOLD, "capacity"), plain(&self.capacity.line)],
            vec![cell(BOLD, "queue"), plain(self.queue_in_a_line())],
        ];
        head.extend(self.paused_since.map(|since| {
            vec![cell(BAD, "paused"), plain(format!("for {}; lift it with `robot-army unpause`", since.age()))]
        }));
        head.extend(notice_rows("notice", &self.notices));
        let (anomalies, more) = text.shorten(&self.anomalies, 3);
        head.extend(
            anomalies
                .iter()
                .map(|anomaly| vec![cell(BAD, "anomaly"), plain(format!("{}: {}", anomaly.kind, anomaly.detail))]),
        );
        text.table(0, head);
        text.more(10, more);

        let (sessions, others): (Vec<&ItemView>, Vec<&ItemView>) =
            self.items.iter().partition(|item| item.doing.is_some());
        for (heading, items, shown) in
            [("Sessions", sessions, usize::MAX - 1), ("Waiting for you", others, ITEMS_SHOWN)]
        {
            if !items.is_empty() {
                text.section([cell(BOLD, heading)]);
                let (items, more) = text.shorten(&items, shown);
                text.table_with_notes(2, items.iter().map(|item| (item_row(item, true), note(item))));
                text.more(2, more);
            }
        }
        queue(text, &self.queue);
        boards(text, &self.boards);
    }
}

fn bracketed(remark: &str) -> String {
    if remark.is_empty() { String::new() } else { format!(" ({remark})") }
}

impl Status {
    fn queue_in_a_line(&self) -> String {
        if !self.queue.is_empty() {
            let groups =
                by_reason(&self.queue).into_iter().map(|(reason, entries)| format!("{} {reason}", entries.len()));
            let noun = if self.daemon.effect_level.rehearses() { "simulated item" } else { "item" };
            format!("{}: {}", counted(self.queue.len(), noun), groups.collect::<Vec<_>>().join(", "))
        } else if self.repos.is_empty() {
            "empty; no repository is onboarded, so run `robot-army onboard` in a clone".to_owned()
        } else {
            format!("empty; give an issue of yours the label {:?}", self.label)
        }
    }
}

/// When `brief`, it goes without saying that an item with a session is active.
pub(super) fn item_row(item: &ItemView, brief: bool) -> Vec<Cell> {
    let (word, style, since) = match (item.doing, item.state) {
        (Some(doing @ Doing::NeedsYou), _) => (doing.name(), BAD, item.activity_since),
        (Some(doing @ Doing::Working), _) => (doing.name(), GOOD, item.activity_since),
        (Some(doing), _) if !item.simulated => (doing.name(), WAITING, item.activity_since),
        (_, state @ State::Failed) => (state.name(), BAD, None),
        (_, state) if state.is_terminal() => (state.name(), DIM, None),
        (_, state) => (state.name(), WAITING, None),
    };
    let marks = [
        (word != item.state.name() && !(brief && item.state == State::Active)).then(|| item.state.to_string()),
        item.simulated.then(|| "simulated".to_owned()),
        item.cancelled.then(|| "cancelled".to_owned()),
        item.kept.then(|| "kept".to_owned()),
        item.held.then(|| "held".to_owned()),
        item.pull_request.as_ref().map(|pull| format!("PR #{} {}", pull.number, pull.word())),
        (!item.feedback.messages.is_empty() && !item.feedback.is_over).then(|| "message waits".to_owned()),
    ];
    vec![
        cell(BOLD, item.id),
        plain(item.name()),
        cell(style, word),
        cell(DIM, since.unwrap_or(item.state_since).age()),
        title(&item.title),
        cell(DIM, marks.into_iter().flatten().collect::<Vec<_>>().join(", ")),
    ]
}

/// What to do next, and the link to its pull request.
fn note(item: &ItemView) -> Option<Cell> {
    let link = item.pull_request.as_ref().filter(|pull| pull.standing.is_some()).map(|pull| pull.url.clone());
    let parts: Vec<String> = next_step(item).into_iter().chain(item.feedback.left_to_you.clone()).chain(link).collect();
    (!parts.is_empty()).then(|| plain(parts.join("; ")))
}

fn next_step(item: &ItemView) -> Option<String> {
    let (id, detail) = (item.id, item.activity_detail.as_deref());
    match (item.doing, &item.failure) {
        (Some(Doing::NeedsYou), _) if item.verbs.contains(&Verb::Attach) => {
            Some(format!("{}; `robot-army attach {id}`", detail.unwrap_or_default()))
        }
        (Some(_), _) => detail.map(str::to_owned),
        (None, Some(failure)) => Some(format!("{failure} (`robot-army show {id}`)")),
        (None, None) => {
            let asked = item.asked_for.as_ref().map(|what| format!("released while it needed you ({what}); "));
            let cut_off = item.need().filter(|need| matches!(need, Need::CutOff(_))).map(|need| format!("{need}; "));
            let step = match [Verb::Resume, Verb::Restart].into_iter().find(|verb| item.verbs.contains(verb)) {
                Some(verb) => format!("pick it up with `robot-army {} {id}`", verb.name()),
                None => format!("`robot-army show {id}` says why it cannot go on"),
            };
            (item.state == State::Interrupted).then(|| asked.or(cut_off).unwrap_or_default() + &step)
        }
    }
}

/// Groups in the order of their first member.
fn grouped<'a, K: PartialEq>(
    entries: impl IntoIterator<Item = &'a Entry>,
    key: fn(&'a Entry) -> K,
) -> Vec<(K, Vec<&'a Entry>)> {
    let mut groups: Vec<(K, Vec<&Entry>)> = Vec::new();
    for entry in entries {
        match groups.iter_mut().rfind(|(known, _)| *known == key(entry)) {
            Some((_, members)) => members.push(entry),
            None => groups.push((key(entry), vec![entry])),
        }
    }
    groups
}

fn by_reason(queue: &[Entry]) -> Vec<(&'static str, Vec<&Entry>)> {
    let mut groups = grouped(queue, |entry| entry.reason.unwrap_or("next to start"));
    groups.sort_by_key(|(_, entries)| entries[0].reason.is_some());
    groups
}

pub(super) fn entry_row(entry: &Entry) -> Vec<Cell> {
    let remark = format!("{} in line{}", ordinal(entry.position), if entry.relaunch { ", relaunch" } else { "" });
    vec![cell(BOLD, entry.id), plain(entry.name()), title(&entry.title), cell(DIM, remark)]
}

pub(super) fn pull_line(pull: &PullView) -> Cell {
    plain(format!("PR #{} {} {}", pull.number, pull.word(), pull.url))
}

fn entry_note(entry: &Entry) -> Option<Cell> {
    let messages = entry.messages.iter().map(|message| format!("your message waits: {}", title(message).1));
    let parts: Vec<String> = entry.pull_request.iter().map(|pull| pull_line(pull).1).chain(messages).collect();
    (!parts.is_empty()).then(|| plain(parts.join("; ")))
}

fn ordinal(number: usize) -> String {
    let suffix = match (number % 100, number % 10) {
        (11..=13, _) => "th",
        (_, 1) => "st",
        (_, 2) => "nd",
        (_, 3) => "rd",
        _ => "th",
    };
    format!("{number}{suffix}")
}

/// By reason, with each message said once above the items that it is for.
pub(super) fn queue(text: &mut Text, queue: &[Entry]) {
    for (reason, entries) in by_reason(queue) {
        let waits = entries[0].reason.is_some();
        text.section([
            cell(if waits { WAITING.bold() } else { GOOD.bold() }, reason),
            cell(DIM, format!("({})", entries.len())),
        ]);
        let (shown, more) = text.shorten(&entries, if queue.len() <= SHORT_QUEUE || !waits { SHORT_QUEUE } else { 3 });
        for (detail, entries) in grouped(shown.iter().copied(), |entry| entry.detail.as_deref()) {
            detail.iter().for_each(|detail| text.line(2, [plain(detail)]));
            let rows = entries.into_iter().map(|entry| (entry_row(entry), entry_note(entry)));
            text.table_with_notes(if waits { 4 } else { 2 }, rows);
        }
        text.more(4, more);
    }
}

fn boards(text: &mut Text, boards: &[BoardView]) {
    if boards.iter().all(|board| board.project.is_none() && !board.needs_attention) {
        return;
    }
    // Repositories that are in the same position share a line.
    let mut lines: Vec<(Cell, Vec<&str>)> = Vec::new();
    for board in boards {
        let order = board.column.as_ref().map_or_else(
            || "no board governs".to_owned(),
            |column| {
                let age = board.read_at.map(|time| format!(", read {} ago", time.age())).unwrap_or_default();
                let (name, url) =
                    (board.title.as_deref().unwrap_or_default(), board.project.as_deref().unwrap_or_default());
                format!("column \"{column}\" of \"{name}\" ({url}){age}")
            },
        );
        let problem = board.problem.as_ref().map(|problem| format!(": {problem}")).unwrap_or_default();
        let line = cell(if board.needs_attention { WAITING } else { DIM }, format!("{order}{problem}"));
        match lines.iter_mut().find(|(known, _)| known.1 == line.1) {
            Some((_, repos)) => repos.push(board.repo.as_str()),
            None => lines.push((line, vec![board.repo.as_str()])),
        }
    }
    text.section([cell(BOLD, "Boards")]);
    for (line, repos) in lines {
        let repos = if text.whole { repos.join(", ") } else { some_of(&repos) };
        text.line(2, [plain(format!("{repos}:")), line]);
    }
}

impl Report for CapacityReport {
    fn text(&self, text: &mut Text) {
        let CapacityView { observation, total, cap, ours, kept, others, simulated, in_flight, .. } = self.capacity;
        let known = |count: Option<u32>| count.map_or_else(|| "unknown".to_owned(), |count| count.to_string());
        let sight = bracketed(if observation == "registry" { "" } else { observation });
        let kept = bracketed(&if kept > 0 { format!("{kept} kept") } else { String::new() });
        let reasons: Vec<String> = self.reasons.iter().map(|(reason, count)| format!("{count} {reason}")).collect();
        for (indent, name, value) in [
            (0, "capacity", format!("{} of {cap} sessions running{sight}", known(total))),
            (2, "ours", format!("{}{kept}", known(ours))),
            (2, "others", format!("{} (started outside this system)", known(others))),
            (2, "simulated", format!("{simulated} (rehearsals; no process)")),
            (2, "in flight", format!("{in_flight} (dispatched, not in the registry)")),
            (0, "order", self.order.name().to_owned()),
            (0, "paused", if self.paused { "yes; lift it with `robot-army unpause`" } else { "no" }.to_owned()),
            (0, "waiting", if reasons.is_empty() { "nothing".to_owned() } else { reasons.join(", ") }),
        ] {
            text.line(indent, [Cell(BOLD, format!("{name:width$}:", width = 13 - indent)), plain(value)]);
        }
        let label = format!("{:13}:", "notice");
        notice_rows(&label, &self.notices).into_iter().for_each(|row| text.row(0, row, &[label.len()], 1));
        if !self.other_sessions.is_empty() {
            text.section([cell(BOLD, "Other sessions")]);
        }
        text.table(
            2,
            self.other_sessions.iter().map(|other| {
                let directory = other.directory.as_deref().unwrap_or("an unknown directory");
                vec![cell(DIM, format!("pid {}", other.pid)), plain(format!("in {directory}"))]
            }),
        );
        if !self.repos.is_empty() {
            text.section([cell(BOLD, "Repositories")]);
        }
        text.table(
            2,
            self.repos.iter().map(|repo| {
                let kept = if repo.kept > 0 { format!(", {} kept", repo.kept) } else { String::new() };
                let serial = if repo.wait_for_merge { "on" } else { "off" };
                vec![
                    plain(&repo.repo),
                    plain(format!(
                        "{} of {} sessions ({}){kept}",
                        repo.sessions, repo.max_sessions, repo.max_sessions_source
                    )),
                    plain(format!("wait_for_merge {serial} ({})", repo.wait_for_merge_source)),
                ]
            }),
        );
    }
}
