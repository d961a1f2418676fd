//! What a round asks about a batch of items: the probe, and then only what that shows to be new. Nothing here writes.

use std::collections::BTreeMap;

use jiff::Timestamp;

use super::watched::Watched;
use crate::core::feedback::pull::{CheckState, Reading};
use crate::core::feedback::remark::Remark;
use crate::core::feedback::watch::{TRIES, open_among};
use crate::core::item::issue::PullRequest;
use crate::core::policy::Feedback;
use crate::shell::adapters::forge::{ApiError, Cache, Forge, Glance, Probed, Run};
use crate::shell::app::InForce;
use crate::shell::error::Result;
use crate::shell::tracker::identity;

pub struct Learned {
    pub watched: Watched,
    /// None if they could not be listed.
    pub pulls: Option<Vec<PullRequest>>,
    pub glance: Result<Glance, ApiError>,
    /// None if those that are stored still stand.
    pub remarks: Option<Vec<Remark>>,
}

/// Hands `keep` each item once. Those that need further requests of their own come last, one by one.
pub fn read(
    forge: &Forge,
    in_force: &InForce,
    mut batch: Vec<Watched>,
    keep: impl Fn(Vec<Learned>) -> Result<()>,
) -> Result<()> {
    batch.iter_mut().for_each(Watched::look_at_worktree);
    let (batch, without_fork) = find_forks(forge, batch);
    // The first probe may find another pull request open than the one that it asked about.
    let (mut all, moved) = probe(forge, batch);
    let (again, still_moving) = probe(forge, moved.into_iter().map(|learned| learned.watched).collect());
    all.extend(again.into_iter().chain(still_moving).chain(without_fork));
    read_remarks(forge, &mut all);
    let (mut quick, mut slow) = (Vec::new(), Vec::new());
    for mut learned in all {
        let item = &learned.watched.item;
        let explains =
            !item.state.is_terminal() && in_force.policy.for_repo(&item.repo).feedback.contains(&Feedback::Checks);
        if learned.needs_requests(explains) {
            slow.push((learned, explains));
        } else {
            learned.read_checks(forge, explains);
            quick.push(learned);
        }
    }
    keep(quick)?;
    slow.into_iter().try_for_each(|(mut learned, explains)| {
        learned.read_checks(forge, explains);
        keep(vec![learned])
    })
}

/// Aims each probe at the fork that its branch goes to, if any. The others are those whose fork could not be found.
fn find_forks(forge: &Forge, batch: Vec<Watched>) -> (Vec<Watched>, Vec<Learned>) {
    let (mut forks, mut found, mut failed) = (BTreeMap::new(), Vec::new(), Vec::new());
    for mut watched in batch {
        match forks.entry(watched.probe.repo_id).or_insert_with(|| identity::fork_of(forge, &watched.git)) {
            Ok(fork) => {
                watched.probe.head_repo_id = fork.as_ref().map_or(watched.probe.repo_id, |fork| fork.id);
                found.push(watched);
            }
            Err(error) => failed.push(Learned { watched, pulls: None, glance: Err(error.clone()), remarks: None }),
        }
    }
    (found, failed)
}

/// Those whose probe asked about the right pull request, and the others, whose probes now do.
fn probe(forge: &Forge, batch: Vec<Watched>) -> (Vec<Learned>, Vec<Learned>) {
    let answers = forge.probe(&batch.iter().map(|watched| &watched.probe).collect::<Vec<_>>());
    let (mut right, mut moved) = (Vec::new(), Vec::new());
    for (mut watched, Probed { pulls, issue_closed, rest }) in batch.into_iter().zip(answers) {
        let (pulls, glance) = match pulls {
            Ok(found) => {
                watched.watch.listed_since_closing = issue_closed || watched.item.state.is_terminal();
                (Some(watched.watch.adopt(found)), rest)
            }
            Err(error) => (None, Err(error)),
        };
        let open = pulls.as_deref().map_or(watched.probe.open, open_among);
        if std::mem::replace(&mut watched.probe.open, open) == open {
            right.push(Learned { watched, pulls, glance, remarks: None });
        } else {
            moved.push(Learned { watched, pulls, glance: Err(ApiError::changed(forge.kind())), remarks: None });
        }
    }
    (right, moved)
}

fn read_remarks(forge: &Forge, all: &mut [Learned]) {
    let (now, mut due, mut wanted) = (Timestamp::now(), Vec::new(), Vec::new());
    for (index, Learned { watched, glance, .. }) in all.iter().enumerate() {
        let Ok(glance) = glance else { continue };
        if watched.watch.needs_remarks(&glance.digest, !glance.sources.is_empty(), now) {
            due.push((index, glance.digest.clone()));
            wanted.push((&watched.item.repo, glance));
        }
    }
    for ((index, digest), remarks) in due.into_iter().zip(forge.remarks(&wanted)) {
        let learned = &mut all[index];
        match remarks {
            Ok(remarks) => (learned.remarks, learned.watched.watch.remarks_read) = (Some(remarks), Some((digest, now))),
            Err(error) => learned.glance = Err(error),
        }
    }
}

impl Watched {
    /// What is stored of this very run's failure, and how many tries are left to learn more.
    fn known(&self, run: &Run) -> Option<(CheckState, u8)> {
        let (_, left) = self.watch.explained.get(&run.check.name).filter(|(id, _)| *id == run.id)?;
        let (_, failure) = self.earlier.as_ref()?.reading.failures().find(|(name, _)| *name == run.check.name)?;
        Some((CheckState::Failed(Box::new(failure.clone())), *left))
    }

    fn tries_left(&self, run: &Run) -> u8 {
        if run.has_failed() { self.known(run).map_or(TRIES, |(_, left)| left) } else { 0 }
    }

    fn actions(&mut self, forge: &Forge, head: &str) -> Result<(Vec<Run>, bool), ApiError> {
        let mut cache = Cache::new(self.watch.pages.clone());
        let runs = forge.actions(&self.item.repo, head, &mut cache)?;
        for (key, page) in cache.changes(true) {
            self.watch.pages.remove(&key);
            self.watch.pages.extend(page.map(|page| (key, page)));
        }
        Ok(runs)
    }

    /// Looks into each failed run once, and afterwards repeats what that brought.
    fn explain(&mut self, forge: &Forge, pull: u32, runs: &mut [Run]) {
        let (mut explained, mut fresh) = (Vec::new(), Vec::new());
        for run in runs.iter_mut().filter(|run| run.has_failed()) {
            if let Some((state, 0)) = self.known(run) {
                run.check.state = state;
                explained.push((run.check.name.clone(), (run.id.clone(), 0)));
            } else {
                fresh.push(run);
            }
        }
        let incomplete = if fresh.is_empty() { Vec::new() } else { forge.explain(&self.item.repo, pull, &mut fresh) };
        for (run, incomplete) in fresh.into_iter().zip(incomplete) {
            let left = if incomplete { self.tries_left(run) - 1 } else { 0 };
            if let CheckState::Failed(failure) = &mut run.check.state {
                failure.asks_again = left > 0;
            }
            explained.push((run.check.name.clone(), (run.id.clone(), left)));
        }
        self.watch.explained = explained.into_iter().collect();
    }
}

impl Learned {
    fn needs_requests(&self, explains: bool) -> bool {
        let Ok(Glance { reading: Some(_), runs, .. }) = &self.glance else { return false };
        runs.as_ref().is_none_or(|runs| explains && runs.iter().any(|run| self.watched.tries_left(run) > 0))
    }

    /// Puts the checks into the reading.
    fn read_checks(&mut self, forge: &Forge, explains: bool) {
        let watched = &mut self.watched;
        let (Ok(Glance { reading: Some(Reading { head, checks, only_statuses, .. }), runs, .. }), Some(pull)) =
            (&mut self.glance, watched.probe.open)
        else {
            return;
        };
        let (mut runs, hidden) =
            match runs.take().map_or_else(|| watched.actions(forge, head), |runs| Ok((runs, false))) {
                Ok(runs) => runs,
                Err(error) => return self.glance = Err(error),
            };
        watched.explain(forge, pull, if explains { &mut runs[..] } else { &mut [] });
        *only_statuses = hidden && !runs.is_empty();
        *checks = (!hidden || *only_statuses).then(|| runs.into_iter().map(|run| run.check).collect());
    }
}
