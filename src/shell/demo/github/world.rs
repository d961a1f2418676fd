//! What the fake GitHub holds: repositories, their issues and pull requests, and boards.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

/// A repository's position in the world, and the number of an issue in it.
pub type IssueKey = (usize, u32);

#[derive(Default)]
pub struct World {
    pub repos: Vec<Repo>,
    /// In lower case. A former name stays until another repository takes it.
    pub names: BTreeMap<String, usize>,
    pub boards: Vec<Board>,
    pub issues_opened: i64,
    /// As an older Enterprise Server.
    pub lacks_dependencies: bool,
    /// Comments, reviews and jobs so far, which gives each its id.
    pub made: u64,
}

#[derive(Default)]
pub struct Repo {
    pub name: String,
    pub default_branch: String,
    pub archived: bool,
    /// The name of the one that it is a fork of.
    pub parent: Option<String>,
    /// In lower case.
    pub labels: BTreeSet<String>,
    /// Pull requests too, since they share the numbers.
    pub issues: BTreeMap<u32, Issue>,
}

#[derive(Clone, Default)]
pub struct Issue {
    /// Counts up across repositories, and gives both the id and the age.
    pub serial: i64,
    /// The serial that it had before it was transferred, which still gives its age.
    pub first_serial: Option<i64>,
    pub not_planned: bool,
    pub title: String,
    pub body: String,
    pub author: String,
    pub labels: Vec<String>,
    pub fate: Fate,
    pub blockers: Vec<IssueKey>,
    pub comments: Vec<Said>,
    pub head: Option<Head>,
}

#[derive(Clone, Copy, Default, PartialEq)]
#[cfg_attr(not(feature = "sandbox"), allow(dead_code, reason = "only tests delete or transfer an issue"))]
pub enum Fate {
    #[default]
    Open,
    Closed,
    Merged,
    Deleted,
    Transferred(IssueKey),
}

/// What makes an issue a pull request.
#[derive(Clone, Default)]
pub struct Head {
    pub branch: String,
    pub sha: String,
    /// The id of the fork that the branch is in.
    pub fork: Option<i64>,
    pub opened_at: Timestamp,
    pub conflicting: bool,
    /// The latest run of each check on `sha`.
    pub jobs: Vec<Job>,
    pub jobs_on_base: Vec<Job>,
    /// Each with its state.
    pub reviews: Vec<(String, Said)>,
    pub threads: Vec<Thread>,
}

#[derive(Clone)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub conclusion: Option<&'static str>,
    pub log: String,
}

/// A comment, or the text of a review.
#[derive(Clone)]
pub struct Said {
    pub serial: u64,
    pub author: String,
    pub text: String,
    pub at: Timestamp,
}

#[derive(Clone)]
pub struct Thread {
    pub path: String,
    pub line: u32,
    pub said: Said,
    pub resolved: bool,
}

impl Job {
    pub const WORKFLOW: &str = "CI";

    pub fn url(&self) -> String {
        format!("https://github.com/actions/job/{}", self.id)
    }
}

impl Said {
    pub fn id(&self) -> String {
        format!("C_{}", self.serial)
    }

    pub fn url(&self) -> String {
        format!("https://github.com/comments/{}", self.serial)
    }
}

#[derive(Default)]
pub struct Board {
    pub owner: String,
    pub title: String,
    pub closed: bool,
    /// Empty for a board without a Status field.
    pub columns: Vec<String>,
    pub linked: BTreeSet<usize>,
    /// Top first, across all columns.
    pub cards: Vec<Card>,
    /// A view's name, and the field that sorts it.
    pub sorted_views: Vec<(String, String)>,
}

pub struct Card {
    pub issue: IssueKey,
    pub column: String,
    pub archived: bool,
    /// The fields that have a value.
    pub filled: BTreeSet<String>,
}

pub fn repo_id(repo: usize) -> i64 {
    1000 + repo as i64
}

impl Repo {
    pub fn owner(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

impl World {
    pub fn find(&self, name: &str) -> Option<usize> {
        self.names.get(&name.to_lowercase()).copied()
    }

    pub fn issue(&self, (repo, number): IssueKey) -> &Issue {
        &self.repos[repo].issues[&number]
    }

    pub fn heads(&self) -> impl Iterator<Item = &Head> {
        self.repos.iter().flat_map(|repo| repo.issues.values()).filter_map(|issue| issue.head.as_ref())
    }

    pub fn job(&self, id: &str) -> Option<&Job> {
        self.heads().flat_map(|head| &head.jobs).find(|job| id.parse() == Ok(job.id))
    }

    pub fn next_id(&mut self) -> u64 {
        self.made += 1;
        self.made
    }

    pub fn say(&mut self, author: &str, text: &str) -> Said {
        Said { serial: self.next_id(), author: author.into(), text: text.into(), at: Timestamp::now() }
    }

    pub fn add_issue(&mut self, repo: usize, issue: Issue) -> u32 {
        self.issues_opened += 1;
        let repo = &mut self.repos[repo];
        let number = repo.issues.len() as u32 + 1;
        repo.labels.extend(issue.labels.iter().map(|label| label.to_lowercase()));
        repo.issues.insert(number, Issue { serial: self.issues_opened, ..issue });
        number
    }
}
