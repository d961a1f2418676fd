//! Messages: what is said to an item, how it travels, and what its workers have really heard.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use jiff::SignedDuration;
use serde_json::json;

use super::computer;
use super::plan::{AUTHOR, Fate, MAX_ROUNDS, Outside, Pick};
use super::rig::Rig;
use crate::core::feedback::message::{Body, Progress};
use crate::core::feedback::piece::PieceId;
use crate::core::feedback::remark::{Remark, Subject};
use crate::core::ids::ItemId;
use crate::core::item::activity::Status;
use crate::core::item::lifecycle::{Mode, State};
use crate::core::item::stop::{CalledOff, Stop};
use crate::shell::adapters::store::{MessageRow, SessionRow};
use crate::shell::session::{deliver, launch};

/// A tell or a remark. No other's text holds its text, which is also a remark's id.
struct Word {
    item: ItemId,
    text: String,
    is_tell: bool,
    heard: bool,
    /// It is a stranger's, or its thread was resolved, or its item ended or was reset.
    void: bool,
}

/// What is on its way to a worker.
struct Letter {
    text: String,
    /// The issue's comments, which every first prompt holds.
    comments: Vec<PieceId>,
    /// How often the user had stepped in when it was written.
    era: u32,
}

#[derive(Default)]
pub struct Talk {
    words: Vec<Word>,
    /// By session.
    unread: BTreeMap<i64, Vec<Letter>>,
    eras: BTreeMap<ItemId, u32>,
    /// The rounds heard, by item and era.
    rounds: BTreeMap<(ItemId, u32), u32>,
}

impl Talk {
    pub fn next_text(&self) -> String {
        format!("word-{};", self.words.len())
    }

    pub fn say(&mut self, item: ItemId, is_tell: bool, void: bool) {
        self.words.push(Word { item, text: self.next_text(), is_tell, heard: false, void });
    }

    pub fn user_steps_in(&mut self, item: ItemId) {
        *self.eras.entry(item).or_default() += 1;
    }

    pub fn void_remarks(&mut self, item: ItemId) {
        self.words.iter_mut().filter(|word| word.item == item).for_each(|word| word.void |= !word.is_tell);
    }

    pub fn has_unread(&self, session: &SessionRow) -> bool {
        self.unread.contains_key(&session.id)
    }

    fn era(&self, item: ItemId) -> u32 {
        self.eras.get(&item).copied().unwrap_or(0)
    }

    fn remarks_in(&self, text: &str) -> impl Iterator<Item = &Word> {
        self.words.iter().filter(move |word| !word.is_tell && text.contains(&word.text))
    }

    fn post(&mut self, session: &SessionRow, text: String, comments: Vec<PieceId>) {
        assert!(self.remarks_in(&text).all(|word| !word.void), "a stranger's or a resolved remark was sent");
        let letter = Letter { text, comments, era: self.era(session.item) };
        self.unread.entry(session.id).or_default().push(letter);
    }

    fn hear(&mut self, item: ItemId, letter: &Letter) {
        let is_round = self.remarks_in(&letter.text).next().is_some();
        let rounds = self.rounds.entry((item, letter.era)).or_default();
        *rounds += u32::from(is_round);
        assert!(*rounds <= MAX_ROUNDS, "a round too many was heard");
        for word in &mut self.words {
            for _ in letter.text.matches(&word.text) {
                assert_eq!(word.item, item, "{} reached another item", word.text);
                assert!(!std::mem::replace(&mut word.heard, true), "{} was heard twice", word.text);
            }
            word.heard |= letter.comments.contains(&PieceId::Remark(word.text.clone()));
        }
    }
}

impl Rig {
    /// As a poll would store it.
    pub fn remark(&mut self, pick: Pick, by_stranger: bool, on_issue: bool) {
        let Some(item) = pick.among(self.read(|tx| tx.begun_items())) else { return };
        let remark = Remark {
            id: self.talk.next_text(),
            author: Some(if by_stranger { "stranger" } else { AUTHOR }.to_owned()),
            editor: None,
            made_at: computer::now(),
            on: if on_issue { Subject::Issue } else { Subject::PullRequest },
            text: self.talk.next_text(),
            url: String::new(),
        };
        self.write(|tx| tx.set_remarks(item.id, &[tx.remarks(item.id)?, vec![remark]].concat()));
        self.talk.say(item.id, false, by_stranger);
    }

    pub fn resolve(&mut self, pick: Pick) {
        let Some(item) = pick.among(self.read(|tx| tx.begun_items())) else { return };
        self.write(|tx| tx.set_remarks(item.id, &Vec::new()));
        self.talk.void_remarks(item.id);
    }

    /// Stores what is due to each live session, and sends it.
    pub fn send(&mut self, outside: &Outside, fate: Fate) {
        let runs = self.computer.truth().runs.clone();
        for (index, run) in runs.iter().enumerate() {
            let item = run.session.item;
            let Some(deliver::Outgoing { text, .. }) =
                self.write(|tx| deliver::record(tx, &self.app, &self.in_force, item, false))
            else {
                continue;
            };
            assert!(run.report.as_ref().is_some_and(|report| report.status == Status::Idle), "a turn was interrupted");
            let is_round = self.talk.remarks_in(&text).next().is_some();
            assert!(!is_round || !self.witness.items[&item].is_stopped(outside), "a round went while paused or held");
            match fate {
                Fate::DaemonDies => return self.kill_daemon(),
                Fate::Dropped => {}
                Fate::Queued | Fate::Read => self.talk.post(&run.session, text, Vec::new()),
            }
            if fate == Fate::Read {
                self.begin_turn(index);
            }
        }
    }

    /// Gives a launch its worktree and its prompt.
    pub fn write_prompt(&mut self, session: &SessionRow) -> Option<Stop> {
        let worktree = self.home().join(session.item.to_string());
        fs::create_dir_all(worktree.join(".git")).unwrap();
        let (item, comments, text) = self.write(|tx| {
            let mut item = tx.item(session.item)?;
            item.worktree = Some(worktree);
            tx.save(&item)?;
            let is_comment = |remark: &Remark| {
                session.mode != Mode::Resume && remark.on == Subject::Issue && remark.author.as_deref() == Some(AUTHOR)
            };
            let comments = tx.remarks(item.id)?.into_iter().filter(is_comment).map(|it| PieceId::Remark(it.id));
            let comments: Vec<PieceId> = comments.collect();
            Ok((item, comments.clone(), launch::take_messages(tx, &self.app, &self.in_force, session, comments)?))
        });
        if text.is_none() && session.mode == Mode::Resume && item.is_relaunched_for_messages() {
            return Some(Stop::CalledOff(CalledOff::NothingToSay));
        }
        self.talk.post(session, text.unwrap_or_default(), comments);
        None
    }

    /// The worker reads all that has reached it.
    pub fn begin_turn(&mut self, index: usize) {
        let session = self.computer.truth().runs[index].session.clone();
        for letter in self.talk.unread.remove(&session.id).unwrap_or_default() {
            self.talk.hear(session.item, &letter);
            self.transcribe(&session, &json!({"type": "user", "message": letter.text}));
        }
        self.computer.truth().runs[index].turn(Status::Busy);
    }

    pub fn end_turn(&mut self, index: usize) {
        let session = self.computer.truth().runs[index].session.clone();
        self.transcribe(&session, &json!({"type": "assistant"}));
        self.computer.truth().runs[index].turn(Status::Idle);
    }

    fn transcribe(&self, session: &SessionRow, line: &serde_json::Value) {
        let folder: PathBuf = self.home().join(".claude/projects/any");
        fs::create_dir_all(&folder).unwrap();
        let file =
            fs::File::options().create(true).append(true).open(folder.join(format!("{}.jsonl", session.conversation)));
        file.unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// What nobody has heard is still stored as a tell, and does not count as a remark that has arrived.
    pub fn check_that_no_word_is_lost(&mut self) {
        for word in &mut self.talk.words {
            word.void |= self.witness.items[&word.item].state.is_terminal() && word.is_tell;
        }
        for word in self.talk.words.iter().filter(|word| !word.heard && !word.void) {
            let holds = |row: &MessageRow| match &row.body {
                Body::Tell(text) => *text == word.text,
                Body::Round(pieces) | Body::Comments(pieces) => pieces.contains(&PieceId::Remark(word.text.clone())),
                Body::Nudge => false,
            };
            let row = self.read(|tx| tx.messages(word.item)).into_iter().find(holds);
            let pending = row.map(|row| matches!(row.progress, Progress::Waiting | Progress::Handed(_)));
            let has_ended = self.witness.items[&word.item].state.is_terminal();
            assert!(pending.unwrap_or(!word.is_tell) || has_ended, "{} was lost", word.text);
        }
    }

    /// With no more faults, and workers that deliver, every item that may be spoken to hears all that it is owed.
    pub fn check_that_every_word_is_heard(&mut self, outside: &Outside) {
        let is_owed = |rig: &Self, word: &Word| {
            let (item, talk) = (rig.read(|tx| tx.item(word.item)), &rig.talk);
            let listens = matches!(item.state, State::Active | State::AwaitingReview) || item.relaunch.is_some();
            let spent = talk.rounds.get(&(item.id, talk.era(item.id))) == Some(&MAX_ROUNDS);
            !word.heard && !word.void && listens && !item.follow_up.halted && (word.is_tell || !spent)
        };
        let owed = |rig: &Self| rig.talk.words.iter().find(|word| is_owed(rig, word)).map(|word| word.text.clone());
        for _ in 0..3 * outside.tickets.len() + 6 {
            if owed(self).is_none() {
                return;
            }
            self.progress(outside);
            let runs = self.computer.truth().runs.len();
            (0..runs).for_each(|run| self.deliver(run));
            computer::pass(SignedDuration::from_hours(2));
            self.send(outside, Fate::Read);
            self.turn(true);
            while !self.retirements.is_empty() {
                self.retire(0);
            }
            self.check(outside);
        }
        assert_eq!(owed(self), None, "it was never heard");
    }
}
