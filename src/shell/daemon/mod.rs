//! The daemon. One thread decides, and sleeps until an event or a deadline; jobs do all that takes time.

mod agenda;
mod between_turns;
mod idle;
mod jobs;
mod metering;
mod notify;
pub(super) mod pass;
mod polling;
mod reload;
mod signals;
mod turn;
mod upkeep;

use std::collections::VecDeque;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use jiff::Timestamp;
use serde_json::json;

use self::agenda::Deciding;
use self::between_turns::Memory;
use self::idle::IdleWatch;
use self::jobs::{Event, Job, Jobs};
use self::notify::Notifier;
use self::polling::Polling;
use crate::core::agent::AgentKind;
use crate::core::text::counted;
use crate::shell::adapters::config::Config;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::{console, memory, process};
use crate::shell::adapters::state::{Heartbeat, Published, ReloadRequest};
use crate::shell::adapters::store::{About, LogFilter, LogRow, SessionRow, Source, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Kind, Result};
use crate::shell::ops::programs;
use crate::shell::session::launch;

/// How often sessions are looked at while any could matter.
const TICK: Duration = Duration::from_secs(1);
/// How long the first pass waits for every first listing, so that the order does not depend on who answers first.
const FIRST_LISTINGS: Duration = Duration::from_secs(2);

struct Daemon {
    app: App,
    in_force: Arc<InForce>,
    forge: Forge,
    jobs: Jobs,
    events: Receiver<Event>,
    running: Vec<Job>,
    polling: Polling,
    notifier: Notifier,
    memory: Memory,
    /// The reloads that wait for the one under way. SIGHUP's have no request.
    reloads: VecDeque<Option<ReloadRequest>>,
    /// When the heartbeat was last written, and what it said. None until the settings in force are published.
    beat: Option<(Instant, Heartbeat)>,
    /// What the last turn failed with.
    complaint: Option<Error>,
    /// What a job last failed with.
    job_failure: Option<Error>,
    /// Words a log record for standard error.
    narrate: fn(LogRow) -> String,
    narrated: i64,
    stopping: bool,
}

/// With `once`, it does one cycle and waits for its launches.
pub fn run(config: Arc<Config>, once: bool, narrate: fn(LogRow) -> String) -> Result<()> {
    memory::share_one_arena();
    process::hold_own_program();
    // Early, so that the lock is given up before a slow reader is waited for.
    let _console = console::write_in_background();
    let app = App::open(config.clone(), Source::Daemon)?;
    let _lock = app.state.lock_daemon()?;
    let (sender, events) = crossbeam_channel::unbounded();
    signals::forward(sender.clone())?;
    app.store.check_integrity()?;
    let (calls, called) = (app.state.calls()?, sender.clone());
    thread::spawn(move || calls.map(Event::from).try_for_each(|event| called.send(event).ok()));
    let in_force = Arc::new(app.in_force()?);
    programs::require(&app, in_force.level)?;
    let jobs = Jobs { config, events: sender };
    let mut daemon = Daemon {
        forge: app.forge()?,
        notifier: Notifier::start(&app.config.notifications, &jobs),
        narrated: app.store.read(|tx| tx.log_end())?,
        app,
        in_force,
        jobs,
        events,
        running: Vec::new(),
        polling: Polling::default(),
        memory: Memory::default(),
        reloads: VecDeque::new(),
        beat: None,
        complaint: None,
        job_failure: None,
        narrate,
        stopping: false,
    };
    daemon.begin()?;
    let outcome = if once { daemon.one_cycle() } else { daemon.serve() };
    if outcome.as_ref().is_err_and(|error| error.kind == Kind::Unusable) {
        // The last connection to close would copy the journal into the file, so this one never does.
        std::mem::forget(daemon);
    } else {
        daemon.end();
    }
    outcome
}

impl Daemon {
    fn begin(&mut self) -> Result<()> {
        let (in_force, pid) = (&self.in_force, std::process::id());
        let repos;
        (self.memory.paused, repos) = self.app.store.write(|tx| {
            let (level, cap) = (in_force.level, in_force.policy.max_concurrent_sessions);
            tx.log("daemon.start", About::Machine, json!({"pid": pid, "effect_level": level, "cap": cap}))?;
            // A daemon that was killed could not say that it stopped. Its last heartbeat says about when.
            tx.end_observation(self.app.state.last_sign_of_life())?;
            pass::warn_of_unlabelled(tx, in_force)?;
            Ok((tx.meta()?.paused_since.is_some(), tx.repos()?))
        })?;
        if !repos.iter().any(|repo| repo.onboarded) {
            console::warn("no repository is onboarded yet; run `robot-army onboard` in a clone, now or later");
        }
        if let Err(error) = self.app.config.lead_to(&self.app.state) {
            console::warn(format_args!("{error}; no command will find the daemon while the configuration is broken"));
        }
        self.keep_heartbeat()
    }

    fn serve(&mut self) -> Result<()> {
        let first_pass = Instant::now() + FIRST_LISTINGS;
        let (mut listed, mut busy, mut idle) = (false, false, IdleWatch::new());
        while !self.stopping {
            idle.reset(&self.app, &self.in_force);
            let turned = self.poll_if_due().and_then(|()| {
                listed |=
                    (self.polling.is_idle() && !self.running.contains(&Job::Pulls)) || Instant::now() >= first_pass;
                self.turn(if listed { Deciding::IfAnythingChanged } else { Deciding::No })
            });
            let troubled = self.report_trouble(turned)?;
            if std::mem::replace(&mut busy, !self.running.is_empty()) && !busy {
                memory::release_freed();
            }
            let pressed = troubled || self.notifier.owes_a_summary();
            let beat = self.beat.as_ref().map(|(at, _)| *at + Heartbeat::INTERVAL);
            let routine = [self.polling.next_round, beat].into_iter().filter(|_| !troubled);
            let deadline = routine.chain([(!listed).then_some(first_pass)]).flatten().min();
            if pressed || self.memory.attentive {
                let steady = self.memory.steady.as_ref().filter(|_| !pressed);
                let is_idle = steady.is_some_and(|processes| idle.begin(processes));
                self.tick_until(deadline, || !is_idle || idle.is_over())?;
            } else {
                self.wait_until(deadline.unwrap_or_else(Instant::now))?;
            }
        }
        Ok(())
    }

    /// A full disk or a locked database passes, so each is said once and the turn tried again. True while one lasts.
    fn report_trouble(&mut self, turned: Result<()>) -> Result<bool> {
        if turned.as_ref().is_err_and(|error| error.kind == Kind::Unusable) {
            return turned.map(|()| true);
        }
        let earlier = std::mem::replace(&mut self.complaint, turned.err());
        if let Err(error) = self.keep_heartbeat() {
            self.complaint.get_or_insert(error);
        }
        if let Some(error) = self.complaint.as_ref().filter(|_| self.complaint != earlier) {
            console::warn(error);
        }
        Ok(self.complaint.is_some())
    }

    fn one_cycle(&mut self) -> Result<()> {
        self.turn(Deciding::No)?;
        self.poll_if_due()?;
        self.settle(|daemon| daemon.running.is_empty())?;
        self.recheck_blockers();
        self.settle(|daemon| daemon.running.is_empty())?;
        if !self.stopping {
            self.turn(Deciding::Yes)?;
        }
        self.settle(|daemon| daemon.running.is_empty() && !daemon.memory.starting)?;
        // What the last turn raised has yet to be notified.
        self.turn(Deciding::No)?;
        let unlisted = std::mem::take(&mut self.polling.unlisted);
        match unlisted.first() {
            Some((repo, cause)) if !self.stopping => {
                let others = if unlisted.len() > 1 {
                    format!(" and {}", counted(unlisted.len() - 1, "other"))
                } else {
                    String::new()
                };
                Err(Error::failed(format!("the issues of {repo}{others} could not be listed: {cause}")))
            }
            _ => Ok(()),
        }
    }

    /// Keeps everything but dispatch going until `settled`.
    fn settle(&mut self, settled: fn(&Self) -> bool) -> Result<()> {
        loop {
            self.turn(Deciding::No)?;
            self.keep_heartbeat()?;
            if self.stopping || settled(self) {
                return Ok(());
            }
            self.wait_until(Instant::now() + TICK / 4)?;
        }
    }

    /// Waits for an event, the deadline, or a tick at which a turn is `wanted`.
    fn tick_until(&mut self, deadline: Option<Instant>, wanted: impl Fn() -> bool) -> Result<()> {
        loop {
            let tick = Instant::now() + TICK;
            let sooner = deadline.filter(|&deadline| deadline <= tick);
            if self.wait_until(sooner.unwrap_or(tick))? || sooner.is_some() || wanted() {
                return Ok(());
            }
        }
    }

    /// Takes the next event, and any that came with it. Says whether there was one.
    fn wait_until(&mut self, deadline: Instant) -> Result<bool> {
        let mut next = self.events.recv_deadline(deadline).ok();
        let woken = next.is_some();
        while let Some(event) = next {
            match event {
                Event::Look => {}
                Event::PollNow => self.polling.ask(),
                Event::Stop => self.stopping = true,
                Event::Failed(error) if error.kind == Kind::Unusable => return Err(error),
                // A job is tried again while its cause stands, and may fail in the same way for hours.
                Event::Failed(error) if self.job_failure.as_ref() == Some(&error) => {}
                Event::Failed(error) => console::warn(self.job_failure.insert(error)),
                Event::Polled(outcomes) => self.polling.arrive(outcomes),
                Event::Reload(request) => self.reloads.push_back(request),
                Event::Reloaded(reloaded, request) => self.finish_reload(reloaded, request),
                Event::UsageRead => self.memory.metering.succeeded(),
                Event::NotBegun(Job::Launch(session), error) => self.back_off(session, error),
                Event::NotBegun(..) => {}
                Event::Done(job) => {
                    if let Some(index) = self.running.iter().position(|running| *running == job) {
                        self.running.swap_remove(index);
                    }
                    match job {
                        Job::Poll(repos) => self.polling.round_over(&repos, &self.running),
                        Job::Pulls => self.polling.pulls_are_read(),
                        Job::Usage => self.memory.metering.is_over(),
                        _ => {}
                    }
                }
            }
            next = self.events.try_recv().ok();
        }
        self.start_next_reload();
        Ok(woken)
    }

    /// Left to be found orphaned, a launch that never began would be tried again at once, and again.
    fn back_off(&self, session: i64, cause: Error) {
        let stored = self.app.store.write(|tx| match tx.session(session)? {
            session if session.is_claimed() => launch::abort(tx, &self.app.state, session, &cause.into(), None),
            _ => Ok(()),
        });
        stored.unwrap_or_else(console::warn);
    }

    fn start(&mut self, job: Job, work: impl FnOnce(App, &InForce, &Forge) -> Result<()> + Send + 'static) {
        let (in_force, forge) = (self.in_force.clone(), self.forge.clone());
        self.running.push(job.clone());
        self.jobs.start(job, move |app| work(app, &in_force, &forge));
    }

    fn keep_heartbeat(&mut self) -> Result<()> {
        let (paused, trouble) = (self.memory.paused, self.complaint.as_ref().map(Error::to_string));
        // Stale too, because time that a laptop spends asleep does not elapse.
        let stands = |(at, said): &(Instant, Heartbeat)| {
            (said.paused, &said.trouble) == (paused, &trouble)
                && at.elapsed() < Heartbeat::INTERVAL
                && !said.is_stale(Timestamp::now())
        };
        if self.beat.as_ref().is_some_and(stands) {
            return Ok(());
        }
        if self.beat.is_none() {
            let (file, settings) = (self.app.config.file.clone(), self.app.config.settings());
            self.app.state.publish(&Published { pid: std::process::id(), file, settings })?;
        }
        let InForce { policy, level, agents, confirm_timeout, .. } = (*self.in_force).clone();
        let heartbeat = Heartbeat {
            schema: 1,
            pid: std::process::id(),
            time: Timestamp::now(),
            paused,
            trouble,
            max_concurrent_sessions: policy.max_concurrent_sessions,
            effect_level: level,
            policy,
            sections: self.app.config.sections(),
            confirm_timeout_seconds: confirm_timeout.as_secs(),
            registry: agents[AgentKind::default()].registry().unwrap_or_default(),
            agents,
        };
        self.app.state.write_heartbeat(&heartbeat)?;
        self.beat = Some((Instant::now(), heartbeat));
        Ok(())
    }

    fn narrate(&mut self) -> Result<()> {
        let unseen = LogFilter { after: Some(self.narrated), ..LogFilter::default() };
        let records = self.app.store.read(|tx| tx.oldest_records(&unseen, u32::MAX))?;
        self.narrated = records.last().map_or(self.narrated, |record| record.id);
        console::write(records.into_iter().map(self.narrate).collect());
        Ok(())
    }

    /// Those of this daemon that have not reached their pane.
    fn unstarted_launches(&self, tx: &Tx) -> Result<Vec<SessionRow>> {
        let mut sessions = tx.open_sessions()?;
        sessions.retain(|session| session.is_claimed() && self.running.contains(&Job::Launch(session.id)));
        Ok(sessions)
    }

    /// Sessions are left running. Launches that have not reached their pane go back to the queue.
    fn end(mut self) {
        let unstarted = self.app.store.write(|tx| {
            tx.log("daemon.stop", About::Machine, json!({"pid": std::process::id()}))?;
            tx.end_observation(self.memory.watched_until(tx.now))?;
            self.unstarted_launches(tx)?
                .into_iter()
                .map(|session| launch::revoke(tx, session))
                .collect::<Result<Vec<_>>>()
        });
        let recovered =
            unstarted.and_then(|sessions| sessions.iter().try_for_each(|session| launch::recover(&self.app, session)));
        for event in self.events.try_iter() {
            if let Event::Failed(error) = event {
                console::warn(error);
            }
        }
        if let Err(error) = recovered.and_then(|()| self.narrate()) {
            console::warn(error);
        }
        self.notifier.finish(if self.stopping { TICK } else { TICK * 3 });
    }
}
