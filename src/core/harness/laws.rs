//! The ten laws. Each looks at what a decision function returns, and never at how.

use std::fmt;

use strum::VariantArray;

use super::remedy::{applied, lift};
use super::rules::{self, Entry, Turn, leads_to};
use super::{Decider, sequence};
use crate::core::capacity::{Capacity, Count};
use crate::core::decide::Decision;
use crate::core::ids::ItemId;
use crate::core::reason::{Cause, Gate, Reason};
use crate::core::snapshot::Snapshot;

/// A promise that holds for every snapshot. `Display` gives its number and its words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
#[non_exhaustive]
pub enum Law {
    OneDecisionEach = 1,
    CapsHold,
    HighestReason,
    NoIdleSlot,
    TermsSum,
    OrderStands,
    BoardOnlyPermutes,
    Serial,
    Settles,
    RemediesWork,
}

impl Law {
    /// In the order of their numbers.
    pub const ALL: [Self; Self::VARIANTS.len()] = *Self::VARIANTS.as_array().unwrap();
}

impl fmt::Display for Law {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self {
            Self::OneDecisionEach => "one decision per item, in queue order, whatever the input's order",
            Self::CapsHold => "no dispatch passes a cap, a pause or an unknown count",
            Self::HighestReason => "the reason is the highest that applies",
            Self::NoIdleSlot => "no slot is idle while an item could take it",
            Self::TermsSum => "the four terms sum to the total, and kept never exceeds ours",
            Self::OrderStands => "holds, pauses, labels and caps leave the order alone, and can be undone",
            Self::BoardOnlyPermutes => "a board only permutes its repository's own positions",
            Self::Serial => "wait_for_merge starts one item per repository, and makes no circle",
            Self::Settles => "deciding again after the dispatches starts nothing more",
            Self::RemediesWork => "removing what a reason lists removes that reason",
        };
        write!(f, "law {} ({words})", *self as u8)
    }
}

/// Holds a policy to some laws on one snapshot. The error has a line for each law that is broken.
pub fn check(decide: Decider, laws: &[Law], snapshot: &Snapshot) -> Result<(), String> {
    let decisions = &decide(snapshot);
    let trial = Trial { decide, snapshot, decisions, turns: rules::turns(snapshot, decisions) };
    let broken = laws.iter().filter_map(|&law| trial.under(law).err().map(|how| format!("{law} is broken: {how}")));
    let broken: Vec<String> = broken.collect();
    if broken.is_empty() { Ok(()) } else { Err(broken.join("\n")) }
}

pub(super) type Verdict = Result<(), String>;
type Change<'a> = &'a dyn Fn(&mut Snapshot);

macro_rules! require {
    ($holds:expr, $($complaint:tt)+) => {
        if !$holds {
            return Err(format!($($complaint)+));
        }
    };
}
pub(super) use require;

fn ids(decisions: &[Decision]) -> Vec<i64> {
    decisions.iter().map(|decision| decision.item().0).collect()
}

fn gate(decision: &Decision) -> Option<Gate> {
    decision.reason().map(Reason::gate)
}

fn word(gate: Option<Gate>) -> &'static str {
    gate.map_or("dispatch", Gate::code)
}

fn reason_of(decisions: Vec<Decision>, id: ItemId) -> Option<Reason> {
    decisions.iter().find(|decision| decision.item() == id)?.reason().cloned()
}

struct Trial<'a> {
    decide: Decider<'a>,
    snapshot: &'a Snapshot,
    decisions: &'a [Decision],
    turns: Vec<Turn<'a>>,
}

impl<'a> Trial<'a> {
    fn under(&self, law: Law) -> Verdict {
        match law {
            Law::OneDecisionEach => self.one_decision_each(),
            Law::CapsHold => self.caps_hold(),
            Law::HighestReason => self.highest_reason(),
            Law::NoIdleSlot => self.no_idle_slot(),
            Law::TermsSum => self.terms_sum(),
            Law::OrderStands => self.order_stands(),
            Law::BoardOnlyPermutes => self.board_only_permutes(),
            Law::Serial => self.serial(),
            Law::Settles => self.settles(),
            Law::RemediesWork => self.remedies_work(),
        }
    }

    fn decide_after(&self, change: impl FnOnce(&mut Snapshot)) -> Vec<Decision> {
        let mut changed = self.snapshot.clone();
        change(&mut changed);
        (self.decide)(&changed)
    }

    fn dispatches(&self) -> impl Iterator<Item = &Turn<'a>> {
        self.turns.iter().filter(|turn| turn.decision.reason().is_none())
    }

    fn one_decision_each(&self) -> Verdict {
        let expected: Vec<i64> = sequence::expected(self.snapshot).iter().map(|id| id.0).collect();
        let found = ids(self.decisions);
        require!(found == expected, "the decisions are about {found:?}, and the queue is {expected:?}");
        let reversed = self.decide_after(|snapshot| {
            snapshot.repos.reverse();
            for repo in &mut snapshot.repos {
                repo.queue.reverse();
                repo.sessions.reverse();
                repo.unfinished.reverse();
            }
        });
        require!(reversed == self.decisions, "reversing the snapshot's lists changes the decisions");
        Ok(())
    }

    fn caps_hold(&self) -> Verdict {
        for Turn { entry, started, .. } in self.dispatches() {
            for gate in [Gate::Paused, Gate::CapacityUnobservable, Gate::GlobalCap, Gate::RepoCap] {
                require!(!entry.meets(gate, started), "item {} is dispatched past {}", entry.item.id, gate.code());
            }
        }
        Ok(())
    }

    fn highest_reason(&self) -> Verdict {
        for Turn { entry, decision, started } in &self.turns {
            let (found, due) = (gate(decision), entry.gates(started).next());
            require!(found == due, "item {} gets {}, and should get {}", entry.item.id, word(found), word(due));
        }
        Ok(())
    }

    fn no_idle_slot(&self) -> Verdict {
        let started: Vec<Entry> = self.dispatches().map(|turn| turn.entry).collect();
        for entry in rules::entries(self.snapshot) {
            let id = entry.item.id;
            let excused = self.decisions.contains(&Decision::Dispatch(id)) || entry.gates(&started).next().is_some();
            require!(excused, "item {id} does not start, and nothing stops it");
        }
        Ok(())
    }

    fn terms_sum(&self) -> Verdict {
        let sums = |capacity: &Capacity, starting: usize| {
            let Some(total) = rules::running(self.snapshot).map(|running| running + starting as u64) else {
                require!(capacity.total().is_none(), "`{capacity}` gives a total that nobody could count");
                return Ok(());
            };
            let Count { ours, kept, others, simulated, in_flight } = capacity.count;
            let sum: u64 = [ours, others, simulated, in_flight].into_iter().map(u64::from).sum();
            let shown = capacity.total().map(u64::from);
            require!(sum == total && shown == Some(total.min(u32::MAX.into())), "`{capacity}` should total {total}");
            require!(kept <= ours, "`{capacity}` keeps more sessions than are ours");
            Ok(())
        };
        sums(&Capacity::of(self.snapshot), 0)?;
        self.turns.iter().try_for_each(|turn| match turn.decision.reason() {
            Some(Reason(Cause::GlobalCap(load))) => sums(&load.capacity, turn.started.len()),
            _ => Ok(()),
        })
    }

    fn order_stands(&self) -> Verdict {
        let now = self.snapshot.now;
        let toggle = |since: &mut Option<_>| *since = since.xor(Some(now));
        let changes: [(&str, Change); 5] = [
            ("the pause", &|snapshot| toggle(&mut snapshot.paused_since)),
            ("a repository's hold", &|snapshot| {
                snapshot.repos.iter_mut().take(1).for_each(|repo| toggle(&mut repo.held_since));
            }),
            ("every other item's hold", &|snapshot| {
                let items = snapshot.repos.iter_mut().flat_map(|repo| &mut repo.queue);
                items.step_by(2).for_each(|item| toggle(&mut item.held_since));
            }),
            ("the label", &|snapshot| snapshot.policy.label = "bug".into()),
            ("the caps", &|snapshot| {
                (snapshot.policy.max_concurrent_sessions, snapshot.policy.default_repo_max_sessions) = (1, 1);
            }),
        ];
        for (what, change) in changes {
            let (before, after) = (ids(self.decisions), ids(&self.decide_after(change)));
            require!(before == after, "changing {what} turns the order {before:?} into {after:?}");
        }
        require!((self.decide)(self.snapshot) == self.decisions, "undoing a change does not restore the decisions");
        Ok(())
    }

    fn board_only_permutes(&self) -> Verdict {
        let plain = self.decide_after(|snapshot| snapshot.repos.iter_mut().for_each(|repo| repo.board_columns = None));
        let owners = |decisions: &[Decision]| -> Vec<Option<&str>> {
            let owner = |id| rules::entry(self.snapshot, id).map(|entry| entry.repo.name.as_str());
            decisions.iter().map(|decision| owner(decision.item())).collect()
        };
        let (with, without) = (ids(self.decisions), ids(&plain));
        require!(
            owners(self.decisions) == owners(&plain),
            "boards turn {without:?} into {with:?}, which changes the positions that a repository holds"
        );
        for before in &plain {
            let id = before.item();
            let after = self.decisions.iter().find(|decision| decision.item() == id).map(gate);
            require!(after.is_some(), "boards put another item in the place of item {id}");
            let firm = matches!(gate(before), Some(Gate::Paused | Gate::Held | Gate::NotLabelled));
            require!(!firm || after == Some(gate(before)), "a board lifts {} from item {id}", word(gate(before)));
        }
        Ok(())
    }

    fn serial(&self) -> Verdict {
        for Turn { entry, started, .. } in self.dispatches().filter(|turn| turn.entry.is_serial()) {
            let second = started.iter().any(|&other| entry.shares_repo(other) && !other.is_relaunch());
            require!(entry.is_relaunch() || !second, "item {} is the second to start in its repository", entry.item.id);
        }
        let awaits = |waiter: Entry, other: Entry| {
            self.decisions.iter().any(|decision| match decision {
                Decision::Wait(id, Reason(Cause::AwaitingMerge { unfinished })) if *id == waiter.item.id => {
                    unfinished.iter().any(|awaited| awaited.item == other.item.id)
                }
                _ => false,
            })
        };
        // Issues that block each other on the forge are the user's own circle. One through an `awaiting_merge` is ours.
        for waiter in rules::entries(self.snapshot) {
            for other in rules::entries(self.snapshot).filter(|&other| awaits(waiter, other)) {
                let circle = leads_to(other, waiter, &|a, b| a.is_blocked_by(b) || awaits(a, b));
                require!(!circle, "items {} and {} wait for each other", waiter.item.id, other.item.id);
            }
        }
        Ok(())
    }

    fn settles(&self) -> Verdict {
        for decision in (self.decide)(&applied(self.snapshot, self.decisions)) {
            require!(decision.reason().is_some(), "item {} starts only in a second pass", decision.item());
        }
        Ok(())
    }

    /// Follows the advice for each waiting item until it starts. No reason may come up twice on the way.
    fn remedies_work(&self) -> Verdict {
        let settled = applied(self.snapshot, self.decisions);
        for id in rules::entries(&settled).map(|entry| entry.item.id) {
            let mut snapshot = settled.clone();
            // Otherwise an item ahead would take the slot that a remedy frees.
            for other in snapshot.repos.iter_mut().flat_map(|repo| &mut repo.queue).filter(|item| item.id != id) {
                other.held_since = Some(snapshot.now);
            }
            let mut lifted = Vec::new();
            while let Some(reason) = reason_of((self.decide)(&snapshot), id) {
                require!(!lifted.contains(&reason.gate()), "item {id} still gets {}: {reason}", reason.code());
                lifted.push(reason.gate());
                lift(&mut snapshot, id, &reason.0);
            }
        }
        Ok(())
    }
}
