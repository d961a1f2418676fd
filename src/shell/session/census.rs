//! One look at the machine: which sessions live, which of them are ours, and what ours are doing.
//!
//! It only reads, and runs no program, so it can be taken inside a transaction.

use std::path::{Path, PathBuf};

pub use super::seen::Seen;
use super::seen::see;
use crate::core::agent::AgentKind;
use crate::core::ids::ItemId;
use crate::core::item::reconcile::Process;
use crate::core::snapshot::Census;
use crate::shell::adapters::agent::processes::Found;
use crate::shell::adapters::agent::{Agents, Live};
use crate::shell::adapters::os::process;
use crate::shell::adapters::store::{ItemRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};

pub struct Machine {
    pub census: Census,
    /// Every open session of ours.
    pub sessions: Vec<Seen>,
    /// The agents whose registry could not be read.
    pub degraded: Vec<AgentKind>,
    /// Every live session, whoever started it.
    live: Vec<Live>,
    others: Vec<Live>,
    /// Those that were looked for, each with its program.
    programs: Vec<(AgentKind, PathBuf)>,
    agents: Agents,
}

pub fn look(tx: &Tx, app: &App, in_force: &InForce) -> Result<Machine> {
    let (open, mut agents) = (tx.open_sessions()?, in_force.policy.agents());
    agents.extend(open.iter().map(|session| session.agent));
    let (mut listed, mut by_name, mut degraded, mut blind) = (Vec::new(), Vec::new(), Vec::new(), None);
    let programs: Vec<_> = agents.into_iter().map(|kind| (kind, app.config.agent(kind, None).binary)).collect();
    for &(kind, ref binary) in &programs {
        match app.processes.sessions(kind, &in_force.agents[kind], binary) {
            Ok(Found::InRegistry(live)) => listed.extend(live),
            Ok(Found::ByName(live, _)) => {
                by_name.extend(live);
                degraded.push(kind);
            }
            Err(cause) => blind = Some(cause),
        }
    }
    let sessions = open.into_iter().map(|session| see(tx, app, in_force, session, &listed));
    let sessions = sessions.collect::<Result<Vec<Seen>>>()?;
    let is_other = |live: &&Live| !sessions.iter().any(|seen| seen.is(live, app, in_force));
    let count = u32::try_from(listed.iter().filter(is_other).count() + by_name.len()).unwrap_or(u32::MAX);
    let census = match blind {
        Some(cause) => Census::Unobservable { cause: cause.into() },
        None if degraded.is_empty() => Census::Registry { others: count },
        None => Census::Degraded { processes: count },
    };
    listed.append(&mut by_name);
    let others = listed.iter().filter(is_other).cloned().collect();
    Ok(Machine { census, sessions, degraded, live: listed, others, programs, agents: in_force.agents.clone() })
}

impl Machine {
    /// Of every live session, whoever started it.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.live.iter().map(|live| &live.process)
    }

    /// The live sessions that are not ours, each with the directory that it works in, if that is known.
    pub fn others(&self) -> impl Iterator<Item = (&Process, Option<PathBuf>)> {
        self.others.iter().map(|Live { process, entry, .. }| {
            (
                process,
                entry
                    .as_ref()
                    .and_then(|entry| entry.directory.clone())
                    .or_else(|| process::working_directory(process)),
            )
        })
    }

    /// A live session, ours or not, that works in this directory or below it.
    fn session_in(&self, directory: &Path) -> Option<(AgentKind, Process)> {
        let directory = directory.canonicalize().ok()?;
        let inside = |live: &&Live| {
            let places = [
                process::working_directory(&live.process),
                live.entry.as_ref().and_then(|entry| entry.directory.clone()),
            ];
            places
                .into_iter()
                .flatten()
                .any(|place| place.canonicalize().is_ok_and(|place| place.starts_with(&directory)))
        };
        let from_afar =
            |(kind, binary): &(_, PathBuf)| Some((*kind, self.agents[*kind].at_work_in(binary, &directory)?));
        self.live
            .iter()
            .find(inside)
            .map(|live| (live.agent, live.process.clone()))
            .or_else(|| self.programs.iter().find_map(from_afar))
    }

    /// Refuses while any live session, ours or not, may be in the item's worktree. No `--force` passes this.
    pub fn require_vacant(&self, item: &ItemRow) -> Result<()> {
        let Some(worktree) = item.worktree.as_deref().filter(|worktree| worktree.exists()) else { return Ok(()) };
        if let Census::Unobservable { cause } = &self.census {
            return Err(Error::refused(format!(
                "sessions cannot be counted, so one may be in {}: {cause}",
                worktree.display()
            )));
        }
        self.session_in(worktree).map_or(Ok(()), |(agent, process)| {
            Err(Error::refused(format!(
                "a {} session (pid {}) is running in {}",
                agent.words().short_name,
                process.pid,
                worktree.display()
            ))
            .with_hint("end it first"))
        })
    }

    pub fn session_of(&self, item: ItemId) -> Option<&Seen> {
        self.sessions.iter().find(|seen| seen.item.id == item)
    }
}
