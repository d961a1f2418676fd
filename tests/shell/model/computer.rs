//! The simulated machine: its clock, its processes and Claude Code's registry. It knows the truth that the product
//! has to work out.

use std::cell::Cell;
use std::io::ErrorKind;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};

use crate::core::agent::AgentKind;
use crate::core::item::activity::{Report, Status};
use crate::core::item::reconcile::{Life, Process};
use crate::shell::adapters::agent::processes::{Found, Processes};
use crate::shell::adapters::agent::{Agent, Entry, Live};
use crate::shell::adapters::store::SessionRow;

const MORNING: Timestamp = Timestamp::constant(1_800_000_000, 0);

thread_local!(static CLOCK: Cell<Timestamp> = const { Cell::new(MORNING) });

/// No two readings are the same.
pub fn now() -> Timestamp {
    pass(SignedDuration::from_millis(1));
    CLOCK.get()
}

pub fn pass(time: SignedDuration) {
    CLOCK.set(CLOCK.get() + time);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sight {
    #[default]
    Registry,
    /// The registry cannot be read.
    Names,
    /// The process table cannot be read.
    Blind,
}

/// A live worker of ours.
#[derive(Clone)]
pub struct Run {
    pub session: SessionRow,
    /// None once it has been killed.
    pub pane: Option<Process>,
    pub worker: Process,
    /// None until it registers.
    pub report: Option<Report>,
}

impl Run {
    pub fn turn(&mut self, status: Status) {
        self.report = Some(Report { status, since: Some(now()), prompted: true });
    }
}

#[derive(Default)]
pub struct Truth {
    pub sight: Sight,
    pub runs: Vec<Run>,
    pub users_sessions: Vec<Process>,
    /// The attempts that have a preparation step running.
    pub hooks: Vec<SessionRow>,
    started: u64,
}

impl Truth {
    /// It takes the lowest free pid, so pids are reused all the time.
    pub fn spawn(&mut self, beside: Option<&Process>) -> Process {
        self.started += 1;
        let pid = (1..).find(|&pid| self.alive().chain(beside).all(|process| process.pid != pid)).unwrap();
        Process { pid, started: self.started, boot: String::new() }
    }

    fn alive(&self) -> impl Iterator<Item = &Process> {
        self.runs.iter().flat_map(|run| run.pane.iter().chain([&run.worker])).chain(&self.users_sessions)
    }
}

#[derive(Default)]
pub struct Computer(Mutex<Truth>);

impl Computer {
    pub fn boot() -> Self {
        CLOCK.set(MORNING);
        Self::default()
    }

    pub fn truth(&self) -> MutexGuard<'_, Truth> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Processes for Computer {
    fn sessions(&self, agent: AgentKind, _: &dyn Agent, _: &Path) -> Result<Found, String> {
        let truth = self.truth();
        let users = truth.users_sessions.iter().map(|process| Live { agent, process: process.clone(), entry: None });
        let ours = truth.runs.iter().map(|run| Live {
            agent,
            process: run.worker.clone(),
            entry: (run.report.clone().filter(|_| truth.sight == Sight::Registry)).map(|report| Entry {
                conversation: None,
                directory: None,
                inbox: None,
                report,
            }),
        });
        match truth.sight {
            Sight::Registry => Ok(Found::InRegistry(ours.filter(|live| live.entry.is_some()).chain(users).collect())),
            Sight::Names => Ok(Found::ByName(ours.chain(users).collect(), ErrorKind::NotFound.into())),
            Sight::Blind => Err("the process table cannot be read".into()),
        }
    }

    fn life(&self, process: &Process) -> Life {
        let truth = self.truth();
        match truth.sight {
            Sight::Blind => Life::Unknown,
            _ if truth.alive().any(|alive| alive == process) => Life::Alive,
            _ => Life::Dead,
        }
    }

    fn distance(&self, root: &Process, pid: u32) -> Option<usize> {
        let truth = self.truth();
        let run = truth.runs.iter().find(|run| run.worker.pid == pid)?;
        [Some(&run.worker), run.pane.as_ref()].iter().position(|&process| process == Some(root))
    }

    fn end_leftovers(&self, attempt: &str) {
        self.truth().hooks.retain(|session| session.attempt != attempt);
    }
}
