//! The steps of a sequence, and the reference state: what is true on GitHub, and what the user has asked for.

use jiff::Timestamp;
use proptest::prelude::*;
use proptest::sample::select;
use proptest_state_machine::ReferenceStateMachine;

use super::computer::Sight;
use crate::core::ids::RepoName;
use crate::core::item::backoff::Fault;
use crate::core::item::issue::Issue;
use crate::core::item::reconcile::Exit;
use crate::core::policy::{Feedback, FeedbackPolicy, Policy};
use crate::shell::ops::relaunch::Timing;

pub const AUTHOR: &str = "me";
pub const REPOS: usize = 2;
pub const MAX_ROUNDS: u32 = 1;

pub fn repo_name(repo: usize) -> RepoName {
    format!("o/r{repo}").parse().unwrap()
}

/// Chooses among whatever a step can apply to when its turn comes. With nothing to choose, the step does nothing.
#[derive(Clone, Copy, Debug)]
pub struct Pick(pub u8);

impl Pick {
    pub fn below(self, count: usize) -> Option<usize> {
        usize::from(self.0).checked_rem(count)
    }

    pub fn among<T>(self, all: impl IntoIterator<Item = T>) -> Option<T> {
        let mut all: Vec<T> = all.into_iter().collect();
        self.below(all.len()).map(|index| all.swap_remove(index))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Ticket {
    pub repo: usize,
    pub by_stranger: bool,
    pub open: bool,
    pub labelled: bool,
}

impl Ticket {
    pub fn is_eligible(self) -> bool {
        self.open && self.labelled && !self.by_stranger
    }
}

#[derive(Clone, Debug)]
pub struct Outside {
    pub cap: u32,
    pub repo_cap: u32,
    pub wait_for_merge: bool,
    /// An issue's number is its index.
    pub tickets: Vec<Ticket>,
    pub paused: bool,
    pub held_repos: [bool; REPOS],
}

impl Outside {
    pub fn policy(&self) -> Policy {
        Policy {
            max_concurrent_sessions: self.cap,
            default_repo_max_sessions: self.repo_cap,
            wait_for_merge: self.wait_for_merge,
            retire_idle_seconds: 60,
            release_idle_seconds: Some(0),
            feedback: FeedbackPolicy { deliver: vec![Feedback::Reviews], trust: Vec::new(), max_rounds: MAX_ROUNDS },
            label: "go".into(),
            ..Policy::new(AUTHOR)
        }
    }

    pub fn issue(&self, number: u32) -> Issue {
        let Ticket { by_stranger, open, labelled, .. } = self.tickets[number as usize];
        Issue {
            id: number.into(),
            number,
            title: String::new(),
            author: Some(if by_stranger { "stranger" } else { AUTHOR }.to_owned()),
            labels: labelled.then(|| "go".to_owned()).into_iter().collect(),
            created_at: Timestamp::UNIX_EPOCH,
            open,
            unwanted: false,
            open_dependencies: Some(0),
            comments: 0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Step {
    OpenIssue(Ticket),
    SetOpen(Pick, bool),
    SetLabelled(Pick, bool),
    /// The answers reach the daemon at its next turn, or if `slow` at the next `Poll`.
    Poll {
        slow: bool,
    },
    /// Unless it `commits`, the disk is full or the daemon dies at the last moment.
    Turn {
        commits: bool,
    },
    /// A launcher prepares, and then asks for a pane or meets the fault.
    Prepare(Pick, Option<Fault>),
    /// A launcher tires of waiting for its pane, which may yet come.
    GiveUp(Pick),
    StartPane(Pick),
    /// Unless it is `noted`, the pane fails to store it.
    Register {
        run: Pick,
        noted: bool,
    },
    /// A poll and a turn, and then every launch goes well.
    Progress,
    /// A worker opens its pull request and goes idle.
    Deliver(Pick),
    /// It reads what is queued in its inbox.
    BackToWork(Pick),
    Remark {
        item: Pick,
        by_stranger: bool,
        on_issue: bool,
    },
    /// All of an item's remarks cease to stand.
    Resolve(Pick),
    /// Every worker delivers if they `rest`, and then what is due to each is stored and sent.
    Send {
        rest: bool,
        fate: Fate,
    },
    Exit(Pick, Exit),
    KillPane {
        run: Pick,
        worker_survives: bool,
    },
    /// The daemon takes the next step of a retirement.
    Retire(Pick),
    KillLauncher(Pick),
    KillDaemon,
    Reboot,
    UserSession {
        starts: bool,
    },
    Sight(Sight),
    /// Negative when the clock is set back.
    Seconds(i64),
    Pause(bool),
    HoldRepo(usize, bool),
    Verb(Pick, Verb),
    /// A `reset` that has claimed its item goes on to its end, or dies.
    EndReset {
        dies: bool,
    },
}

/// What becomes of a message to a live session, once it is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Read,
    /// It is read when the worker next goes to work, if it ever does.
    Queued,
    Dropped,
    DaemonDies,
}

#[derive(Clone, Copy, Debug)]
pub enum Verb {
    /// If it `dies`, that is just after storing its intent.
    Cancel {
        dies: bool,
    },
    Restart(Timing),
    Tell,
    Retry,
    Reset,
    Abandon,
    Keep(bool),
    Hold(bool),
}

fn ticket() -> impl Strategy<Value = Ticket> {
    (0..REPOS, rarely()).prop_map(|(repo, by_stranger)| Ticket { repo, by_stranger, open: true, labelled: true })
}

fn rarely() -> impl Strategy<Value = bool> {
    proptest::bool::weighted(0.2)
}

fn steps() -> BoxedStrategy<Step> {
    let pick = || any::<u8>().prop_map(Pick);
    let faults = [None, None, None, Some(Fault::Passing), Some(Fault::Preparation)];
    let exits = [Exit::Code(0), Exit::Code(0), Exit::Code(1), Exit::Code(143), Exit::Signal(9)];
    let fates = [Fate::Read, Fate::Read, Fate::Queued, Fate::Dropped, Fate::DaemonDies];
    let verbs = prop_oneof![
        2 => any::<bool>().prop_map(|dies| Verb::Cancel { dies }),
        5 => select(vec![Timing::Now, Timing::Now, Timing::Force, Timing::Wait]).prop_map(Verb::Restart),
        4 => Just(Verb::Tell),
        2 => Just(Verb::Retry),
        2 => Just(Verb::Reset),
        1 => Just(Verb::Abandon),
        1 => any::<bool>().prop_map(Verb::Keep),
        1 => any::<bool>().prop_map(Verb::Hold),
    ];
    prop_oneof![
        2 => ticket().prop_map(Step::OpenIssue),
        4 => (pick(), any::<bool>()).prop_map(|(pick, open)| Step::SetOpen(pick, open)),
        1 => (pick(), any::<bool>()).prop_map(|(pick, labelled)| Step::SetLabelled(pick, labelled)),
        5 => rarely().prop_map(|slow| Step::Poll { slow }),
        12 => rarely().prop_map(|fails| Step::Turn { commits: !fails }),
        10 => (pick(), select(faults.to_vec())).prop_map(|(pick, fault)| Step::Prepare(pick, fault)),
        1 => pick().prop_map(Step::GiveUp),
        8 => pick().prop_map(Step::StartPane),
        4 => (pick(), any::<bool>()).prop_map(|(run, noted)| Step::Register { run, noted }),
        7 => Just(Step::Progress),
        3 => pick().prop_map(Step::Deliver),
        2 => pick().prop_map(Step::BackToWork),
        10 => (pick(), rarely(), any::<bool>()).prop_map(|(item, by_stranger, on_issue)| Step::Remark { item, by_stranger, on_issue }),
        1 => pick().prop_map(Step::Resolve),
        8 => (any::<bool>(), select(fates.to_vec())).prop_map(|(rest, fate)| Step::Send { rest, fate }),
        6 => (pick(), select(exits.to_vec())).prop_map(|(pick, exit)| Step::Exit(pick, exit)),
        2 => (pick(), any::<bool>()).prop_map(|(run, worker_survives)| Step::KillPane { run, worker_survives }),
        4 => pick().prop_map(Step::Retire),
        1 => pick().prop_map(Step::KillLauncher),
        2 => Just(Step::KillDaemon),
        1 => Just(Step::Reboot),
        2 => any::<bool>().prop_map(|starts| Step::UserSession { starts }),
        2 => select(vec![Sight::Registry, Sight::Registry, Sight::Registry, Sight::Names, Sight::Blind]).prop_map(Step::Sight),
        3 => select(vec![10, 100, 2000, -3600]).prop_map(Step::Seconds),
        3 => any::<bool>().prop_map(Step::Pause),
        2 => (0..REPOS, rarely()).prop_map(|(repo, on)| Step::HoldRepo(repo, on)),
        18 => (pick(), verbs).prop_map(|(pick, verb)| Step::Verb(pick, verb)),
        3 => rarely().prop_map(|dies| Step::EndReset { dies }),
    ]
    .boxed()
}

impl ReferenceStateMachine for Outside {
    type State = Self;
    type Transition = Step;

    fn init_state() -> BoxedStrategy<Self> {
        (1..=3_u32, 1..=2_u32, rarely(), proptest::collection::vec(ticket(), 1..4))
            .prop_map(|(cap, repo_cap, wait_for_merge, tickets)| Self {
                cap,
                repo_cap,
                wait_for_merge,
                tickets,
                paused: false,
                held_repos: [false; REPOS],
            })
            .boxed()
    }

    fn transitions(_: &Self) -> BoxedStrategy<Step> {
        thread_local!(static STEPS: BoxedStrategy<Step> = steps());
        STEPS.with(Clone::clone)
    }

    fn apply(mut outside: Self, step: &Step) -> Self {
        match *step {
            Step::OpenIssue(ticket) => outside.tickets.push(ticket),
            Step::SetOpen(pick, open) => pick.among(&mut outside.tickets).unwrap().open = open,
            Step::SetLabelled(pick, labelled) => pick.among(&mut outside.tickets).unwrap().labelled = labelled,
            Step::Pause(on) => outside.paused = on,
            Step::HoldRepo(repo, on) => outside.held_repos[repo] = on,
            _ => {}
        }
        outside
    }
}
