//! What a user does on GitHub. Repositories are named `owner/name`; issues, pull requests and boards by number.

use jiff::Timestamp;

use super::FakeGitHub;
use super::world::{Board, Card, Fate, Head, Issue, IssueKey, Job, Repo, World, repo_id};

fn owned(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.to_owned()).collect()
}

impl FakeGitHub {
    pub(super) fn world<T>(&self, change: impl FnOnce(&mut World) -> T) -> T {
        change(&mut self.shared.state().world)
    }

    pub(super) fn index(&self, repo: &str) -> usize {
        self.world(|world| world.find(repo)).unwrap_or_else(|| panic!("the repository {repo} was never added"))
    }

    pub(super) fn repo<T>(&self, repo: &str, change: impl FnOnce(&mut Repo) -> T) -> T {
        let index = self.index(repo);
        self.world(|world| change(&mut world.repos[index]))
    }

    pub(super) fn issue<T>(&self, repo: &str, number: u32, change: impl FnOnce(&mut Issue) -> T) -> T {
        self.repo(repo, |found| found.issues.get_mut(&number).map(change))
            .unwrap_or_else(|| panic!("{repo}#{number} was never opened"))
    }

    pub(super) fn add(&self, repo: &str, issue: Issue) -> u32 {
        let index = self.index(repo);
        self.world(|world| world.add_issue(index, issue))
    }

    /// Gives the repository's id. Its default branch is `main`.
    pub fn add_repo(&self, name: &str) -> i64 {
        self.world(|world| {
            let index = world.repos.len();
            world.repos.push(Repo { name: name.into(), default_branch: "main".into(), ..Repo::default() });
            world.names.insert(name.to_lowercase(), index);
            repo_id(index)
        })
    }

    /// A label also comes to exist when an issue is given it.
    pub fn add_label(&self, repo: &str, label: &str) {
        self.repo(repo, |repo| repo.labels.insert(label.to_lowercase()));
    }

    pub fn open_issue(&self, repo: &str, title: &str, body: &str, labels: &[&str]) -> u32 {
        self.open_issue_as(Self::LOGIN, repo, title, body, labels)
    }

    pub fn open_issue_as(&self, author: &str, repo: &str, title: &str, body: &str, labels: &[&str]) -> u32 {
        let (title, body, author) = (title.into(), body.into(), author.into());
        self.add(repo, Issue { title, body, author, labels: owned(labels), ..Issue::default() })
    }

    pub fn set_labels(&self, repo: &str, number: u32, labels: &[&str]) {
        labels.iter().for_each(|label| self.add_label(repo, label));
        self.issue(repo, number, |issue| issue.labels = owned(labels));
    }

    /// Closes an issue, or a pull request without merging it.
    pub fn close(&self, repo: &str, number: u32) {
        self.issue(repo, number, |issue| issue.fate = Fate::Closed);
    }

    pub fn block_on(&self, repo: &str, number: u32, blocker_repo: &str, blocker: u32) {
        let blocker = self.key(blocker_repo, blocker);
        self.issue(repo, number, |issue| issue.blockers.push(blocker));
    }

    pub fn open_pull(&self, repo: &str, branch: &str, sha: &str) -> u32 {
        self.add_pull(repo, Head { branch: branch.into(), sha: sha.into(), ..Head::default() })
    }

    pub(super) fn add_pull(&self, repo: &str, head: Head) -> u32 {
        let (title, author) = (head.branch.clone(), Self::LOGIN.into());
        self.add(
            repo,
            Issue { title, author, head: Some(Head { opened_at: Timestamp::now(), ..head }), ..Issue::default() },
        )
    }

    pub(super) fn head<T>(&self, repo: &str, pull: u32, change: impl FnOnce(&mut Head) -> T) -> T {
        self.issue(repo, pull, |issue| issue.head.as_mut().map(change))
            .unwrap_or_else(|| panic!("{repo}#{pull} is an issue"))
    }

    /// The new head has no checks yet.
    pub fn push_to_pull(&self, repo: &str, pull: u32, sha: &str) {
        self.head(repo, pull, |head| (head.sha, head.jobs) = (sha.into(), Vec::new()));
    }

    /// This and the next each replace the check's run on the head with a new one.
    pub fn pass_check(&self, repo: &str, pull: u32, name: &str) {
        self.run_check(repo, pull, name, Some("success"), "");
    }

    pub fn fail_check(&self, repo: &str, pull: u32, name: &str, log: &str) {
        self.run_check(repo, pull, name, Some("failure"), log);
    }

    pub(super) fn run_check(&self, repo: &str, pull: u32, name: &str, conclusion: Option<&'static str>, log: &str) {
        let job = Job { id: self.world(World::next_id), name: name.into(), conclusion, log: log.into() };
        self.head(repo, pull, |head| {
            head.jobs.retain(|earlier| earlier.name != name);
            head.jobs.push(job);
        });
    }

    /// Closes no issue: on GitHub that depends on keywords and settings.
    pub fn merge_pull(&self, repo: &str, number: u32) {
        self.issue(repo, number, |pull| pull.fate = Fate::Merged);
    }

    pub(super) fn key(&self, repo: &str, number: u32) -> IssueKey {
        let index = self.index(repo);
        self.issue(repo, number, |_| (index, number))
    }

    pub(super) fn board<T>(&self, board: u32, change: impl FnOnce(&mut Board) -> T) -> T {
        self.world(|world| world.boards.get_mut(board.checked_sub(1)? as usize).map(change))
            .unwrap_or_else(|| panic!("board {board} was never added"))
    }

    /// Gives the project's number. Without columns it has no Status field.
    pub fn add_board(&self, owner: &str, title: &str, columns: &[&str]) -> u32 {
        let board = Board { owner: owner.into(), title: title.into(), columns: owned(columns), ..Board::default() };
        self.world(|world| {
            world.boards.push(board);
            world.boards.len() as u32
        })
    }

    pub fn link_board(&self, board: u32, repo: &str) {
        let index = self.index(repo);
        self.board(board, |board| board.linked.insert(index));
    }

    /// Adds the card, or drags it there.
    pub fn place_top(&self, board: u32, repo: &str, number: u32, column: &str) {
        self.drag(board, self.key(repo, number), column, |cards, card| cards.insert(0, card));
    }

    pub fn place_bottom(&self, board: u32, repo: &str, number: u32, column: &str) {
        self.drag(board, self.key(repo, number), column, Vec::push);
    }

    /// One step, so that no read finds the card off the board.
    fn drag(&self, board: u32, issue: IssueKey, column: &str, put: fn(&mut Vec<Card>, Card)) {
        self.board(board, |board| {
            assert!(board.columns.iter().any(|own| own == column), "the board has no column {column:?}");
            let old = board.cards.iter().position(|card| card.issue == issue).map(|at| board.cards.remove(at));
            let filled = old.map(|card| card.filled).unwrap_or_default();
            put(&mut board.cards, Card { issue, column: column.into(), archived: false, filled });
        });
    }
}
