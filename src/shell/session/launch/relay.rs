//! A pane's watch over its job on a cluster: it passes on what the node reports, and a request to end.

use std::process::Child;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use jiff::Timestamp;
use rustix::process::Signal;
use signal_hook::consts::{SIGHUP, SIGTERM};

use crate::core::item::job::JobState;
use crate::shell::adapters::agent::Live;
use crate::shell::adapters::host::slurm::Job;
use crate::shell::adapters::os::process;
use crate::shell::adapters::state::{JobFiles, Sighting, StateDir};
use crate::shell::adapters::store::SessionRow;

/// It looks, and does not watch, since a network file system reports no changes.
const PAUSE: Duration = Duration::from_millis(200);
/// A cluster's controller serves everybody, so a job that goes on waiting is asked about ever less often.
const FIRST_QUESTION: Duration = Duration::from_secs(1);
const LONGEST_BETWEEN_QUESTIONS: Duration = Duration::from_secs(30);

/// Returns once `submitter` has exited, which says nothing of the job. True if that was seen in the queue.
pub fn until_exit(
    state: &StateDir,
    session: &SessionRow,
    job: &Job,
    submitter: &mut Child,
    signals: &Receiver<i32>,
) -> bool {
    let (files, began) = (state.job_files(&session.attempt), Instant::now());
    let (mut sighting, mut published, mut next_question) = (Sighting::default(), None, FIRST_QUESTION);
    let mut was_queued = false;
    while let Ok(None) = submitter.try_wait() {
        let report = files.report();
        sighting.live = (report.as_ref().filter(|report| report.registered && report.ended.is_none()))
            .zip(session.agent_process())
            .map(|(report, process)| Live {
                agent: session.agent,
                process: process.clone(),
                entry: report.entry.clone(),
            });
        match report {
            Some(report) if sighting.node.is_none() => {
                (sighting.node, sighting.pending_for) = (Some((report.node, Timestamp::now())), None)
            }
            None if sighting.node.is_none() && began.elapsed() >= next_question => {
                // The answer may take longer than a launch has to show itself.
                sighting.pending_for.get_or_insert_with(|| "it is being submitted".to_owned());
                sighting.clone().publish(state, &session.attempt, &mut published);
                let answer = job.state(None);
                was_queued |= !matches!(answer, JobState::Unknown | JobState::Forgotten);
                sighting.pending_for = Some(match answer {
                    JobState::Waiting(reason) => reason,
                    JobState::Unknown => "the cluster's controller does not answer".to_owned(),
                    _ => "its node is starting it".to_owned(),
                });
                next_question = began.elapsed() + began.elapsed().min(LONGEST_BETWEEN_QUESTIONS);
            }
            _ => {}
        }
        sighting.clone().publish(state, &session.attempt, &mut published);
        if let Ok(SIGHUP | SIGTERM) = signals.recv_timeout(PAUSE) {
            stop(session, job, &files);
        }
    }
    was_queued
}

fn stop(session: &SessionRow, job: &Job, files: &JobFiles) {
    if files.withdraw_order() {
        session.agent_process().into_iter().for_each(|submitter| process::signal(submitter, Signal::TERM));
    } else if !job.cancel() {
        files.ask_to_stop();
    }
}
