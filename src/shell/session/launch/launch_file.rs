//! What a pane is told: the command that it runs, on this machine or as a job, and the environment of that.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::node::Order;
use super::prepare::Prepared;
use super::secrets::Secrets;
use super::worker::Worker;
use super::{Attempt, Launcher};
use crate::core::forge::ForgeKind;
use crate::core::item::backoff::{Failure, Fault};
use crate::core::item::job::Place;
use crate::core::item::lifecycle::Mode;
use crate::core::item::naming;
use crate::core::item::stop::Stop;
use crate::shell::adapters::agent::{Invocation, Launch, Prompt, Terminal};
use crate::shell::adapters::git::REDIRECTING_VARIABLES;
use crate::shell::adapters::host::slurm::{self, Job};
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::process;
use crate::shell::adapters::os::subprocess::{ATTEMPT_VARIABLE, SESSION_VARIABLE, WORKTREE_VARIABLE};
use crate::shell::adapters::store::{SessionRow, Source};
use crate::shell::error::Context;

/// Only its owner can read it, and the pane deletes it first thing.
#[derive(Serialize, Deserialize)]
pub struct LaunchFile {
    pub state_dir: PathBuf,
    pub session: i64,
    pub source: Source,
    pub forge: ForgeKind,
    pub respect_usage_limit: bool,
    pub place: Place,
    /// Whether it runs here, and others run on the nodes of a cluster.
    pub shares_a_registry: bool,
    /// On a cluster, the program that submits the job.
    pub worker: Worker,
    pub environment: Vec<(OsString, OsString)>,
    pub secrets: Secrets,
}

impl LaunchFile {
    /// Gives it the session's environment, and this terminal's.
    pub fn equip<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env_clear().envs(self.environment.iter().cloned()).env("PWD", &self.worker.directory);
        for name in Host::TERMINAL_VARIABLES {
            match env::var_os(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }
}

impl Launcher<'_> {
    pub(super) fn launch_file(
        self,
        Attempt { session, item, .. }: &Attempt,
        prepared: Prepared,
    ) -> Result<LaunchFile, Stop> {
        let (app, Prepared { worktree, prompt, approved }) = (self.app, prepared);
        let (settings, repo) =
            (app.config.agent(session.agent, Some(&item.repo)), app.store.read(|tx| tx.repo(&item.repo))?);
        let program = settings.program().map_err(|error| Stop::Fault(Fault::Worker, Failure::new(error, "")))?;
        let place = app.config.repo(&item.repo).place;
        let Invocation { arguments, mut environment, prompt } =
            self.in_force.agents[session.agent].invocation(Launch {
                settings: &settings,
                conversation: &session.conversation,
                resume: session.mode == Mode::Resume,
                name: &naming::session(&item.repo, item.issue),
                prompt,
                clone: &repo.clone,
                worktree: &worktree,
                git_folders: &|| Ok(app.git(&repo).folders_written_from(&worktree)?),
                approved: &approved,
                files: &app.state.session_files(&session.attempt),
                terminal: (place == Place::Local)
                    .then(|| Terminal { socket: app.state.tmux_socket(), name: session.host_name() }),
            })?;
        // Each of these would aim the session at the launcher's own repository, terminal or launch.
        for name in REDIRECTING_VARIABLES.iter().chain(&Host::LOCATING_VARIABLES).chain(&[ATTEMPT_VARIABLE]) {
            environment.remove(OsStr::new(name));
        }
        environment.extend(
            app.config.forge.session_variable(&repo.current_name).map(|(name, value)| (name.into(), value.into())),
        );
        environment.extend(settings.env.iter().map(|(name, value)| (name.into(), value.into())));
        environment.insert(SESSION_VARIABLE.into(), session.attempt.as_str().into());
        environment.insert(WORKTREE_VARIABLE.into(), worktree.clone().into());
        let mut worker = Worker {
            agents: self.in_force.agents.clone(),
            agent: session.agent,
            program,
            arguments,
            directory: worktree,
            prompt,
        };
        if place != Place::Local {
            slurm::ALLOCATION_VARIABLES.iter().for_each(|name| drop(environment.remove(OsStr::new(name))));
            worker = self.order_a_job(session, worker, &repo.clone)?;
        }
        Ok(LaunchFile {
            state_dir: app.state.path().to_owned(),
            session: session.id,
            source: app.source,
            forge: self.forge.kind(),
            respect_usage_limit: self.in_force.policy.respect_usage_limit,
            place,
            shares_a_registry: place == Place::Local && app.config.uses_a_cluster(),
            worker,
            environment: environment.into_iter().collect(),
            secrets: Secrets::of(&settings.env),
        })
    }

    /// Leaves the worker for a node to start, and returns the program that asks the cluster for one.
    fn order_a_job(self, session: &SessionRow, worker: Worker, clone: &Path) -> Result<Worker, Stop> {
        let (state, agent, attempt) = (&self.app.state, session.agent, session.attempt.clone());
        if !agent.runs_on_a_cluster() {
            let why = format!(
                "its conversation is with {agent}, which cannot run on the cluster; restart it, or set `place = \"local\"`"
            );
            return Err(Stop::Failed(why));
        }
        let (files, own) =
            (state.job_files(&attempt), process::installed_program().context("cannot find robot-army's own program")?);
        let command = [own.as_path(), "node".as_ref(), &files.0].map(|word| word.to_string_lossy().into_owned());
        let arguments = Job::of(&attempt, []).arguments(&self.app.config.slurm_args, command);
        let submitter = Worker { program: slurm::program()?, arguments, prompt: Prompt::Arranged, ..worker.clone() };
        let mut needs = vec![worker.directory.join(".git"), clone.to_owned(), worker.program.clone()];
        needs.extend(worker.agent().registry().filter(|registry| registry.exists()));
        files.place_order(&Order { worker, attempt, locks: state.locks(), needs })?;
        Ok(submitter)
    }
}
