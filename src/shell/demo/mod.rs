//! `robot-army demo`, and the sandbox behind it, which the tests reuse.

pub mod github;
mod hook;
mod life;
pub mod sandbox;
mod stage;
pub mod stand_in;
mod story;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use serde::Serialize;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use self::life::Life;
use self::sandbox::Sandbox;
use self::stage::{Halt, Stage};
use crate::shell::adapters::os::{console, process};
use crate::shell::error::{Context, Result};
use crate::shell::ops::programs;

/// One piece of the narration.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Line {
    Chapter {
        title: String,
    },
    Say {
        text: String,
    },
    /// A command that was really run, and what it printed.
    Command {
        command: String,
        output: String,
    },
    /// The last line of `--keep`.
    Kept {
        program: PathBuf,
        config: PathBuf,
        web: String,
    },
    /// The last line otherwise.
    End,
}

/// Whoever is being shown the demo.
pub trait Audience {
    /// False if nobody is there any more.
    fn hear(&mut self, line: Line) -> Result<bool>;
    /// Whether the output of commands should be coloured.
    fn sees_colour(&self) -> bool;
    /// Whether it needs time to read.
    fn is_watching(&self) -> bool;
}

/// A signal or a reader that has left ends it early, and is no failure. However it ends, the sandbox is removed.
pub fn run(keep: bool, audience: &mut dyn Audience) -> Result<()> {
    programs::require_on_path("git")?;
    programs::require_on_path("tmux")?;
    let interrupted = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, interrupted.clone()).context("cannot handle signals")?;
    }
    let program = process::own_program().context("cannot find robot-army's own program")?;
    let sandbox = Sandbox::new(&program, "robot-army-demo-")?;
    let mut stage = Stage::new(&sandbox, audience, interrupted);
    let outcome = story::tell(&mut stage).and_then(|aftermath| {
        if keep { Life::begin(&mut stage, aftermath, program)?.go_on(&stage) } else { stage.tell(Line::End) }
    });
    drop(sandbox);
    match outcome {
        Err(Halt::Failed(error)) => Err(error),
        Ok(()) | Err(Halt::Asked) => {
            console::say("the demo's files and processes are removed");
            Ok(())
        }
    }
}
