//! Hands a prepared launch to a pane, and waits for the pane to take it.

use std::ffi::OsStr;
use std::thread;
use std::time::{Duration, Instant};

use super::pane::LaunchFile;
use super::prepare::Prepared;
use super::secrets::Secrets;
use super::{Attempt, Launcher, confirm};
use crate::core::item::backoff::{Failure, Fault};
use crate::core::item::lifecycle::Mode;
use crate::core::item::naming;
use crate::core::item::stop::Stop;
use crate::shell::adapters::agent::claude::command::Invocation;
use crate::shell::adapters::agent::claude::settings::{Helper, Settings};
use crate::shell::adapters::git::REDIRECTING_VARIABLES;
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::os::subprocess::{ATTEMPT_VARIABLE, SESSION_VARIABLE, WORKTREE_VARIABLE};
use crate::shell::adapters::os::{crash, process};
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

    fn launch_file(self, Attempt { session, item, .. }: &Attempt, prepared: Prepared) -> Result<LaunchFile, Stop> {
        let (app, claude) = (self.app, &self.in_force.claude);
        let settings = app.config.repo(&item.repo);
        let program = process::installed_program().context("cannot find robot-army's own program")?;
        let helper = Helper { program, files: app.state.session_files(&session.attempt) };
        let repo = app.store.read(|tx| tx.repo(&item.repo))?;
        let status_line = claude.status_line(&repo.clone, &prepared.worktree, &app.config.worker_args);
        let invocation = Invocation {
            conversation: &session.conversation,
            resume: session.mode == Mode::Resume,
            name: &naming::session(&item.repo, item.issue),
            permission_mode: &settings.permission_mode,
            model: settings.model.as_deref(),
            settings: Settings { helper, accept_mcp_servers: prepared.approved_mcp_servers, status_line },
            extra: &app.config.worker_args,
        };
        let mut environment = claude.worker_environment();
        // Each of these would aim the session at the launcher's own repository, terminal or launch.
        for name in REDIRECTING_VARIABLES.iter().chain(&Host::LOCATING_VARIABLES).chain(&[ATTEMPT_VARIABLE]) {
            environment.remove(OsStr::new(name));
        }
        environment.extend(
            app.config.forge.session_variable(&repo.current_name).map(|(name, value)| (name.into(), value.into())),
        );
        environment.extend(settings.env.iter().map(|(name, value)| (name.into(), value.into())));
        environment.insert(SESSION_VARIABLE.into(), session.attempt.as_str().into());
        environment.insert(WORKTREE_VARIABLE.into(), prepared.worktree.clone().into());
        Ok(LaunchFile {
            state_dir: app.state.path().to_owned(),
            session: session.id,
            source: app.source,
            forge: self.forge.kind(),
            respect_usage_limit: self.in_force.policy.respect_usage_limit,
            claude: claude.clone(),
            program: app.worker_program().map_err(|error| Stop::Fault(Fault::Worker, Failure::new(error, "")))?,
            arguments: invocation.arguments(),
            environment: environment.into_iter().collect(),
            directory: prepared.worktree,
            prompt: prepared.prompt,
            secrets: Secrets::of(&settings.env),
        })
    }
}
