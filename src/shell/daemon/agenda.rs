//! A turn's one transaction: it stores what came in, reconciles, takes the steps that are due, and decides.

use jiff::Timestamp;

use super::between_turns::Inputs;
use super::metering::Unread;
use super::notify::{self, Notification};
use super::pass::{self, Pass};
use super::{Daemon, idle};
use crate::core::budget::Budget;
use crate::core::forge::Limits;
use crate::core::ids::ItemId;
use crate::core::item::reconcile::Phase;
use crate::core::safety::cleanup::{self, Owed};
use crate::core::snapshot::Presence;
use crate::shell::adapters::state::Heartbeat;
use crate::shell::adapters::store::{ItemRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::session::reconcile::{self, Chore};
use crate::shell::session::{deliver, launch, retire};
use crate::shell::tracker::pulls::awaits_proof;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deciding {
    No,
    IfAnythingChanged,
    Yes,
}

/// What a turn's transaction leaves to be done.
pub struct Agenda {
    pub chores: Vec<Chore>,
    pub pass: Option<(Pass, Inputs)>,
    pub retirements: Vec<ItemId>,
    pub sends: Vec<ItemId>,
    pub wants_a_read: bool,
    pub unread: Unread,
    pub comments: Vec<SessionRow>,
    pub cleanups: Vec<ItemId>,
    pub notifications: Vec<Notification>,
    pub blocked: bool,
    pub paused: bool,
    pub sessions: Vec<(Phase, Presence)>,
    pub steady: Option<Vec<u32>>,
}

impl Daemon {
    pub(super) fn plan_turn(&self, tx: &Tx, deciding: Deciding) -> Result<Agenda> {
        let (app, in_force) = (&self.app, &*self.in_force);
        let watched_until = self.memory.watched_until(tx.now);
        if watched_until != tx.now {
            tx.end_observation(watched_until)?;
        }
        self.polling.store(tx, in_force)?;
        let paused = tx.update_meta(|meta| {
            let limits = self.forge.limits();
            let blocked = |limits: &Limits| (limits.rest.blocked_until, limits.graphql.blocked_until);
            // Once a round, and not once a repository: each write waits for the disk.
            let round_over = !self.polling.arrived.is_empty() && self.polling.is_idle();
            if round_over || blocked(&limits) != blocked(&meta.limits) {
                meta.limits = limits;
            }
            let is_old = |last: Timestamp| tx.now.duration_since(last).unsigned_abs() >= app.config.daemon.poll;
            if self.polling.has_a_listing() && (round_over || meta.last_poll.is_none_or(is_old)) {
                meta.last_poll = Some(tx.now);
            }
            meta.paused_since.is_some()
        })?;
        let (machine, chores) = reconcile::within(tx, app, in_force)?;
        let unread = Unread::of(tx, app, in_force, &machine)?;
        // Nothing more is spent until the read's end brings the next turn.
        let awaits_usage = in_force.policy.budget != Budget::default() && self.memory.metering.is_urgent(&unread);
        let due = if awaits_usage {
            deliver::Due::default()
        } else {
            deliver::take_steps(tx, app, in_force, &machine, Heartbeat::INTERVAL, self.polling.pulls_read_from)?
        };
        let retirements = retire::candidates(tx, app, in_force, &machine.sessions, &due.endings)?;
        let sessions: Vec<_> =
            machine.sessions.iter().map(|seen| (seen.session.phase(), seen.watched.presence)).collect();
        let activities = machine.sessions.iter().filter_map(|seen| seen.activity(&in_force.policy, tx.now));
        let inputs = Inputs {
            revision: tx.revision()?,
            census: machine.census.clone(),
            presences: sessions.iter().map(|&(_, presence)| presence).collect(),
            doings: activities.map(|activity| activity.doing).collect(),
        };
        let current = self.memory.decided.as_ref().is_some_and(|(then, made, expiry)| {
            *then == inputs && *made <= tx.now && expiry.is_none_or(|expiry| tx.now < expiry)
        });
        let decide =
            deciding == Deciding::Yes || (deciding == Deciding::IfAnythingChanged && !current && !awaits_usage);
        let steady = idle::steady_processes(&machine, in_force).filter(|_| !due.more_soon);
        let pass = decide.then(|| pass::run(tx, app, in_force, machine)).transpose()?;
        let may_post = in_force.level.may_post();
        Ok(Agenda {
            chores,
            pass: pass.map(|pass| (pass, inputs)),
            retirements,
            sends: due.sends,
            wants_a_read: due.wants_a_read,
            unread,
            comments: if may_post { launch::take_due_comments(tx)? } else { Vec::new() },
            cleanups: due_cleanups(tx, app, in_force)?,
            // What a rehearsal records about real sessions is left for the next live run to tell.
            notifications: if in_force.level.rehearses() {
                Vec::new()
            } else {
                notify::take_due(tx, if may_post { &app.config.notifications.events } else { &[] })?
            },
            blocked: !tx.blocked_repos()?.is_empty(),
            paused,
            sessions,
            steady,
        })
    }
}

/// Each is tried once, when its session is over and it is not kept. What that leaves is for `cleanup`.
fn due_cleanups(tx: &Tx, app: &App, in_force: &InForce) -> Result<Vec<ItemId>> {
    let mut due = Vec::new();
    for item in tx.items_due_for_cleanup()? {
        let at_own_level = item.simulated == in_force.level.rehearses();
        match cleanup::when_owed(tx.situation(&item)?, at_own_level, app.config.cleanup_on_issue_close) {
            Owed::Now if !awaits_proof(tx, &item)? => due.push(item.id),
            Owed::Now | Owed::Later => {}
            Owed::Never => tx.save(&ItemRow { cleanup_due: false, ..item })?,
        }
    }
    Ok(due)
}
