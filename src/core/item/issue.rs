//! What the forge says about issues and pull requests, and who may start work with one.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::core::ids::IssueRef;
use crate::core::policy::Policy;
use crate::core::text::{counted, same_name};

/// An issue as last read. The body is not here: it is read at each launch and never stored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Issue {
    /// The forge's own id, which tells this issue from another that comes to have its name and number.
    pub id: i64,
    pub number: u32,
    pub title: String,
    pub author: Option<String>,
    pub labels: Vec<String>,
    pub created_at: Timestamp,
    pub open: bool,
    /// Closed as not planned, or as a duplicate.
    pub unwanted: bool,
    /// How many open issues block it, where the forge says.
    pub open_dependencies: Option<u32>,
    /// How many it has.
    pub comments: u32,
}

/// The open issues that block an issue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BlockedBy {
    /// Empty when the forge has counted some that have not been read yet, or hides them from the token.
    pub issues: Vec<IssueRef>,
}

/// What came of asking for the issues that block an issue.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dependencies {
    Open(Vec<IssueRef>),
    /// The token may not see them, so they may be open.
    Hidden,
    /// The read failed.
    Unread,
}

impl BlockedBy {
    /// What is believed after a poll. `counted` is the listing's number of blocking issues; `read` is there if they were
    /// asked for by name.
    pub fn after(earlier: Option<&Self>, counted: Option<u32>, read: Option<&Dependencies>) -> Option<Self> {
        match (read, counted) {
            (Some(Dependencies::Open(issues)), _) => (!issues.is_empty()).then(|| Self { issues: issues.clone() }),
            (Some(Dependencies::Hidden), _) => Some(Self { issues: Vec::new() }),
            (_, Some(0)) => None,
            (_, Some(_)) => Some(earlier.cloned().unwrap_or(Self { issues: Vec::new() })),
            (_, None) => earlier.cloned(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    pub number: u32,
    pub state: PullState,
    pub head_sha: String,
    pub url: String,
    /// None if the forge does not say.
    pub size: Option<PullSize>,
}

/// In lines, and in files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullSize {
    pub additions: u32,
    pub deletions: u32,
    pub files: u32,
}

impl std::fmt::Display for PullSize {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "+{} -{} in {}", self.additions, self.deletions, counted(self.files as usize, "file"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PullState {
    Open,
    Merged,
    /// Closed without being merged.
    Closed,
}

impl PullState {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// Why an issue may not be worked on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Ineligible {
    #[error("the issue is closed; reopen it first")]
    Closed,
    #[error(
        "the issue was opened by {}, and only issues opened by {ours} are worked on; open one of your own in its place",
        theirs.as_deref().unwrap_or("a deleted account")
    )]
    OtherAuthor { theirs: Option<String>, ours: String },
    #[error("the issue does not carry the label {0:?}; add it first")]
    Unlabelled(String),
}

pub fn has_label(labels: &[String], label: &str) -> bool {
    labels.iter().any(|own| same_name(own, label))
}

pub fn check_label(labels: &[String], policy: &Policy) -> Result<(), Ineligible> {
    if has_label(labels, &policy.label) { Ok(()) } else { Err(Ineligible::Unlabelled(policy.label.to_string())) }
}

/// The security boundary. Every path into the queue and every launch passes it, and no setting turns it off.
pub fn check_author(author: Option<&str>, policy: &Policy) -> Result<(), Ineligible> {
    if author.is_some_and(|author| author.eq_ignore_ascii_case(&policy.author)) {
        return Ok(());
    }
    Err(Ineligible::OtherAuthor { theirs: author.map(str::to_owned), ours: policy.author.clone() })
}

impl Issue {
    /// Whether work already begun may go on: the label no longer matters.
    pub fn may_continue(&self, policy: &Policy) -> Result<(), Ineligible> {
        if !self.open {
            return Err(Ineligible::Closed);
        }
        check_author(self.author.as_deref(), policy)
    }

    pub fn may_start(&self, policy: &Policy) -> Result<(), Ineligible> {
        self.may_continue(policy)?;
        check_label(&self.labels, policy)
    }
}
