//! Takes each step by calling the product, and keeps what its threads and processes would hold in memory meanwhile.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;
use tempfile::TempDir;

use super::computer::{self, Computer, Run};
use super::plan::{AUTHOR, Outside, REPOS, Step, repo_name};
use super::promises::Witness;
use super::talk::Talk;
use crate::core::ids::ItemId;
use crate::core::item::backoff::{Failure, Fault};
use crate::core::item::issue::{Issue, PullRequest, PullState};
use crate::core::item::lifecycle::Mode;
use crate::core::item::poll::Located;
use crate::core::item::reconcile::{Ending, Exit};
use crate::core::item::stop::Stop;
use crate::shell::adapters::config::Config;
use crate::shell::adapters::state::{ExitRecord, StateDir};
use crate::shell::adapters::store::{Hosted, RepoRow, SessionRow, Source, Store, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::daemon::pass;
use crate::shell::error::{Error, Result};
use crate::shell::ops::steer;
use crate::shell::session::launch::{self, Attempt, pane};
use crate::shell::session::{deliver, reconcile, retire};
use crate::shell::tests::model::rig::reconcile::Chore;
use crate::shell::tracker::poll::{self, Polled};
use crate::shell::worktree::discard::Remains;

thread_local!(static SPARE: RefCell<Option<(App, TempDir)>> = const { RefCell::new(None) });

pub struct Launcher {
    pub attempt: Attempt,
    pub in_daemon: bool,
    pub awaits_pane: bool,
}

pub struct Rig {
    pub app: App,
    pub in_force: InForce,
    pub computer: Arc<Computer>,
    pub witness: Witness,
    pub talk: Talk,
    pub launchers: Vec<Launcher>,
    /// Asked of tmux, and not running yet.
    pub panes: Vec<SessionRow>,
    pub resets: Vec<(Remains, Issue)>,
    /// With whether the intent is stored.
    pub retirements: Vec<(ItemId, bool)>,
    slow_polls: Vec<Polled>,
    arrived: Vec<Polled>,
    directory: TempDir,
}

fn fresh_app() -> (App, TempDir) {
    // Every write is synced, which costs nothing in memory.
    let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let file = directory.path().join("config.toml");
    fs::write(&file, format!("github.author = '{AUTHOR}'")).unwrap();
    let state = StateDir::open(&directory.path().join("state")).unwrap();
    let app = App {
        config: Arc::new(Config::load(&file).unwrap()),
        store: Store::open(&state.database(), Source::Daemon).unwrap().with_clock(computer::now),
        state,
        source: Source::Daemon,
        processes: Arc::new(Computer::default()),
    };
    (app, directory)
}

fn onboard(tx: &Tx, repo: usize) -> Result<()> {
    tx.add_repo(&RepoRow::new(repo_name(repo), repo as i64, "/nowhere".into(), "main".into(), tx.now))
}

impl Rig {
    pub fn new(outside: &Outside) -> Self {
        let ((mut app, directory), computer) = (SPARE.take().unwrap_or_else(fresh_app), Arc::new(Computer::boot()));
        app.processes = computer.clone();
        Arc::make_mut(&mut app.config).policy = outside.policy();
        app.store.write(|tx| (0..REPOS).try_for_each(|repo| onboard(tx, repo))).unwrap();
        let agents =
            serde_json::from_value(serde_json::json!({"claude": {"home": directory.path().join("home")}})).unwrap();
        let mut rig = Self {
            in_force: InForce { agents, ..app.in_force().unwrap() },
            app,
            computer,
            witness: Witness::default(),
            talk: Talk::default(),
            launchers: Vec::new(),
            panes: Vec::new(),
            resets: Vec::new(),
            retirements: Vec::new(),
            slow_polls: Vec::new(),
            arrived: Vec::new(),
            directory,
        };
        rig.poll(outside, false);
        rig
    }

    /// The next sequence reuses the store, since making one takes longer than a sequence.
    pub fn put_away(self) {
        self.app.store.empty().unwrap();
        let _ = fs::remove_dir_all(self.home());
        SPARE.set(Some((self.app, self.directory)));
    }

    /// It holds the worktrees and the transcripts.
    pub fn home(&self) -> PathBuf {
        self.directory.path().join("home")
    }

    pub fn read<T>(&self, look: impl FnOnce(&Tx) -> Result<T>) -> T {
        self.app.store.read(look).unwrap()
    }

    pub fn write<T>(&self, change: impl FnOnce(&Tx) -> Result<T>) -> T {
        self.app.store.write(change).unwrap()
    }

    pub fn take(&mut self, outside: &Outside, step: Step) {
        let (computer, launchers) = (self.computer.clone(), self.launchers.iter().enumerate());
        let runs = computer.truth().runs.len();
        match step {
            Step::OpenIssue(_) | Step::SetOpen(..) | Step::SetLabelled(..) => {}
            Step::Poll { slow } => self.poll(outside, slow),
            Step::Turn { commits } => self.turn(commits),
            Step::Prepare(pick, fault) => {
                if let Some((index, _)) = pick.among(launchers.filter(|(_, launcher)| !launcher.awaits_pane)) {
                    self.prepare(outside, index, fault);
                }
            }
            Step::GiveUp(pick) => {
                if let Some((index, _)) = pick.among(launchers.filter(|(_, launcher)| launcher.awaits_pane)) {
                    self.give_up(index, Stop::Fault(Fault::Passing, Failure::new("its pane never started", "")));
                }
            }
            Step::StartPane(pick) => {
                pick.below(self.panes.len()).into_iter().for_each(|at| self.start_pane(outside, at))
            }
            Step::Register { run, noted } => run.below(runs).into_iter().for_each(|run| self.register(run, noted)),
            Step::Progress => self.progress(outside),
            Step::Deliver(pick) => pick.below(runs).into_iter().for_each(|run| self.deliver(run)),
            Step::BackToWork(pick) => {
                let registered = pick.among((0..runs).filter(|&run| computer.truth().runs[run].report.is_some()));
                registered.into_iter().for_each(|run| self.begin_turn(run));
            }
            Step::Remark { item, by_stranger, on_issue } => self.remark(item, by_stranger, on_issue),
            Step::Resolve(pick) => self.resolve(pick),
            Step::Send { rest, fate } => {
                (0..runs).filter(|_| rest).for_each(|run| self.deliver(run));
                self.send(outside, fate);
            }
            Step::Exit(pick, exit) => pick.below(runs).into_iter().for_each(|run| self.exit(run, exit)),
            Step::KillPane { run, worker_survives } => {
                let Some(run) = run.below(runs) else { return };
                computer.truth().runs[run].pane = None;
                if !worker_survives {
                    self.exit(run, Exit::Signal(1));
                }
            }
            Step::Retire(pick) => pick.below(self.retirements.len()).into_iter().for_each(|at| self.retire(at)),
            Step::KillLauncher(pick) => drop(pick.below(self.launchers.len()).map(|at| self.launchers.remove(at))),
            Step::KillDaemon => self.kill_daemon(),
            Step::Reboot => {
                self.kill_daemon();
                (self.launchers, self.panes, self.resets) = Default::default();
                let mut truth = computer.truth();
                (truth.runs, truth.users_sessions, truth.hooks) = Default::default();
            }
            Step::UserSession { starts: true } => {
                let process = computer.truth().spawn(None);
                computer.truth().users_sessions.push(process);
            }
            Step::UserSession { starts: false } => drop(computer.truth().users_sessions.pop()),
            Step::Sight(sight) => computer.truth().sight = sight,
            Step::Seconds(seconds) => {
                // A poll's age cannot be told across a clock that was set back.
                if seconds < 0 {
                    (self.slow_polls, self.arrived) = Default::default();
                }
                computer::pass(SignedDuration::from_secs(seconds));
            }
            Step::Pause(on) => drop(steer::pause(&self.app, on).unwrap()),
            Step::HoldRepo(repo, on) => drop(steer::hold_repo(&self.app, &repo_name(repo), on).unwrap()),
            Step::Verb(pick, verb) => self.verb(outside, pick, verb),
            Step::EndReset { dies } => self.end_reset(dies),
        }
    }

    pub fn kill_daemon(&mut self) {
        self.launchers.retain(|launcher| !launcher.in_daemon);
        (self.slow_polls, self.arrived, self.retirements) = Default::default();
    }

    /// A repository is asked about again only once its last answer is stored.
    fn poll(&mut self, outside: &Outside, slow: bool) {
        self.arrived.append(&mut self.slow_polls);
        if !self.arrived.is_empty() {
            return;
        }
        for repo in 0..REPOS {
            let numbers = (0..).zip(&outside.tickets).filter(|(_, t)| t.repo == repo && t.open && t.labelled);
            let listing: Vec<Issue> = numbers.map(|(number, _)| outside.issue(number)).collect();
            let mut polled = Polled::new(repo_name(repo), computer::now());
            for (id, number) in self.witness.live_items() {
                if outside.tickets[number as usize].repo == repo && listing.iter().all(|issue| issue.number != number) {
                    polled.unlisted.push((id, Located::Here(outside.issue(number), ())));
                }
            }
            polled.listing = Some(listing);
            if slow { &mut self.slow_polls } else { &mut self.arrived }.push(polled);
        }
    }

    pub fn turn(&mut self, commits: bool) {
        let (app, in_force) = (&self.app, &self.in_force);
        let agenda = app.store.write(|tx| {
            self.arrived.iter().for_each(|polled| poll::apply(tx, in_force, polled).unwrap());
            let (machine, chores) = reconcile::within(tx, app, in_force).unwrap();
            let due =
                deliver::take_steps(tx, app, in_force, &machine, Duration::ZERO, Some(jiff::Timestamp::MAX)).unwrap();
            let retirements = retire::candidates(tx, app, in_force, &machine.sessions, &due.endings).unwrap();
            let attempts = pass::run(tx, app, in_force, machine).unwrap().attempts;
            let agenda = (chores, retirements, attempts, launch::take_due_comments(tx).unwrap());
            if commits { Ok(agenda) } else { Err(Error::failed("the disk is full")) }
        });
        assert_eq!(agenda.is_ok(), commits);
        let Ok((chores, retirements, attempts, comments)) = agenda else { return };
        self.arrived.clear();
        self.recover(&chores);
        comments.iter().for_each(|session| self.witness.comments(session));
        attempts.into_iter().for_each(|attempt| self.launch(attempt, true));
        for item in retirements {
            if self.retirements.iter().all(|&(running, _)| running != item) {
                self.retirements.push((item, false));
            }
        }
    }

    /// The other chores would ask tmux, or the real process table.
    pub fn recover(&self, chores: &[Chore]) {
        chores
            .iter()
            .filter(|chore| matches!(chore, Chore::Recover(_)))
            .for_each(|chore| chore.finish(&self.app).unwrap());
    }

    pub fn launch(&mut self, attempt: Attempt, in_daemon: bool) {
        attempt.end_predecessors_leftovers(&self.app).unwrap();
        self.computer.truth().hooks.push(attempt.session.clone());
        self.launchers.push(Launcher { attempt, in_daemon, awaits_pane: false });
    }

    fn prepare(&mut self, outside: &Outside, index: usize, fault: Option<Fault>) {
        let Attempt { session, item, .. } = &self.launchers[index].attempt;
        self.computer.truth().hooks.retain(|hook| hook.id != session.id);
        let (issue, policy) = (outside.issue(item.issue), &self.in_force.policy);
        let eligible =
            if session.mode == Mode::Dispatch { issue.may_start(policy) } else { issue.may_continue(policy) };
        let called_off = self.write(|tx| {
            let stop = launch::called_off(tx, &tx.session(session.id)?, true)?;
            if stop.is_none() {
                let mut item = tx.item(item.id)?;
                item.refresh(&issue);
                tx.save(&item)?;
            }
            Ok(stop)
        });
        let stop = called_off.or(eligible.err().map(Stop::Ineligible));
        let session = session.clone();
        // A fault may come as late as the request for a pane, with the prompt written.
        let stop = stop.or_else(|| self.write_prompt(&session));
        match stop.or(fault.map(|fault| Stop::Fault(fault, Failure::new("a fault", "")))) {
            Some(stop) => self.give_up(index, stop),
            None => {
                fs::write(self.app.state.launch_file(&session.attempt), "the prompt").unwrap();
                self.panes.push(session);
                self.launchers[index].awaits_pane = true;
            }
        }
    }

    fn give_up(&mut self, index: usize, stop: Stop) {
        self.launchers.remove(index).attempt.give_up(&self.app, stop).unwrap();
    }

    /// It may have read its launch file long ago, so it goes on even if that is gone.
    fn start_pane(&mut self, outside: &Outside, index: usize) {
        let session = self.panes.remove(index);
        let _ = fs::remove_file(self.app.state.launch_file(&session.attempt));
        let pane = self.computer.truth().spawn(None);
        let worker = self.computer.truth().spawn(Some(&pane));
        let hosted =
            Hosted { pane: pane.clone(), worker: Some(worker.clone()), needs_you: false, place: Default::default() };
        let started = self.write(|tx| pane::take_attempt(tx, &self.app.state, session.id, hosted, true));
        self.launchers.retain(|launcher| launcher.attempt.session.id != session.id);
        if let Some(session) = started {
            self.witness.starts(outside, &session);
            self.computer.truth().runs.push(Run { session, pane: Some(pane), worker, report: None });
        }
    }

    fn register(&mut self, index: usize, noted: bool) {
        let run = self.computer.truth().runs[index].clone();
        if run.report.is_none() {
            self.begin_turn(index);
            if noted && run.pane.is_some() {
                self.write(|tx| pane::note_registration(tx, run.session.id, &run.worker, None));
            }
        }
    }

    pub fn progress(&mut self, outside: &Outside) {
        self.poll(outside, false);
        self.turn(true);
        self.check(outside);
        while let Some(index) = self.launchers.iter().position(|launcher| !launcher.awaits_pane) {
            self.prepare(outside, index, None);
        }
        while !self.panes.is_empty() {
            self.start_pane(outside, 0);
        }
        let runs = self.computer.truth().runs.len();
        (0..runs).for_each(|run| self.register(run, true));
    }

    pub fn deliver(&mut self, index: usize) {
        let run = self.computer.truth().runs[index].clone();
        if run.report.is_some() {
            self.end_turn(index);
            let pull = PullRequest {
                number: 1,
                state: PullState::Open,
                head_sha: String::new(),
                url: String::new(),
                size: None,
            };
            self.write(|tx| tx.set_pull_requests(run.session.item, &[pull]));
        }
    }

    fn exit(&mut self, index: usize, exit: Exit) {
        let run = self.computer.truth().runs.remove(index);
        if run.pane.is_some() {
            let record =
                ExitRecord { exit, registered: run.report.is_some(), conversation: None, last_lines: "".into() };
            record.write(&self.app.state, &run.session.attempt).unwrap();
        }
    }

    /// Returns the worker that got the signal, if it was still there.
    pub fn terminate(&mut self, session: &SessionRow) -> Option<Run> {
        let index = self.computer.truth().runs.iter().position(|run| run.session.id == session.id)?;
        let run = self.computer.truth().runs[index].clone();
        self.exit(index, Exit::Code(143));
        Some(run)
    }

    pub fn retire(&mut self, index: usize) {
        let (item, intended) = self.retirements.remove(index);
        let Some(session) = self.read(|tx| tx.open_session(item)) else { return };
        if session.ending == Some(Ending::Cancel) {
            self.terminate(&session);
        } else if self.write(|tx| retire::intend(tx, &self.app, &self.in_force, &session, false)) {
            if !intended {
                return self.retirements.push((item, true));
            }
            let is_released = self.read(|tx| tx.session(session.id)).ending == Some(Ending::Release);
            assert!(!is_released || !self.talk.has_unread(&session), "it was released with a message in its inbox");
            let run = self.terminate(&session);
            self.witness.retires(&run.expect("a dead worker was signalled"));
        }
    }
}
