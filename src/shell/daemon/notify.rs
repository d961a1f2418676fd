//! Notifications. They are made from the log, so each event goes once whichever process saw it, across restarts too.

use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::Jobs;
use crate::core::ids::{ItemId, RepoName};
use crate::core::notify::burst::Burst;
use crate::core::notify::event::EventKind;
use crate::core::text::{counted, one_line};
use crate::shell::adapters::config::NotificationSettings;
use crate::shell::adapters::os::subprocess;
use crate::shell::adapters::store::{About, LogFilter, Tx};
use crate::shell::adapters::webhook;
use crate::shell::error::Result;

const DEADLINE: Duration = Duration::from_secs(10);
/// Past this many, a channel that cannot keep up loses the newest.
const BACKLOG: usize = 256;

#[derive(Clone, Debug, Serialize)]
pub struct Notification {
    event: &'static str,
    item: Option<ItemId>,
    repo: Option<RepoName>,
    issue: Option<u32>,
    text: String,
}

impl Notification {
    fn json(&self) -> Vec<u8> {
        format!("{}\n", json!(self)).into_bytes()
    }
}

/// The wanted events that the log has gained. They count as sent from this transaction on.
pub fn take_due(tx: &Tx, wanted: &[EventKind]) -> Result<Vec<Notification>> {
    let end = tx.log_end()?;
    let after = tx.update_meta(|meta| std::mem::replace(&mut meta.notified_through, end))?;
    if wanted.is_empty() || after == end {
        return Ok(Vec::new());
    }
    let mut due = Vec::new();
    for record in tx.oldest_records(&LogFilter { after: Some(after), ..LogFilter::default() }, u32::MAX)? {
        let event = record.news().and_then(|news| news.event(record.item));
        let Some((kind, what)) = event.filter(|(kind, _)| wanted.contains(kind)) else { continue };
        let item = record.item.map(|id| tx.item(id).ok());
        // A simulated item, purged since or not, is no news.
        if item.as_ref().is_some_and(|item| item.as_ref().is_none_or(|item| item.simulated)) {
            continue;
        }
        let item = item.flatten();
        let subject = item.as_ref().map(|item| format!("{} \"{}\": ", item.name(), item.title)).unwrap_or_default();
        let (issue, text) = (item.map(|item| item.issue), one_line(&format!("{subject}{what}")));
        due.push(Notification { event: kind.name(), item: record.item, repo: record.repo, issue, text });
    }
    Ok(due)
}

/// One thread for each channel, so that a dead one delays neither the daemon nor the other.
pub struct Notifier {
    channels: Vec<Sender<Notification>>,
    /// Disconnects when every channel's thread has ended.
    drained: Receiver<()>,
    burst: Burst,
    max_per_burst: u32,
}

type Deliver = Box<dyn Fn(Notification) -> Result<(), String> + Send>;

impl Notifier {
    pub fn start(settings: &NotificationSettings, jobs: &Jobs) -> Self {
        let to_webhook = |url: String| -> (&str, Deliver) {
            let escaped = |plain: Notification| Notification { text: webhook::escape(&plain.text), ..plain };
            ("webhook", Box::new(move |plain| webhook::post(&url, &escaped(plain).json(), DEADLINE)))
        };
        let to_command =
            |words: Vec<String>| -> (&str, Deliver) { ("command", Box::new(move |plain| run(&words, &plain.json()))) };
        let (alive, drained) = crossbeam_channel::bounded(0);
        let channels =
            settings.webhook_url.clone().map(to_webhook).into_iter().chain(settings.command.clone().map(to_command));
        let channels = channels.map(|(channel, deliver)| {
            let (sender, notifications) = crossbeam_channel::bounded::<Notification>(BACKLOG);
            let (alive, jobs): (Sender<()>, _) = (alive.clone(), jobs.clone());
            thread::spawn(move || {
                for notification in notifications {
                    let failure = deliver(notification.clone()).err();
                    let outcome = if failure.is_some() { "failed" } else { "ok" };
                    let detail = json!({"channel": channel, "event": notification.event, "reason": failure});
                    jobs.attempt(|app| app.store.write(|tx| tx.log_outcome("notify", outcome, About::Machine, detail)));
                }
                drop(alive);
            });
            sender
        });
        Self { channels: channels.collect(), drained, burst: Burst::default(), max_per_burst: settings.max_per_cycle }
    }

    pub fn send(&mut self, due: Vec<Notification>) {
        let now = Timestamp::now();
        if self.burst.is_over(now) {
            self.summarise();
        }
        for notification in due {
            if self.burst.admit(self.max_per_burst, now) {
                self.deliver(&notification);
            }
        }
    }

    pub fn owes_a_summary(&self) -> bool {
        self.burst.owes_a_summary()
    }

    /// Gives what is under way a little time to arrive.
    pub fn finish(mut self, limit: Duration) {
        self.summarise();
        self.channels.clear();
        let _ = self.drained.recv_deadline(Instant::now() + limit);
    }

    /// Makes way for another. What it has taken is still delivered.
    pub fn hand_over(self) {
        self.finish(Duration::ZERO);
    }

    fn summarise(&mut self) {
        if let withheld @ 1.. = self.burst.end() {
            let text = format!("and {}; see `robot-army log`", counted(withheld as usize, "more event"));
            self.deliver(&Notification { event: "summary", item: None, repo: None, issue: None, text });
        }
    }

    fn deliver(&self, notification: &Notification) {
        self.channels.iter().for_each(|channel| drop(channel.try_send(notification.clone())));
    }
}

fn run(words: &[String], json: &[u8]) -> Result<(), String> {
    let (program, arguments) = words.split_first().ok_or("the command is empty")?;
    let finished = subprocess::run_with_input(Command::new(program).args(arguments), json, DEADLINE);
    let finished = finished.map_err(|error| format!("{program} {error}"))?;
    if finished.status.success() {
        Ok(())
    } else {
        Err(format!("{program} ended with {}: {}", finished.status, finished.last_words()))
    }
}
