//! Runs another program to its end, under a deadline. Nothing else in the shell waits for a helper program.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};
use std::time::{Duration, Instant};
use std::{io, thread};

use rustix::process::{Pid, Signal, kill_process_group, setsid};

use super::system::streams::{self, Output};
use crate::core::item::backoff::Failure;
use crate::core::text::last_lines;

/// Set on every program that prepares a launch, so that what a dead launcher left running can be found and ended.
pub const ATTEMPT_VARIABLE: &str = "ROBOT_ARMY_ATTEMPT";
/// Set on a worker, to its attempt, so that what it started can be found and ended after its pane is gone.
pub const SESSION_VARIABLE: &str = "ROBOT_ARMY_SESSION";
/// Set on a worker, to its worktree.
pub const WORKTREE_VARIABLE: &str = "ROBOT_ARMY_WORKTREE";

/// How long a program has to tidy up after SIGTERM. git removes its lock files in that time.
const GRACE: Duration = Duration::from_millis(500);
/// Only the end of longer output is kept, so that a program that prints without end cannot fill the memory.
const OUTPUT_LIMIT: u64 = 64 << 20;
const TRIM_INTERVAL: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Finished {
    pub fn stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout).into_owned()
    }

    /// The last lines that it printed, for a failure sentence.
    pub fn last_words(&self) -> String {
        last_lines(&format!("{}\n{}", self.stdout_text(), String::from_utf8_lossy(&self.stderr)))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("could not be run: {0}")]
    Io(#[from] io::Error),
    #[error("timed out after {} s{}{last_words}", limit.as_secs(), if last_words.is_empty() { "" } else { ": " })]
    TimedOut { limit: Duration, last_words: String },
}

impl RunError {
    pub fn failure(self) -> Failure {
        match self {
            Self::Io(cause) => Failure::new("could not be run", cause),
            Self::TimedOut { limit, last_words } => {
                Failure::new(Self::TimedOut { limit, last_words: String::new() }, last_words)
            }
        }
    }
}

/// Runs `command` with nothing on its standard input. At the deadline its whole process group is ended.
pub fn run(command: &mut Command, limit: Duration) -> Result<Finished, RunError> {
    run_with_input(command, &[], limit)
}

pub fn run_with_input(command: &mut Command, input: &[u8], limit: Duration) -> Result<Finished, RunError> {
    let ((stdout, to_stdout), (stderr, to_stderr)) = (Output::new(OUTPUT_LIMIT)?, Output::new(OUTPUT_LIMIT)?);
    detach(command).stdin(streams::input(input)?).stdout(to_stdout).stderr(to_stderr);
    let ((hand_over, started), (done, exit)) = (crossbeam_channel::bounded::<Child>(1), crossbeam_channel::bounded(1));
    // The thread comes first: if there is none to be had, no program must be left running with nobody to wait for it.
    thread::Builder::new().spawn(move || started.recv().map(|mut child| done.send(child.wait())))?;
    let child = command.spawn()?;
    let group = Pid::from_child(&child);
    let _ = hand_over.send(child);
    let finished = |status| io::Result::Ok(Finished { status, stdout: stdout.tail()?, stderr: stderr.tail()? });
    let began = Instant::now();
    while let Some(left) = limit.checked_sub(began.elapsed()) {
        if let Ok(status) = exit.recv_timeout(left.min(TRIM_INTERVAL)) {
            return Ok(finished(status?)?);
        }
        [&stdout, &stderr].into_iter().for_each(Output::trim);
    }
    // Either signal finds nobody once the group is empty.
    let _ = kill_process_group(group, Signal::TERM);
    let _ = exit.recv_timeout(GRACE);
    let _ = kill_process_group(group, Signal::KILL);
    Err(RunError::TimedOut { limit, last_words: finished(ExitStatus::default())?.last_words() })
}

/// Gives the program a session of its own: our Ctrl-C does not reach it, and ssh cannot stop at a prompt.
#[allow(unsafe_code)]
fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is async-signal-safe, and the closure neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) }
}

/// As one word of a shell command.
pub fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let plain = path.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if plain { path.into_owned() } else { format!("'{}'", path.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sh(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn input_output_and_status_come_through() {
        let done = run_with_input(&mut sh("cat; echo bad >&2; exit 3"), b"fed", Duration::from_secs(20)).unwrap();
        assert_eq!((done.status.code(), done.last_words().as_str()), (Some(3), "fed | bad"));
    }

    #[test]
    fn a_background_process_that_keeps_the_output_open_is_not_waited_for() {
        let done = run(&mut sh("sleep 600 & echo $!"), Duration::from_secs(120)).unwrap();
        assert!(sh(&format!("kill {}", done.stdout_text())).status().unwrap().success());
    }

    #[test]
    fn only_the_end_of_long_output_is_kept() {
        let done = run(&mut sh("head -c 100000000 /dev/zero; echo end"), Duration::from_secs(120)).unwrap();
        assert!(done.stdout.len() as u64 == OUTPUT_LIMIT && done.stdout.ends_with(b"\0end\n"));
    }

    #[test]
    fn a_program_that_ignores_sigterm_still_ends_at_the_deadline() {
        let result = run(&mut sh("trap '' TERM; sleep 600"), Duration::from_millis(50));
        assert!(matches!(result, Err(RunError::TimedOut { .. })), "{result:?}");
    }
}
