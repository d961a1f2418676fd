//! A stand-in for Claude Code: this program, run through a link that a sandbox made.
//!
//! It leaves the traces that robot-army reads (a registry entry, a transcript, an exit code), and then does nothing
//! until it is given an order or a message. It writes only inside the sandbox that holds its link.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::net::{SocketAddr, UnixListener};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;

use super::hook::RunningHook;
use crate::core::item::reconcile::Process;
use crate::shell::adapters::agent::claude::CONFIG_VARIABLE;
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::os::{process, subprocess};
use crate::shell::error::{Context, Error, Result};

pub const NAME_PREFIX: &str = "stand-in-";

/// How a worker starts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Mode {
    /// It registers, and is `busy` with its prompt.
    #[default]
    Normal,
    /// It exits 1 without registering.
    Crash,
    /// It stays alive and unregistered until it is answered.
    Dialog,
    /// It registers, and only SIGKILL ends it.
    IgnoresSigterm,
    /// It registers, and drops what arrives in its inbox without a word.
    Deaf,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Exit(u8),
    Status {
        status: String,
        waiting_for: Option<String>,
        since: Timestamp,
    },
    HitLimit {
        resets_at: Option<Timestamp>,
    },
    Answer,
    EndTurn {
        error: Option<String>,
        at: Timestamp,
    },
    Say(String),
    /// It asks for permission, or a question, and waits.
    Call {
        tool: String,
        input: Value,
    },
    /// A new subagent asks for permission. Its dialog comes only once its hook has ended.
    Delegate {
        tool: String,
        input: Value,
    },
    /// The user approves the oldest call in the terminal. That leaves its hook running.
    Approve,
    /// The same for a call that takes long, and so has no result. A hook of the user's may have approved it. If it has
    /// a command, that is run.
    ApproveSlow,
    /// The user presses Esc, which ends the hooks and the turn.
    Escape,
    Clear,
    Commit {
        file: String,
        text: String,
    },
    Push,
}

/// What a worker was given.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Start {
    pub process: Process,
    pub started_at: Timestamp,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: PathBuf,
    pub prompt: String,
}

impl Start {
    /// The argument that follows `flag`.
    pub fn option(&self, flag: &str) -> Option<&str> {
        self.args.iter().skip_while(|arg| *arg != flag).nth(1).map(String::as_str)
    }
}

/// The directory through which a sandbox and its workers talk. It also holds the link.
#[derive(Clone, Debug)]
pub struct Mailbox(pub PathBuf);

impl Mailbox {
    pub fn mode(&self) -> PathBuf {
        self.0.join("mode")
    }

    pub fn file(&self, process: &Process, kind: &str) -> PathBuf {
        self.0.join(format!("{}-{}.{kind}", process.pid, process.started))
    }

    /// In the sandbox's temporary directory, which machines that share a home do not share.
    fn inbox(&self, process: &Process) -> PathBuf {
        self.0.with_file_name("tmp").join(format!("{}.sock", process.pid))
    }
}

pub fn write_json(file: &Path, value: &impl Serialize) -> Result<()> {
    replace_file(file, &serde_json::to_vec(value).context(file.display())?).map(drop)
}

pub fn read_json<T: for<'de> Deserialize<'de>>(file: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

/// None unless this process was run as a stand-in.
pub fn run_if_called() -> Option<ExitCode> {
    let link = PathBuf::from(env::args_os().next()?);
    link.file_name()?.to_str()?.strip_prefix(NAME_PREFIX)?;
    let mailbox = Mailbox(link.parent()?.to_owned());
    mailbox.mode().exists().then(|| {
        ExitCode::from(run(&mailbox).unwrap_or_else(|error| {
            show(&format!("Error: {error}"));
            1
        }))
    })
}

/// The terminal may be gone.
fn show(line: &str) {
    let _ = writeln!(io::stdout(), "{line}");
}

fn run(mailbox: &Mailbox) -> Result<u8> {
    let text = |os: std::ffi::OsString| os.to_string_lossy().into_owned();
    let args: Vec<String> = env::args_os().skip(1).map(text).collect();
    if args == ["--version"] {
        show(concat!(env!("CARGO_PKG_VERSION"), " (robot-army's stand-in for Claude Code)"));
        return Ok(0);
    }
    if args == ["auth", "status"] {
        show(r#"{"loggedIn": true}"#);
        return Ok(0);
    }
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGTERM, SIGUSR1]).context("cannot handle signals")?;
    let process = process::find(std::process::id()).ok().flatten();
    let start = Start {
        process: process.ok_or_else(|| Error::failed("the process table cannot be read"))?,
        started_at: Timestamp::now(),
        args,
        env: env::vars_os().map(|(name, value)| (text(name), text(value))).collect(),
        cwd: env::current_dir().context("cannot tell the current directory")?,
        prompt: io::read_to_string(io::stdin()).context("cannot read the prompt")?,
    };
    let mode: Mode = read_json(&mailbox.mode()).unwrap_or_default();
    write_json(&mailbox.file(&start.process, "start"), &start)?;
    let (process, inbox) = (start.process.clone(), mailbox.inbox(&start.process));
    let session = Arc::new(Mutex::new(Session::new(start, inbox.clone())?));
    let locked = || session.lock().unwrap_or_else(PoisonError::into_inner);
    listen(&inbox, mailbox.file(&process, "heard"), (mode != Mode::Deaf).then(|| session.clone()))?;
    match mode {
        Mode::Crash => return Err(Error::failed("the stand-in was told to crash")),
        Mode::Dialog => show("Do you trust the files in this folder?\n> 1. Yes, proceed\n  2. No, exit"),
        Mode::Normal | Mode::IgnoresSigterm | Mode::Deaf => locked().begin()?,
    }
    let code = loop {
        match signals.forever().next() {
            Some(SIGUSR1) => match read_json(&mailbox.file(&process, "order")) {
                Some(Order::Exit(code)) => break code,
                Some(order) => {
                    let outcome = locked().obey(order, &session).map_err(|error| error.to_string());
                    write_json(&mailbox.file(&process, "reply"), &outcome)?;
                }
                None => {}
            },
            Some(_) if mode == Mode::IgnoresSigterm => {}
            Some(SIGHUP) => break 129,
            Some(SIGTERM) => break 143,
            _ => break 0,
        }
    };
    // A worker at a dialog has no entry.
    let _ = (fs::remove_file(locked().entry_file()), fs::remove_file(inbox));
    Ok(code)
}

/// Each message starts a turn of `session`, and is then added to the list in `record`.
fn listen(inbox: &Path, record: PathBuf, session: Option<Arc<Mutex<Session>>>) -> Result<()> {
    // Under a path that is too long for a socket, the session has no inbox.
    let Ok(address) = SocketAddr::from_pathname(inbox) else { return Ok(()) };
    let _ = fs::remove_file(inbox);
    let listener = UnixListener::bind_addr(&address).context(inbox.display())?;
    thread::spawn(move || {
        let mut heard = Vec::new();
        for line in listener.incoming().flatten().filter_map(|sender| serde_json::from_reader::<_, Value>(sender).ok())
        {
            let text = line["message"]["content"].as_str().unwrap_or_default();
            heard.push(text.to_owned());
            let taken = session
                .iter()
                .try_for_each(|session| session.lock().unwrap_or_else(PoisonError::into_inner).hear(text));
            if let Err(error) = taken.and_then(|()| write_json(&record, &heard)) {
                show(&format!("Error: {error}"));
            }
        }
    });
    Ok(())
}

struct Session {
    start: Start,
    home: PathBuf,
    inbox: PathBuf,
    conversation: String,
    /// None until it has registered.
    entry: Option<Value>,
    /// Those that wait for the user, oldest first.
    calls: Vec<Call>,
}

struct Call {
    id: String,
    command: Option<String>,
    transcript: PathBuf,
    hook: Option<RunningHook>,
    has_a_dialog: bool,
}

impl Session {
    fn new(start: Start, inbox: PathBuf) -> Result<Self> {
        // No fallback to `~/.claude`, which could be the user's own.
        let home =
            env::var_os(CONFIG_VARIABLE).ok_or_else(|| Error::failed(format!("{CONFIG_VARIABLE} is not set")))?;
        let given = start.option("--resume").or(start.option("--session-id"));
        let conversation = given.map_or_else(|| uuid::Uuid::new_v4().to_string(), str::to_owned);
        Ok(Self { start, home: home.into(), inbox, conversation, entry: None, calls: Vec::new() })
    }

    fn entry_file(&self) -> PathBuf {
        self.home.join(format!("sessions/{}.json", self.start.process.pid))
    }

    fn transcript(&self) -> PathBuf {
        let folder = self.start.cwd.to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let folder: String = folder.chars().take(200).collect();
        self.home.join(format!("projects/{folder}/{}.jsonl", self.conversation))
    }

    fn begin(&mut self) -> Result<()> {
        match (self.start.option("--resume").is_some(), self.transcript().exists()) {
            (true, false) => return Err(Error::failed(format!("no conversation has the id {}", self.conversation))),
            (false, true) => return Err(Error::failed(format!("the id {} is already in use", self.conversation))),
            _ => {}
        }
        let (start, now) = (&self.start, Timestamp::now());
        show(&format!("A stand-in for Claude Code, which was told:\n\n{}", start.prompt));
        show("Ctrl-b d leaves this session running.");
        let mut entry = json!({
            "pid": start.process.pid, "procStart": process::stated_start(&start.process), "cwd": start.cwd,
            "startedAt": now.as_millisecond(), "kind": "interactive", "entrypoint": "cli", "messagingSocketPath": self.inbox,
            "name": start.option("--name"), "status": "idle", "statusUpdatedAt": now.as_millisecond(),
            "pidDomain": process::pid_domain(),
        });
        if !start.prompt.is_empty() {
            self.transcribe(json!({"type": "user", "message": {"role": "user", "content": start.prompt}}))?;
            (entry["status"], entry["promptedAt"]) = ("busy".into(), now.as_millisecond().into());
        }
        self.entry = Some(entry);
        self.register(|_| {})
    }

    fn register(&mut self, change: impl FnOnce(&mut Value)) -> Result<()> {
        let file = self.entry_file();
        let entry = self.entry.as_mut().ok_or_else(|| Error::failed("the worker is still at its dialog"))?;
        entry["sessionId"] = self.conversation.as_str().into();
        change(entry);
        fs::create_dir_all(self.home.join("sessions")).context("cannot create the registry")?;
        write_json(&file, entry)
    }

    fn report(&mut self, status: &str, waiting_for: Option<String>, since: Timestamp) -> Result<()> {
        show(&format!("[{}]", waiting_for.as_deref().unwrap_or(status)));
        self.register(|entry| {
            entry["status"] = status.into();
            entry["waitingFor"] = waiting_for.into();
            entry["statusUpdatedAt"] = since.as_millisecond().into();
        })
    }

    fn transcribe(&self, line: Value) -> Result<()> {
        self.transcribe_in(&self.transcript(), line)
    }

    fn transcribe_in(&self, file: &Path, mut line: Value) -> Result<()> {
        (line["timestamp"], line["sessionId"]) = (json!(Timestamp::now()), json!(self.conversation));
        let append = || {
            file.parent().map(fs::create_dir_all).transpose()?;
            fs::File::options().create(true).append(true).open(file)?.write_all(format!("{line}\n").as_bytes())
        };
        append().context(file.display())
    }

    fn hear(&mut self, text: &str) -> Result<()> {
        show(text);
        self.transcribe(json!({"type": "user", "message": {"role": "user", "content": text}}))?;
        self.report("busy", None, Timestamp::now())
    }

    fn transcribe_block(&self, file: &Path, author: &str, block: Value) -> Result<()> {
        self.transcribe_in(file, json!({"type": author, "message": {"model": "stand-in", "content": [block]}}))
    }

    fn call(&mut self, agent: Option<uuid::Uuid>, tool: &str, input: &Value, shared: &Arc<Mutex<Self>>) -> Result<()> {
        let (id, own) = (format!("toolu_{}", uuid::Uuid::new_v4().simple()), self.transcript());
        let agent = agent.map(|agent| agent.simple().to_string());
        let event = json!({"transcript_path": own, "agent_id": agent, "tool_name": tool, "tool_input": input});
        let theirs = agent.as_ref().map(|agent| own.with_extension("").join(format!("subagents/agent-{agent}.jsonl")));
        let (transcript, block) =
            (theirs.unwrap_or(own), json!({"type": "tool_use", "id": id, "name": tool, "input": input}));
        show(&format!("{tool} {input}"));
        self.transcribe_block(&transcript, "assistant", block)?;
        let (shared, call) = (shared.clone(), id.clone());
        let hook = RunningHook::start(self.start.option("--settings").unwrap_or_default(), &event, move |decision| {
            let mut session = shared.lock().unwrap_or_else(PoisonError::into_inner);
            let done = if decision.is_null() { session.ask(&call) } else { session.end_call(&call, &decision) };
            if let Err(error) = done {
                show(&format!("Error: {error}"));
            }
        })?;
        let asks_at_once = agent.is_none() || hook.is_none();
        let command = input["command"].as_str().map(str::to_owned);
        self.calls.push(Call { id: id.clone(), command, transcript, hook, has_a_dialog: false });
        if asks_at_once { self.ask(&id) } else { Ok(()) }
    }

    /// Brings up the dialog of a call that waits and has none.
    fn ask(&mut self, id: &str) -> Result<()> {
        let is_waiting = self.calls.iter().any(|call| call.has_a_dialog)
            && self.entry.as_ref().is_some_and(|entry| entry["status"] == "waiting");
        let Some(call) = self.calls.iter_mut().find(|call| call.id == id && !call.has_a_dialog) else { return Ok(()) };
        call.has_a_dialog = true;
        show("Do you want to proceed?");
        if is_waiting { Ok(()) } else { self.report("waiting", Some("permission prompt".into()), Timestamp::now()) }
    }

    /// The oldest such call waits no more.
    fn take_call(&mut self, is_meant: impl Fn(&Call) -> bool) -> Result<Option<Call>> {
        let call = self.calls.iter().position(is_meant).map(|index| self.calls.remove(index));
        if call.is_some() && !self.calls.iter().any(|call| call.has_a_dialog) {
            self.report("busy", None, Timestamp::now())?;
        }
        Ok(call)
    }

    /// A decision that comes after the call was decided is ignored.
    fn end_call(&mut self, id: &str, decision: &Value) -> Result<()> {
        let Some(call) = self.take_call(|call| call.id == id)? else { return Ok(()) };
        show(&format!("Decided: {decision}"));
        let result = json!({"type": "tool_result", "tool_use_id": id, "content": decision});
        self.transcribe_block(&call.transcript, "user", result)
    }

    fn obey(&mut self, order: Order, shared: &Arc<Mutex<Self>>) -> Result<()> {
        match order {
            Order::Say(text) => {
                self.transcribe_block(&self.transcript(), "assistant", json!({"type": "text", "text": text}))
            }
            Order::Call { tool, input } => self.call(None, &tool, &input, shared),
            Order::Delegate { tool, input } => self.call(Some(uuid::Uuid::new_v4()), &tool, &input, shared),
            Order::Approve => {
                let oldest = self.calls.first().map(|call| call.id.clone()).unwrap_or_default();
                self.end_call(&oldest, &json!("in the terminal"))
            }
            Order::ApproveSlow => {
                let Some(command) = self.take_call(|_| true)?.and_then(|call| call.command) else { return Ok(()) };
                let line = format!("eval '{}' < /dev/null && :", command.replace('\'', r#"'"'"'"#));
                Command::new("sh").args(["-c", &line]).spawn().map(drop).context("cannot run the command")
            }
            Order::Escape => {
                self.calls.drain(..).filter_map(|call| call.hook).for_each(RunningHook::end);
                self.report("idle", None, Timestamp::now())
            }
            Order::Exit(_) => Ok(()),
            Order::Status { status, waiting_for, since } => self.report(&status, waiting_for, since),
            Order::HitLimit { resets_at } => {
                let quota = resets_at.map(|time| json!({"status": "rejected", "resetsAt": time.as_second()}));
                let message = json!({"model": "<synthetic>"});
                self.transcribe(
                    json!({"type": "assistant", "error": "rate_limit", "quotaLimits": quota, "message": message}),
                )?;
                self.report("idle", None, Timestamp::now())
            }
            Order::Answer if self.entry.is_none() => self.begin(),
            Order::Answer => {
                self.transcribe(json!({"type": "assistant", "message": {"model": "stand-in"}}))?;
                self.report("busy", None, Timestamp::now())
            }
            Order::EndTurn { error, at } => {
                let model = if error.is_some() { "<synthetic>" } else { "stand-in" };
                self.transcribe(json!({"type": "assistant", "error": error, "message": {"model": model}}))?;
                self.report("idle", None, at)
            }
            Order::Clear => {
                self.conversation = uuid::Uuid::new_v4().to_string();
                self.transcribe(json!({"type": "user", "message": {"role": "user", "content": "/clear"}}))?;
                self.register(|_| {})
            }
            Order::Commit { file, text } => {
                fs::write(self.start.cwd.join(&file), text).context(&file)?;
                git(&["add", "--", &file])?;
                git(&["commit", "--quiet", "--message", &format!("Change {file}")])
            }
            Order::Push => git(&["push", "--quiet", "origin", "HEAD"]),
        }
    }
}

fn git(args: &[&str]) -> Result<()> {
    show(&format!("$ git {}", args.join(" ")));
    let done = subprocess::run(Command::new("git").args(args), Duration::from_secs(60)).context("git")?;
    if done.status.success() { Ok(()) } else { Err(Error::failed(format!("git: {}", done.last_words()))) }
}
