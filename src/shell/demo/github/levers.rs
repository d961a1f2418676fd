//! What only tests and benchmarks do to the fake GitHub: make requests fail, watch them, and arrange rare states.

use std::io;
use std::net::TcpStream;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::server::{self, Response};
use super::world::{Card, Fate, Head, Issue, Job, Thread};
use super::{FakeGitHub, Shared};

/// A request as it arrived.
#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query.
    pub target: String,
    pub body: String,
    pub headers: http::HeaderMap,
}

/// What the requests so far have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// A 304 is free.
    pub rest: u32,
    pub graphql_points: u32,
    pub max_concurrent: usize,
}

/// What happens to requests whose `METHOD target body` contains some text.
#[derive(Clone)]
pub struct Fault {
    matching: String,
    times: Option<u32>,
    hang: Duration,
    outcome: Outcome,
}

#[derive(Clone)]
enum Outcome {
    Usual,
    Answer(Response),
    Disconnect,
}

impl Fault {
    /// Applies until the faults are cleared, and does nothing until it is told what to do.
    pub fn on(matching: &str) -> Self {
        Self { matching: matching.into(), times: None, hang: Duration::ZERO, outcome: Outcome::Usual }
    }

    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Waits this long first, or until the faults are cleared.
    pub fn hang(self, hang: Duration) -> Self {
        Self { hang, ..self }
    }

    pub fn answer(self, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let bare = Response { status, headers: Vec::new(), body: body.into() };
        let response = headers.iter().fold(bare, |response, (name, value)| response.with(name, value));
        Self { outcome: Outcome::Answer(response), ..self }
    }

    pub fn status(self, status: u16) -> Self {
        self.answer(status, &[], "")
    }

    /// Closes the connection without an answer.
    pub fn disconnect(self) -> Self {
        Self { outcome: Outcome::Disconnect, ..self }
    }
}

#[derive(Default)]
pub(super) struct Traffic {
    record: Mutex<Record>,
    faults_cleared: Condvar,
}

#[derive(Default)]
struct Record {
    latency: Duration,
    faults: Vec<Fault>,
    /// How often the faults have been cleared, which ends the hangs begun before.
    clearings: u64,
    log: Vec<Request>,
    connections: u32,
    open: usize,
    max_concurrent: usize,
}

impl Record {
    fn arrive(&mut self, request: Request) -> Option<Fault> {
        let text = format!("{} {} {}", request.method, request.target, request.body);
        self.log.push(request);
        self.open += 1;
        self.max_concurrent = self.max_concurrent.max(self.open);
        let fault = self.faults.iter_mut().find(|fault| fault.times != Some(0) && text.contains(&fault.matching))?;
        fault.times = fault.times.map(|times| times - 1);
        Some(fault.clone())
    }
}

impl Shared {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.traffic.record.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn converse(&self, stream: &TcpStream) -> io::Result<()> {
        self.record().connections += 1;
        server::converse(stream, |request| {
            let (method, target) = (request.method().to_string(), request.uri().to_string());
            let (body, headers) = (String::from_utf8_lossy(request.body()).into(), request.headers().clone());
            let mut record = self.record();
            let fault = record.arrive(Request { method, target, body, headers }).unwrap_or_else(|| Fault::on(""));
            let (latency, clearings) = (record.latency, record.clearings);
            drop(self.traffic.faults_cleared.wait_timeout_while(record, fault.hang, |now| now.clearings == clearings));
            std::thread::sleep(latency);
            self.record().open -= 1;
            match fault.outcome {
                Outcome::Usual => Some(self.state().answer(request)),
                Outcome::Answer(response) => Some(response),
                Outcome::Disconnect => None,
            }
        })
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        self.clear_faults();
    }
}

impl FakeGitHub {
    /// Revokes every other token.
    pub fn set_token(&self, token: &str) {
        self.shared.state().token = token.into();
    }

    /// None is a fine-grained token, which can read neither check runs nor the boards here, since they are a user's.
    pub fn set_scopes(&self, scopes: Option<&[&str]>) {
        self.shared.state().scopes = scopes.map(|scopes| scopes.join(", "));
    }

    pub fn set_latency(&self, latency: Duration) {
        self.shared.record().latency = latency;
    }

    /// The oldest fault that matches a request applies.
    pub fn fail(&self, fault: Fault) {
        self.shared.record().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        let mut record = self.shared.record();
        record.faults.clear();
        record.clearings += 1;
        self.shared.traffic.faults_cleared.notify_all();
    }

    /// In order of arrival, including those not yet answered.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.record().log.clone()
    }

    /// How many have ever been opened.
    pub fn connections(&self) -> u32 {
        self.shared.record().connections
    }

    pub fn usage(&self) -> Usage {
        let (max_concurrent, state) = (self.shared.record().max_concurrent, self.shared.state());
        Usage { rest: state.rest, graphql_points: state.graphql_points, max_concurrent }
    }

    /// The old name redirects until another repository takes it.
    pub fn rename_repo(&self, repo: &str, name: &str) {
        let index = self.index(repo);
        self.world(|world| {
            world.repos[index].name = name.into();
            world.names.insert(name.to_lowercase(), index);
        });
    }

    pub fn set_default_branch(&self, repo: &str, branch: &str) {
        self.repo(repo, |repo| repo.default_branch = branch.into());
    }

    /// Gives the fork's id.
    pub fn add_fork(&self, parent: &str, fork: &str) -> i64 {
        let id = self.add_repo(fork);
        self.repo(fork, |fork| fork.parent = Some(parent.into()));
        id
    }

    pub fn archive_repo(&self, repo: &str) {
        self.repo(repo, |repo| repo.archived = true);
    }

    pub fn edit_issue(&self, repo: &str, number: u32, title: &str, body: &str) {
        self.issue(repo, number, |issue| (issue.title, issue.body) = (title.into(), body.into()));
    }

    pub fn reopen(&self, repo: &str, number: u32) {
        self.issue(repo, number, |issue| issue.fate = Fate::Open);
    }

    pub fn close_as_not_planned(&self, repo: &str, number: u32) {
        self.issue(repo, number, |issue| (issue.fate, issue.not_planned) = (Fate::Closed, true));
    }

    /// Makes two issues as old as each other, as a script that opens many does.
    pub fn backdate(&self, repo: &str, number: u32, like_repo: &str, like: u32) {
        let serial = self.issue(like_repo, like, |issue| issue.serial);
        self.issue(repo, number, |issue| issue.first_serial = Some(serial));
    }

    /// An older Enterprise Server has none.
    pub fn set_has_dependencies(&self, has: bool) {
        self.world(|world| world.lacks_dependencies = !has);
    }

    pub fn delete_issue(&self, repo: &str, number: u32) {
        self.issue(repo, number, |issue| issue.fate = Fate::Deleted);
    }

    /// Gives the issue's number in its new repository.
    pub fn transfer_issue(&self, repo: &str, number: u32, to: &str) -> u32 {
        let moved = self.add(
            to,
            self.issue(repo, number, |issue| Issue {
                first_serial: issue.first_serial.or(Some(issue.serial)),
                ..issue.clone()
            }),
        );
        let fate = Fate::Transferred((self.index(to), moved));
        self.issue(repo, number, |issue| issue.fate = fate);
        moved
    }

    pub fn comments(&self, repo: &str, number: u32) -> Vec<String> {
        self.issue(repo, number, |issue| issue.comments.iter().map(|said| said.text.clone()).collect())
    }

    /// On an issue or a pull request. A bot is `name[bot]`.
    pub fn comment_as(&self, author: &str, repo: &str, number: u32, text: &str) {
        let said = self.world(|world| world.say(author, text));
        self.issue(repo, number, |issue| issue.comments.push(said));
    }

    /// Replaces the check's run on the head with one that has not finished.
    pub fn start_check(&self, repo: &str, pull: u32, name: &str) {
        self.run_check(repo, pull, name, None, "");
    }

    /// `state` is `COMMENTED`, `CHANGES_REQUESTED` or `APPROVED`. Each of `lines` opens a thread: path, line and text.
    pub fn review(&self, repo: &str, pull: u32, author: &str, state: &str, text: &str, lines: &[(&str, u32, &str)]) {
        let say = |text| self.world(|world| world.say(author, text));
        let review = (state.to_owned(), say(text));
        let threads = lines.iter().map(|&(path, line, text)| Thread {
            path: path.into(),
            line,
            said: say(text),
            resolved: false,
        });
        let threads: Vec<_> = threads.collect();
        self.head(repo, pull, |head| {
            head.reviews.push(review);
            head.threads.extend(threads);
        });
    }

    /// The threads of a pull request count from 0.
    pub fn resolve_thread(&self, repo: &str, pull: u32, thread: usize) {
        self.head(repo, pull, |head| head.threads[thread].resolved = true);
    }

    pub fn set_conflicting(&self, repo: &str, pull: u32, conflicting: bool) {
        self.head(repo, pull, |head| head.conflicting = conflicting);
    }

    pub fn fail_check_on_base(&self, repo: &str, pull: u32, name: &str) {
        let job = Job { id: 0, name: name.into(), conclusion: Some("failure"), log: String::new() };
        self.head(repo, pull, |head| head.jobs_on_base.push(job));
    }

    /// From a stranger's fork.
    pub fn open_fork_pull(&self, repo: &str, branch: &str, sha: &str) -> u32 {
        self.open_pull_from(repo, -1, branch, sha)
    }

    pub fn open_pull_from(&self, repo: &str, fork: i64, branch: &str, sha: &str) -> u32 {
        self.add_pull(repo, Head { branch: branch.into(), sha: sha.into(), fork: Some(fork), ..Head::default() })
    }

    fn card(&self, board: u32, repo: &str, number: u32, change: impl FnOnce(&mut Card)) {
        let issue = self.key(repo, number);
        self.board(board, |board| board.cards.iter_mut().find(|card| card.issue == issue).map(change))
            .unwrap_or_else(|| panic!("{repo}#{number} is not on board {board}"));
    }

    pub fn unlink_board(&self, board: u32, repo: &str) {
        let index = self.index(repo);
        self.board(board, |board| board.linked.remove(&index));
    }

    pub fn close_board(&self, board: u32) {
        self.board(board, |board| board.closed = true);
    }

    pub fn remove_card(&self, board: u32, repo: &str, number: u32) {
        let issue = self.key(repo, number);
        self.board(board, |board| board.cards.retain(|card| card.issue != issue));
    }

    pub fn archive_card(&self, board: u32, repo: &str, number: u32) {
        self.card(board, repo, number, |card| card.archived = true);
    }

    /// Fills the bottom of a board with archived cards for one issue, as years of use would with many.
    pub fn add_archived_cards(&self, board: u32, repo: &str, number: u32, count: usize) {
        let issue = self.key(repo, number);
        let card = |_| Card { issue, column: String::new(), archived: true, filled: Default::default() };
        self.board(board, |board| board.cards.extend((0..count).map(card)));
    }

    /// Gives a card some value in a field.
    pub fn fill_field(&self, board: u32, repo: &str, number: u32, field: &str) {
        self.card(board, repo, number, |card| card.filled.extend([field.to_owned()]));
    }

    pub fn add_sorted_view(&self, board: u32, view: &str, field: &str) {
        self.board(board, |board| board.sorted_views.push((view.into(), field.into())));
    }
}
