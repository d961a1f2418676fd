//! Counts what sessions have used. A transcript may be huge, so only `Traces` is for the thread that decides.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::census::Machine;
use crate::core::agent::AgentKind;
use crate::core::ids::ItemId;
use crate::core::item::reconcile::Phase;
use crate::core::usage::{Allowances, Conversation, Entry, LiveFigures, Usage, Used};
use crate::shell::adapters::agent::figures::FiguresFile;
use crate::shell::adapters::agent::{Agent, lines};
use crate::shell::adapters::store::{ItemRow, SessionRow, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::{Context, Result};

/// The size and time of each file in which a running session's usage can appear. While they stay, none has.
#[derive(Clone, Default, PartialEq)]
pub struct Traces(Vec<(u64, SystemTime)>);

impl Traces {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn of(app: &App, in_force: &InForce, machine: &Machine) -> Self {
        let running = machine.sessions.iter().filter(|seen| seen.session.phase() == Phase::Confirmed);
        let files = running.flat_map(|seen| {
            files_of(in_force, seen.session.agent, &seen.item, &seen.conversation).into_iter().chain([figures_of(
                app,
                &seen.session,
            )
            .0])
        });
        let found = files.filter_map(|file| file.metadata().ok());
        Self(found.filter_map(|file| Some((file.len(), file.modified().ok()?))).collect())
    }
}

fn files_of(in_force: &InForce, agent: AgentKind, item: &ItemRow, conversation: &str) -> Vec<PathBuf> {
    let transcript = in_force.transcript(agent, item, conversation);
    transcript.map(|transcript| in_force.agents[agent].files_of(&transcript)).unwrap_or_default()
}

fn figures_of(app: &App, session: &SessionRow) -> FiguresFile {
    FiguresFile::among(&app.state.session_files(&session.attempt))
}

/// For each item whose session runs, or has ended since the last read. One that fails does not hold up the others.
pub fn read_all(app: &App, in_force: &InForce) -> Result<()> {
    let items = app.store.read(|tx| tx.metered_items())?;
    items.into_iter().map(|item| read_item(app, in_force, item)).fold(Ok(()), Result::and)
}

fn read_item(app: &App, in_force: &InForce, id: ItemId) -> Result<()> {
    let (item, sessions, mut conversations) =
        app.store.read(|tx| Ok((tx.item(id)?, tx.sessions_of(id)?, tx.conversations(id)?)))?;
    let figures: Vec<_> = sessions.iter().map(|session| (session, figures_of(app, session).read())).collect();
    let reported = figures.iter().flat_map(|(_, figures)| figures.costs.keys());
    for name in sessions.iter().map(|session| &session.conversation).chain(reported) {
        conversations.entry(name.clone()).or_default();
    }
    let subscribed = figures.iter().any(|(_, figures)| figures.is_subscribed());
    let meter = |kind| Meter { app, item: id, kind, agent: &in_force.agents[kind], subscribed };
    let mut outcome = Ok(());
    // The transcripts first: only what a session's final figure leaves out is carried over to the next.
    for kind in sessions.iter().map(|session| session.agent).collect::<BTreeSet<_>>() {
        for (name, conversation) in &conversations {
            for file in files_of(in_force, kind, &item, name) {
                outcome = outcome.and(meter(kind).read_file(name, conversation, &file));
            }
        }
    }
    app.store.write(|tx| {
        figures.iter().try_for_each(|(session, figures)| meter(session.agent).take_figures(tx, session.id, figures))?;
        match sessions.last() {
            Some(last) if !last.is_open() => tx.stop_metering(last),
            _ => Ok(()),
        }
    })?;
    outcome
}

struct Meter<'a> {
    app: &'a App,
    item: ItemId,
    kind: AgentKind,
    agent: &'a dyn Agent,
    subscribed: bool,
}

impl Meter<'_> {
    /// Each batch is stored together with its bookmark, so a crash counts nothing twice and loses nothing.
    fn read_file(&self, name: &str, conversation: &Conversation, file: &Path) -> Result<()> {
        let key = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut bookmark = conversation.bookmarks.get(&key).cloned();
        loop {
            let batch = match lines::read(file, bookmark.as_ref(), |line, modified| self.agent.usage_in(line, modified))
            {
                // It has been removed or cut short just now.
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::UnexpectedEof) => return Ok(()),
                read => read.context(format_args!("cannot read the usage in {}", file.display()))?,
            };
            if !batch.entries.is_empty() || bookmark.as_ref() != Some(&batch.bookmark) {
                self.app.store.write(|tx| {
                    tx.update_conversation(self.item, name, |conversation| {
                        conversation.bookmarks.insert(key.clone(), batch.bookmark.clone());
                        self.count(tx, conversation, &batch.entries)
                    })
                })?;
            }
            if batch.is_last {
                return Ok(());
            }
            bookmark = Some(batch.bookmark);
        }
    }

    fn count(&self, tx: &Tx, conversation: &mut Conversation, entries: &[Entry]) -> Result<()> {
        let (mut added, mut allowances) = (Vec::new(), Allowances::default());
        for Entry { at, used } in entries {
            let mut usage = Usage { subscribed: self.subscribed, ..Usage::default() };
            match used {
                Used::Response { id, tokens } => usage.tokens = tx.count_response(self.item, id, *tokens)?,
                Used::Total(usd) => usage.cost = conversation.tally.take_final(*usd),
                Used::Allowances(windows) => allowances.merge(&Allowances::seen(*at, windows)),
            }
            added.push((*at, usage));
        }
        self.take_allowances(tx, &allowances)?;
        tx.add_usage(self.item, &added)
    }

    fn take_allowances(&self, tx: &Tx, allowances: &Allowances) -> Result<()> {
        tx.update_meta(|meta| meta.accounts[self.kind].allowances.merge(allowances))
    }

    fn take_figures(&self, tx: &Tx, session: i64, figures: &LiveFigures) -> Result<()> {
        self.take_allowances(tx, &figures.allowances)?;
        figures.costs.iter().try_for_each(|(name, live)| {
            tx.update_conversation(self.item, name, |conversation| {
                let cost = conversation.tally.take_live(session, live.usd);
                tx.add_usage(self.item, &[(live.at, Usage { cost, subscribed: self.subscribed, ..Usage::default() })])
            })
        })
    }
}
