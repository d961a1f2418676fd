//! The snapshots of `decide`'s laws, with items whose work has begun and whatever history those may have.

use proptest::bool::weighted;
use proptest::collection::vec;
use proptest::option::weighted as sometimes;
use proptest::prelude::{BoxedStrategy, Strategy};
use proptest::sample::{select, subsequence};
use strum::VariantArray;

use crate::core::agent::AgentKind;
use crate::core::budget::Usd;
use crate::core::feedback::followed::{Followed, Memory, Notice, Unanswered};
use crate::core::feedback::message::Outbox;
use crate::core::feedback::piece::{Piece, PieceId};
use crate::core::harness::generate::{self, NOW, around_now, minutes_from_now, past};
use crate::core::ids::ItemId;
use crate::core::item::activity::{ErrorKind, Limit, Report, Status, TurnError, Watched};
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::State;
use crate::core::policy::Feedback;
use crate::core::snapshot::{OpenSession, Presence, Queued, Snapshot};

/// Of each thing that stops a message by itself.
const TROUBLE: f64 = 0.08;

pub fn snapshots() -> impl Strategy<Value = Snapshot> {
    let kinds = || subsequence(Feedback::VARIANTS, 0..=3);
    let seconds = || sometimes(0.7, select(&[60, 120][..]));
    let settings = (sometimes(0.2, kinds()), sometimes(0.2, kinds()), weighted(0.5), [seconds(), seconds(), seconds()]);
    (generate::snapshots(), settings, vec((0..3usize, generate::agent(), followed()), 1..5)).prop_map(
        |(mut snapshot, settings, items)| {
            let (policy, (deliver, own, trusts_bot, seconds)) = (&mut snapshot.policy, settings);
            policy.feedback.deliver = deliver.unwrap_or_else(|| Feedback::VARIANTS.to_vec());
            policy.feedback.trust.extend(trusts_bot.then(|| "lint[bot]".to_owned()));
            (policy.feedback.max_rounds, policy.retire_idle_seconds, policy.budget.item_usd) = (3, 120, Some(Usd(10)));
            [policy.release_idle_seconds, policy.nudge_idle_seconds, policy.release_stuck_seconds] = seconds;
            policy.repos.values_mut().take(1).for_each(|section| section.feedback.clone_from(&own));
            for ((index, agent, item), issue) in items.into_iter().zip(1000..) {
                add(
                    &mut snapshot,
                    index,
                    Followed { item: ItemId(issue.into()), issue, agent: agent.unwrap_or_default(), ..item },
                );
            }
            snapshot
        },
    )
}

/// With the slot or the place in the queue that it holds.
fn add(snapshot: &mut Snapshot, index: usize, item: Followed) {
    let index = index % snapshot.repos.len();
    let (repo, done) = (&mut snapshot.repos[index], item.state == State::Done);
    let slot = OpenSession { item: item.item, presence: Presence::Registered, kept: item.kept, done };
    repo.sessions.extend(item.session.is_some().then_some(slot));
    let queued = Queued { issue: item.issue, ..Queued::relaunch(item.item, item.agent, item.held_since, NOW) };
    repo.queue.extend((item.state == State::Ready).then_some(queued));
    repo.followed.push(item);
}

fn piece_ids() -> impl Strategy<Value = Vec<PieceId>> {
    let check = |head: &str| PieceId::Check { head: head.into(), name: "test".into() };
    let conflict = PieceId::Conflict { head: "a".into(), since: minutes_from_now(-9) };
    let remark = |id: &str| PieceId::Remark(id.into());
    subsequence(vec![conflict, check("a"), check("b"), remark("1"), remark("2")], 0..=3)
}

fn pieces() -> impl Strategy<Value = Vec<Piece>> {
    let writers = vec(select(&["me", "ME", "lint[bot]", "lint", "stranger"][..]), 1..3);
    (piece_ids(), vec((writers, sometimes(0.3, around_now())), 3)).prop_map(|(ids, details)| {
        let piece = |(id, (writers, ripe_at)): (PieceId, (Vec<&str>, _))| match id {
            PieceId::Remark(_) => Piece { id, writers: writers.into_iter().map(Into::into).collect(), ripe_at: None },
            PieceId::Check { .. } | PieceId::Conflict { .. } => Piece { id, writers: Vec::new(), ripe_at },
        };
        ids.into_iter().zip(details).map(piece).collect()
    })
}

fn outbox() -> impl Strategy<Value = Outbox> {
    let answered = sometimes(0.8, (-7..-3i64).prop_map(minutes_from_now));
    (weighted(0.2), weighted(0.05), 0..4u32, 0..3u32, piece_ids(), answered).prop_map(
        |(told, nudge_waits, rounds, nudges, sent, answered)| {
            let sent = sent.into_iter().map(|piece| (piece, answered)).collect();
            Outbox { tells: told.into(), nudge_waits, rounds, nudges, sent }
        },
    )
}

fn session() -> impl Strategy<Value = Watched> {
    let other = sometimes(0.3, select(vec![Status::Busy, Status::Shell, Status::Waiting(None), Status::Other]));
    let report = (other, past(), weighted(1.0 - TROUBLE)).prop_map(|(other, since, prompted)| Report {
        status: other.unwrap_or(Status::Idle),
        since: Some(since),
        prompted,
    });
    let error = sometimes(2.0 * TROUBLE, select(&[ErrorKind::Passing, ErrorKind::Lasting, ErrorKind::SignedOut][..]));
    (sometimes(1.0 - TROUBLE, report), error, [TROUBLE; 3].map(weighted)).prop_map(
        |(report, error, [limited, worktree_gone, attached])| Watched {
            presence: Presence::Registered,
            phase_since: minutes_from_now(-9),
            report,
            limit: limited.then_some(Limit { hit_at: NOW, resets_at: None }),
            error: error.map(|kind| TurnError { at: NOW, kind, name: "an_error".into() }),
            answered_at: None,
            wrote_at: None,
            relayed: false,
            pending_for: None,
            worktree_gone,
            attached,
        },
    )
}

fn followed() -> BoxedStrategy<Followed> {
    use State::{Active, AwaitingReview, Dispatching, Done, Failed, Interrupted, Ready};
    let other = select(&[AwaitingReview, AwaitingReview, Ready, Dispatching, Interrupted, Failed, Done][..]);
    let unanswered = (past(), around_now(), weighted(0.8), weighted(0.5))
        .prop_map(|(sent_at, deadline, by_inbox, seen)| Unanswered { sent_at, deadline, by_inbox, seen });
    let pull = sometimes(0.8, select(&[PullState::Open, PullState::Open, PullState::Merged, PullState::Closed][..]));
    let notices = subsequence(
        vec![Notice::RoundsSpent, Notice::Ready { head: "a".into() }, Notice::ItemBudgetSpent(Usd(10))],
        0..=2,
    );
    let history = (outbox(), sometimes(0.2, unanswered), notices, sometimes(2.0 * TROUBLE, (9..11u64).prop_map(Usd)));
    (sometimes(0.5, other), session(), (pull, pieces()), history, [TROUBLE; 5].map(weighted))
        .prop_map(|(other, session, (pull, pieces), (outbox, unanswered, notices, cost), switches)| {
            let (state, [kept, held, halted, unread, green]) = (other.unwrap_or(Active), switches);
            let is_live = matches!(state, Active | Dispatching | Done);
            Followed {
                agent: AgentKind::default(),
                item: ItemId(0),
                issue: 0,
                title: String::new(),
                state,
                kept,
                held_since: held.then_some(NOW),
                unwanted: false,
                queued_for_messages: state == Ready,
                session: is_live.then_some(session),
                pulls: pull.into_iter().collect(),
                ready_head: green.then(|| "a".to_owned()),
                unread,
                pieces,
                outbox,
                unanswered: unanswered.filter(|_| is_live),
                cost,
                memory: Memory { halted, announced: notices.into_iter().collect(), ..Memory::default() },
            }
        })
        .boxed()
}
