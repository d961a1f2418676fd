//! Fetching. Only the one remote-tracking ref that was asked for ever moves.

use std::env;
use std::time::Duration;

use super::program::{Cause, Refusal};
use super::refs::{branch_ref, tracking_ref};
use super::{Git, GitError, Result};

const LIMIT_VARIABLE: &str = "ROBOT_ARMY_FETCH_TIMEOUT_SECONDS";
const DEFAULT_LIMIT: Duration = Duration::from_secs(120);

impl Git {
    /// Brings `origin/<base>` up to date, whatever the clone's own refspecs say.
    pub fn fetch(&self, base: &str) -> Result<()> {
        let _turn = self.write_turn()?;
        Ok(self.fetch_branch(base, network_limit()?)??)
    }

    /// A branch's head, and how many of its commits are on none of the branches that the remote says it has now.
    ///
    /// Remote-tracking refs play no part, since a stale one proves nothing.
    pub fn commits_not_on_remote(&self, branch: &str, base: &str) -> Result<(Option<String>, u32)> {
        let Some(head) = self.branch_head(branch)? else { return Ok((None, 0)) };
        let (_turn, limit) = (self.write_turn()?, network_limit()?);
        // Only commits that are here can be compared, and these two are where the work most likely went.
        for name in [base, branch] {
            let _may_be_absent = self.fetch_branch(name, limit)?;
        }
        let heads = self.git(&["ls-remote", "--heads", "origin"]).over_network(limit).bytes()?;
        let heads = String::from_utf8_lossy(&heads);
        let excluded: String =
            heads.lines().filter_map(|line| Some(format!("^{}\n", line.split_once('\t')?.0))).collect();
        let count =
            self.git(&["rev-list", "--count", "--ignore-missing", &head, "--stdin"]).input(excluded.into_bytes());
        Ok((Some(head), count.number()?))
    }

    /// The inner error says that the remote has no such branch.
    pub(super) fn fetch_branch(&self, branch: &str, limit: Duration) -> Result<Result<(), Refusal>> {
        let refspec = format!("+{}:{}", branch_ref(branch)?, tracking_ref(branch)?);
        let fetch = || {
            // The empty refmap keeps a configured refspec from moving a local branch on the side.
            self.git(&["fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap="])
                .arg("--no-write-fetch-head")
                .arg("origin")
                .arg(&refspec)
                .over_network(limit)
                .outcome()
        };
        let outcome = match fetch()? {
            Err(refusal) if refusal.blames_worktree && self.drop_placeholders()? => fetch()?,
            outcome => outcome,
        };
        let Err(refusal) = outcome else { return Ok(Ok(())) };
        match refusal.cause {
            Cause::NoSuchRemoteBranch => Ok(Err(refusal)),
            Cause::RefInTheWay | Cause::NoRepository => Err(refusal.into()),
            // Transports word their failures in too many ways to list those that waiting may mend.
            _ => Err(GitError::Passing(refusal.failure.to_string())),
        }
    }
}

pub(super) fn network_limit() -> Result<Duration> {
    let Some(given) = env::var_os(LIMIT_VARIABLE) else { return Ok(DEFAULT_LIMIT) };
    let seconds = given.to_str().and_then(|text| text.parse().ok()).filter(|&seconds: &u32| seconds > 0);
    seconds.map(|seconds| Duration::from_secs(seconds.into())).ok_or_else(|| {
        GitError::failed(format!("{LIMIT_VARIABLE} is {given:?}; set it to a whole number of seconds above 0"))
    })
}
