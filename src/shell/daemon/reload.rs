//! A reload. A job reads the file and all that it depends on, and the settings are swapped between two turns.

use std::sync::Arc;

use serde_json::json;

use super::jobs::{Event, Job, Reloaded};
use super::notify::Notifier;
use super::{Daemon, pass};
use crate::shell::adapters::config::Config;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::console;
use crate::shell::adapters::state::ReloadRequest;
use crate::shell::adapters::store::{About, Tx};
use crate::shell::app::App;
use crate::shell::error::{Error, Result};
use crate::shell::ops::programs;
use crate::shell::session::launch;

impl Daemon {
    /// One at a time, so that each is compared with what the one before has left.
    pub(super) fn start_next_reload(&mut self) {
        if self.running.contains(&Job::Reload) {
            return;
        }
        let Some(request) = self.reloads.pop_front() else { return };
        let events = self.jobs.events.clone();
        self.start(Job::Reload, move |app, _, forge| {
            let reloaded = read(app, forge, request.as_ref()).map(Box::new);
            let _ = events.send(Event::Reloaded(reloaded, request));
            Ok(())
        });
    }

    pub(super) fn finish_reload(&mut self, reloaded: Result<Box<Reloaded>>, request: Option<ReloadRequest>) {
        let outcome = reloaded.and_then(|reloaded| self.swap(*reloaded));
        if let Err(error) = &outcome {
            let detail = json!({"reason": error.to_string()});
            let logged = self.app.store.write(|tx| tx.log_outcome("daemon.reload", "failed", About::Machine, detail));
            logged.unwrap_or_else(|_| console::warn(error));
        }
        if let Some(request) = request {
            request.answer(&outcome);
        }
    }

    /// Whatever was built from the old settings is replaced here. A job that is under way keeps those it began with,
    /// so a launch that they matter to is revoked. The next turn ends its step and queues its item again.
    fn swap(&mut self, reloaded: Reloaded) -> Result<()> {
        self.app.store.write(|tx| {
            for session in self.unstarted_launches(tx)? {
                if reloaded.difference.outdates_a_launch(&tx.item(session.item)?.repo) {
                    launch::revoke(tx, session)?;
                }
            }
            record(tx, &reloaded)
        })?;
        let Reloaded { config, in_force, forge, .. } = reloaded;
        let before = std::mem::replace(&mut self.app.config, config.clone());
        (self.jobs.config, self.in_force, self.forge) = (config.clone(), Arc::new(in_force), forge);
        if config.notifications != before.notifications {
            std::mem::replace(&mut self.notifier, Notifier::start(&config.notifications, &self.jobs)).hand_over();
        }
        self.polling.start_over();
        self.memory.forget_decision();
        self.beat = None;
        // The settings are in force whether or not that can be said yet. The next turn tries again.
        self.keep_heartbeat().unwrap_or_else(console::warn);
        Ok(())
    }
}

/// It refuses what `run` would refuse to start with.
fn read(mut app: App, forge: &Forge, request: Option<&ReloadRequest>) -> Result<Reloaded> {
    let file = Config::load(&app.config.file)?;
    if request.is_some_and(|request| request.fingerprint != file.fingerprint()) {
        return Err(Error::refused(format!("its file, {}, is not as it was previewed", file.file.display()))
            .with_hint("run `robot-army reload` on that file again"));
    }
    let (mut config, difference) = file.reloaded(&app.config.settings())?;
    config.paths.state_dir = app.state.path().to_owned();
    let before = std::mem::replace(&mut app.config, Arc::new(config));
    let in_force = app.in_force()?;
    programs::require(&app, in_force.level)?;
    let next = if app.config.forge == before.forge { forge.clone() } else { app.forge()? };
    next.succeed(forge);
    Ok(Reloaded { config: app.config, in_force, forge: next, difference })
}

fn record(tx: &Tx, Reloaded { in_force, difference, .. }: &Reloaded) -> Result<()> {
    let [changed, needs_restart] = difference.names();
    tx.log("daemon.reload", About::Machine, json!({"changed": changed, "needs_restart": needs_restart}))?;
    if difference.changes_the_worker() {
        tx.update_meta(|meta| meta.end_waits())?;
    }
    for repo in tx.repos()?.iter().filter(|repo| difference.changes_the_preparation(&repo.name)) {
        tx.update_repo(&repo.name, |repo| repo.strikes.end_wait())?;
    }
    pass::warn_of_unlabelled(tx, in_force)
}
