//! One open session of ours, as its processes, its registry or its pane, and its transcript show it.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};

use super::followed;
use crate::core::feedback::followed::{Followed, Unanswered};
use crate::core::feedback::message::Trace;
use crate::core::item::activity::{Activity, Response, Status, Watched};
use crate::core::item::lifecycle::Mode;
use crate::core::item::reconcile::{Life, Phase, SessionFacts};
use crate::core::policy::Policy;
use crate::shell::adapters::agent::lines::modified_at;
use crate::shell::adapters::agent::processes::{self};
use crate::shell::adapters::agent::{Agent, Entry, Live};
use crate::shell::adapters::git;
use crate::shell::adapters::state::{ExitRecord, Sighting};
use crate::shell::adapters::store::{ItemRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;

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
    /// That of the cluster on which it runs.
    pub node: Option<String>,
}

/// Whether its pane says what it is doing, since no registry here does.
fn is_sighted(session: &SessionRow, in_force: &InForce) -> bool {
    session.has_a_job() || in_force.agents[session.agent].registry().is_none()
}

/// `listed` are the sessions in the registries.
pub(super) fn see(tx: &Tx, app: &App, in_force: &InForce, session: SessionRow, listed: &[Live]) -> Result<Seen> {
    let (processes, item, pulls) = (&*app.processes, tx.item(session.item)?, tx.pull_requests(session.item)?);
    let roots = || session.hosted().into_iter().flat_map(|hosted| [&hosted.pane].into_iter().chain(&hosted.worker));
    let wrapper =
        session.hosted().and_then(|hosted| hosted.worker.as_ref()).filter(|&one| Some(one) != session.agent_process());
    let agent = &in_force.agents[session.agent];
    let sighting = is_sighted(&session, in_force).then(|| Sighting::read(&app.state, &session.attempt));
    // A pane that is gone would say nothing of a change.
    let is_current = |live: &&Live| {
        session
            .hosted()
            .is_some_and(|hosted| [&hosted.pane, &live.process].iter().all(|one| processes.life(one) == Life::Alive))
    };
    let listed = sighting
        .as_ref()
        .map_or(listed, |sighting| sighting.live.as_ref().filter(is_current).map_or(&[], std::slice::from_ref));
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
    let (pending_for, node) =
        sighting.as_ref().map(|sighting| (sighting.pending_for.clone(), sighting.node.clone())).unwrap_or_default();
    let facts = SessionFacts {
        phase: session.phase(),
        // The wait for a node is no part of the time that it has to register.
        phase_since: node.as_ref().map_or(session.stage_since, |&(_, since)| since.max(session.stage_since)),
        // Only a writer may try the lock, so `reconcile` finds that out.
        launcher_lives: true,
        state: item.state,
        host,
        registered,
        wrapper: wrapper.map_or(Life::Dead, |wrapper| processes.life(wrapper)),
        listed: live.is_some(),
        exit: record.as_ref().map(|record| record.exit),
        has_a_job: session.has_a_job(),
        pending: pending_for.is_some(),
    };
    let entry = live.and_then(|live| live.entry.as_ref());
    // A killed session's entry is left behind, and still says which conversation it had last.
    let left_behind = || agent.last_conversation(session.registered().filter(|_| registered == Life::Dead)?);
    let transcript_of = |id: &str| in_force.transcript(session.agent, &item, id);
    // The pane looks only now and then, so it may have missed a `/clear` that has been stored.
    let recorded = || {
        let written = |id: &str| modified_at(&transcript_of(id)?);
        let id = record.as_ref()?.conversation.clone()?;
        written(&id).is_none_or(|at| Some(at) >= written(&session.conversation)).then_some(id)
    };
    let conversation = (entry.and_then(|entry| entry.conversation.clone()).or_else(left_behind))
        .or_else(recorded)
        .unwrap_or_else(|| session.conversation.clone());
    let confirm_timeout = SignedDuration::try_from(in_force.confirm_timeout).unwrap_or(SignedDuration::MAX);
    let report = entry.map(|Entry { report, .. }| match agent.requests() {
        Some(requests) => requests.report(&app.state.session_files(&session.attempt), report),
        None => report.clone(),
    });
    let mut watched = Watched {
        presence: facts.presence(tx.now, confirm_timeout),
        phase_since: session.stage_since,
        report,
        limit: session.usage_limit(),
        error: None,
        answered_at: None,
        wrote_at: None,
        relayed: sighting.is_some(),
        pending_for,
        worktree_gone: live.is_some() && item.worktree.as_ref().is_some_and(|worktree| !git::is_linked(worktree)),
        attached: false,
    };
    if let Some(transcript) = (session.phase() == Phase::Confirmed).then(|| transcript_of(&conversation)).flatten() {
        let signed_out = tx.meta()?.accounts[session.agent].sign_in.lost_since().is_some();
        read_transcript(agent, &mut watched, &transcript, &session, signed_out);
    }
    let messages = tx.messages(item.id)?;
    let mut followed = followed::gather(tx, &item, &pulls, &messages)?;
    let trace = followed::unanswered(&messages, in_force.confirm_timeout).map(|(delivery, unanswered)| {
        let within = |id: &str, offset| {
            transcript_of(id).map_or(Trace::Absent, |file| agent.trace(&file, offset, &delivery.marker))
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
    (followed.agent, followed.session) = (session.agent, Some(watched.clone()));
    Ok(Seen {
        live: live.cloned(),
        session,
        item,
        facts,
        watched,
        followed,
        trace,
        record,
        conversation,
        node: node.map(|(name, _)| name),
    })
}

fn read_transcript(
    agent: &dyn Agent,
    watched: &mut Watched,
    transcript: &Path,
    session: &SessionRow,
    signed_out: bool,
) {
    let busy = watched.report.as_ref().is_some_and(|report| report.status == Status::Busy);
    watched.wrote_at =
        busy.then(|| agent.files_of(transcript).iter().filter_map(|file| modified_at(file)).max()).flatten();
    // A busy session's responses matter only if an answer would lift something.
    let wanted = !busy || watched.limit.is_some() || signed_out;
    if let Some(responses) = wanted.then(|| agent.responses(transcript)) {
        let resumed_at = (session.mode == Mode::Resume).then_some(session.claimed_at);
        (watched.limit, watched.error) = (responses.limit(watched.limit, resumed_at), responses.error(resumed_at));
        watched.answered_at = if let Some(Response::Answered(at)) = responses.last { at } else { None };
    }
}

impl Seen {
    /// An agent without a registry is listed from its start, and perhaps as its wrapper.
    pub(super) fn is(&self, live: &Live, app: &App, in_force: &InForce) -> bool {
        let is_below_pane = || {
            self.session.hosted().is_some_and(|hosted| app.processes.distance(&hosted.pane, live.process.pid).is_some())
        };
        [self.live.as_ref().map(|own| &own.process), self.session.agent_process()].contains(&Some(&live.process))
            || (live.agent == self.session.agent && is_sighted(&self.session, in_force) && is_below_pane())
    }

    pub fn activity(&self, policy: &Policy, now: Timestamp) -> Option<Activity> {
        self.followed.activity(&policy.for_repo(&self.item.repo), now)
    }
}
