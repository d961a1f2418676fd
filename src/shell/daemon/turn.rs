//! One turn of the loop: store what came in, reconcile, decide, and send out the jobs that follow.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::json;

use super::metering::{Metering, Unread};
use super::notify::{self, Notification};
use super::pass::{self, Pass};
use super::{Daemon, Event, Job, idle};
use crate::core::budget::Budget;
use crate::core::ids::ItemId;
use crate::core::item::activity::Doing;
use crate::core::item::reconcile::Phase;
use crate::core::safety::blocker::Check;
use crate::core::safety::cleanup::{self, Owed};
use crate::core::snapshot::{Census, Presence};
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::{console, crash, process};
use crate::shell::adapters::state::Heartbeat;
use crate::shell::adapters::store::{ItemRow, Revision, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::ops::tidy;
use crate::shell::session::launch::{self, Launcher};
use crate::shell::session::reconcile::{self, Chore};
use crate::shell::session::{deliver, retire, usage};
use crate::shell::tracker::pulls::awaits_proof;
use crate::shell::worktree::blockers;

/// How often a standing blocker is checked, and a job that left its cause standing is tried again.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Deciding {
    No,
    IfAnythingChanged,
    Yes,
}

/// All that a snapshot is made from, apart from the time. While it stays the same, so do the decisions.
#[derive(Clone, PartialEq)]
struct Inputs {
    revision: Revision,
    census: Census,
    presences: Vec<Presence>,
    /// No decision rests on these, but a pass is what records them.
    doings: Vec<Doing>,
}

/// What one turn tells the next.
#[derive(Default)]
pub struct Memory {
    pub paused: bool,
    /// Whether anything is queued or running, so that what sessions do could matter.
    pub attentive: bool,
    /// Whether some launch has been neither confirmed, nor failed, nor timed out.
    pub starting: bool,
    /// A changed setting can only be seen to be changed back by fetching, which is done once a poll.
    pub fetch_for_recheck: bool,
    /// Some while time alone changes nothing: the processes whose end would.
    pub steady: Option<Vec<u32>>,
    pub metering: Metering,
    queue_is_empty: bool,
    /// The inputs of the last pass, when it was made, and when time alone will outdate it.
    decided: Option<(Inputs, Timestamp, Option<Timestamp>)>,
    /// The jobs that `start_if_rested` began in the last `PATIENCE`.
    tried: Vec<(Job, Instant)>,
    /// Still due, because their cleanup is under way or its end could not be stored.
    tried_to_clean: Vec<ItemId>,
    /// Every heartbeat has its turn, so a long time without one is time in which nothing was seen.
    last_turn: Option<Timestamp>,
}

impl Memory {
    /// `now`, unless the daemon has been away since its last turn, as on a laptop that has slept.
    pub fn watched_until(&self, now: Timestamp) -> Timestamp {
        self.last_turn.filter(|&last| Heartbeat::is_missed(last, now)).unwrap_or(now)
    }

    /// For when the policy changes, which is the one input that is not compared.
    pub fn forget_decision(&mut self) {
        self.decided = None;
    }
}

/// What a turn's transaction leaves to be done.
struct Agenda {
    chores: Vec<Chore>,
    pass: Option<(Pass, Inputs)>,
    retirements: Vec<ItemId>,
    sends: Vec<ItemId>,
    wants_a_read: bool,
    unread: Unread,
    comments: Vec<SessionRow>,
    cleanups: Vec<ItemId>,
    notifications: Vec<Notification>,
    blocked: bool,
    paused: bool,
    sessions: Vec<(Phase, Presence)>,
    steady: Option<Vec<u32>>,
}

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
                | Chore::SettleJob(session) => {
                    self.start_if_rested(Job::Chore(session.id), move |app, _, _| chore.finish(&app));
                }
            }
        }
        record.map_or(Ok(()), |record| pass::remember(&self.app, &record))?;
        // What standard error has no room for now is said at a later turn.
        if console::keeps_up() { self.narrate() } else { Ok(()) }
    }

    fn plan_turn(&self, tx: &Tx, deciding: Deciding) -> Result<Agenda> {
        let (app, in_force) = (&self.app, &*self.in_force);
        let watched_until = self.memory.watched_until(tx.now);
        if watched_until != tx.now {
            tx.end_observation(watched_until)?;
        }
        self.polling.store(tx, in_force)?;
        let paused = tx.update_meta(|meta| {
            let limits = self.forge.limits();
            let blocked =
                |limits: &crate::core::forge::Limits| (limits.rest.blocked_until, limits.graphql.blocked_until);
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

    fn is_rested(&mut self, job: &Job) -> bool {
        self.memory.tried.retain(|(_, at)| at.elapsed() < PATIENCE);
        !self.running.contains(job) && self.memory.tried.iter().all(|(tried, _)| tried != job)
    }

    /// For a job that every turn asks for again until it has had its effect.
    fn start_if_rested(&mut self, job: Job, work: impl FnOnce(App, &InForce, &Forge) -> Result<()> + Send + 'static) {
        if self.is_rested(&job) {
            self.memory.tried.push((job.clone(), Instant::now()));
            self.start(job, work);
        }
    }

    fn read_usage(&mut self, unread: Unread) {
        let is_urgent = self.memory.metering.is_urgent(&unread) && !self.running.contains(&Job::Usage);
        if is_urgent || self.is_rested(&Job::Usage) {
            let events = self.jobs.events.clone();
            self.memory.metering.begin(unread);
            self.memory.tried.push((Job::Usage, Instant::now()));
            self.start(Job::Usage, move |app, in_force, _| {
                usage::read_all(&app, in_force).map(|()| drop(events.send(Event::UsageRead)))
            });
        }
    }

    fn clean_up(&mut self, due: Vec<ItemId>) {
        let fresh: Vec<ItemId> = due.iter().copied().filter(|id| !self.memory.tried_to_clean.contains(id)).collect();
        self.memory.tried_to_clean = due;
        if !fresh.is_empty() {
            self.start(Job::Cleanup, move |app, in_force, _| {
                fresh.iter().try_for_each(|&id| clean_up(&app, in_force, id))
            });
        }
    }

    pub(super) fn recheck_blockers(&mut self) {
        if self.running.contains(&Job::Recheck) {
            return;
        }
        self.memory.tried.push((Job::Recheck, Instant::now()));
        let fetch = std::mem::take(&mut self.memory.fetch_for_recheck) && self.in_force.level.makes_worktrees();
        self.start(Job::Recheck, move |app, in_force, _| {
            for repo in app.store.read(|tx| tx.blocked_repos())? {
                let blocker = match blockers::check(&app, in_force, &repo, fetch) {
                    Check::Clear => None,
                    Check::Blocked(blocker) => Some(blocker),
                    Check::Unknown(_) => continue,
                };
                // Unless the user has approved the repository again since it was read.
                let current = |tx: &Tx| tx.repo(&repo.name).map(|now| now.approved_at == repo.approved_at);
                app.store.write(|tx| {
                    if current(tx)? { blockers::record(tx, &repo.name, blocker.as_ref()) } else { Ok(()) }
                })?;
            }
            Ok(())
        });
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

/// It stays due until this is through, so that the next daemon finishes what a crash has cut short.
fn clean_up(app: &App, in_force: &InForce, id: ItemId) -> Result<()> {
    let kept = tidy::clean_up(app, in_force, id).map_or_else(|error| Some(error.to_string()), |tidied| tidied.kept);
    let outcome = if kept.is_some() { "skipped" } else { "ok" };
    crash::point("cleanup.before_record");
    app.store.write(|tx| {
        let item = ItemRow { cleanup_due: false, ..tx.item(id)? };
        tx.save(&item)?;
        tx.log_outcome("cleanup", outcome, item.about(), json!({"reason": kept}))
    })
}
