//! When repositories are polled, and which polls are still out.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use jiff::Timestamp;

use super::{Daemon, Event, Job};
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::console;
use crate::shell::adapters::store::{RepoRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Kind, Result};
use crate::shell::tracker::poll::{self, Outcome, Polled, Readers};
use crate::shell::tracker::pulls;

/// How long the news that an issue is closed waits for that of the merge which may have closed it.
const MERGE_WAIT: Duration = Duration::from_secs(1);
/// A round this much overdue means that the machine has slept.
const LONG_OVERDUE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Polling {
    /// None means now.
    pub next_round: Option<Instant>,
    /// When the last round began by the wall clock, which unlike `next_round` goes on while a laptop sleeps.
    last_round: Option<Timestamp>,
    /// When the last finished read of the pull requests began, like the one under way. None after a start or a sleep.
    pub pulls_read_from: Option<Timestamp>,
    reading_pulls_from: Option<Timestamp>,
    readers: Readers,
    /// Asked about and not yet stored. A repository that hangs sits out the rounds that pass meanwhile.
    out: BTreeSet<RepoName>,
    /// Those among them that were asked about under other settings, and whose answers are dropped.
    outdated: BTreeSet<RepoName>,
    /// Answered and not yet stored.
    pub arrived: Vec<Outcome>,
    /// The repositories whose last listing failed, with the cause.
    pub unlisted: Vec<(RepoName, String)>,
    /// The user has asked for the next round, perhaps because they have just changed the token.
    asked: bool,
    /// A poll was asked for while some were out, and their answers may be older than the request.
    owed: bool,
    /// The same, for the pull requests.
    pulls_owed: bool,
}

impl Polling {
    pub fn ask(&mut self) {
        (self.next_round, self.owed, self.asked) = (None, !self.out.is_empty(), true);
    }

    /// For new settings, which may have another label, board or interval.
    pub fn start_over(&mut self) {
        self.outdated = self.out.clone();
        let arrived = std::mem::take(&mut self.arrived);
        self.arrive(arrived);
        self.ask();
    }

    pub fn arrive(&mut self, outcomes: Vec<Outcome>) {
        for outcome in outcomes {
            if self.outdated.remove(&outcome.0) {
                self.out.remove(&outcome.0);
                self.next_round = None;
            } else {
                self.arrived.push(outcome);
            }
        }
    }

    /// Whether every answer is in.
    pub fn is_idle(&self) -> bool {
        self.out.len() <= self.arrived.len()
    }

    /// Whether any of the answers that have arrived is more than a failure.
    pub fn has_a_listing(&self) -> bool {
        self.arrived.iter().any(|(_, polled)| polled.as_ref().is_ok_and(|polled| polled.listing.is_some()))
    }

    pub fn pulls_are_read(&mut self) {
        self.pulls_read_from = self.reading_pulls_from.take();
    }

    /// A round that broke off has not reported all of its repositories, and they must not sit out for ever.
    pub fn round_over(&mut self, repos: &[RepoName], running: &[Job]) {
        let in_a_later_round = |repo| running.iter().any(|job| matches!(job, Job::Poll(repos) if repos.contains(repo)));
        for repo in repos {
            if !in_a_later_round(repo) && !self.arrived.iter().any(|(arrived, _)| arrived == repo) {
                self.out.remove(repo);
                self.outdated.remove(repo);
            }
        }
    }

    pub fn store(&self, tx: &Tx, in_force: &InForce) -> Result<()> {
        for (_, polled) in &self.arrived {
            match polled {
                Ok(polled) => poll::apply(tx, in_force, polled)?,
                Err(error) if error.kind == Kind::Unusable => return Err(error.clone()),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// Called once `store` has been committed.
    pub fn stored(&mut self) {
        for (repo, polled) in self.arrived.drain(..) {
            self.out.remove(&repo);
            self.unlisted.retain(|(unlisted, _)| *unlisted != repo);
            match polled {
                Ok(polled) => {
                    let cause = polled.trouble.filter(|_| polled.listing.is_none());
                    self.unlisted.extend(cause.map(|cause| (repo, cause.to_string())));
                }
                Err(error) => {
                    console::warn(&error);
                    self.unlisted.push((repo, error.to_string()));
                }
            }
        }
        if self.out.is_empty() && std::mem::take(&mut self.owed) {
            self.next_round = Some(Instant::now());
        }
    }
}

impl Daemon {
    pub(super) fn poll_if_due(&mut self) -> Result<()> {
        let (now, interval) = (Timestamp::now(), self.app.config.daemon.poll);
        let reading_pulls = self.running.contains(&Job::Pulls);
        self.polling.pulls_owed |= reading_pulls && self.polling.next_round.is_none();
        if !reading_pulls && std::mem::take(&mut self.polling.pulls_owed) {
            self.polling.next_round = None;
        }
        let gap = self.polling.last_round.map(|last| now.duration_since(last).unsigned_abs());
        let slept = gap.is_some_and(|gap| gap >= interval);
        if self.polling.next_round.is_some_and(|next| Instant::now() < next) && !slept {
            return Ok(());
        }
        let mut repos = self.app.store.read(|tx| tx.repos())?;
        if gap.is_some_and(|gap| gap >= interval + LONG_OVERDUE) {
            (self.polling.pulls_read_from, self.polling.reading_pulls_from) = (None, None);
        }
        (self.polling.next_round, self.polling.last_round) = (Some(Instant::now() + interval), Some(now));
        // Those that failed last time go last, so that they cannot keep the others waiting for a connection.
        // Those with a board go together, since each batch of board reads costs GraphQL points.
        repos.sort_by_key(|repo| (repo.poll_failure.is_some(), repo.board.is_none()));
        repos.retain(|repo| self.polling.out.insert(repo.name.clone()));
        let (names, readers) = (repos.iter().map(|repo| repo.name.clone()).collect(), self.polling.readers.clone());
        let (events, asked) = (self.jobs.events.clone(), std::mem::take(&mut self.polling.asked));
        let (renewing, renewed) = crossbeam_channel::bounded::<()>(0);
        let pulls_read = (!reading_pulls).then(|| self.read_pulls(renewed));
        self.start(Job::Poll(names), move |app, in_force, forge| {
            let troubled = |repo: &RepoRow| repo.poll_failure.is_some() || repo.board_problem.is_some();
            if forge.take_refused() || asked || repos.iter().any(troubled) {
                renew_token(&app, forge)?;
            }
            drop(renewing);
            let deadline = Instant::now() + MERGE_WAIT;
            poll::round(app, forge, in_force, &readers, &repos, &|outcomes| {
                let closes =
                    outcomes.iter().any(|(_, polled)| polled.as_ref().is_ok_and(Polled::finds_an_issue_closed));
                if let Some(pulls_read) = pulls_read.as_ref().filter(|_| closes) {
                    let _ = pulls_read.recv_deadline(deadline);
                }
                drop(events.send(Event::Polled(outcomes)))
            });
            Ok(())
        });
        self.memory.fetch_for_recheck = true;
        Ok(())
    }

    /// Between polls. The first poll reads them anyway.
    pub(super) fn read_pulls_now(&mut self) {
        if self.polling.last_round.is_some() && !self.running.contains(&Job::Pulls) {
            self.read_pulls(crossbeam_channel::bounded(0).1);
        }
    }

    /// It begins once `token_renewed` hangs up, and the channel that it gives hangs up when it is over.
    fn read_pulls(&mut self, token_renewed: Receiver<()>) -> Receiver<()> {
        let (events, readers) = (self.jobs.events.clone(), self.polling.readers.clone());
        let (reading, read) = crossbeam_channel::bounded(0);
        self.polling.reading_pulls_from = Some(Timestamp::now());
        self.start(Job::Pulls, move |app, in_force, forge| {
            let _held = (reading, token_renewed.recv());
            pulls::round(app, forge, in_force, &readers, &|| drop(events.send(Event::Look)))
        });
        read
    }
}

/// The user may have replaced the token's file, signed in again or added a scope. A new token may see other boards.
fn renew_token(app: &App, forge: &Forge) -> Result<()> {
    if !app.config.forge.find_token().is_ok_and(|token| forge.set_token(&token)) {
        return Ok(());
    }
    app.store.write(|tx| {
        tx.repos()?.into_iter().try_for_each(|mut repo| {
            repo.board_sought.iter_mut().for_each(|sought| sought.at = Timestamp::UNIX_EPOCH);
            tx.save(&repo)
        })
    })
}
