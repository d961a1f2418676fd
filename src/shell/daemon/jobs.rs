//! Whatever may take time is done on a thread of its own, which reports back when it is over.

use std::sync::Arc;
use std::thread;

use crossbeam_channel::Sender;

use crate::core::ids::{ItemId, RepoName};
use crate::core::settings::Difference;
use crate::shell::adapters::config::Config;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::state::{Call, ReloadRequest, Wake};
use crate::shell::adapters::store::Source;
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Kind, Result};
use crate::shell::tracker::poll::Outcome;

/// What wakes the thread that decides.
pub enum Event {
    Look,
    PollNow,
    Stop,
    /// With no request for SIGHUP.
    Reload(Option<ReloadRequest>),
    Reloaded(Result<Box<Reloaded>>, Option<ReloadRequest>),
    /// A job failed. It may have found the database unusable, which this thread's cached pages would hide from it.
    Failed(Error),
    Polled(Vec<Outcome>),
    /// `Job::Usage` has succeeded.
    UsageRead,
    /// It could not be given a thread or a connection. `Done` comes as well.
    NotBegun(Job, Error),
    Done(Job),
}

impl From<Call> for Event {
    fn from(call: Call) -> Self {
        match call {
            Call::Wake(Wake::Look) => Self::Look,
            Call::Wake(Wake::Poll) => Self::PollNow,
            Call::Reload(request) => Self::Reload(Some(request)),
        }
    }
}

/// New settings, checked and ready to be put in force.
pub struct Reloaded {
    pub config: Arc<Config>,
    pub in_force: InForce,
    pub forge: Forge,
    pub difference: Difference,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Job {
    /// Of these repositories.
    Poll(Vec<RepoName>),
    /// Reads the pull requests, beside a poll.
    Pulls,
    /// Of this session.
    Launch(i64),
    Comment,
    Retire(ItemId),
    /// Of a message to this item's live session.
    Send(ItemId),
    /// What reconciling left to do about this session.
    Chore(i64),
    Cleanup,
    /// Reads what sessions have used.
    Usage,
    /// Checks whether the blockers that launches met still stand.
    Recheck,
    /// Reads the configuration file.
    Reload,
}

#[derive(Clone)]
pub struct Jobs {
    pub config: Arc<Config>,
    pub events: Sender<Event>,
}

/// Reports the job as over when dropped, so also after a panic.
struct Report(Job, Sender<Event>);

impl Drop for Report {
    fn drop(&mut self) {
        let _ = self.1.send(Event::Done(self.0.clone()));
    }
}

impl Jobs {
    pub fn start(&self, job: Job, work: impl FnOnce(App) -> Result<()> + Send + 'static) {
        let (jobs, report) = (self.clone(), Report(job.clone(), self.events.clone()));
        let spawned = thread::Builder::new().spawn(move || {
            let opened = jobs.open().inspect_err(|error| jobs.not_begun(report.0.clone(), error.clone()));
            jobs.complain(opened.and_then(work));
            drop(report);
        });
        if let Err(error) = spawned {
            let error = Error::failed(format!("cannot start a thread: {error}"));
            self.not_begun(job, error.clone());
            self.complain(Err(error));
        }
    }

    /// Does the work on this thread, with a connection of its own. A passing failure is said, and stops nothing.
    pub fn attempt(&self, work: impl FnOnce(App) -> Result<()>) {
        self.complain(self.open().and_then(work));
    }

    fn open(&self) -> Result<App> {
        App::open(self.config.clone(), Source::Daemon)
    }

    fn not_begun(&self, job: Job, error: Error) {
        if error.kind != Kind::Unusable {
            let _ = self.events.send(Event::NotBegun(job, error));
        }
    }

    fn complain(&self, outcome: Result<()>) {
        if let Err(error) = outcome {
            let _ = self.events.send(Event::Failed(error));
        }
    }
}
