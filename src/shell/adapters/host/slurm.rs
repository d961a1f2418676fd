//! Slurm, which places, queues and limits a session's job. A job is known by its name, which no other ever has.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use crate::core::item::job::{JobEnd, JobState};
use crate::shell::adapters::os::subprocess;
use crate::shell::error::{Context, Error, Result};

/// Its commands give up on an unreachable controller by themselves, after about ten seconds.
const DEADLINE: Duration = Duration::from_secs(30);
/// A job is one task with a terminal, which has its whole environment.
const FIXED: [&str; 4] = ["--pty", "--nodes=1", "--ntasks=1", "--export=ALL"];
/// Options of `srun` that would undo that, or hide the job, and why.
pub const RESERVED_OPTIONS: [(&[&str], &str); 5] = [
    (
        &["--job-name", "-J", "--jobid", "--clusters", "-M"],
        "robot-army finds the job by a name of its own, on one cluster",
    ),
    (&["--nodes", "-N", "--ntasks", "-n", "--multi-prog", ":", "--"], "a session is one task on one node"),
    (&["--pty", "--input", "-i", "--output", "-o", "--error", "-e", "--test-only"], "a session runs in its terminal"),
    (&["--chdir", "-D"], "a session runs in its worktree"),
    (&["--export"], "a session has robot-army's environment, and its repository's `env`"),
];
/// With these, `srun` would add a step to the job that robot-army itself runs in.
pub const ALLOCATION_VARIABLES: [&str; 2] = ["SLURM_JOB_ID", "SLURM_JOBID"];

/// The path of `srun`, if the other commands are there too.
pub fn program() -> Result<PathBuf> {
    let find = |name| {
        which::which(name).map_err(|_| {
            Error::failed(format!("{name} is not on PATH"))
                .with_hint("install Slurm's commands, or set `place = \"local\"`")
        })
    };
    let srun = find("srun")?;
    ["squeue", "scancel", "sinfo"].into_iter().try_for_each(|name| find(name).map(drop)).map(|()| srun)
}

/// Asks whether a job with these arguments could ever run, and starts none.
pub fn try_out(arguments: &[String]) -> Result<()> {
    let program = program()?;
    let test = |arguments: &[String], last: &str| {
        let mut srun = Command::new(&program);
        // It comes first, since `srun` takes all that follows a stray word for the command to run.
        srun.arg("--test-only").args(arguments).args(&FIXED[1..]).arg(last);
        ALLOCATION_VARIABLES.iter().for_each(|name| _ = srun.env_remove(name));
        subprocess::run(&mut srun, DEADLINE).context("srun")
    };
    let done = test(arguments, "true")?;
    let refusal =
        || Error::failed(done.last_words()).with_hint("mend `[slurm] args`, or see that the controller is up");
    done.status.success().then_some(()).ok_or_else(refusal)?;
    // Only `srun` knows which options take a value. While it still reads options, it refuses one that does not exist.
    for (index, word) in arguments.iter().enumerate() {
        if test(&arguments[..=index], "--no-such-option")?.status.success() {
            return Err(Error::failed(format!("`srun` reads no option after {word:?}, so it would start no session"))
                .with_hint("remove it from `[slurm] args`, or give it its option, as in `--partition=build`"));
        }
    }
    let job = Job::of("", env::vars_os());
    let silent = ["squeue", "sinfo"].into_iter().find(|program| job.ask(program, &["--noheader"]).is_none());
    silent.map_or(Ok(()), |program| {
        Err(Error::failed(format!("`{program}` fails, so no job could be seen to end")).with_hint("run it to see why"))
    })
}

/// That of the node which this process runs on, inside a job.
pub fn node_name() -> String {
    env::var("SLURMD_NODENAME").unwrap_or_else(|_| rustix::system::uname().nodename().to_string_lossy().into_owned())
}

pub struct Job {
    name: String,
    environment: Vec<(OsString, OsString)>,
}

impl Job {
    /// `environment` says which cluster it is on.
    pub fn of(attempt: &str, environment: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        // The user's filters would hide the job, and a job that is not listed counts as forgotten.
        let filters = |name: &OsString| {
            ["SQUEUE_", "SCANCEL_", "SINFO_"]
                .iter()
                .any(|prefix| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
        };
        Self {
            name: format!("robot-army-{attempt}"),
            environment: environment.into_iter().filter(|(name, _)| !filters(name)).collect(),
        }
    }

    /// The arguments with which `srun` runs `command` as this job.
    pub fn arguments(&self, own: &[String], command: impl IntoIterator<Item = String>) -> Vec<String> {
        let fixed = FIXED.map(str::to_owned).into_iter().chain([format!("--job-name={}", self.name)]);
        // Before the user's too, since the last of those may take the next argument for its value.
        fixed.clone().chain(own.iter().cloned()).chain(fixed).chain(command).collect()
    }

    /// `node` is where it may still be alive, if anywhere.
    pub fn state(&self, node: Option<&str>) -> JobState {
        let name = format!("--name={}", self.name);
        let Some(listing) = self.ask("squeue", &["--noheader", "--all", "--states=all", "--format=%T|%r", &name])
        else {
            return JobState::Unknown;
        };
        // Slurm calls a job cancelled once it has given up on its node, whatever still runs there.
        match (state_in(&listing), node) {
            (JobState::Ended(end), Some(node)) => match self
                .ask("sinfo", &["--noheader", "--all", "--format=%T", &format!("--nodes={node}")])
            {
                Some(state) if state.contains('*') || state.starts_with("down") => JobState::Ended(JobEnd::NodeLost),
                Some(_) => JobState::Ended(end),
                None => JobState::Unknown,
            },
            (state, _) => state,
        }
    }

    /// Says whether the controller has heard. It does no harm to a job that is over.
    pub fn cancel(&self) -> bool {
        self.ask("scancel", &["--quiet", &format!("--name={}", self.name)]).is_some()
    }

    fn ask(&self, program: &str, arguments: &[&str]) -> Option<String> {
        let mut command = Command::new(program);
        command.args(arguments).current_dir("/").env_clear().envs(self.environment.iter().cloned());
        subprocess::run(&mut command, DEADLINE).ok().filter(|done| done.status.success()).map(|done| done.stdout_text())
    }
}

/// A state that this release does not know ends nothing.
fn state_in(listing: &str) -> JobState {
    let Some((state, reason)) = listing.lines().find_map(|line| line.trim().split_once('|')) else {
        return if listing.trim().is_empty() { JobState::Forgotten } else { JobState::Unknown };
    };
    match state {
        "PENDING" if reason != "None" => JobState::Waiting(reason.to_owned()),
        "PENDING" | "CONFIGURING" => JobState::Waiting(state.to_lowercase()),
        "COMPLETING" | "STAGE_OUT" => JobState::Ending,
        "COMPLETED" | "FAILED" => JobState::Ended(JobEnd::ByItself),
        "OUT_OF_MEMORY" => JobState::Ended(JobEnd::OutOfMemory),
        "PREEMPTED" => JobState::Ended(JobEnd::Preempted),
        "CANCELLED" => JobState::Ended(JobEnd::Stopped),
        "TIMEOUT" | "DEADLINE" => JobState::Ended(JobEnd::TimeLimit),
        "NODE_FAIL" | "BOOT_FAIL" => JobState::Ended(JobEnd::NodeLost),
        _ => JobState::Running,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_state_that_is_known_to_be_final_ends_a_job() {
        assert_eq!(state_in("PENDING|Resources\n"), JobState::Waiting("Resources".into()));
        assert_eq!(state_in("TIMEOUT|TimeLimit\n"), JobState::Ended(JobEnd::TimeLimit));
        assert_eq!(state_in("NODE_FAIL|NodeDown\n"), JobState::Ended(JobEnd::NodeLost));
        assert_eq!(["SUSPENDED|None", "HIBERNATING|None"].map(state_in), [JobState::Running, JobState::Running]);
        assert_eq!(["\n", "a wrapper's banner"].map(state_in), [JobState::Forgotten, JobState::Unknown]);
    }
}
