//! One look at the machine: which Claude sessions live, which of them are ours, and what ours are doing.
//!
//! It only reads, and runs no program, so it can be taken inside a transaction.

use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};

use super::followed;
use crate::core::feedback::followed::{Followed, Unanswered};
use crate::core::feedback::message::Trace;
use crate::core::item::activity::{Activity, Response, Status, Watched};
use crate::core::item::lifecycle::Mode;
use crate::core::item::reconcile::{Life, Phase, Process, SessionFacts};
use crate::core::policy::Policy;
use crate::core::snapshot::Census;
use crate::shell::adapters::agent::claude::transcript;
use crate::shell::adapters::agent::processes::{self, Found, Live};
use crate::shell::adapters::git;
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
    pub facts: SessionFacts,
    pub watched: Watched,
    /// It holds `watched` too.
    pub followed: Followed,
    /// How far the newest unanswered message to it has come.
    pub trace: Option<Trace>,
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
    let wrapper =
        session.hosted().and_then(|hosted| hosted.worker.as_ref()).filter(|&one| Some(one) != session.agent());
    let live = match session.registered() {
        Some(process) => listed.iter().find(|live| live.process == *process).or_else(|| {
            // Its wrapper may have started another. Once the session is being ended, that does not bring it back.
            let replaceable = session.ending.is_none() && processes.life(process) == Life::Dead;
            processes::nearest(processes, wrapper.filter(|_| replaceable), listed)
        }),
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
        wrapper: wrapper.map_or(Life::Dead, |wrapper| processes.life(wrapper)),
        listed: live.is_some(),
        exit: record.as_ref().map(|record| record.exit),
    };
    let entry = live.and_then(|live| live.entry.as_ref());
    // A killed session's entry is left behind, and still says which conversation it had last.
    let left_behind = || {
        let process = session.registered().filter(|_| registered == Life::Dead)?;
        processes
            .entry(&in_force.claude, process.pid)
            .filter(|entry| entry.process_started.is_some() && entry.belongs_to(process))?
            .conversation
    };
    let transcript_of = |id: &str| in_force.claude.transcript(item.worktree.as_deref()?, id);
    // The pane looks only now and then, so it may have missed a `/clear` that has been stored.
    let recorded = || {
        let written = |id: &str| transcript::modified_at(&transcript_of(id)?);
        let id = record.as_ref()?.conversation.clone()?;
        written(&id).is_none_or(|at| Some(at) >= written(&session.conversation)).then_some(id)
    };
    let conversation = (entry.and_then(|entry| entry.conversation.clone()).or_else(left_behind))
        .or_else(recorded)
        .unwrap_or_else(|| session.conversation.clone());
    let confirm_timeout = SignedDuration::try_from(in_force.confirm_timeout).unwrap_or(SignedDuration::MAX);
    let mut watched = Watched {
        presence: facts.presence(tx.now, confirm_timeout),
        phase_since: session.stage_since,
        report: entry.map(|entry| entry.report.clone()),
        limit: session.usage_limit(),
        error: None,
        answered_at: None,
        wrote_at: None,
        worktree_gone: live.is_some() && item.worktree.as_ref().is_some_and(|worktree| !git::is_linked(worktree)),
        attached: false,
    };
    if let Some(transcript) = (session.phase() == Phase::Confirmed).then(|| transcript_of(&conversation)).flatten() {
        read_transcript(&mut watched, &transcript, &session, tx.meta()?.sign_in.lost_since().is_some());
    }
    let messages = tx.messages(item.id)?;
    let mut followed = followed::gather(tx, &item, &pulls, &messages)?;
    let trace = followed::unanswered(&messages, in_force.confirm_timeout).map(|(delivery, unanswered)| {
        let within = |id: &str, offset| {
            transcript_of(id).map_or(Trace::Absent, |file| transcript::trace(&file, offset, &delivery.marker))
        };
        let mut found = within(&delivery.conversation, delivery.offset);
        if conversation != delivery.conversation {
            // After `/clear` no answer can come to what arrived before it.
            found = if found == Trace::Absent { within(&conversation, 0) } else { Trace::Answered };
        }
        let trace = unanswered.trace(found, &watched, tx.now);
        followed.unanswered =
            (trace != Trace::Answered).then_some(Unanswered { seen: trace == Trace::Seen, ..unanswered });
        trace
    });
    followed.session = Some(watched.clone());
    Ok(Seen { live: live.cloned(), session, item, facts, watched, followed, trace, record, conversation })
}

fn read_transcript(watched: &mut Watched, transcript: &Path, session: &SessionRow, signed_out: bool) {
    let busy = watched.report.as_ref().is_some_and(|report| report.status == Status::Busy);
    watched.wrote_at = busy.then(|| transcript::written_at(transcript)).flatten();
    // A busy session's responses matter only if an answer would lift something.
    let wanted = !busy || watched.limit.is_some() || signed_out;
    if let Some(responses) = wanted.then(|| transcript::responses(transcript)) {
        let resumed_at = (session.mode == Mode::Resume).then_some(session.claimed_at);
        (watched.limit, watched.error) = (responses.limit(watched.limit, resumed_at), responses.error(resumed_at));
        watched.answered_at = if let Some(Response::Answered(at)) = responses.last { at } else { None };
    }
}

impl Seen {
    pub fn activity(&self, policy: &Policy, now: Timestamp) -> Option<Activity> {
        self.followed.activity(&policy.for_repo(&self.item.repo), now)
    }
}

impl Machine {
    /// Of every live session, whoever started it.
    pub fn processes(&self) -> impl Iterator<Item = &Process> {
        self.live.iter().map(|live| &live.process)
    }

    /// The live sessions that are not ours, each with the directory that it works in, if that is known.
    pub fn others(&self) -> impl Iterator<Item = (&Process, Option<PathBuf>)> {
        let is_ours = |live: &Live| {
            let agents =
                self.sessions.iter().flat_map(|seen| [seen.live.as_ref().map(|it| &it.process), seen.session.agent()]);
            agents.flatten().any(|agent| *agent == live.process)
        };
        self.live.iter().filter(move |live| !is_ours(live)).map(|Live { process, entry }| {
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
