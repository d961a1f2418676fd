//! The one command that every pane runs: it starts the worker, sees it register, records its exit, and ends what it
//! left running.
//!
//! It needs no daemon and no configuration, so all of that happens whatever has become of the launcher.

use std::ffi::OsString;
use std::io::{self, PipeReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

use super::attend::{Watch, catch_signals};
use super::secrets::Secrets;
use super::{abort, called_off, confirm};
use crate::core::forge::ForgeKind;
use crate::core::item::lifecycle::Mode;
use crate::core::item::reconcile::{Exit, Phase, Process};
use crate::shell::adapters::agent::claude::ClaudeHome;
use crate::shell::adapters::host::own_servers::OwnServers;
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::suspended::Suspended;
use crate::shell::adapters::os::{crash, memory, process};
use crate::shell::adapters::state::{ExitRecord, StateDir, Wake};
use crate::shell::adapters::store::{Hosted, SessionRow, Source, Stage, Store, Tx};
use crate::shell::error::{Context, Error, Result};
use crate::shell::session::leftovers;

/// All that a pane is told. Only its owner can read it, and the pane deletes it first thing.
#[derive(Serialize, Deserialize)]
pub struct LaunchFile {
    pub state_dir: PathBuf,
    pub session: i64,
    pub source: Source,
    #[serde(default)]
    pub forge: ForgeKind,
    #[serde(default)]
    pub respect_usage_limit: bool,
    pub claude: ClaudeHome,
    pub program: PathBuf,
    pub arguments: Vec<String>,
    pub environment: Vec<(OsString, OsString)>,
    pub directory: PathBuf,
    pub prompt: String,
    pub(super) secrets: Secrets,
}

pub fn run(file: &Path) -> Result<()> {
    crash::point("pane.before_reading");
    let unreadable = format!("cannot read the launch file {}", file.display());
    let launch: LaunchFile = serde_json::from_slice(&fs::read(file).context(&unreadable)?).context(&unreadable)?;
    fs::remove_file(file).context(&unreadable)?;
    let state = StateDir::open(&launch.state_dir)?;
    let store = Store::open_beside(&state.database(), launch.source, launch.forge, || state.daemon_pid())?;
    let signals = catch_signals().context("cannot handle signals")?;
    process::adopt_orphans().context("cannot adopt the worker's orphans")?;
    let me = process::find(std::process::id()).ok().flatten();
    let me = me.ok_or_else(|| Error::failed("the process table cannot be read"))?;
    let prompt = feed(launch.prompt.clone()).context("cannot pass the prompt on")?;
    let configured = launch.environment.iter().find(|(name, _)| name == OwnServers::VARIABLE);
    let servers = OwnServers::make(configured.map(|(_, value)| &**value)).context("cannot make a folder for tmux")?;
    let suspended = Suspended::fork(command(&launch, prompt, &servers)).context("cannot start a process")?;
    let worker = suspended.process.clone();
    crash::point("pane.before_start");
    let hosted = Hosted { pane: me.clone(), worker, needs_you: false };
    let Some(session) =
        store.write(|tx| take_attempt(tx, &state, launch.session, hosted, launch.respect_usage_limit))?
    else {
        state.wake(Wake::Look);
        return Ok(());
    };
    crash::point("pane.after_start");
    let record = match suspended.release() {
        Ok(worker) => Pane { launch: &launch, state: &state, session: &session, me }.attend(store, &worker, &signals),
        Err(error) => ExitRecord {
            exit: Exit::Code(127),
            registered: false,
            conversation: None,
            last_lines: format!(
                "{} could not be run in {}: {error}",
                launch.program.display(),
                launch.directory.display()
            ),
        },
    };
    crash::point("pane.before_exit_record");
    // On a full disk the pane stays, and with it the knowledge of how the worker ended.
    while let Err(error) = record.write(&state, &session.attempt) {
        if !state.sessions().is_dir() {
            return Err(error);
        }
        thread::sleep(Duration::from_secs(1));
    }
    crash::point("pane.after_exit_record");
    // Only now, since the record has handed the slot on.
    leftovers::end(&session);
    Ok(())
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
        Some(stop) if session.is_claimed() => abort(tx, state, session, &stop, None).map(|()| None),
        Some(_) => Ok(None),
        None => {
            session.enter(Stage::Started(hosted), tx.now);
            let detail = serde_json::json!({"mode": session.mode, "session": session.conversation});
            tx.log("session.started", tx.item(session.item)?.about(), detail)?;
            tx.save(&session).map(|()| Some(session))
        }
    }
}

/// Confirms the attempt, unless someone who reconciles has been quicker.
pub fn note_registration(tx: &Tx, id: i64, process: &Process) -> Result<()> {
    let mut session = tx.session(id)?;
    if session.is_open() && session.phase() == Phase::Started {
        confirm(tx, &mut session, Some(process.clone()))?;
    }
    Ok(())
}

fn command(launch: &LaunchFile, prompt: PipeReader, servers: &OwnServers) -> Command {
    let mut command = Command::new(&launch.program);
    command.args(&launch.arguments).current_dir(&launch.directory).stdin(prompt);
    command.env_clear().envs(launch.environment.iter().cloned()).env("PWD", &launch.directory);
    command.env(OwnServers::VARIABLE, servers.path());
    for name in Host::TERMINAL_VARIABLES {
        match env::var_os(name) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    command
}

/// A worker that exits without reading its prompt is reported by its exit.
fn feed(prompt: String) -> io::Result<PipeReader> {
    let (reader, mut writer) = io::pipe()?;
    thread::Builder::new().spawn(move || writer.write_all(prompt.as_bytes()))?;
    Ok(reader)
}

struct Pane<'a> {
    launch: &'a LaunchFile,
    state: &'a StateDir,
    session: &'a SessionRow,
    me: Process,
}

impl Pane<'_> {
    fn attend(self, store: Store, child: &Child, signals: &Receiver<i32>) -> ExitRecord {
        crash::point("pane.after_spawn");
        let claude = &self.launch.claude;
        let mut watch = Watch { claude, pane: &self.me, worker: self.session.agent(), agent: None, conversation: None };
        let exit = watch.until_exit(child, signals, |agent| self.confirm(store, agent));
        // A new conversation has a transcript only if the session got as far as its prompt, however briefly.
        let registered = watch.agent.is_some()
            || (self.session.mode != Mode::Resume
                && claude.transcript(&self.launch.directory, &self.session.conversation).is_some());
        let wanted = !registered || matches!(exit, Exit::Code(1..=128 | 193..));
        let last_lines = wanted.then(|| Host::new(self.state.tmux_socket()).last_lines(&self.session.host_name()));
        ExitRecord {
            exit,
            registered,
            conversation: watch.conversation,
            last_lines: self.launch.secrets.redact(last_lines.unwrap_or_default()),
        }
    }

    fn confirm(&self, store: Store, agent: &Process) {
        crash::point("pane.before_confirm");
        // Failing to write must not cost the session its pane. Whoever reconciles next finds the same facts.
        let _ = store.write(|tx| note_registration(tx, self.session.id, agent));
        self.state.wake(Wake::Look);
        // Half of what the pane holds is the database's, and it may now wait for hours.
        drop(store);
        memory::release_freed();
        crash::point("pane.after_confirm");
    }
}
