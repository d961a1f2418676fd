//! The jobs that turns ask for again until they have had their effect: reading usage, cleaning up and checking blockers.

use std::time::{Duration, Instant};

use serde_json::json;

use super::metering::Unread;
use super::{Daemon, Event, Job};
use crate::core::ids::ItemId;
use crate::core::safety::blocker::Check;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::ops::tidy;
use crate::shell::session::usage;
use crate::shell::worktree::blockers;

/// How often a standing blocker is checked, and a job that left its cause standing is tried again.
const PATIENCE: Duration = Duration::from_secs(2);

impl Daemon {
    pub(super) fn is_rested(&mut self, job: &Job) -> bool {
        self.memory.tried.retain(|(_, at)| at.elapsed() < PATIENCE);
        !self.running.contains(job) && self.memory.tried.iter().all(|(tried, _)| tried != job)
    }

    /// For a job that every turn asks for again until it has had its effect.
    pub(super) fn start_if_rested(
        &mut self,
        job: Job,
        work: impl FnOnce(App, &InForce, &Forge) -> Result<()> + Send + 'static,
    ) {
        if self.is_rested(&job) {
            self.memory.tried.push((job.clone(), Instant::now()));
            self.start(job, work);
        }
    }

    pub(super) fn read_usage(&mut self, unread: Unread) {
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

    pub(super) fn clean_up(&mut self, due: Vec<ItemId>) {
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
