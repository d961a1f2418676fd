//! Hands a prepared launch to a pane, and waits for the pane to take it.

use std::ffi::OsStr;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use super::node::Order;
use super::pane::LaunchFile;
use super::prepare::Prepared;
use super::secrets::Secrets;
use super::worker::Worker;
use super::{Attempt, Launcher, confirm};
use crate::core::item::backoff::{Failure, Fault};
use crate::core::item::job::Place;
use crate::core::item::lifecycle::Mode;
use crate::core::item::naming;
use crate::core::item::stop::Stop;
use crate::shell::adapters::agent::{Invocation, Launch};
use crate::shell::adapters::git::REDIRECTING_VARIABLES;
use crate::shell::adapters::host::slurm::{self, Job};
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::os::subprocess::{ATTEMPT_VARIABLE, SESSION_VARIABLE, WORKTREE_VARIABLE};
use crate::shell::adapters::os::{crash, process};
use crate::shell::adapters::store::SessionRow;
use crate::shell::error::{Context, Error};

/// Longer than a pane may wait for the database.
const PANE_DEADLINE: Duration = Duration::from_secs(15);
/// After this long, tmux is asked whether the pane is still there.
const PANE_EXPECTED: Duration = Duration::from_secs(1);

impl Launcher<'_> {
    pub(super) fn start(self, attempt: &Attempt, prepared: Option<Prepared>) -> Result<(), Stop> {
        let (app, session) = (self.app, &attempt.session);
        let Some(prepared) = prepared else {
            return self.while_claimed(attempt, |tx, _| confirm(tx, &mut tx.session(session.id)?, None));
        };
        let file = app.state.launch_file(&session.attempt);
        let contents =
            serde_json::to_vec(&self.launch_file(attempt, prepared)?).context("cannot write the launch file")?;
        replace_file(&file, &contents)?;
        crash::point("launch.before_pane");
        let program = process::own_program().context("cannot find robot-army's own program")?;
        app.host().start(&session.host_name(), &[program.as_os_str(), OsStr::new("pane"), file.as_os_str()])?;
        crash::point("launch.after_pane");
        let (began, mut pause) = (Instant::now(), Duration::from_millis(2));
        while app.store.read(|tx| tx.session(session.id))?.is_claimed() {
            let waited = began.elapsed();
            // Giving up is safe even if the pane lives: only one of the two can win the attempt.
            if waited > PANE_DEADLINE || (waited > PANE_EXPECTED && !app.host().has(&session.host_name())) {
                return Err(Error::failed("tmux accepted the session, but its pane never started").into());
            }
            thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(50));
        }
        Ok(())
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
        let submitter = Worker { program: slurm::program()?, arguments, input: None, ..worker.clone() };
        let mut needs = vec![worker.directory.join(".git"), clone.to_owned(), worker.program.clone()];
        needs.extend(worker.agent().registry().filter(|registry| registry.exists()));
        files.place_order(&Order { worker, attempt, locks: state.locks(), needs })?;
        Ok(submitter)
    }

    fn launch_file(self, Attempt { session, item, .. }: &Attempt, prepared: Prepared) -> Result<LaunchFile, Stop> {
        let (app, Prepared { worktree, prompt, approved }) = (self.app, prepared);
        let (settings, repo) =
            (app.config.agent(session.agent, Some(&item.repo)), app.store.read(|tx| tx.repo(&item.repo))?);
        let program = settings.program().map_err(|error| Stop::Fault(Fault::Worker, Failure::new(error, "")))?;
        let Invocation { arguments, mut environment, input, first } =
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
            input,
        };
        let place = app.config.repo(&item.repo).place;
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
            worker,
            first,
            environment: environment.into_iter().collect(),
            secrets: Secrets::of(&settings.env),
        })
    }
}
