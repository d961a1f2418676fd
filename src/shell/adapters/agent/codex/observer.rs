//! Which Codex sessions live, and what one of ours is doing. A process holds its conversations' rollouts open.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::arguments::Options;
use super::rollout::{self, Event};
use crate::core::item::activity::{Report, Status};
use crate::core::item::reconcile::Process;
use crate::core::usage::Bookmark;
use crate::shell::adapters::agent::{Entry, Observer, lines};
use crate::shell::adapters::os::process;

/// The commands that have no conversation. Codex's shared server is left out since each of its terminals is counted.
#[rustfmt::skip]
const NO_SESSION: [&str; 16] = [
    "app-server", "archive", "completion", "debug", "delete", "doctor", "exec-server", "features", "login", "logout",
    "mcp", "plugin", "queue", "remote-control", "sandbox", "update",
];
/// How often the open files are listed, which on some systems takes a program.
const LISTING: Duration = Duration::from_secs(1);
/// A call that is refused by rule has its answer sooner than this, and asks nobody.
const REFUSAL: SignedDuration = SignedDuration::from_secs(3);

fn processes(binary: &Path) -> io::Result<Vec<Process>> {
    let mut found = process::named("codex")?;
    let own = binary.file_name().unwrap_or_default().to_string_lossy();
    if own != "codex" {
        found.extend(process::named(&own)?);
    }
    Ok(found)
}

/// One process for each session. Below it may be the real one, if it is a wrapper, and the helpers of its sandbox.
pub fn terminals(binary: &Path) -> io::Result<Vec<Process>> {
    let all = processes(binary)?;
    let is_topmost =
        |one: &&Process| all.iter().all(|other| other == *one || process::distance(other, one.pid).is_none());
    Ok(all.iter().filter(is_topmost).filter(|one| is_a_session(&words(one))).cloned().collect())
}

fn words(process: &Process) -> Vec<String> {
    process::arguments(process).iter().skip(1).map(|word| word.to_string_lossy().into_owned()).collect()
}

pub fn is_a_session(words: &[String]) -> bool {
    Options::of(words).command().is_none_or(|command| !NO_SESSION.contains(&command))
}

/// A terminal may be aimed at another directory than its own, and the shared server finishes a turn without one.
pub fn at_work_in(binary: &Path, directory: &Path) -> Option<Process> {
    let is_inside = |place: PathBuf| place.canonicalize().is_ok_and(|place| place.starts_with(directory));
    processes(binary).ok()?.into_iter().find(|one| {
        let (words, own) = (words(one), process::working_directory(one).unwrap_or_default());
        let counts = |file: &PathBuf| is_a_session(&words) || rollout::is_in_a_turn(file);
        Options::of(&words).values(&["--cd", "-C"]).any(|aimed| is_inside(own.join(aimed)))
            || open_rollouts(one).into_iter().filter(counts).filter_map(|file| rollout::directory(&file)).any(is_inside)
    })
}

pub struct Rollouts {
    binary: PathBuf,
    /// What a resumed conversation did before this says nothing of the session.
    began: Timestamp,
    listed: Option<Instant>,
    open: BTreeMap<PathBuf, Conversation>,
}

/// One rollout, as far as it has been read.
#[derive(Default)]
pub struct Conversation {
    bookmark: Option<Bookmark>,
    of_a_subagent: bool,
    /// When its last turn began or ended, and whether that is under way.
    turn: Option<(Timestamp, bool)>,
    asking: BTreeMap<String, (Timestamp, &'static str)>,
}

impl Rollouts {
    pub fn new(binary: &Path) -> Self {
        Self { binary: binary.to_owned(), began: Timestamp::now(), listed: None, open: BTreeMap::new() }
    }
}

/// Only those that it writes are its own. As it starts, it also reads those of other conversations.
fn open_rollouts(process: &Process) -> Vec<PathBuf> {
    process::written_files(process).into_iter().filter(|file| rollout::conversation_of(file).is_some()).collect()
}

impl Observer for Rollouts {
    fn find(&mut self, root: &Process) -> Option<Process> {
        let below =
            processes(&self.binary).ok()?.into_iter().filter_map(|one| Some((process::distance(root, one.pid)?, one)));
        let opened = below.map(|(distance, one)| (distance, open_rollouts(&one), one));
        let (_, files, found) =
            opened.filter(|(_, files, _)| !files.is_empty()).min_by_key(|&(distance, ..)| distance)?;
        // A resume closes its rollout again for a moment, so the next listing may lack it.
        self.open = files.into_iter().map(|file| (file, Conversation::default())).collect();
        Some(found)
    }

    fn entry(&mut self, process: &Process) -> Option<Entry> {
        if self.listed.is_none_or(|listed| listed.elapsed() >= LISTING) {
            // One that is closed again stays, since a listing that fails looks the same.
            open_rollouts(process).into_iter().for_each(|file| _ = self.open.entry(file).or_default());
            self.listed = Some(Instant::now());
        }
        for (file, conversation) in &mut self.open {
            conversation.read_on(file, self.began).ok()?;
        }
        entry_of(&self.open, Timestamp::now())
    }
}

/// The conversation is the one that had a turn last, since `/new` leaves the earlier one open.
pub fn entry_of(open: &BTreeMap<PathBuf, Conversation>, now: Timestamp) -> Option<Entry> {
    let (file, own) = open.iter().filter(|(_, one)| !one.of_a_subagent).max_by_key(|(_, one)| one.turn)?;
    let is_busy = |one: &Conversation| one.turn.is_some_and(|(_, busy)| busy);
    let asked =
        open.values().flat_map(|one| one.asking.values()).filter(|(at, _)| now.duration_since(*at) >= REFUSAL).min();
    let last_turn = open.values().filter_map(|one| Some(one.turn?.0)).max();
    let (status, since) = match asked {
        Some(&(at, what)) => (Status::Waiting(Some(what.to_owned())), Some(at)),
        None if open.values().any(is_busy) => (Status::Busy, last_turn),
        None => (Status::Idle, last_turn),
    };
    let report = Report { status, since, prompted: own.turn.is_some() };
    Some(Entry { conversation: rollout::conversation_of(file), directory: None, inbox: None, report })
}

impl Conversation {
    pub fn read_on(&mut self, file: &Path, began: Timestamp) -> io::Result<()> {
        loop {
            let batch = lines::read(file, self.bookmark.as_ref(), |line, _| rollout::event(line))?;
            for (at, event) in batch.entries {
                match event {
                    Event::Began { by_a_subagent } => self.of_a_subagent |= by_a_subagent,
                    _ if at < began => {}
                    Event::TurnBegan => self.turn = Some((at, true)),
                    Event::TurnEnded(_) | Event::TurnAborted => {
                        (self.turn, self.asking) = (Some((at, false)), BTreeMap::new())
                    }
                    Event::Asked { call, what } => self.asking.extend([(call, (at, what))]),
                    Event::CallEnded(call) => drop(self.asking.remove(&call)),
                    Event::Said(_) | Event::Used(_) => {}
                }
            }
            self.bookmark = Some(batch.bookmark);
            if batch.is_last {
                return Ok(());
            }
        }
    }
}
