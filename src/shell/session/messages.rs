//! What is stored of a message at each turn of its life. Every function here runs inside its caller's transaction.
//!
//! A message is marked as handed over before any text leaves, and waits again only once its session has ended without
//! the transcript showing it. So a crash at any point neither loses it nor sends it twice.

use serde_json::json;
use uuid::Uuid;

use crate::core::agent::AgentKind;
use crate::core::feedback::followed::{Memory, Notice};
use crate::core::feedback::message::{Body, Delivery, Kept, Progress, Trace};
use crate::core::feedback::piece::PieceId;
use crate::core::feedback::step::Parcel;
use crate::core::feedback::wording::{self, Sources};
use crate::core::ids::ItemId;
use crate::core::item::issue::PullState;
use crate::core::notify::event::News;
use crate::shell::adapters::store::{ItemRow, MessageRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

/// A delivery to this conversation, beginning now.
pub fn delivery(
    tx: &Tx,
    in_force: &InForce,
    item: &ItemRow,
    agent: AgentKind,
    conversation: &str,
    by_inbox: bool,
) -> Delivery {
    let transcript = in_force.transcript(agent, item, conversation);
    let offset = transcript.and_then(|file| file.metadata().ok()).map_or(0, |file| file.len());
    Delivery {
        marker: Uuid::new_v4().simple().to_string(),
        at: tx.now,
        by_inbox,
        conversation: conversation.into(),
        offset,
        kept: false,
    }
}

/// Marks all that is in the parcel as handed over, and returns its text.
pub fn hand_over(
    tx: &Tx,
    app: &App,
    in_force: &InForce,
    item: &ItemRow,
    agent: AgentKind,
    parcel: &Parcel,
    delivery: &Delivery,
) -> Result<String> {
    let (handed, mut tells, mut new_nudge) = (|| Progress::Handed(delivery.clone()), Vec::new(), parcel.nudge);
    for row in tx.messages(item.id)?.into_iter().filter(|row| row.progress == Progress::Waiting) {
        match &row.body {
            Body::Tell(text) if parcel.tells => tells.push(text.clone()),
            Body::Nudge if parcel.nudge => new_nudge = false,
            _ => continue,
        }
        tx.save(&MessageRow { progress: handed(), ..row })?;
    }
    if new_nudge {
        tx.add_message(item.id, Body::Nudge, handed(), true)?;
    }
    if !parcel.round.is_empty() {
        tx.add_message(item.id, Body::Round(parcel.round.clone()), handed(), true)?;
    }
    let by = if delivery.by_inbox { "inbox" } else { "launch" };
    tx.log(
        "message.sent",
        item.about(),
        json!({"by": by, "tells": tells.len(), "pieces": parcel.round.len(), "nudge": parcel.nudge}),
    )?;
    let (pull, remarks) = (tx.open_pull(item.id)?, tx.remarks(item.id)?);
    let merged = pull.is_none() && tx.pull_requests(item.id)?.iter().any(|pull| pull.state == PullState::Merged);
    let remote = &app.remotes(&tx.repo(&item.repo)?).fetch;
    let sources =
        Sources { agent, pull: pull.as_ref(), remarks: &remarks, remote, may_push: in_force.level.may_push(), merged };
    Ok(wording::message(&tells, &parcel.round, parcel.nudge, &sources, &delivery.marker))
}

/// The user's own words that wait to be handed over.
pub fn told(tx: &Tx, item: ItemId) -> Result<Vec<String>> {
    let waiting = tx.messages(item)?.into_iter().filter(|row| row.progress == Progress::Waiting);
    Ok(waiting.filter_map(|row| if let Body::Tell(text) = row.body { Some(text) } else { None }).collect())
}

/// The agent has taken what was handed over last into a queue that outlasts its session.
pub fn note_kept(tx: &Tx, item: ItemId) -> Result<()> {
    for mut row in tx.messages(item)? {
        if let Progress::Handed(delivery) = &mut row.progress {
            delivery.kept = true;
            tx.save(&row)?;
        }
    }
    Ok(())
}

/// Hands over, without their text, the messages that this conversation has in its queue. Says whether there are any.
pub fn hand_over_kept(tx: &Tx, item: ItemId, conversation: &str) -> Result<bool> {
    let mut item = tx.item(item)?;
    let Some(Kept { delivery, messages }) =
        item.follow_up.kept.take_if(|kept| kept.delivery.conversation == conversation)
    else {
        return Ok(false);
    };
    tx.save(&item)?;
    let handed = Progress::Handed(Delivery { at: tx.now, by_inbox: false, ..delivery });
    let mut kept =
        tx.messages(item.id)?.into_iter().filter(|row| row.progress == Progress::Waiting && messages.contains(&row.id));
    kept.try_fold(false, |_, row| tx.save(&MessageRow { progress: handed.clone(), ..row }).map(|()| true))
}

/// Leaves a nudge that waits until the session can be sent one, or takes that back. It counts as none of the item's.
pub fn set_wake_up(tx: &Tx, item: ItemId, wanted: bool) -> Result<()> {
    match tx.messages(item)?.iter().find(|row| (&row.body, &row.progress) == (&Body::Nudge, &Progress::Waiting)) {
        None if wanted => tx.add_message(item, Body::Nudge, Progress::Waiting, false),
        Some(row) if !wanted && !row.counts => tx.delete_message(row),
        _ => Ok(()),
    }
}

/// Stores how far the newest delivery has come.
pub fn advance(tx: &Tx, item: &ItemRow, trace: Trace) -> Result<()> {
    tx.messages(item.id)?.into_iter().try_for_each(|row| store(tx, item, row.progress.advanced(trace, tx.now), row))
}

/// A worker that has registered has the comments in its first prompt, which need not be followed to the transcript.
pub fn confirm_comments(tx: &Tx, item: &ItemRow) -> Result<()> {
    let waits = |row: &MessageRow| matches!((&row.body, &row.progress), (Body::Comments(_), Progress::Waiting));
    let mut comments = tx.messages(item.id)?.into_iter().filter(waits);
    comments.try_for_each(|row| store(tx, item, Progress::Answered(tx.now), row))
}

/// Settles what was with a session that is over. The caller saves the item.
pub fn take_back(tx: &Tx, item: &mut ItemRow, finished: bool) -> Result<()> {
    for row in tx.messages(item.id)? {
        let Some(progress) = row.progress.after_session(&row.body, finished, tx.now) else {
            tx.delete_message(&row)?;
            continue;
        };
        match row.progress.kept() {
            Some(delivery) if progress == Progress::Waiting => {
                item.follow_up.kept.take_if(|kept| kept.delivery.conversation != delivery.conversation);
                item.follow_up
                    .kept
                    .get_or_insert(Kept { delivery: delivery.clone(), messages: Vec::new() })
                    .messages
                    .push(row.id);
            }
            // A round comes with the next resume, so there has to be one.
            Some(_) => set_wake_up(tx, item.id, true)?,
            None => {}
        }
        store(tx, item, progress, row)?;
    }
    Ok(())
}

fn store(tx: &Tx, item: &ItemRow, progress: Progress, mut row: MessageRow) -> Result<()> {
    if progress == row.progress {
        return Ok(());
    }
    let arrived = matches!(row.progress, Progress::Handed(_) | Progress::Waiting) && progress != Progress::Waiting;
    match &mut row.body {
        Body::Tell(text) if arrived => text.clear(),
        Body::Comments(_) if !row.counts => {}
        Body::Round(pieces) | Body::Comments(pieces) if arrived => {
            let mut kinds: Vec<_> = pieces.iter().map(PieceId::kind).collect();
            kinds.dedup();
            tx.announce(item.about(), News::Feedback { kinds, pieces: pieces.len(), url: tx.open_pull_url(item.id)? })?;
        }
        _ => {}
    }
    tx.save(&MessageRow { progress, ..row })
}

/// The user has stepped in, so rounds and nudges are counted afresh. The caller saves the item.
pub fn start_afresh(tx: &Tx, item: &mut ItemRow) -> Result<()> {
    (item.follow_up.halted, item.follow_up.cancelled) = (false, false);
    item.follow_up.announced.remove(&Notice::RoundsSpent);
    let mut counted = tx.messages(item.id)?.into_iter().filter(|row| row.counts);
    counted.try_for_each(|row| tx.save(&MessageRow { counts: false, ..row }))
}

/// For an item that starts over. Only the user's words that still wait are kept. The caller saves the item.
pub fn forget(tx: &Tx, item: &mut ItemRow) -> Result<()> {
    item.follow_up = Memory { unmarked_until: item.follow_up.unmarked_until, ..Memory::default() };
    tx.set_open_pull(item.id, None)?;
    tx.set_remarks(item.id, &Vec::new())?;
    let is_kept = |row: &MessageRow| matches!((&row.body, &row.progress), (Body::Tell(_), Progress::Waiting));
    tx.messages(item.id)?.iter().filter(|row| !is_kept(row)).try_for_each(|row| tx.delete_message(row))
}
