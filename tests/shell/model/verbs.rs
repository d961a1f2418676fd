//! The user's commands. Each may be refused, and then must have changed nothing.

use super::plan::{Outside, Pick, Verb};
use super::rig::Rig;
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::{Mode, State};
use crate::core::item::reconcile::Phase;
use crate::shell::error::{Kind, Result};
use crate::shell::ops::relaunch::{self, Request, Timing};
use crate::shell::ops::{cancel, requeue, steer, tell};
use crate::shell::session::{launch, reconcile};

impl Verb {
    fn suits(self, state: State) -> bool {
        match self {
            Self::Cancel { .. } => matches!(state, State::Dispatching | State::Active),
            Self::Restart(_) => matches!(state, State::Interrupted | State::AwaitingReview),
            Self::Retry => state == State::Failed,
            Self::Reset => !matches!(state, State::Ready | State::Dispatching | State::Active),
            Self::Tell => !state.is_terminal(),
            Self::Abandon | Self::Keep(_) | Self::Hold(_) => true,
        }
    }
}

impl Rig {
    /// Aimed at an item that the verb suits if there is one, since most would otherwise be refused.
    pub fn verb(&mut self, outside: &Outside, pick: Pick, verb: Verb) {
        let (_, chores) = self.write(|tx| reconcile::within(tx, &self.app, &self.in_force));
        self.recover(&chores);
        self.check(outside);
        let items = || self.witness.items.iter();
        let chosen = pick.among(items().filter(|(_, item)| verb.suits(item.state))).or_else(|| pick.among(items()));
        let Some((id, number)) = chosen.map(|(&id, item)| (id, item.issue)) else { return };
        let before = self.read(|tx| tx.log_end());
        if let Err(refusal) = self.run(outside, id, number, verb) {
            assert_eq!(refusal.kind, Kind::Refused, "{refusal}");
            assert_eq!(self.read(|tx| tx.log_end()), before, "it changed something, and said: {refusal}");
        } else if matches!(verb, Verb::Tell | Verb::Restart(_)) {
            self.talk.user_steps_in(id);
        }
    }

    fn run(&mut self, outside: &Outside, id: ItemId, number: u32, verb: Verb) -> Result<()> {
        let (app, in_force, issue) = (&self.app, &self.in_force, outside.issue(number));
        match verb {
            Verb::Cancel { dies } => {
                let intent = app.store.write(|tx| cancel::store_intent(tx, app, id))?;
                match intent.filter(|_| !dies) {
                    Some((session, _)) if session.phase() == Phase::Revoked => launch::recover(app, &session)?,
                    Some((session, _)) => drop(self.terminate(&session)),
                    None => {}
                }
            }
            Verb::Restart(timing) => {
                let request = Request { mode: Mode::Restart, message: None, timing };
                if timing == Timing::Wait {
                    return relaunch::enqueue(app, in_force, id, &request).map(drop);
                }
                let attempt = app.store.write(|tx| relaunch::claim(tx, app, in_force, id, &request))?;
                self.launch(attempt, false);
            }
            Verb::Tell => {
                app.store.write(|tx| tell::store(tx, app, in_force, id, self.talk.next_text()))?;
                self.talk.say(id, true, false);
                self.witness.item(id).just_told = true;
            }
            Verb::Retry | Verb::Reset if issue.may_start(&in_force.policy).is_err() => {}
            Verb::Retry => app.store.write(|tx| requeue::store_retry(tx, app, id, &issue))?,
            Verb::Reset => {
                let remains = app.store.write(|tx| requeue::claim_for_reset(tx, app, in_force, id))?;
                self.resets.push((remains, issue));
            }
            Verb::Abandon => drop(app.store.write(|tx| cancel::store_abandon(tx, app, id))?),
            Verb::Keep(on) => {
                app.store.write(|tx| steer::store_keep(tx, id, on))?;
                self.witness.item(id).kept = on;
            }
            Verb::Hold(on) => {
                steer::hold_item(app, id, on)?;
                self.witness.item(id).held = on;
            }
        }
        Ok(())
    }

    pub fn end_reset(&mut self, dies: bool) {
        if let Some((remains, issue)) = self.resets.pop().filter(|_| !dies) {
            // Its worktree is gone by now, so nothing may have come between that refuses it.
            self.write(|tx| requeue::store_reset(tx, remains.item.id, &issue));
            self.talk.void_remarks(remains.item.id);
            self.talk.user_steps_in(remains.item.id);
        }
    }
}
