//! Sees a session's job on a cluster to its end. Its pane does that, or whoever finds the pane gone.

use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::Signal;

use crate::core::item::job::{JobState, exit_of};
use crate::core::item::reconcile::{Exit, Life};
use crate::shell::adapters::host::slurm::Job;
use crate::shell::adapters::os::process;
use crate::shell::adapters::state::{ExitRecord, JobFiles, StateDir};
use crate::shell::adapters::store::SessionRow;
use crate::shell::error::Result;

/// How long a job has to end once it is cancelled. Slurm kills it after 30 s, unless it is set up otherwise.
pub const GRACE: Duration = Duration::from_secs(45);
const PAUSE: Duration = Duration::from_millis(500);

/// Cancels the job, and says how it ended. None if that is not known by `deadline`, so that it may be alive.
pub fn conclude(job: &Job, files: &JobFiles, deadline: Option<Instant>) -> Option<ExitRecord> {
    if files.withdraw_order() {
        return Some(ExitRecord::bare(Exit::NeverRan, String::new()));
    }
    let mut pause = PAUSE;
    loop {
        let state =
            job.state(files.report().as_ref().filter(|report| report.ended.is_none()).map(|report| &*report.node));
        // After the state: the node writes its last report before the job is over.
        let (node, registered, ended) =
            files.report().map(|report| (Some(report.node), report.registered, report.ended)).unwrap_or_default();
        if let Some(exit) = exit_of(ended.as_ref().map(|record| record.exit), &state) {
            let unheard = || ExitRecord {
                registered,
                ..ExitRecord::bare(exit, node.map(|node| format!("it ran on {node}")).unwrap_or_default())
            };
            return Some(ExitRecord { exit, ..ended.unwrap_or_else(unheard) });
        }
        if matches!(state, JobState::Waiting(_) | JobState::Running) {
            job.cancel();
        }
        // The session's files go when its state directory does.
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) || !files.0.parent()?.is_dir() {
            return None;
        }
        thread::sleep(pause);
        pause = (pause + PAUSE).min(PAUSE * 10);
    }
}

/// For a session whose pane is gone. Says whether it has recorded the exit, which it does only once no job is left.
pub fn settle(state: &StateDir, session: &SessionRow, patience: Duration) -> Result<bool> {
    let job = Job::of(&session.attempt, env::vars_os());
    let record =
        conclude(&job, &state.job_files(&session.attempt), Some(Instant::now() + patience)).filter(|_| job.cancel());
    record.map_or(Ok(false), |record| record.write(state, &session.attempt).map(|()| true))
}

/// Does nothing to a job that has begun, and is then false.
pub fn withdraw(state: &StateDir, session: &SessionRow) -> bool {
    let hosted = session.hosted().filter(|_| state.job_files(&session.attempt).withdraw_order());
    hosted.inspect(|hosted| process::signal(&hosted.pane, Signal::TERM)).is_some()
}

/// Has its pane cancel the job, and waits for the record of that. To kill what submitted it would prove nothing.
pub fn end(state: &StateDir, session: &SessionRow) {
    let Some(hosted) = session.hosted() else { return };
    process::signal(&hosted.pane, Signal::TERM);
    let began = Instant::now();
    while began.elapsed() < GRACE {
        let is_gone = process::life(&hosted.pane) == Life::Dead;
        if ExitRecord::read(state, &session.attempt).is_some() {
            return;
        } else if is_gone {
            // Whoever reconciles next tries again.
            return drop(settle(state, session, GRACE.saturating_sub(began.elapsed())));
        }
        thread::sleep(Duration::from_millis(20));
    }
}
