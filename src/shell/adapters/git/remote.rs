//! Fetching. Only the remote-tracking refs that were asked for ever move.

use std::env;
use std::time::Duration;

use super::program::{Call, Refusal, Trouble};
use super::refs::{branch_ref, tracking_ref};
use super::{Git, GitError, Result};

const LIMIT_VARIABLE: &str = "ROBOT_ARMY_FETCH_TIMEOUT_SECONDS";
const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// The empty refmap keeps a configured refspec from moving a local branch on the side.
pub(super) const FETCH: &[&str] =
    &["fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap=", "--no-write-fetch-head"];

impl Git {
    /// Brings `origin/<base>` up to date, whatever the clone's own refspecs say.
    pub fn fetch(&self, base: &str) -> Result<()> {
        self.fetch_with(base, None)
    }

    /// In the same round trip, also fetches the branches that begin with `prefix`, if there are any.
    pub fn fetch_with(&self, base: &str, prefix: Option<&str>) -> Result<()> {
        let _turn = self.write_turn()?;
        Ok(self.fetch_branch(base, prefix, network_limit()?)??)
    }

    /// The inner error says that the remote has no such branch.
    pub(super) fn fetch_branch(
        &self,
        branch: &str,
        prefix: Option<&str>,
        limit: Duration,
    ) -> Result<Result<(), Refusal>> {
        let mut refspecs = vec![format!("+{}:{}", branch_ref(branch)?, tracking_ref(branch)?)];
        if let Some(prefix) = prefix {
            refspecs.push(format!("+{}*:{}*", branch_ref(prefix)?, tracking_ref(prefix)?));
        }
        let fetch = || {
            let call = self.git(FETCH).arg("origin").over_network(limit);
            refspecs.iter().fold(call, Call::arg).outcome()
        };
        let outcome = match fetch()? {
            Err(refusal) if refusal.blames_worktree && self.drop_placeholders()? => fetch()?,
            outcome => outcome,
        };
        let Err(refusal) = outcome else { return Ok(Ok(())) };
        match refusal.cause {
            Trouble::NoSuchRemoteBranch => Ok(Err(refusal)),
            Trouble::RefInTheWay | Trouble::NoRepository => Err(refusal.into()),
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
