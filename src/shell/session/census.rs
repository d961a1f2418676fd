//! One look at the machine: which Claude sessions live, which of them are ours, and what ours are doing.
//!
//! It only reads, and runs no program, so it can be taken inside a transaction.

use std::path::Path;

use jiff::SignedDuration;

use crate::core::item::activity::{Limit, Status, Watched};
use crate::core::item::issue::{PullRequest, PullState};
use crate::core::item::lifecycle::Mode;
use crate::core::item::reconcile::{Life, Phase, Process, SessionFacts};
use crate::core::snapshot::Census;
use crate::shell::adapters::agent::claude::registry::Entry;
use crate::shell::adapters::agent::claude::{ClaudeHome, transcript};
use crate::shell::adapters::agent::processes::{self, Found, Live};
use crate::shell::adapters::os::process;
use crate::shell::adapters::state::ExitRecord;
use crate::shell::adapters::store::{ItemRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};

pub struct Machine {
    pub census: Census,
    /// Every open session of ours.
    pub sessions: Vec<Seen>,
    /// Every live session, whoever started it.
    live: Vec<Live>,
}

pub struct Seen {
    pub session: SessionRow,
    pub item: ItemRow,
    pub pulls: Vec<PullRequest>,
    pub facts: SessionFacts,
    pub watched: Watched,
    pub live: Option<Live>,
    pub record: Option<ExitRecord>,
    /// The id that its conversation has now, which `/clear` changes.
    pub conversation: String,
}

pub fn look(tx: &Tx, app: &App, in_force: &InForce) -> Result<Machine> {
    let found = app.processes.sessions(&in_force.claude, &app.config.worker_binary);
    let listed: &[Live] = if let Ok(Found::InRegistry(live)) = &found { live } else { &[] };
    let sessions = tx.open_sessions()?.into_iter().map(|session| see(tx, app, in_force, session, listed));
    let sessions = sessions.collect::<Result<Vec<Seen>>>()?;
    let count = |sessions: usize| u32::try_from(sessions).unwrap_or(u32::MAX);
    let (census, live) = match found {
        Ok(Found::InRegistry(live)) => {
            let ours = sessions.iter().filter(|seen| seen.live.is_some()).count();
            (Census::Registry { others: count(live.len().saturating_sub(ours)) }, live)
        }
        Ok(Found::ByName(live, _)) => (Census::Degraded { processes: count(live.len()) }, live),
        Err(cause) => (Census::Unobservable { cause: cause.into() }, Vec::new()),
    };
    Ok(Machine { census, sessions, live })
}

fn see(tx: &Tx, app: &App, in_force: &InForce, session: SessionRow, listed: &[Live]) -> Result<Seen> {
    let (processes, item, pulls) = (&*app.processes, tx.item(session.item)?, tx.pull_requests(session.item)?);
    let roots = || session.hosted().into_iter().flat_map(|hosted| [&hosted.pane].into_iter().chain(&hosted.worker));
    let live = match session.registered() {
        Some(process) => listed.iter().find(|live| live.process == *process),
        None => processes::nearest(processes, roots(), listed),
    };
    let host = roots().map(|root| processes.life(root)).find(|&life| life != Life::Dead).unwrap_or(Life::Dead);
    let registered = session.registered().map_or(Life::Dead, |process| processes.life(process));
    // After the processes: a pane writes its record before it goes, so one that is gone has left all it will.
    let record = ExitRecord::read(&app.state, &session.attempt);
    let facts = SessionFacts {
        phase: session.phase(),
        phase_since: session.stage_since,
        // Only a writer may try the lock, so `reconcile` finds that out.
        launcher_lives: true,
        state: item.state,
        host,
        registered,
        listed: live.is_some(),
        exit: record.as_ref().map(|record| record.exit),
    };
    let entry = live.and_then(|live| live.entry.as_ref());
    // A killed session's entry is left behind, and still says which conversation it had last.
    let left_behind = || {
        let process = session.registered().filter(|_| registered == Life::Dead)?;
        processes
            .entry(&in_force.claude, process.pid)
            .filter(|entry| entry.process_started == Some(process.started))?
            .conversation
    };
    let conversation = (entry.and_then(|entry| entry.conversation.clone()).or_else(left_behind))
        .or_else(|| record.as_ref()?.conversation.clone())
        .unwrap_or_else(|| session.conversation.clone());
    let has_pull = |state| pulls.iter().any(|pull| pull.state == state);
    let confirm_timeout = SignedDuration::try_from(in_force.confirm_timeout).unwrap_or(SignedDuration::MAX);
    let watched = Watched {
        presence: facts.presence(tx.now, confirm_timeout),
        phase_since: session.stage_since,
        report: entry.map(|entry| entry.report.clone()),
        limit: limit(&in_force.claude, &session, &item, entry, &conversation),
        state: item.state,
        kept: item.kept,
        open_pull: has_pull(PullState::Open),
        merged_pull: has_pull(PullState::Merged),
    };
    Ok(Seen { live: live.cloned(), session, item, pulls, facts, watched, record, conversation })
}

fn limit(claude: &ClaudeHome, session: &SessionRow, item: &ItemRow, entry: Option<&Entry>, id: &str) -> Option<Limit> {
    let busy = entry.is_some_and(|entry| entry.report.status == Status::Busy);
    if session.phase() != Phase::Confirmed || (busy && session.usage_limit().is_none()) {
        return None;
    }
    let transcript = item.worktree.as_deref().and_then(|worktree| claude.transcript(worktree, id));
    let resumed_at = (session.mode == Mode::Resume).then_some(session.claimed_at);
    let response = transcript.as_deref().and_then(transcript::last_response);
    response.map_or(session.usage_limit(), |response| response.limit(resumed_at))
}

impl Machine {
    /// Of every live session, whoever started it.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.live.iter().map(|live| &live.process)
    }

    /// A live session, ours or not, that works in this directory or below it.
    fn session_in(&self, directory: &Path) -> Option<&Process> {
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
        self.live.iter().find(inside).map(|live| &live.process)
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
        self.session_in(worktree).map_or(Ok(()), |session| {
            Err(Error::refused(format!("a Claude session (pid {}) is running in {}", session.pid, worktree.display()))
                .with_hint("end it first"))
        })
    }

    pub fn session_of(&self, item: crate::core::ids::ItemId) -> Option<&Seen> {
        self.sessions.iter().find(|seen| seen.item.id == item)
    }
}
