//! A seeded night: thirty issues in six repositories become thirty ready pull requests, and nobody types a verb.
//!
//! A session here acts only on what reached it, as its prompt or in its inbox. Feedback that is lost is never mended.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::time::Duration;

use proptest::prelude::{Strategy, any};
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use proptest::{collection, sample};
use robot_army::sandbox::{FakeGitHub, Order, Ran, Worker};
use serde_json::{Value, json};

use crate::support::{World, list};

const REPOS: [&str; 6] = ["octo/api", "octo/app", "octo/cli", "octo/docs", "octo/shop", "octo/site"];
const ISSUES: usize = 30;
const CAP: usize = 4;
const REPO_CAP: usize = 2;
/// A minute of the night takes a second.
const SPEED: u64 = 60;
const IDLE_TIME: Duration = Duration::from_secs(120 / SPEED);

const NUDGE: &str = "Carry on from where you stopped";
const CONFLICT: &str = "conflicts with its base branch";
/// It is in a stranger's comment, a session's own reply and an approval.
const NOT_FEEDBACK: &str = "no session should read this";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    RedCheck,
    Conflict,
    Review,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Session {
    Live,
    Released,
}

/// How a turn ends with nothing delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stop {
    Silently,
    OfAnApiError,
}

/// What befalls one issue.
#[derive(Clone, Debug)]
struct Fate {
    stops: Vec<Stop>,
    /// Each comes once the one before is mended, and its session is in that state.
    troubles: Vec<(Trouble, Session)>,
    stranger_comments: bool,
}

fn fates() -> Vec<Fate> {
    let stop = sample::select(vec![Stop::Silently, Stop::OfAnApiError]);
    let stops = (proptest::bool::weighted(0.25), collection::vec(stop, 1..=2));
    let trouble = sample::select(vec![Trouble::RedCheck, Trouble::Conflict, Trouble::Review]);
    let troubles = collection::vec((trouble, sample::select(vec![Session::Live, Session::Released])), 0..=2);
    let fate = (stops, troubles, any::<bool>()).prop_map(|((stops_short, stops), troubles, stranger_comments)| Fate {
        stops: if stops_short { stops } else { Vec::new() },
        troubles,
        stranger_comments,
    });
    collection::vec(fate, ISSUES).new_tree(&mut TestRunner::deterministic()).unwrap().current()
}

/// One issue, with the parts of its agent, its checks and its reviewer.
struct Work<'a> {
    world: &'a World,
    repo: &'static str,
    issue: u32,
    fate: Fate,
    pull: Option<u32>,
    stopped: usize,
    /// The trouble that stands, and the words by which a message tells of it.
    standing: Option<(Trouble, Vec<String>)>,
    /// Each with the state of the session that it really found.
    mended: Vec<(Trouble, Session)>,
    /// The words of every piece of feedback so far.
    pieces: Vec<String>,
    threads: usize,
    /// How many of its inputs each worker has acted on, by its place among the issue's workers.
    read: BTreeMap<usize, usize>,
}

/// All that has reached a worker.
fn inputs(worker: &Worker) -> Vec<String> {
    [vec![worker.prompt.clone()], worker.heard()].concat()
}

impl<'a> Work<'a> {
    fn open(world: &'a World, repo: &'static str, fate: Fate) -> Self {
        let (issue, read) = (world.open_issue(repo, "A task for the night"), BTreeMap::new());
        let (mended, pieces) = (Vec::new(), Vec::new());
        Self { world, repo, issue, fate, pull: None, stopped: 0, standing: None, mended, pieces, threads: 0, read }
    }

    fn is_over(&self) -> bool {
        self.pull.is_some() && self.mended.len() == self.fate.troubles.len()
    }

    fn go_on(&mut self, all: &[Worker]) {
        let worktree = self.world.worktree_of(self.repo, self.issue);
        let workers: Vec<&Worker> = all.iter().filter(|worker| worker.cwd == worktree).collect();
        for (place, worker) in workers.iter().enumerate() {
            for (index, text) in inputs(worker).iter().enumerate().skip(self.read.get(&place).map_or(0, |read| *read)) {
                self.read.insert(place, index + 1);
                self.take_turn(worker, text, if index == 0 { Session::Released } else { Session::Live });
            }
        }
        let alive = workers.iter().filter(|worker| worker.is_alive()).count();
        assert!(alive <= 1, "{}#{} has {alive} sessions at once", self.repo, self.issue);
        if alive == 0 {
            self.raise_trouble(Session::Released);
        }
    }

    fn take_turn(&mut self, worker: &Worker, text: &str, found: Session) {
        let mut error = None;
        if self.pull.is_none() && (text.contains("Resolve the GitHub issue") || text.contains(NUDGE)) {
            match self.fate.stops.get(self.stopped) {
                Some(stop) => {
                    error = (*stop == Stop::OfAnApiError).then(|| "server_error".to_owned());
                    self.stopped += 1;
                }
                None => self.deliver(worker),
            }
        } else if let Some((trouble, _)) = self.standing.take_if(|(_, words)| words.iter().all(|it| text.contains(it)))
        {
            self.mended.push((trouble, found));
            self.mend(worker, trouble);
        }
        self.raise_trouble(Session::Live);
        // Once it has mended all that it will hear of, nothing happens until its release, so that wait is skipped.
        let skipped = if self.standing.is_none() && !self.mended.is_empty() { IDLE_TIME } else { Duration::ZERO };
        worker.order(&Order::EndTurn { error, at: jiff::Timestamp::now() - skipped }).unwrap();
    }

    fn push(&self, worker: &Worker) {
        worker.commit("work.md", &format!("Version {}\n", self.mended.len())).unwrap();
        worker.push().unwrap();
    }

    fn deliver(&mut self, worker: &Worker) {
        self.push(worker);
        let pull = *self.pull.insert(self.world.open_pull(self.repo, self.issue).unwrap());
        self.world.github.pass_check(self.repo, pull, "test");
        if self.fate.stranger_comments {
            self.world.github.comment_as("stranger", self.repo, pull, NOT_FEEDBACK);
        }
    }

    fn raise_trouble(&mut self, session: Session) {
        let next = self.fate.troubles.get(self.mended.len()).filter(|(_, when)| *when == session);
        let (Some(&(trouble, _)), Some(pull), None) = (next, self.pull, &self.standing) else { return };
        let (github, repo) = (&self.world.github, self.repo);
        let piece = |what| format!("{what} {} of {repo}#{}.", self.mended.len(), self.issue);
        let words = match trouble {
            Trouble::RedCheck => {
                github.fail_check(repo, pull, "test", &piece("Log"));
                vec![piece("Log")]
            }
            Trouble::Conflict => {
                github.set_conflicting(repo, pull, true);
                vec![CONFLICT.to_owned()]
            }
            Trouble::Review => {
                let (review, remark) = (piece("Review"), piece("Remark"));
                github.review(repo, pull, FakeGitHub::LOGIN, "CHANGES_REQUESTED", &review, &[("work.md", 1, &remark)]);
                vec![review, remark]
            }
        };
        self.pieces.extend(words.clone());
        self.standing = Some((trouble, words));
    }

    fn mend(&mut self, worker: &Worker, trouble: Trouble) {
        let (github, repo, pull) = (&self.world.github, self.repo, self.pull.unwrap());
        self.push(worker);
        // Before the head moves, since a new head that conflicts would be news.
        github.set_conflicting(repo, pull, false);
        github.push_to_pull(repo, pull, &self.world.git(&worker.cwd, &["rev-parse", "HEAD"]).unwrap());
        github.pass_check(repo, pull, "test");
        if trouble == Trouble::Review {
            github.comment_as(FakeGitHub::LOGIN, repo, pull, &format!("{NOT_FEEDBACK}\n<!-- robot-army -->"));
            github.resolve_thread(repo, pull, self.threads);
            github.review(repo, pull, FakeGitHub::LOGIN, "APPROVED", NOT_FEEDBACK, &[]);
            self.threads += 1;
        }
    }

    fn assert_accounted_for(&self, item: &Value) {
        let workers = self.world.workers_of(self.repo, self.issue);
        let heard = workers.iter().flat_map(inputs).collect::<Vec<_>>().join("\n");
        let about = format!("{}#{}, {:?}\n{item}\n{heard}", self.repo, self.issue, self.fate);

        let conversation = workers[0].option("--session-id").expect(&about);
        assert!(workers[1..].iter().all(|worker| worker.option("--resume") == Some(conversation)), "{about}");
        let relaunches = self.mended.iter().filter(|(_, found)| *found == Session::Released).count();
        assert_eq!(workers.len(), 1 + relaunches, "{about}");
        assert_eq!(self.world.github.comments(self.repo, self.issue).len(), 1, "{about}");

        // Only conflicts share their words.
        for piece in &self.pieces {
            let raised = self.pieces.iter().filter(|other| *other == piece).count();
            assert_eq!(heard.matches(piece).count(), raised, "{piece}: {about}");
        }
        assert_eq!(heard.matches("There is feedback").count(), self.mended.len(), "{about}");
        assert!((self.fate.stops.len()..=2).contains(&heard.matches(NUDGE).count()), "{about}");
        assert!(!heard.contains(NOT_FEEDBACK), "{about}");
        let counts = ["rounds", "waiting", "untrusted"].map(|key| &item["feedback"][key]);
        assert_eq!(json!(counts), json!([self.mended.len(), 0, u8::from(self.fate.stranger_comments)]), "{about}");
    }
}

/// With the feedback and idle settings that `init` writes.
fn evening() -> World {
    let world = World::with(&REPOS[1..]);
    let clone = world.add_repo(REPOS[0]).unwrap();
    fs::remove_file(world.config_file()).unwrap();
    let mut init = world.command(&["init", "--yes", "--api-base", &world.github.url()]);
    init.arg("--worker").arg(&world.worker_program).current_dir(clone).env("GH_TOKEN", FakeGitHub::TOKEN);
    Ran::of(&mut init).unwrap().success().unwrap();
    let written: Value = toml::from_str(&fs::read_to_string(world.config_file()).unwrap()).unwrap();
    world.set("feedback", &written["feedback"]).unwrap();
    for (key, seconds) in written["dispatch"].as_object().unwrap() {
        world.set(&format!("dispatch.{key}"), seconds.as_u64().unwrap() / SPEED).unwrap();
    }
    world.set("daemon.poll_seconds", 60 / SPEED).unwrap();
    world.set("daemon.max_concurrent_sessions", CAP).unwrap();
    world.set("dispatch.default_repo_max_sessions", REPO_CAP).unwrap();
    world
}

#[test]
fn thirty_issues_at_night_are_thirty_ready_pull_requests_in_the_morning() {
    let world = evening();
    let open = |(fate, repo)| Work::open(&world, repo, fate);
    let mut night: Vec<Work> = fates().into_iter().zip(REPOS.into_iter().cycle()).map(open).collect();
    let _daemon = world.start_daemon().unwrap();
    let mut most_at_once = 0;
    let mut go_on = || {
        // Each had started before the first is looked at, so those found alive were alive together.
        let workers = world.workers();
        let repos: Vec<_> =
            workers.iter().filter(|worker| worker.is_alive()).map(|worker| worker.cwd.parent()).collect();
        assert!(repos.len() <= CAP, "the cap was passed: {repos:?}");
        let is_within_cap = |repo| repos.iter().filter(|other| *other == repo).count() <= REPO_CAP;
        assert!(repos.iter().all(is_within_cap), "a repository's cap was passed: {repos:?}");
        most_at_once = most_at_once.max(repos.len());
        night.iter_mut().for_each(|work| work.go_on(&workers));
        night.iter().filter(|work| work.is_over()).count()
    };
    for over in 1..=ISSUES {
        world.until("one more issue to be through its troubles", || go_on() >= over);
    }
    let is_ready = |item: &&Value| item["state"] == "awaiting_review" && item["pull_request"]["standing"] == "ready";
    let mut items = Value::Null;
    world.until("thirty ready pull requests", || {
        go_on();
        items = world.get("items --all")["items"].take();
        list(&items).iter().filter(is_ready).count() == ISSUES
    });

    assert_eq!((list(&items).len(), most_at_once), (ISSUES, CAP));
    assert_eq!(world.anomalies(), [""; 0]);
    for work in &night {
        let item = list(&items).iter().find(|item| item["repo"] == work.repo && item["issue"] == work.issue);
        work.assert_accounted_for(item.unwrap());
    }
    let met: BTreeSet<_> = night.iter().flat_map(|work| &work.mended).collect();
    assert_eq!(met.len(), 6, "each kind of trouble must find a live session and a released one: {met:?}");
    let stops: BTreeSet<_> = night.iter().flat_map(|work| &work.fate.stops[..work.stopped]).collect();
    assert_eq!(stops.len(), 2, "sessions must stop short in both ways: {stops:?}");
    assert!(night.iter().any(|work| work.fate.stranger_comments && !work.mended.is_empty()));
    println!(
        "{} sessions, {} rounds",
        world.workers().len(),
        night.iter().map(|work| work.mended.len()).sum::<usize>()
    );
}
