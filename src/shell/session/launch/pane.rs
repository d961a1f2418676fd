//! The one command that every pane runs: it starts the worker, sees it register, records its exit, and ends what it
//! left running.
//!
//! It needs no daemon and no configuration, so all of that happens whatever has become of the launcher.

use std::path::Path;
use std::process::{Child, Command};
use std::time::Duration;
use std::{fs, thread};

use crossbeam_channel::Receiver;
use rustix::process::Signal;
use signal_hook::consts::SIGTERM;

use super::attend::{Watch, become_a_parent, catch_signals};
use super::launch_file::LaunchFile;
use super::{abort, called_off, confirm, relay};
use crate::core::item::lifecycle::Mode;
use crate::core::item::reconcile::{Exit, Phase, Process};
use crate::shell::adapters::agent::{Live, Prompt, Sent};
use crate::shell::adapters::host::own_servers::OwnServers;
use crate::shell::adapters::host::slurm::Job;
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::{crash, memory, process};
use crate::shell::adapters::state::{ExitRecord, Sighting, StateDir, Wake};
use crate::shell::adapters::store::{Hosted, SessionRow, Stage, Store, Tx};
use crate::shell::error::{Context, Error, Result};
use crate::shell::session::{job, leftovers, messages};

pub fn run(file: &Path) -> Result<()> {
    crash::point("pane.before_reading");
    let unreadable = format!("cannot read the launch file {}", file.display());
    let launch: LaunchFile = serde_json::from_slice(&fs::read(file).context(&unreadable)?).context(&unreadable)?;
    fs::remove_file(file).context(&unreadable)?;
    let state = StateDir::open(&launch.state_dir)?;
    let store = Store::open_beside(&state.database(), launch.source, launch.forge, || state.daemon_pid())?;
    let signals = catch_signals().context("cannot handle signals")?;
    let me = become_a_parent()?;
    let configured = launch.environment.iter().find(|(name, _)| name == OwnServers::VARIABLE);
    let servers = OwnServers::make(configured.map(|(_, value)| &**value)).context("cannot make a folder for tmux")?;
    let locks = launch.shares_a_registry.then(|| state.locks());
    let equip = |command: &mut Command| _ = launch.equip(command).env(OwnServers::VARIABLE, servers.path());
    let (suspended, _pids) = launch.worker.fork(equip, locks.as_deref())?;
    let worker = suspended.process.clone();
    crash::point("pane.before_start");
    let hosted = Hosted { pane: me.clone(), worker, needs_you: false, place: launch.place };
    let Some(session) =
        store.write(|tx| take_attempt(tx, &state, launch.session, hosted, launch.respect_usage_limit))?
    else {
        state.wake(Wake::Look);
        return Ok(());
    };
    crash::point("pane.after_start");
    let pane = Pane { launch: &launch, state: &state, session: &session, me };
    match suspended.release() {
        Ok(submitter) if session.has_a_job() => {
            // Whoever reconciles confirms it, from what is relayed.
            let_go(store);
            pane.attend_job(submitter, &signals)
        }
        Ok(worker) => pane.finish(pane.attend(store, &worker, &signals)),
        Err(error) => pane.finish(ExitRecord::bare(Exit::Code(127), launch.worker.cannot_run(error))),
    }
}

/// Half of what a pane holds is the database's, and it may now wait for hours.
fn let_go(store: Store) {
    drop(store);
    memory::release_freed();
}

/// The atomic step: the attempt is started, or it never will be.
pub fn take_attempt(
    tx: &Tx,
    state: &StateDir,
    id: i64,
    hosted: Hosted,
    respect_usage_limit: bool,
) -> Result<Option<SessionRow>> {
    let mut session = tx.session(id)?;
    match called_off(tx, &session, respect_usage_limit)? {
        _ if !session.is_claimed() => Ok(None),
        Some(stop) => abort(tx, state, session, &stop, None).map(|()| None),
        None => {
            session.enter(Stage::Started(hosted), tx.now);
            let detail = serde_json::json!({"mode": session.mode, "session": session.conversation});
            tx.log("session.started", tx.item(session.item)?.about(), detail)?;
            tx.save(&session).map(|()| Some(session))
        }
    }
}

/// Confirms the attempt, unless someone who reconciles has been quicker.
pub fn note_registration(tx: &Tx, id: i64, process: &Process, conversation: Option<String>) -> Result<()> {
    let mut session = tx.session(id)?;
    if session.is_open() && session.phase() == Phase::Started {
        session.conversation = conversation.unwrap_or(session.conversation);
        confirm(tx, &mut session, Some(process.clone()))?;
    }
    Ok(())
}

struct Pane<'a> {
    launch: &'a LaunchFile,
    state: &'a StateDir,
    session: &'a SessionRow,
    me: Process,
}

impl Pane<'_> {
    fn attend(&self, store: Store, child: &Child, signals: &Receiver<i32>) -> ExitRecord {
        crash::point("pane.after_spawn");
        let (worker, mut store, mut published) = (&self.launch.worker, Some(store), None);
        let mut unprompted = None;
        let (agent, observer) = (worker.agent(), worker.agent().observer(&worker.program));
        let mut watch =
            Watch { observer, pane: &self.me, worker: self.session.agent_process(), agent: None, conversation: None };
        let exit = watch.until_exit(child, signals, |process, entry| {
            let live = Live { agent: worker.agent, process: process.clone(), entry };
            if agent.registry().is_none() {
                let sighting = Sighting { live: Some(live.clone()), ..Sighting::default() };
                sighting.publish(self.state, &self.session.attempt, &mut published);
            }
            if let Some(store) = store.take() {
                self.confirm(&store, &live);
                unprompted = self.prompt(&store, &live).err();
                let_go(store);
            }
        });
        // A new conversation has a transcript only if the session got as far as its prompt, however briefly.
        let registered = watch.agent.is_some()
            || (self.session.mode != Mode::Resume
                && agent.transcript(&worker.directory, &self.session.conversation).is_some());
        let record = ExitRecord { exit, registered, conversation: watch.conversation, last_lines: String::new() };
        match unprompted {
            Some(error) => ExitRecord { exit: Exit::Signal(SIGTERM), last_lines: error.to_string(), ..record },
            None => record,
        }
    }

    fn confirm(&self, store: &Store, live: &Live) {
        crash::point("pane.before_confirm");
        // Failing to write must not cost the session its pane. Whoever reconciles next finds the same facts.
        let conversation = live.entry.as_ref().and_then(|entry| entry.conversation.clone());
        let _ = store.write(|tx| note_registration(tx, self.session.id, &live.process, conversation));
        self.state.wake(Wake::Look);
        crash::point("pane.after_confirm");
    }

    /// A session that cannot be given its prompt is ended, since it would wait for ever.
    fn prompt(&self, store: &Store, live: &Live) -> Result<()> {
        let Prompt::Message(text) = &self.launch.worker.prompt else { return Ok(()) };
        let to = live.entry.as_ref().ok_or_else(|| Error::failed("its conversation cannot be read"));
        let sent =
            to.and_then(|to| self.launch.worker.send(to, text, &self.state.session_files(&self.session.attempt)));
        if sent.inspect_err(|_| process::signal(&live.process, Signal::TERM))? == Sent::ToTheConversation {
            // At worst a later resume says it again.
            let _ = store.write(|tx| messages::note_kept(tx, self.session.item));
        }
        Ok(())
    }

    fn attend_job(&self, mut submitter: Child, signals: &Receiver<i32>) -> Result<()> {
        let Self { state, session, .. } = self;
        let job = Job::of(&session.attempt, self.launch.environment.iter().cloned());
        let was_queued = relay::until_exit(state, session, &job, &mut submitter, signals);
        let Some(record) = job::conclude(&job, &state.job_files(&session.attempt), None) else { return Ok(()) };
        // A job that ends or is withdrawn while its controller is down is still there when that is back.
        let mut is_left = !job.cancel() && (was_queued || record.exit != Exit::NeverRan);
        self.finish(record)?;
        while is_left && state.sessions().is_dir() {
            thread::sleep(Duration::from_secs(5));
            is_left = !job.cancel();
        }
        Ok(())
    }

    /// Records the exit, with the end of the screen if that may explain it, and ends what the session left running.
    fn finish(&self, mut record: ExitRecord) -> Result<()> {
        let Self { launch, state, session, .. } = self;
        if record.last_lines.is_empty() && (!record.registered || matches!(record.exit, Exit::Code(1..=128 | 193..))) {
            record.last_lines = Host::new(state.tmux_socket()).last_lines(&session.host_name());
        }
        record.last_lines = launch.secrets.redact(record.last_lines);
        crash::point("pane.before_exit_record");
        // On a full disk the pane stays, and with it the knowledge of how the worker ended.
        while let Err(error) = record.write(state, &session.attempt) {
            if !state.sessions().is_dir() {
                return Err(error);
            }
            thread::sleep(Duration::from_secs(1));
        }
        crash::point("pane.after_exit_record");
        // Only now, since the record has handed the slot on.
        leftovers::end(session);
        Ok(())
    }
}
