//! Which commits a remote has. Only its own answer counts before a removal, since a remote-tracking ref may be stale.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::nested::Nested;
use super::program::{Call, Caller};
use super::refs::branch_ref;
use super::registration::Survey;
use super::remote::{FETCH, network_limit};
use super::{Git, Result, Turn};
use crate::core::item::issue::PullRequest;
use crate::core::safety::remotes::Remotes;

/// What one repository's remotes have said.
#[derive(Clone, Debug, Default)]
pub(super) struct Answer {
    /// The objects that their branches and tags name.
    pub tips: BTreeSet<String>,
    /// Why one of them could not be asked.
    pub failure: Option<String>,
    /// Nobody was asked, and remote-tracking refs stand in.
    pub presumed: bool,
}

/// What is known to be on the remotes of a clone, and of the repositories inside one of its worktrees.
#[derive(Debug)]
pub struct Proof {
    /// By the directory that a repository's worktrees share.
    answers: BTreeMap<PathBuf, Answer>,
    otherwise: Answer,
}

impl Proof {
    /// Good enough to show, and never to remove by. It needs no network.
    pub fn offline(merged: &[PullRequest]) -> Self {
        Self { answers: BTreeMap::new(), otherwise: Answer { tips: heads(merged), failure: None, presumed: true } }
    }

    pub(super) fn about(&self, common_dir: &Path) -> &Answer {
        self.answers.get(common_dir).unwrap_or(&self.otherwise)
    }
}

/// A squash leaves the commits on no branch, yet proves that the remote has had everything up to the merged head.
fn heads(merged: &[PullRequest]) -> BTreeSet<String> {
    let is_id = |head: &String| matches!(head.len(), 40 | 64) && head.bytes().all(|byte| byte.is_ascii_hexdigit());
    merged.iter().map(|pull| pull.head_sha.clone()).filter(is_id).collect()
}

impl Turn<'_> {
    /// Asks every remote that matters to the removal of this worktree and branch. No ref moves.
    pub fn ask_remotes(
        &self,
        worktree: Option<&Path>,
        branch: &str,
        base: &str,
        merged: &[PullRequest],
    ) -> Result<Proof> {
        let (git, common) = (self.git, self.git.common_dir()?);
        let survey = worktree.map(|path| git.survey(path)).transpose()?;
        let record = survey.as_ref().and_then(|survey| survey.registration.as_ref()).filter(|it| it.is_readable());
        let mut at_stake = Vec::from_iter(git.branch_head(branch)?);
        at_stake.extend(record.map(|record| git.head_of(&record.dir)).transpose()?.flatten());

        let mut answer = Answer { tips: heads(merged), ..Answer::default() };
        let mut likely = vec![branch_ref(base)?, branch_ref(branch)?];
        // After "Update branch" the merged head is a commit that was never here, and its branch may be deleted.
        let merged_refs = merged.iter().map(|pull| format!("refs/pull/{}/head", pull.number));
        likely.extend(merged_refs.chain(heads(merged)));
        let call = |args: &[&str]| git.git(args);
        let Remotes { fetch, push } = &git.remotes;
        for remote in [push].into_iter().chain((fetch != push).then_some(fetch)) {
            git.ask(&call, &remote.0, &at_stake, &likely, &mut answer)?;
        }

        let mut answers = BTreeMap::from([(common, answer)]);
        if let Some(survey) = &survey {
            for nested in git.nested_in(survey)?.repositories {
                if !answers.contains_key(&nested.common_dir) {
                    answers.insert(nested.common_dir.clone(), git.ask_nested(&nested, survey)?);
                }
            }
        }
        Ok(Proof { answers, otherwise: Answer::default() })
    }
}

impl Git {
    fn ask_nested(&self, nested: &Nested, survey: &Survey) -> Result<Answer> {
        let dir = nested.checkout.as_ref().unwrap_or(&nested.git_dir);
        let call = |args: &[&str]| self.git_in(dir, args).with_git_dir(&nested.git_dir);
        let (mut answer, at_stake) = (Answer::default(), self.tips_of(nested, true)?);
        for remote in call(&["remote"]).lines()? {
            let url = call(&["ls-remote", "--get-url", "--", &remote]).line()?;
            let place = dir.join(url.strip_prefix("file://").unwrap_or(&url)).canonicalize();
            // A remote that is removed with the worktree keeps nothing.
            if !place.is_ok_and(|place| survey.takes_along(&place)) {
                self.ask(&call, &remote, &at_stake, &[], &mut answer)?;
            }
        }
        Ok(answer)
    }

    /// Only commits that are here can be compared. So while some of `at_stake` is unproved, this downloads the
    /// branches that have moved since they were fetched, and then what is `likely` to hold it.
    fn ask(
        &self,
        git: Caller,
        remote: &str,
        at_stake: &[String],
        likely: &[String],
        answer: &mut Answer,
    ) -> Result<()> {
        let limit = network_limit()?;
        let listing = match git(&["ls-remote", "--heads", "--tags", "--", remote]).over_network(limit).lines() {
            Ok(listing) => listing,
            Err(error) => {
                answer.failure = Some(error.to_string());
                return Ok(());
            }
        };
        let listed: BTreeMap<&str, &str> =
            listing.iter().filter_map(|line| line.split_once('\t')).map(|(id, name)| (name, id)).collect();
        answer.tips.extend(listed.values().map(|&id| id.to_owned()));

        let prefix = format!("refs/remotes/{remote}/");
        let tracked = git(&["for-each-ref", "--format=%(objectname) %(refname)", &prefix]).lines()?;
        let moved = tracked.iter().filter_map(|line| {
            let (id, name) = line.split_once(' ')?;
            let name = format!("refs/heads/{}", name.strip_prefix(&prefix)?);
            (*listed.get(&*name)? != id).then_some(name + "\n")
        });
        let likely =
            likely.iter().filter(|name| !name.starts_with("refs/heads/") || listed.contains_key(name.as_str()));
        for wanted in likely.map(|name| format!("{name}\n")).chain([moved.collect()]).filter(|it| !it.is_empty()) {
            if answer.unproved(git, at_stake, &[], &[])?.is_empty() {
                break;
            }
            // What cannot be had leaves the commits unproved.
            let _ = git(FETCH).arg("--stdin").arg("--").arg(remote).input(wanted.into()).over_network(limit).run();
        }
        Ok(())
    }

    /// None on a branch that has no commit yet.
    pub(super) fn head_of(&self, git_dir: &Path) -> Result<Option<String>> {
        self.git_at(git_dir, &["rev-parse", "--quiet", "--verify", "HEAD"]).optional_line()
    }
}

impl Answer {
    /// The commits that `tips` reach, and that neither the remote, the refs that the options in `holders` name, nor the
    /// commits in `held` do.
    pub fn unproved(&self, git: Caller, tips: &[String], holders: &[&str], held: &[&str]) -> Result<Vec<String>> {
        if tips.is_empty() {
            return Ok(Vec::new());
        }
        let excluded = self.tips.iter().map(String::as_str).chain(held.iter().copied()).map(|id| format!("^{id}\n"));
        let input: String = tips.iter().map(|id| format!("{id}\n")).chain(excluded).collect();
        let holders = holders.iter().copied().chain(self.presumed.then_some("--remotes"));
        let call = holders.fold(git(&["rev-list", "--ignore-missing", "--stdin", "--not"]), Call::arg);
        call.arg("--").env("GIT_NO_REPLACE_OBJECTS", "1").input(input.into()).lines()
    }
}
