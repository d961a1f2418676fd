//! Fetching. Only the remote-tracking refs that were asked for ever move.

use std::env;
use std::time::Duration;

use super::program::{Call, Refusal, Trouble};
use super::refs::{branch_ref, tracking_ref};
use super::{Git, GitError, Result};
use crate::core::safety::remotes::{Remote, Remotes};

const LIMIT_VARIABLE: &str = "ROBOT_ARMY_FETCH_TIMEOUT_SECONDS";
const DEFAULT_LIMIT: Duration = Duration::from_secs(120);
/// The empty refmap keeps a configured refspec from moving a local branch on the side.
pub(super) const FETCH: &[&str] =
    &["fetch", "--quiet", "--no-tags", "--no-prune", "--no-recurse-submodules", "--refmap=", "--no-write-fetch-head"];

impl Git {
    /// Brings the remote's base branch up to date, whatever the clone's own refspecs say.
    pub fn fetch(&self, base: &str) -> Result<()> {
        self.fetch_with(base, None)
    }

    /// Also fetches the pushed branches that begin with `prefix`, in the same round trip unless they are in a fork.
    pub fn fetch_with(&self, base: &str, prefix: Option<&str>) -> Result<()> {
        let (_turn, limit) = (self.write_turn()?, network_limit()?);
        let Remotes { fetch, push } = &self.remotes;
        self.fetch_from(fetch, Some(base), prefix.filter(|_| push == fetch), limit)??;
        if push != fetch && prefix.is_some() {
            self.fetch_from(push, None, prefix, limit)??;
        }
        Ok(())
    }

    /// The inner error says that the remote has no such `branch`. It need have none that begins with `prefix`.
    pub(super) fn fetch_from(
        &self,
        remote: &Remote,
        branch: Option<&str>,
        prefix: Option<&str>,
        limit: Duration,
    ) -> Result<Result<(), Refusal>> {
        let refspec = |name, end| Ok(format!("+{}{end}:{}{end}", branch_ref(name)?, tracking_ref(remote, name)?));
        let refspecs = [branch.map(|branch| refspec(branch, "")), prefix.map(|prefix| refspec(prefix, "*"))];
        let refspecs = refspecs.into_iter().flatten().collect::<Result<Vec<_>>>()?;
        let fetch = || {
            let call = self.git(FETCH).arg("--").arg(&remote.0).over_network(limit);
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
