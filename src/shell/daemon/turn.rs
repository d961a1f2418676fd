//! One turn of the loop: its transaction, and then the jobs that follow from that.

use jiff::Timestamp;

use super::agenda::{Agenda, Deciding};
use super::pass::{self, Pass};
use super::{Daemon, Job};
use crate::core::item::reconcile::Phase;
use crate::core::snapshot::Presence;
use crate::shell::adapters::os::{console, process};
use crate::shell::adapters::state::Heartbeat;
use crate::shell::error::Result;
use crate::shell::session::launch::{self, Launcher};
use crate::shell::session::reconcile::Chore;
use crate::shell::session::{deliver, retire};

impl Daemon {
    pub(super) fn turn(&mut self, deciding: Deciding) -> Result<()> {
        let (agenda, now) = self.app.store.write(|tx| Ok((self.plan_turn(tx, deciding)?, tx.now)))?;
        self.memory.last_turn = Some(now);
        self.polling.stored();
        let Agenda {
            chores,
            pass,
            retirements,
            sends,
            wants_a_read,
            unread,
            comments,
            cleanups,
            notifications,
            blocked,
            paused,
            sessions,
            steady,
        } = agenda;
        self.memory.paused = paused;
        let mut record = None;
        // Without a process table nothing can be seen to register, however long one waits.
        self.memory.starting = sessions.contains(&(Phase::Started, Presence::Starting)) && process::readable().is_ok();
        let is_launching = pass.as_ref().is_some_and(|(pass, _)| !pass.attempts.is_empty());
        if let Some((Pass { attempts, incomplete, record: pass }, inputs)) = pass {
            for attempt in attempts {
                self.start(Job::Launch(attempt.session.id), |app, in_force, forge| {
                    Launcher { app: &app, in_force, forge }.launch(attempt).map(drop)
                });
            }
            self.memory.queue_is_empty = pass.outcomes.is_empty();
            self.memory.decided = (!incomplete).then(|| (inputs, pass.snapshot.now, pass.snapshot.expires_at()));
            record = Some(pass);
        }
        self.memory.attentive = !(sessions.is_empty() && self.memory.queue_is_empty);
        // Each heartbeat has its turn, so what expires after the next one needs no watching yet.
        let is_far = |expiry: Timestamp| expiry > Timestamp::now() + Heartbeat::INTERVAL * 2;
        let lasts = self.memory.decided.as_ref().is_some_and(|(_, _, expiry)| expiry.is_none_or(is_far));
        self.memory.steady = steady.filter(|_| lasts && !blocked);
        if self.memory.metering.is_behind(&unread) {
            (self.memory.attentive, self.memory.steady) = (true, None);
            // Its writes would be in the way of a launch's.
            if !is_launching {
                self.read_usage(unread);
            }
        }
        for session in comments {
            self.start(Job::Comment, move |app, _, forge| launch::post_comment(&app, forge, &session));
        }
        if wants_a_read {
            self.read_pulls_now();
        }
        for item in sends {
            self.start_if_rested(Job::Send(item), move |app, in_force, _| deliver::send(&app, in_force, item));
        }
        for item in retirements {
            self.start_if_rested(Job::Retire(item), move |app, in_force, _| retire::retire(&app, in_force, item));
        }
        self.clean_up(cleanups);
        if blocked && deciding == Deciding::IfAnythingChanged && self.is_rested(&Job::Recheck) {
            self.recheck_blockers();
        }
        self.notifier.send(notifications);
        for chore in chores {
            match &chore {
                Chore::EndLeftovers(session) => self.start(Job::Chore(session.id), move |app, _, _| chore.finish(&app)),
                Chore::Recover(session)
                | Chore::ReportStuck(session)
                | Chore::AwaitWrapper(session)
                | Chore::SettleJob(session)
                | Chore::WithdrawJob(session) => {
                    self.start_if_rested(Job::Chore(session.id), move |app, _, _| chore.finish(&app));
                }
            }
        }
        record.map_or(Ok(()), |record| pass::remember(&self.app, &record))?;
        // What standard error has no room for now is said at a later turn.
        if console::keeps_up() { self.narrate() } else { Ok(()) }
    }
}
