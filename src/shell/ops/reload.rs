//! `reload`: what the file would change in the running daemon, and asking the daemon to apply it.

use crate::core::policy::Policy;
use crate::core::settings::Difference;
use crate::shell::app::App;
use crate::shell::error::{Error, Result};

/// The policy that a reload would put in force, and the keys that differ.
pub fn plan(app: &App) -> Result<(Policy, Difference)> {
    let published = app.state.published_by(require_daemon(app)?).ok_or_else(|| {
        Error::refused("the daemon has not said what its settings are")
            .with_hint("try again if it is just starting, and otherwise restart it")
    })?;
    let (config, difference) = app.config.reloaded(&published.settings)?;
    Ok((config.policy, difference))
}

/// Returns once the daemon works by the file that has this fingerprint.
pub fn reload(app: &App, fingerprint: &str) -> Result<String> {
    let (_, difference) = plan(app)?;
    app.state.ask_to_reload(fingerprint)?;
    Ok(match difference.names() {
        [_, waiting] if waiting.is_empty() => "reloaded: the daemon works by the file".to_owned(),
        [_, waiting] => format!("reloaded, but for what needs a restart of the daemon: {}", waiting.join(", ")),
    })
}

fn require_daemon(app: &App) -> Result<u32> {
    app.config.require_sound()?;
    app.state.daemon_pid().ok_or_else(|| {
        Error::refused("no daemon is running, so there is nothing to reload")
            .with_hint("`robot-army run` reads the file when it starts")
    })
}
