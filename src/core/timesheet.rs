//! Where time goes from one pass to the next: for each item, and for the slots. What is in doubt is not counted.

use std::collections::BTreeMap;

use super::capacity::Capacity;
use super::feedback::followed::Followed;
use super::ids::ItemId;
use super::item::activity::Doing;
use super::item::lifecycle::State;
use super::snapshot::Snapshot;
use super::what_if::Outcome;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spell<'a> {
    Working,
    /// For a reason of the queue's, or else in an activity or a state, by its name.
    Waiting(&'a str),
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Timesheet<'a> {
    /// An item that is starting, or whose session does not say what it does, has none.
    pub spells: BTreeMap<ItemId, Spell<'a>>,
    /// Slots in which a session of ours is at work.
    pub working: u32,
    /// Slots that are free or hold a session that rests, as far as there are waiting items to fill them.
    pub idle: u32,
}

impl<'a> Timesheet<'a> {
    pub fn of(snapshot: &Snapshot, outcomes: &'a [Outcome]) -> Self {
        let (mut sheet, mut resting) = (Self::default(), 0);
        for repo in &snapshot.repos {
            let settings = snapshot.policy.for_repo(&repo.name);
            for item in &repo.followed {
                let doing = item.activity(&settings, snapshot.now).map(|activity| activity.doing);
                sheet.working += u32::from(doing == Some(Doing::Working));
                resting += u32::from(doing.is_some_and(rests));
                sheet.spells.extend(spell(item, doing).map(|spell| (item.item, spell)));
            }
        }
        let (mut waiting, mut starting) = (0, 0);
        for (item, reason) in outcomes {
            sheet.spells.extend(reason.as_deref().map(|reason| (*item, Spell::Waiting(reason))));
            *(if reason.is_some() { &mut waiting } else { &mut starting }) += 1;
        }
        let capacity = Capacity::of(snapshot);
        let unused = |total: u32| capacity.cap.saturating_add(resting).saturating_sub(total.saturating_add(starting));
        Self { idle: capacity.total().map_or(0, unused).min(waiting), ..sheet }
    }
}

fn rests(doing: Doing) -> bool {
    matches!(doing, Doing::Idle | Doing::NeedsYou | Doing::Limited)
}

fn spell(item: &Followed, doing: Option<Doing>) -> Option<Spell<'static>> {
    match (doing, item.state) {
        (Some(Doing::Working), _) => Some(Spell::Working),
        (_, state) if state.is_terminal() => None,
        (Some(doing), _) => (rests(doing) || doing == Doing::Pending).then(|| Spell::Waiting(doing.name())),
        (None, State::AwaitingReview | State::Interrupted | State::Failed) => Some(Spell::Waiting(item.state.name())),
        (None, _) => None,
    }
}
