//! What the fake GitHub holds: repositories, their issues and pull requests, and boards.

use std::collections::{BTreeMap, BTreeSet};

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
}

#[derive(Default)]
pub struct Repo {
    pub name: String,
    pub default_branch: String,
    pub archived: bool,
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
    pub comments: Vec<String>,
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
#[derive(Clone)]
pub struct Head {
    pub branch: String,
    pub sha: String,
    pub in_fork: bool,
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

    pub fn add_issue(&mut self, repo: usize, issue: Issue) -> u32 {
        self.issues_opened += 1;
        let repo = &mut self.repos[repo];
        let number = repo.issues.len() as u32 + 1;
        repo.labels.extend(issue.labels.iter().map(|label| label.to_lowercase()));
        repo.issues.insert(number, Issue { serial: self.issues_opened, ..issue });
        number
    }
}
