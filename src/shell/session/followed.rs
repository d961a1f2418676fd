//! Gathers what the core needs to follow one item through. It only reads.

use std::time::Duration;

use jiff::Timestamp;

use crate::core::feedback::followed::{Followed, Unanswered};
use crate::core::feedback::message::{Delivery, Outbox, Progress};
use crate::core::feedback::piece::Piece;
use crate::core::feedback::pull::Standing;
use crate::core::item::issue::PullRequest;
use crate::core::item::lifecycle::State;
use crate::shell::adapters::store::{ItemRow, MessageRow, Tx};
use crate::shell::error::Result;

/// As far as the store tells, so without its session.
pub fn gather(tx: &Tx, item: &ItemRow, pulls: &[PullRequest], messages: &[MessageRow]) -> Result<Followed> {
    let (pull, remarks) =
        if item.is_unfinished() { (tx.open_pull(item.id)?, tx.remarks(item.id)?) } else { (None, Vec::new()) };
    let remarks = remarks.iter().filter_map(|remark| Piece::of_remark(remark, item.follow_up.unmarked_until));
    Ok(Followed {
        item: item.id,
        issue: item.issue,
        title: item.title.clone(),
        state: item.state,
        agent: item.agent,
        kept: item.kept,
        held_since: item.held_since,
        unwanted: item.unwanted,
        queued_for_messages: item.state == State::Ready && item.is_relaunched_for_messages(),
        session: None,
        pulls: pulls.iter().map(|pull| pull.state).collect(),
        unread: pull.as_ref().map_or_else(|| tx.has_pull_trouble(item.id), |pull| Ok(pull.failure.is_some()))?,
        pieces: pull.iter().flat_map(Piece::of_pull).chain(remarks).collect(),
        ready_head: pull.filter(|pull| pull.standing(tx.now) == Standing::Ready).map(|pull| pull.reading.head),
        outbox: messages
            .iter()
            .fold(Outbox::default(), |outbox, row| outbox.with(&row.body, &row.progress, row.counts)),
        unanswered: None,
        cost: item.usage.cost,
        memory: item.follow_up.clone(),
    })
}

pub fn of(tx: &Tx, item: &ItemRow) -> Result<Followed> {
    gather(tx, item, &tx.pull_requests(item.id)?, &tx.messages(item.id)?)
}

/// The newest delivery that has not been answered.
pub fn unanswered(messages: &[MessageRow], timeout: Duration) -> Option<(&Delivery, Unanswered)> {
    let deliveries =
        messages.iter().filter_map(|row| Some((row.progress.delivery()?, matches!(row.progress, Progress::Seen(_)))));
    // Nothing is handed over until all before it has been seen, so one that is unseen is the newest whatever the clock says.
    let (delivery, seen) = deliveries.max_by_key(|(delivery, seen)| (!seen, delivery.at))?;
    let deadline = delivery.at.checked_add(timeout).unwrap_or(Timestamp::MAX);
    Some((delivery, Unanswered { sent_at: delivery.at, deadline, by_inbox: delivery.by_inbox, seen }))
}
