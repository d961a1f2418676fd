//! The only starter of a session.
//!
//! Intent is stored before each effect, and every step can be repeated. Exactly one of two writes wins an attempt:
//! the pane's, which starts it, or a revocation. So no crash can start an issue twice.

mod attend;
mod comment;
mod launch_file;
pub mod node;
pub mod pane;
mod prepare;
mod prompt;
mod record;
mod relay;
pub(super) mod secrets;
mod start;
mod worker;
mod worktree;

pub use self::comment::{post_comment, take_due_comments};
#[cfg(test)]
pub use self::prompt::take_messages;
pub use self::prompt::{comments_on, first_prompt};
pub use self::record::{abort, called_off, claim, close, confirm, recover, revoke, settle_revoked};
use crate::core::item::backoff::{Failure, Fault};
use crate::core::item::reconcile::Phase;
use crate::core::item::stop::Stop;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::state::ItemLock;
use crate::shell::adapters::store::{ItemRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};

/// A claimed item and its slot. Once this is dropped unstarted, anyone who reconciles will revoke it.
pub struct Attempt {
    pub session: SessionRow,
    pub item: ItemRow,
    /// The next prompt of a resumed session.
    pub message: Option<String>,
    _lock: ItemLock,
}

impl Attempt {
    /// Stores why the launch came to nothing. None if its pane has won after all, and the session runs.
    pub fn give_up(self, app: &App, stop: Stop) -> Result<Option<Stop>> {
        crash::point("launch.before_giving_up");
        app.store.write(|tx| {
            let session = tx.session(self.session.id)?;
            let started = session.hosted().is_some();
            // If it was revoked, whoever did that settles it.
            if session.is_claimed() {
                abort(tx, &app.state, session, &stop, None)?;
            }
            Ok((!started).then_some(stop))
        })
    }

    /// A launcher that is told to stop may start one more program before it notices, and then die.
    pub fn end_predecessors_leftovers(&self, app: &App) -> Result<()> {
        let sessions = app.store.read(|tx| tx.sessions_of(self.item.id))?;
        let previous = sessions.iter().rfind(|session| session.id < self.session.id);
        if let Some(revoked) = previous.filter(|session| session.phase() == Phase::Revoked) {
            app.processes.end_leftovers(&revoked.attempt);
        }
        Ok(())
    }
}

/// What a launch works with.
#[derive(Clone, Copy)]
pub struct Launcher<'a> {
    pub app: &'a App,
    pub in_force: &'a InForce,
    pub forge: &'a Forge,
}

/// Trouble with our own state or with tmux is nothing that the item did.
impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Fault(Fault::Passing, Failure::new(error, ""))
    }
}

impl Launcher<'_> {
    /// Returns once the pane has started the worker, or the attempt has been stopped and that is stored.
    pub fn launch(self, mut attempt: Attempt) -> Result<Option<Stop>> {
        crash::point("launch.after_claim");
        let launched = self.prepare(&mut attempt).and_then(|prepared| self.start(&attempt, prepared));
        let Err(stop) = launched else { return Ok(None) };
        let stop = match stop {
            Stop::Fault(fault, Failure { what, output }) => {
                let secrets = secrets::Secrets::of(&self.app.config.repo(&attempt.item.repo).env);
                let redact = |text: &str| secrets.redact(self.forge.redact(text));
                Stop::of_fault(fault, Failure::new(redact(&what), redact(&output)))
            }
            other => other,
        };
        attempt.give_up(self.app, stop)
    }

    /// Runs `change` unless the attempt has been revoked, or its item closed, in the meantime.
    fn while_claimed<T>(self, attempt: &Attempt, change: impl FnOnce(&Tx, ItemRow) -> Result<T>) -> Result<T, Stop> {
        let respect_usage_limit = self.in_force.policy.respect_usage_limit;
        self.app.store.write(|tx| match called_off(tx, &tx.session(attempt.session.id)?, respect_usage_limit)? {
            Some(stop) => Ok(Err(stop)),
            None => change(tx, tx.item(attempt.item.id)?).map(Ok),
        })?
    }

    /// Changes the item's row, and the attempt's copy of it. It writes only if `change` changed something.
    fn update_item(self, attempt: &mut Attempt, change: impl FnOnce(&mut ItemRow)) -> Result<(), Stop> {
        attempt.item = self.while_claimed(attempt, |tx, before| {
            let mut item = before.clone();
            change(&mut item);
            if item != before {
                tx.save(&item)?;
            }
            Ok(item)
        })?;
        Ok(())
    }
}
