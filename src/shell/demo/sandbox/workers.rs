//! Finding a sandbox's stand-in workers, and giving them orders.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use jiff::Timestamp;
use rustix::process::Signal;

use super::{Sandbox, locked, wait_for};
use crate::core::item::reconcile::Life;
use crate::shell::adapters::agent::claude::CONFIG_VARIABLE;
use crate::shell::adapters::os::process;
use crate::shell::demo::stand_in::{Mailbox, Mode, Order, Start, read_json, write_json};
use crate::shell::error::{Context, Error, Result};

/// One run of the stand-in, alive or not. Each order returns once it has been carried out.
#[derive(Clone, Debug)]
pub struct Worker {
    start: Start,
    mailbox: Mailbox,
}

impl Deref for Worker {
    type Target = Start;

    fn deref(&self) -> &Start {
        &self.start
    }
}

impl Worker {
    pub fn pid(&self) -> u32 {
        self.process.pid
    }

    pub fn is_alive(&self) -> bool {
        process::life(&self.process) == Life::Alive
    }

    pub fn wait_until_gone(&self) -> Result<()> {
        wait_for("a worker to end", || (!self.is_alive()).then_some(()))
    }

    pub fn signal(&self, signal: Signal) {
        process::signal(&self.process, signal);
    }

    pub fn exit(&self, code: u8) -> Result<()> {
        self.send(&Order::Exit(code))?;
        self.wait_until_gone()
    }

    /// `busy`, `idle`, `shell`, or anything else.
    pub fn set_status(&self, status: &str) -> Result<()> {
        self.set_status_since(status, Timestamp::now())
    }

    pub fn set_status_since(&self, status: &str, since: Timestamp) -> Result<()> {
        self.order(&Order::Status { status: status.into(), waiting_for: None, since })
    }

    /// Waits for the user, as at a `permission prompt`.
    pub fn ask(&self, what: &str) -> Result<()> {
        self.order(&Order::Status { status: "waiting".into(), waiting_for: Some(what.into()), since: Timestamp::now() })
    }

    /// Its request is refused for the usage limit, and it goes idle.
    pub fn hit_limit(&self, resets_at: Option<Timestamp>) -> Result<()> {
        self.order(&Order::HitLimit { resets_at })
    }

    /// At a dialog, the user answers and it registers. Otherwise the model answers, and it is busy.
    pub fn answer(&self) -> Result<()> {
        self.order(&Order::Answer)
    }

    /// The model gives its last answer, and the session goes idle.
    pub fn end_turn(&self) -> Result<()> {
        self.order(&Order::EndTurn { error: None, at: Timestamp::now() })
    }

    /// That of the conversation that it has now. It must be alive.
    pub fn transcript(&self) -> Result<PathBuf> {
        let home = Path::new(&self.env[CONFIG_VARIABLE]);
        wait_for("a worker's transcript", || {
            let entry: serde_json::Value = read_json(&home.join(format!("sessions/{}.json", self.pid())))?;
            let name = format!("{}.jsonl", entry["sessionId"].as_str()?);
            let folders = fs::read_dir(home.join("projects")).ok()?.flatten();
            folders.map(|folder| folder.path().join(&name)).find(|file| file.exists())
        })
    }

    /// What has arrived in its inbox, oldest first.
    pub fn heard(&self) -> Vec<String> {
        read_json(&self.mailbox.file(&self.process, "heard")).unwrap_or_default()
    }

    pub fn commit(&self, file: &str, text: &str) -> Result<()> {
        self.order(&Order::Commit { file: file.into(), text: text.into() })
    }

    pub fn push(&self) -> Result<()> {
        self.order(&Order::Push)
    }

    /// It is obeyed at the worker's next SIGUSR1.
    pub fn leave_order(&self, order: &Order) -> Result<()> {
        write_json(&self.mailbox.file(&self.process, "order"), order)
    }

    fn send(&self, order: &Order) -> Result<()> {
        self.leave_order(order)?;
        self.signal(Signal::USR1);
        Ok(())
    }

    pub fn order(&self, order: &Order) -> Result<()> {
        let file = self.mailbox.file(&self.process, "reply");
        self.send(order)?;
        let reply: Option<Result<(), String>> = wait_for("a worker's reply", || {
            let alive = self.is_alive();
            let reply = read_json(&file);
            (reply.is_some() || !alive).then_some(reply)
        })?;
        let reply = reply.ok_or_else(|| Error::failed(format!("the worker has ended, and cannot obey {order:?}")))?;
        fs::remove_file(&file).context(file.display())?;
        reply.map_err(Error::failed)
    }
}

impl Sandbox {
    /// For the workers that start from now on.
    pub fn set_worker_mode(&self, mode: Mode) -> Result<()> {
        write_json(&self.mailbox().mode(), &mode)
    }

    /// All that have ever started, oldest first.
    pub fn workers(&self) -> Vec<Worker> {
        let mailbox = self.mailbox();
        let files = fs::read_dir(&mailbox.0).into_iter().flatten().flatten().map(|entry| entry.path());
        let starts = files.filter(|file| file.extension().is_some_and(|kind| kind == "start"));
        let mut workers: Vec<Worker> =
            starts.filter_map(|file| Some(Worker { start: read_json(&file)?, mailbox: mailbox.clone() })).collect();
        workers.sort_by_key(|worker| worker.started_at);
        workers
    }

    /// All that have ever started in an issue's worktree, oldest first.
    pub fn workers_of(&self, repo: &str, issue: u32) -> Vec<Worker> {
        let worktree = self.worktree_of(repo, issue);
        self.workers().into_iter().filter(|worker| worker.cwd == worktree).collect()
    }

    /// Waits until an issue has a live worker.
    pub fn worker(&self, repo: &str, issue: u32) -> Result<Worker> {
        wait_for(&format!("a worker for {repo}#{issue}"), || {
            self.workers_of(repo, issue).into_iter().rfind(Worker::is_alive)
        })
    }

    /// A session that the user started by hand. It is registered and idle.
    pub fn start_own_session(&self, directory: &Path) -> Result<Worker> {
        let mut command = self.tool(&self.worker_program);
        command.current_dir(directory).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let child = std::os::unix::process::CommandExt::process_group(&mut command, 0).spawn();
        let child = child.context("cannot start the stand-in")?;
        let pid = child.id();
        locked(&self.own_sessions).push(child);
        let worker = wait_for("the user's own session", || self.workers().into_iter().rfind(|one| one.pid() == pid))?;
        worker.set_status("idle").map(|()| worker)
    }
}
