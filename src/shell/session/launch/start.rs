//! Hands a prepared launch to a pane, and waits for the pane to take it.

use std::ffi::OsStr;
use std::thread;
use std::time::{Duration, Instant};

use super::prepare::Prepared;
use super::{Attempt, Launcher, confirm};
use crate::core::item::stop::Stop;
use crate::shell::adapters::os::files::replace_file;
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
}
