//! What must hold after every step, stated from the simulated truth and the log, and not in the product's own terms.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;

use super::computer::{self, Run, Sight};
use super::plan::{Outside, REPOS, Step};
use super::rig::Rig;
use crate::core::capacity::Capacity;
use crate::core::ids::ItemId;
use crate::core::item::activity::Status;
use crate::core::item::lifecycle::State::{self, *};
use crate::core::item::reconcile::Phase;
use crate::shell::adapters::store::{LogFilter, LogRow, SessionRow};
use crate::shell::ops::steer;
use crate::shell::session::census;
use crate::shell::session::observe::observe;
use crate::shell::worktree::blockers::Rechecked;

/// The table of states in the manual, with the moves that the verbs add.
fn successors(state: State) -> &'static [State] {
    match state {
        Ready => &[Dispatching, Interrupted, AwaitingReview, Done, Abandoned],
        Dispatching => &[Active, Ready, Interrupted, AwaitingReview, Failed, Done, Abandoned],
        Active => &[AwaitingReview, Interrupted, Failed, Done],
        AwaitingReview | Interrupted => &[Dispatching, Ready, Done, Abandoned],
        Failed => &[Ready, Done, Abandoned],
        Done | Abandoned => &[Ready],
    }
}

pub struct Item {
    pub issue: u32,
    /// According to the log.
    pub state: State,
    pub held: bool,
    pub kept: bool,
    /// In the step that is being checked.
    pub just_told: bool,
    starts: u32,
    /// Whether a worker may be started: once when it is found, and once more each time that the user asks or a
    /// message waits.
    may_start: bool,
    /// Whether its issue has been closed at any time since it was found, retried or reset.
    was_closed: bool,
}

/// What has been seen to happen so far.
#[derive(Default)]
pub struct Witness {
    pub items: BTreeMap<ItemId, Item>,
    read_through: i64,
    newest_session: i64,
    commented: BTreeSet<i64>,
    /// The workers that were started and have not been seen in the registry, which may be tried again unasked.
    unproven: BTreeSet<ItemId>,
}

impl Witness {
    pub fn item(&mut self, id: ItemId) -> &mut Item {
        self.items.get_mut(&id).unwrap()
    }

    pub fn live_items(&self) -> impl Iterator<Item = (ItemId, u32)> {
        self.items
            .iter()
            .filter(|(_, item)| !matches!(item.state, Done | Abandoned))
            .map(|(&id, item)| (id, item.issue))
    }

    pub fn starts(&mut self, outside: &Outside, session: &SessionRow) {
        let is_another_try = !self.unproven.insert(session.item);
        let item = self.item(session.item);
        assert!(!outside.tickets[item.issue as usize].by_stranger, "a stranger's issue was started");
        assert!(std::mem::take(&mut item.may_start) || is_another_try, "an issue was started twice");
        assert_eq!(item.state, Dispatching);
        assert!(session.forced || !item.is_stopped(outside), "a worker started while paused or held");
        item.starts += 1;
    }

    pub fn comments(&mut self, session: &SessionRow) {
        assert!(self.commented.insert(session.id), "a session was announced twice");
    }

    pub fn retires(&mut self, run: &Run) {
        assert!(run.report.as_ref().is_some_and(|report| report.status == Status::Idle), "a busy worker was ended");
        assert!(!self.item(run.session.item).kept, "a kept session was ended");
    }

    fn reads(&mut self, outside: &Outside, record: &LogRow) {
        self.read_through = record.id;
        let state = |key: &str| serde_json::from_value::<State>(record.detail[key].clone()).unwrap();
        match (record.action.as_str(), record.item) {
            ("item.found", Some(id)) => {
                let issue = record.detail["issue"].as_u64().unwrap() as u32;
                assert!(self.items.values().all(|item| item.issue != issue), "an issue became two items");
                let item = Item {
                    issue,
                    state: state("to"),
                    held: false,
                    kept: false,
                    just_told: false,
                    starts: 0,
                    may_start: true,
                    was_closed: false,
                };
                self.items.insert(id, item);
            }
            ("item.transition", Some(id)) => {
                let (item, from, to) = (self.item(id), state("from"), state("to"));
                assert_eq!(item.state, from, "a change of state was not logged");
                assert!(successors(from).contains(&to), "{from} became {to}");
                let reason = record.detail["reason"].as_str().unwrap();
                let asked = ["retry", "reset", "restart", "restart --wait"].contains(&reason)
                    || (reason == "a message waits for it" && (from == AwaitingReview || item.just_told));
                assert!(asked || matches!(from, Ready | Dispatching) || !matches!(to, Ready | Dispatching), "{reason}");
                assert!(reason == "reset" || !matches!(from, Done | Abandoned), "{reason}");
                (item.state, item.may_start) = (to, item.may_start || asked);
                item.was_closed |= !outside.tickets[item.issue as usize].open;
                assert!(to != Done || item.was_closed, "an old answer closed an item whose issue is open again");
                item.was_closed &= !["retry", "reset"].contains(&reason);
                if to == Active {
                    self.unproven.remove(&id);
                }
            }
            _ => {}
        }
    }
}

impl Item {
    pub fn is_stopped(&self, outside: &Outside) -> bool {
        self.held || outside.paused || outside.held_repos[outside.tickets[self.issue as usize].repo]
    }
}

impl Rig {
    pub fn check(&mut self, outside: &Outside) {
        let unread = LogFilter { after: Some(self.witness.read_through), ..LogFilter::default() };
        let (records, seen) = self.read(|tx| {
            let machine = census::look(tx, &self.app, &self.in_force)?;
            Ok((tx.oldest_records(&unread, u32::MAX)?, observe(tx, &self.in_force, machine, &Rechecked::new())?))
        });
        records.iter().for_each(|record| self.witness.reads(outside, record));
        for item in self.witness.items.values_mut() {
            item.was_closed |= !outside.tickets[item.issue as usize].open;
            item.just_told = false;
        }
        self.check_that_no_word_is_lost();
        let (truth, items) = (self.computer.truth(), &self.witness.items);
        let open: Vec<&SessionRow> = seen.machine.sessions.iter().map(|seen| &seen.session).collect();

        let queued = seen.snapshot.queued().map(|(_, item)| (item.id, Ready));
        let stored: BTreeMap<_, _> = queued.chain(seen.unqueued.iter().map(|item| (item.id, item.state))).collect();
        let logged: BTreeMap<_, _> = self.witness.live_items().map(|(id, _)| (id, items[&id].state)).collect();
        assert_eq!(stored, logged, "the log does not lead to the stored states");

        for (&id, item) in items {
            let workers = truth.runs.iter().filter(|run| run.session.item == id).count();
            let hooks = truth.hooks.iter().filter(|hook| hook.item == id).count();
            assert!(workers + hooks <= 1, "item {id} has {workers} workers and {hooks} hooks running");
            let has_slot = open.iter().any(|session| session.item == id);
            // An abandoned launch keeps its slot until its leftovers have been ended.
            let revoked = open.iter().any(|session| session.item == id && session.phase() == Phase::Revoked);
            let winding_down = item.state == Done || (item.state == Abandoned && revoked);
            assert!(winding_down || has_slot == matches!(item.state, Dispatching | Active), "{}", item.state);
        }
        for run in &truth.runs {
            assert!(open.iter().any(|session| session.id == run.session.id), "a live worker holds no slot");
        }

        let (users, capacity) = (truth.users_sessions.len(), Capacity::of(&seen.snapshot));
        let registered = truth.runs.iter().filter(|run| run.report.is_some()).count();
        let terms = match truth.sight {
            Sight::Registry => Some([registered, users, open.len() - registered]),
            Sight::Names => Some([0, users + truth.runs.len(), open.len()]),
            Sight::Blind => None,
        };
        let (count, terms) = (capacity.count, terms.map(|terms| terms.map(|term| term as u32)));
        assert_eq!(capacity.total(), terms.map(|terms| terms.iter().sum()), "the terms do not sum");
        assert!(terms.is_none_or(|terms| terms == [count.ours, count.others, count.in_flight]), "{count:?}");

        let repo = |session: &SessionRow| outside.tickets[items[&session.item].issue as usize].repo;
        for claimed in open.iter().filter(|session| session.id > self.witness.newest_session && !session.forced) {
            let in_repo = open.iter().filter(|session| repo(session) == repo(claimed)).count();
            assert!(truth.sight != Sight::Blind, "a slot was taken blind");
            assert!(users + open.len() <= outside.cap as usize, "the machine's cap was passed");
            assert!(in_repo <= outside.repo_cap as usize, "a repository's cap was passed");
            assert!(!items[&claimed.item].is_stopped(outside), "a slot was taken while paused or held");
        }
        self.witness.newest_session = open.iter().map(|session| session.id).fold(self.witness.newest_session, i64::max);
    }

    /// Faults stop, and the user lifts what they have placed and closes each issue that has had its turn.
    pub fn check_that_all_eligible_work_starts(&mut self, mut outside: Outside) {
        self.end_faults(&mut outside);
        self.check_that_every_word_is_heard(&outside);
        self.progress(&outside);
        self.check(&outside);
        let starts =
            |rig: &Self, number| rig.witness.items.values().find(|item| item.issue == number).map(|i| i.starts);
        let is_queued = |number| self.witness.items.values().all(|item| item.issue != number || item.state == Ready);
        let eligible =
            (0..).zip(&outside.tickets).filter(|&(number, ticket)| ticket.is_eligible() && is_queued(number));
        let mut owed: BTreeMap<u32, u32> =
            eligible.map(|(number, _)| (number, starts(self, number).unwrap_or(0))).collect();
        // Each issue takes one round to start, one to be closed and one to retire, and a poll's answer may be a round old.
        for _ in 0..3 * outside.tickets.len() + 3 {
            owed.retain(|&number, before| starts(self, number).unwrap_or(0) == *before);
            (0..).zip(&mut outside.tickets).for_each(|(number, ticket)| ticket.open &= owed.contains_key(&number));
            let all_closed = owed.is_empty() && self.witness.live_items().next().is_none();
            if all_closed && self.read(|tx| tx.open_sessions()).is_empty() {
                self.turn(true);
                let files = std::fs::read_dir(self.app.state.sessions()).unwrap();
                assert_eq!(files.count(), 0, "a launch file or an exit record was left");
                return assert!(self.computer.truth().hooks.is_empty(), "a hook was left running");
            }
            let runs = self.computer.truth().runs.len();
            (0..runs).for_each(|run| self.end_turn(run));
            computer::pass(SignedDuration::from_hours(2));
            self.progress(&outside);
            while !self.retirements.is_empty() {
                self.retire(0);
            }
            self.check(&outside);
        }
        panic!(
            "issues {:?} never started, or something never ended: {:?}",
            owed.keys(),
            self.read(|tx| tx.open_sessions())
        );
    }

    fn end_faults(&mut self, outside: &mut Outside) {
        self.resets.clear();
        self.computer.truth().users_sessions.clear();
        self.computer.truth().sight = Sight::Registry;
        self.take(outside, Step::Poll { slow: false });
        if std::mem::take(&mut outside.paused) {
            self.take(outside, Step::Pause(false));
        }
        for repo in (0..REPOS).filter(|&repo| outside.held_repos[repo]) {
            self.take(outside, Step::HoldRepo(repo, false));
        }
        outside.held_repos = [false; REPOS];
        for (&id, item) in self.witness.items.iter_mut().filter(|(_, item)| item.held || item.kept) {
            steer::hold_item(&self.app, id, false).unwrap();
            if item.kept {
                self.app.store.write(|tx| steer::store_keep(tx, id, false)).unwrap();
            }
            (item.held, item.kept) = (false, false);
        }
    }
}
