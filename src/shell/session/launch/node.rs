//! The one command that a session's job runs on its node. It does there what a pane does here, and opens no database.

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use rustix::process::Signal;
use serde::{Deserialize, Serialize};

use super::attend::{Watch, become_a_parent, catch_signals};
use super::worker::Worker;
use crate::core::item::reconcile::Exit;
use crate::shell::adapters::host::own_servers::OwnServers;
use crate::shell::adapters::host::slurm;
use crate::shell::adapters::os::process;
use crate::shell::adapters::state::{ExitRecord, JobFiles, NodeReport};
use crate::shell::error::{Context, Error, Result};
use crate::shell::session::leftovers;

/// A job may wait through an upgrade, so a field that is added here or in `Worker` must be optional.
#[derive(Serialize, Deserialize)]
pub struct Order {
    pub(super) worker: Worker,
    pub attempt: String,
    pub locks: PathBuf,
    /// All that the session needs of the shared home. Slurm would run it in /tmp if its directory were missing.
    pub needs: Vec<PathBuf>,
}

pub fn run(files: PathBuf) -> Result<()> {
    let (files, node) = (JobFiles(files), slurm::node_name());
    let Order { worker, attempt, locks, needs } =
        files.read_order().context(format_args!("the node {node} cannot see the state directory"))?;
    if let Some(missing) = needs.iter().find(|path| !path.exists()) {
        return Err(Error::failed(format!("the node {node} cannot see {}", missing.display())));
    }
    let signals = catch_signals().context("cannot handle signals")?;
    let me = become_a_parent()?;
    let servers =
        OwnServers::make(std::env::var_os(OwnServers::VARIABLE).as_deref()).context("cannot make a folder for tmux")?;
    let (suspended, _pids) =
        worker.fork(|command| _ = command.env(OwnServers::VARIABLE, servers.path()), Some(&locks))?;
    let started = suspended.process.clone();
    files.take_order()?;
    let mut report = NodeReport { node, registered: false, entry: None, ended: None };
    let mut is_written = files.write_report(&report).is_ok();
    let observer = worker.agent().observer(&worker.program);
    let mut watch = Watch { observer, pane: &me, worker: started.as_ref(), agent: None, conversation: None };
    let ended = match suspended.release() {
        Ok(child) => {
            let exit = watch.until_exit(&child, &signals, |agent, entry| {
                if files.is_asked_to_stop() {
                    process::signal(agent, Signal::TERM);
                }
                if let Some((to, text)) = entry.as_ref().and_then(|entry| Some((entry, files.collect()?))) {
                    // One that is lost fails to show in the transcript, and then goes by a resume.
                    let _ = worker.send(to, &text, &files.0);
                }
                if !is_written || !report.registered || report.entry != entry {
                    (report.registered, report.entry) = (true, entry);
                    is_written = files.write_report(&report).is_ok();
                }
            });
            ExitRecord {
                registered: report.registered,
                conversation: watch.conversation,
                ..ExitRecord::bare(exit, String::new())
            }
        }
        Err(error) => ExitRecord::bare(Exit::NeverRan, worker.cannot_run(error)),
    };
    let last = NodeReport { entry: None, ended: Some(ended), ..report };
    while files.write_report(&last).is_err() && locks.is_dir() {
        thread::sleep(Duration::from_secs(1));
    }
    leftovers::end_all(|| leftovers::below(&me, started.iter().chain(&watch.agent), &attempt));
    Ok(())
}
