//! What a round asks about a batch of items: the probe, and then only what that shows to be new. Nothing here writes.

use jiff::Timestamp;

use super::followed::Followed;
use crate::core::feedback::pull::{CheckState, Reading};
use crate::core::feedback::remark::Remark;
use crate::core::feedback::watch::{TRIES, open_among};
use crate::core::item::issue::PullRequest;
use crate::core::policy::Feedback;
use crate::shell::adapters::forge::github::{ApiError, Cache, Client, Glance, Probed, Run};
use crate::shell::app::InForce;
use crate::shell::error::Result;

pub struct Learned {
    pub followed: Followed,
    /// None if they could not be listed.
    pub pulls: Option<Vec<PullRequest>>,
    pub glance: Result<Glance, ApiError>,
    /// None if those that are stored still stand.
    pub remarks: Option<Vec<Remark>>,
}

/// Hands `keep` each item once. Those that need further requests of their own come last, one by one.
pub fn read(
    github: &Client,
    in_force: &InForce,
    mut batch: Vec<Followed>,
    keep: impl Fn(Vec<Learned>) -> Result<()>,
) -> Result<()> {
    batch.iter_mut().for_each(Followed::look_at_worktree);
    // The first probe may find another pull request open than the one that it asked about.
    let (mut all, moved) = probe(github, batch);
    let (again, still_moving) = probe(github, moved.into_iter().map(|learned| learned.followed).collect());
    all.extend(again.into_iter().chain(still_moving));
    read_remarks(github, &mut all);
    let (mut quick, mut slow) = (Vec::new(), Vec::new());
    for mut learned in all {
        let item = &learned.followed.item;
        let explains =
            !item.state.is_terminal() && in_force.policy.for_repo(&item.repo).feedback.contains(&Feedback::Checks);
        if learned.needs_requests(explains) {
            slow.push((learned, explains));
        } else {
            learned.read_checks(github, explains);
            quick.push(learned);
        }
    }
    keep(quick)?;
    slow.into_iter().try_for_each(|(mut learned, explains)| {
        learned.read_checks(github, explains);
        keep(vec![learned])
    })
}

/// Those whose probe asked about the right pull request, and the others, whose probes now do.
fn probe(github: &Client, batch: Vec<Followed>) -> (Vec<Learned>, Vec<Learned>) {
    let answers = github.probe(&batch.iter().map(|followed| &followed.probe).collect::<Vec<_>>());
    let (mut right, mut moved) = (Vec::new(), Vec::new());
    for (mut followed, Probed { pulls, issue_closed, rest }) in batch.into_iter().zip(answers) {
        let (pulls, glance) = match pulls {
            Ok(found) => {
                followed.watch.listed_since_closing = issue_closed || followed.item.state.is_terminal();
                (Some(followed.watch.adopt(found)), rest)
            }
            Err(error) => (None, Err(error)),
        };
        let open = pulls.as_deref().map_or(followed.probe.open, open_among);
        if std::mem::replace(&mut followed.probe.open, open) == open {
            right.push(Learned { followed, pulls, glance, remarks: None });
        } else {
            moved.push(Learned { followed, pulls, glance: Err(ApiError::changed()), remarks: None });
        }
    }
    (right, moved)
}

fn read_remarks(github: &Client, all: &mut [Learned]) {
    let (now, mut due, mut wanted) = (Timestamp::now(), Vec::new(), Vec::new());
    for (index, Learned { followed, glance, .. }) in all.iter().enumerate() {
        let Ok(Glance { digest, sources, .. }) = glance else { continue };
        if followed.watch.needs_remarks(digest, !sources.is_empty(), now) {
            due.push((index, digest.clone()));
            wanted.push((&followed.item.repo, sources.as_slice()));
        }
    }
    for ((index, digest), remarks) in due.into_iter().zip(github.remarks(&wanted)) {
        let learned = &mut all[index];
        match remarks {
            Ok(remarks) => {
                (learned.remarks, learned.followed.watch.remarks_read) = (Some(remarks), Some((digest, now)))
            }
            Err(error) => learned.glance = Err(error),
        }
    }
}

impl Followed {
    /// What is stored of this very run's failure, and how many tries are left to learn more.
    fn known(&self, run: &Run) -> Option<(CheckState, u8)> {
        let (_, left) = self.watch.explained.get(&run.check.name).filter(|(id, _)| *id == run.id)?;
        let (_, failure) = self.earlier.as_ref()?.reading.failures().find(|(name, _)| *name == run.check.name)?;
        Some((CheckState::Failed(Box::new(failure.clone())), *left))
    }

    fn tries_left(&self, run: &Run) -> u8 {
        if run.has_failed() { self.known(run).map_or(TRIES, |(_, left)| left) } else { 0 }
    }

    fn actions(&mut self, github: &Client, head: &str) -> Result<(Vec<Run>, bool), ApiError> {
        let mut cache = Cache::new(self.watch.pages.clone());
        let runs = github.actions(&self.item.repo, head, &mut cache)?;
        for (key, page) in cache.changes(true) {
            self.watch.pages.remove(&key);
            self.watch.pages.extend(page.map(|page| (key, page)));
        }
        Ok(runs)
    }

    /// Looks into each failed run once, and afterwards repeats what that brought.
    fn explain(&mut self, github: &Client, pull: u32, runs: &mut [Run]) {
        let (mut explained, mut fresh) = (Vec::new(), Vec::new());
        for run in runs.iter_mut().filter(|run| run.has_failed()) {
            if let Some((state, 0)) = self.known(run) {
                run.check.state = state;
                explained.push((run.check.name.clone(), (run.id.clone(), 0)));
            } else {
                fresh.push(run);
            }
        }
        let incomplete = if fresh.is_empty() { Vec::new() } else { github.explain(&self.item.repo, pull, &mut fresh) };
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
        runs.as_ref().is_none_or(|runs| explains && runs.iter().any(|run| self.followed.tries_left(run) > 0))
    }

    /// Puts the checks into the reading.
    fn read_checks(&mut self, github: &Client, explains: bool) {
        let followed = &mut self.followed;
        let (Ok(Glance { reading: Some(Reading { head, checks, only_statuses, .. }), runs, .. }), Some(pull)) =
            (&mut self.glance, followed.probe.open)
        else {
            return;
        };
        let (mut runs, hidden) =
            match runs.take().map_or_else(|| followed.actions(github, head), |runs| Ok((runs, false))) {
                Ok(runs) => runs,
                Err(error) => return self.glance = Err(error),
            };
        followed.explain(github, pull, if explains { &mut runs[..] } else { &mut [] });
        *only_statuses = hidden && !runs.is_empty();
        *checks = (!hidden || *only_statuses).then(|| runs.into_iter().map(|run| run.check).collect());
    }
}
