//! The programs that robot-army runs, and how to get one that is missing.

use crate::core::agent::AgentKind;
use crate::core::policy::EffectLevel;
use crate::shell::app::App;
use crate::shell::error::{Error, Result};

pub fn require_on_path(program: &str) -> Result<()> {
    which::which(program).map(drop).map_err(|_| {
        Error::failed(format!("{program} is not on PATH"))
            .with_hint(format!("install it with your package manager, as in `sudo apt-get install {program}`"))
    })
}

/// Refuses to go on without a program that the effect level needs.
pub fn require(app: &App, level: EffectLevel) -> Result<()> {
    if level.makes_worktrees() {
        require_on_path("git")?;
    }
    if !level.rehearses() {
        require_on_path("tmux")?;
        // Where there are others, a missing agent holds only its own items.
        if app.has_one_agent() {
            app.config.agent(AgentKind::default(), None).program()?;
        }
    }
    Ok(())
}
