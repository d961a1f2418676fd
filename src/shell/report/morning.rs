//! `report`: what happened, and what to do now. It reads what is unfinished and the span, and nothing older.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::times::{SlotTime, Spent};
use super::{ItemView, Time, UsageView};
use crate::core::feedback::followed::Notice;
use crate::core::ids::ItemId;
use crate::core::item::issue::PullSize;
use crate::core::item::lifecycle::State;
use crate::core::item::outlook::{Next, Outlook};
use crate::core::item::request::{Asks, Request};
use crate::core::text::{counted, excerpt, prose};
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::ops::age::span;
use crate::shell::session::census::Machine;
use crate::shell::session::{reconcile, requests, said};

/// How many characters of a last message a row has.
const EXCERPT: usize = 200;

#[derive(Debug, Serialize)]
pub struct Morning {
    pub since: Time,
    pub needs_you: Vec<Row>,
    pub ready: Vec<Row>,
    pub in_progress: Vec<Row>,
    pub failed: Vec<Row>,
    /// Newest first.
    pub landed: Vec<Row>,
    /// How many items have yet to start, and so are in no group.
    pub queued: usize,
    pub daemon_running: bool,
    pub totals: Totals,
}

/// Of the span alone.
#[derive(Debug, Serialize)]
pub struct Totals {
    pub usage: UsageView,
    #[serde(flatten)]
    pub slots: SlotTime,
}

/// Its figures are of the item's whole life.
#[derive(Debug, Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub item: ItemView,
    /// What it needs, why it failed, or what holds it up.
    pub cause: Option<String>,
    /// Of its pull request.
    pub size: Option<PullSize>,
    #[serde(flatten)]
    pub spent: Spent,
    /// Its start, as one line.
    pub last_message: Option<String>,
    /// None where the next step is taken on the forge, or there is none.
    pub next_command: Option<String>,
    #[serde(skip)]
    pub next: Option<Next>,
}

/// One group, as every surface names it.
pub struct Group<'a> {
    pub key: &'static str,
    pub heading: &'static str,
    /// What follows its count.
    pub label: &'static str,
    pub rows: &'a [Row],
}

impl Morning {
    /// So many of its `groups` ask something of the user, and they come first.
    pub const TASKS: usize = 3;

    pub fn gather(app: &App, since: Timestamp) -> Result<Self> {
        let in_force = app.in_force()?;
        reconcile::preview(app, &in_force, |tx, machine| Self::of(tx, app, &in_force, &machine, since))
    }

    pub fn of(tx: &Tx, app: &App, in_force: &InForce, machine: &Machine, since: Timestamp) -> Result<Self> {
        let watched_until = app.state.watched_until(tx.now);
        let (queued, begun): (Vec<_>, Vec<_>) =
            tx.live_items()?.into_iter().partition(|item| item.state == State::Ready && !item.dispatched);
        let (done, with_sessions) = (tx.items_done_since(since)?, machine.sessions.iter().map(|seen| &seen.item));
        let items: BTreeMap<_, _> =
            begun.iter().chain(&done).chain(with_sessions).map(|item| (item.id, item)).collect();
        let mut report = Self {
            since: Time(since),
            needs_you: Vec::new(),
            ready: Vec::new(),
            in_progress: Vec::new(),
            failed: Vec::new(),
            landed: Vec::new(),
            queued: queued.iter().filter(|item| item.simulated == in_force.level.rehearses()).count(),
            daemon_running: in_force.daemon.is_some(),
            totals: Totals {
                usage: UsageView(tx.usage_since(since)?),
                slots: SlotTime::of(&tx.samples_between(since, watched_until)?, since, tx.now),
            },
        };
        for item in items.into_values() {
            let row = Row::of(tx, app, in_force, machine, item, watched_until)?;
            match row.item.outlook {
                Some(Outlook::NeedsYou(_)) => report.needs_you.push(row),
                Some(Outlook::Ready) => report.ready.push(row),
                Some(Outlook::InProgress) => report.in_progress.push(row),
                Some(Outlook::Failed) => report.failed.push(row),
                Some(Outlook::Landed) if item.state_since >= since => report.landed.push(row),
                Some(Outlook::Landed) | None => {}
            }
        }
        // A session that waits holds a slot.
        report.needs_you.sort_by_key(|row| row.item.doing.is_none());
        report.landed.sort_by_key(|row| Reverse(row.item.state_since));
        Ok(report)
    }

    pub fn groups(&self) -> [Group<'_>; 5] {
        [
            ("needs_you", "Needs you", "to answer", &self.needs_you),
            ("failed", "Failed", "failed", &self.failed),
            ("ready", "Ready to merge", "to merge", &self.ready),
            ("in_progress", "In progress", "in progress", &self.in_progress),
            ("landed", "Landed", "landed", &self.landed),
        ]
        .map(|(key, heading, label, rows)| Group { key, heading, label, rows })
    }

    /// All that there is to do, in a sentence.
    pub fn headline(&self) -> String {
        let tasks = self.groups().into_iter().take(Self::TASKS).filter(|group| !group.rows.is_empty());
        let tasks: Vec<String> = tasks.map(|group| format!("{} {}", group.rows.len(), group.label)).collect();
        if tasks.is_empty() { "Nothing waits for you".into() } else { tasks.join(", ") }
    }
}

impl Row {
    fn of(
        tx: &Tx,
        app: &App,
        in_force: &InForce,
        machine: &Machine,
        row: &ItemRow,
        watched_until: Timestamp,
    ) -> Result<Self> {
        let item = ItemView::of(tx, in_force, machine, row)?;
        let asked = machine.session_of(item.id).and_then(|seen| requests::oldest(app, in_force, seen));
        let (request, asks) = asked.as_ref().map(|(request, quoted)| (request, asks(request, quoted, &item))).unzip();
        let need = item.need().map(|need| asks.unwrap_or_else(|| need.to_string()));
        let next = item.outlook.as_ref().and_then(|outlook| outlook.next(item.state, &item.verbs, request));
        // Beside pull requests that are `ready`, the name of this state would mislead.
        let queued = (item.state == State::Ready).then(|| "it is back in the queue".to_owned());
        let waits = item.feedback.over_budget.then(|| Notice::OverBudget.to_string()).or(queued);
        Ok(Self {
            cause: need.or_else(|| item.failure.clone()).or_else(|| item.activity_detail.clone()).or(waits),
            size: item.pull_request.as_ref().and_then(|pull| pull.size),
            spent: Spent::of(tx, item.id, watched_until)?,
            last_message: said::last_message(in_force, machine, row).map(|message| excerpt(&prose(&message), EXCERPT)),
            next_command: next.as_ref().and_then(|next| command(next, item.id)),
            next,
            item,
        })
    }

    /// Its rounds, times, tokens and cost, leaving out what is nothing or unknown.
    pub fn figures(&self) -> Vec<String> {
        let (rounds, usage) = (self.item.feedback.rounds as usize, self.item.usage);
        let time = |verb, seconds| (seconds > 0).then(|| format!("{verb} {}", span(seconds)));
        let figures = [
            (rounds > 0).then(|| counted(rounds, "round")),
            time("worked", self.spent.working_seconds),
            time("waited", self.spent.waiting_seconds),
            (!usage.0.tokens.is_empty()).then(|| usage.tokens()),
            usage.cost(),
        ];
        figures.into_iter().flatten().collect()
    }
}

/// A file is named from the worktree on, since a row has little room.
fn asks(request: &Request, quoted: &str, item: &ItemView) -> String {
    let worktree = item.worktree.as_ref().map(|worktree| format!("{}/", worktree.display()));
    let quoted = quoted.replace(&worktree.unwrap_or_default(), "");
    match request.asks {
        Asks::Permission(_) => format!("it asks to use {quoted}"),
        Asks::Questions(_) => format!("it asks: {quoted}"),
    }
}

fn command(next: &Next, id: ItemId) -> Option<String> {
    let arguments = match next {
        Next::Verb(verb) => format!("{} {id}", verb.name()),
        Next::Allow => format!("allow {id}"),
        Next::Reply(request) => format!("tell {id} --request {request} TEXT"),
        Next::Tell => format!("tell {id} TEXT"),
        Next::Why => format!("why {id}"),
        Next::Show => format!("show {id}"),
        Next::Merge | Next::CloseIssue => return None,
    };
    Some(format!("robot-army {arguments}"))
}
