//! A pane's watch over its worker, from its start to its exit.

use std::process::Child;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::Receiver;
use rustix::process::{Signal, WaitOptions, kill_current_process_group, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use crate::core::item::reconcile::{Exit, Life, Process};
use crate::shell::adapters::agent::{Entry, Observer};
use crate::shell::adapters::os::process;
use crate::shell::error::{Context, Error, Result};

/// How long after a shim's exit the agent that it left running may take to register.
const SHIM_PATIENCE: Duration = Duration::from_secs(5);
/// Between two looks.
const PAUSE: Duration = Duration::from_millis(500);
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// From now on these signals spare the pane, and arrive here.
pub fn catch_signals() -> io::Result<Receiver<i32>> {
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP])?;
    let (sender, caught) = crossbeam_channel::unbounded();
    thread::Builder::new().spawn(move || signals.forever().try_for_each(|signal| sender.send(signal)))?;
    Ok(caught)
}

/// From now on whatever the worker starts stays below this process, which is returned.
pub fn become_a_parent() -> Result<Process> {
    process::adopt_orphans().context("cannot adopt the worker's orphans")?;
    process::find(std::process::id()).ok().flatten().ok_or_else(|| Error::failed("the process table cannot be read"))
}

pub struct Watch<'a> {
    pub observer: Box<dyn Observer + 'a>,
    pub pane: &'a Process,
    pub worker: Option<&'a Process>,
    /// The process that registered last.
    pub agent: Option<Process>,
    pub conversation: Option<String>,
}

impl Watch<'_> {
    /// Returns once both the worker and the agent are gone. `saw` is told of each look that finds the agent.
    pub fn until_exit(
        &mut self,
        child: &Child,
        signals: &Receiver<i32>,
        mut saw: impl FnMut(&Process, Option<Entry>),
    ) -> Exit {
        let began = Instant::now();
        let mut exited: Option<(Exit, Instant)> = None;
        loop {
            let looked = Instant::now();
            // Before the reaping, so that an agent which is seen to be gone has had its exit collected.
            let agent_lives = self.agent.as_ref().is_some_and(|agent| process::life(agent) == Life::Alive);
            let (exits, has_children) = reap();
            let exit_of = |pid| exits.iter().find(|&&(child, _)| child == pid).map(|&(_, exit)| (exit, Instant::now()));
            exited = exit_of(child.id()).or(exited);
            // The agent is the pane's child only if it is the worker, or has outlived a shim.
            if let Some((exit, _)) = exited.and(self.agent.as_ref()).and_then(|agent| exit_of(agent.pid)) {
                return exit;
            }
            if let Some(agent) = self.agent.clone().filter(|_| agent_lives).or_else(|| self.newly_registered()) {
                let entry = self.observer.entry(&agent);
                self.conversation =
                    entry.as_ref().and_then(|entry| entry.conversation.clone()).or(self.conversation.take());
                saw(&agent, entry);
                self.agent = Some(agent);
            } else if let Some((exit, at)) = exited {
                let may_register =
                    self.agent.is_none() && exit == Exit::Code(0) && (has_children || process::has_children(self.pane));
                if !may_register || at.elapsed() >= SHIM_PATIENCE {
                    return exit;
                }
            }
            let eager = self.agent.is_none() && began.elapsed() < Duration::from_secs(10);
            // Some agents are costly to look for.
            let pause = if eager { (looked.elapsed() * 5).clamp(SHORTEST_PAUSE, PAUSE) } else { PAUSE };
            self.act_on(signals.recv_timeout(pause).ok());
        }
    }

    /// A later agent counts only below the worker, which has started it again. An orphan was the first one's tool.
    fn newly_registered(&mut self) -> Option<Process> {
        let root = if self.agent.is_none() { self.pane } else { self.worker? };
        (process::life(root) == Life::Alive).then_some(())?;
        self.observer.find(root)
    }

    fn act_on(&self, caught: Option<i32>) {
        let both = || self.worker.into_iter().chain(self.agent.as_ref().filter(|&agent| Some(agent) != self.worker));
        // tmux signals the pane alone. The keyboard's signals reach the worker by themselves.
        if let Some(signal) =
            caught.filter(|signal| [SIGHUP, SIGTERM].contains(signal)).and_then(Signal::from_named_raw)
        {
            both().for_each(|process| process::signal(process, signal));
        }
        // There is no shell here in which to type `fg`. The kernel drops a SIGTSTP for a group that has none, but an
        // agent that sent it waits for SIGCONT all the same.
        if caught == Some(SIGTSTP) || both().any(process::is_stopped) {
            let _ = kill_current_process_group(Signal::CONT);
            both().filter(|process| process::is_stopped(process)).for_each(|one| process::signal(one, Signal::CONT));
        }
    }
}

/// Collects every child that has ended, adopted ones too, and says whether any is left.
fn reap() -> (Vec<(u32, Exit)>, bool) {
    let mut exits = Vec::new();
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some((pid, status))) => {
                let exit = status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal));
                exits.push((pid.as_raw_pid().unsigned_abs(), exit.unwrap_or(Exit::Unrecorded)));
            }
            left => return (exits, left.is_ok()),
        }
    }
}
