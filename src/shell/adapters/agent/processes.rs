//! All that the keeping of sessions asks of the machine's processes, so that a test can put another machine there.

use std::path::Path;
use std::time::Duration;

use super::{Agent, Live};
use crate::core::agent::AgentKind;
use crate::core::item::reconcile::{Life, Process};
use crate::shell::adapters::os::process;
use crate::shell::adapters::os::subprocess::ATTEMPT_VARIABLE;

pub trait Processes: Send + Sync {
    /// Every live session, whoever started it, or why they cannot be counted.
    fn sessions(&self, kind: AgentKind, agent: &dyn Agent, binary: &Path) -> Result<Found, String>;
    fn life(&self, process: &Process) -> Life;
    /// How many generations `pid` is below `root`.
    fn distance(&self, root: &Process, pid: u32) -> Option<usize>;
    /// Ends the programs that were run to prepare an attempt.
    fn end_leftovers(&self, attempt: &str);
}

pub struct ThisMachine;

impl Processes for ThisMachine {
    fn sessions(&self, kind: AgentKind, agent: &dyn Agent, binary: &Path) -> Result<Found, String> {
        live_sessions(kind, agent, binary)
    }

    fn life(&self, process: &Process) -> Life {
        process::life(process)
    }

    fn distance(&self, root: &Process, pid: u32) -> Option<usize> {
        process::distance(root, pid)
    }

    fn end_leftovers(&self, attempt: &str) {
        // A script that is ended may have started its next program a moment before.
        for _ in 0..10 {
            let leftovers = process::marked(ATTEMPT_VARIABLE, attempt);
            if leftovers.is_empty() {
                break;
            }
            process::end(&leftovers, Duration::from_millis(500));
        }
    }
}

pub enum Found {
    /// In the agent's registry, or in whichever way is as sure for an agent that has none.
    InRegistry(Vec<Live>),
    /// The registry could not be read, for this cause.
    ByName(Vec<Live>, std::io::Error),
}

/// Every live session, whoever started it, or why they cannot be counted.
pub fn live_sessions(kind: AgentKind, agent: &dyn Agent, binary: &Path) -> Result<Found, String> {
    let by_name = |cause| {
        let processes = process::named(&binary.file_name().unwrap_or_default().to_string_lossy())?;
        Ok(Found::ByName(
            processes.into_iter().map(|process| Live { agent: kind, process, entry: None }).collect(),
            cause,
        ))
    };
    let found = process::readable().and_then(|()| agent.sessions(binary).map(Found::InRegistry).or_else(by_name));
    found.map_err(|error| format!("the process table cannot be read ({error}); {}", process::ADVICE))
}

/// The entry nearest below one of `roots`. A deeper one is a session that ours has started as a tool.
pub fn nearest<'a, 'b>(
    processes: &dyn Processes,
    roots: impl IntoIterator<Item = &'b Process>,
    live: &'a [Live],
) -> Option<&'a Live> {
    roots.into_iter().find_map(|root| {
        let below = live.iter().filter_map(|live| Some((processes.distance(root, live.process.pid)?, live)));
        below.min_by_key(|&(distance, _)| distance).map(|(_, live)| live)
    })
}
