//! The one command that a session's job runs on its node. It does there what a pane does here, and opens no database.

use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::attend::{Watch, become_a_parent, catch_signals};
use super::worker::Worker;
use crate::core::item::reconcile::Exit;
use crate::shell::adapters::host::own_servers::OwnServers;
use crate::shell::adapters::host::slurm;
use crate::shell::adapters::os::suspended::Suspended;
use crate::shell::adapters::state::{ExitRecord, ItemLock, JobFiles, NodeReport, lock_pids};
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
    let (suspended, _pids) = fork_with_a_free_pid(&worker, &servers, &locks)?;
    let started = suspended.process.clone();
    files.take_order()?;
    let mut report = NodeReport { node, registered: false, entry: None, ended: None };
    let mut is_written = files.write_report(&report).is_ok();
    let observer = worker.agent().observer(&worker.program);
    let mut watch = Watch { observer, pane: &me, worker: started.as_ref(), agent: None, conversation: None };
    let ended = match suspended.release() {
        Ok(child) => {
            let exit = watch.until_exit(&child, &signals, |_, entry| {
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

/// Every node writes to one registry, under its own pids. Two sessions with the same pid would share an entry.
fn fork_with_a_free_pid(worker: &Worker, servers: &OwnServers, locks: &Path) -> Result<(Suspended, Option<ItemLock>)> {
    loop {
        let mut command = worker.command().context("cannot pass the prompt on")?;
        command.env(OwnServers::VARIABLE, servers.path());
        let suspended = Suspended::fork(command).context("cannot start a process")?;
        let Some(pid) = suspended.process.as_ref().map(|process| process.pid) else { return Ok((suspended, None)) };
        match lock_pids(locks, pid) {
            Ok(None) => {}
            _ if worker.agent().has_entry(pid) => {}
            // A shared file system may have no locks.
            lock => return Ok((suspended, lock.ok().flatten())),
        }
    }
}
