//! What people have written on an issue and a pull request, and what its reviewers have decided.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::Gitea;
use crate::core::feedback::remark::{Remark, Subject, UNKNOWN_EDITOR};
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::issues::Author;
use crate::shell::adapters::forge::{ApiError, Cache};

#[derive(Deserialize)]
struct Comment {
    id: i64,
    #[serde(flatten)]
    author: Author,
    body: String,
    html_url: String,
    created_at: Timestamp,
    updated_at: Timestamp,
}

#[derive(Deserialize)]
struct CodeComment {
    #[serde(flatten)]
    comment: Comment,
    path: String,
    /// A line of the new file, or else 0.
    position: u32,
    /// A line of the old file, or else 0.
    original_position: u32,
    resolver: Option<IgnoredAny>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Review {
    id: i64,
    #[serde(flatten)]
    author: Author,
    state: Verdict,
    dismissed: bool,
    body: String,
    html_url: String,
    submitted_at: Timestamp,
    comments_count: u32,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Verdict {
    Approved,
    RequestChanges,
    Comment,
    /// One that has not been submitted, or a request for one.
    #[serde(other)]
    None,
}

/// An entry of a pull request's timeline.
#[derive(Deserialize)]
struct Event {
    r#type: String,
    review_id: i64,
}

impl Comment {
    fn into_remark(self, on: Subject) -> Remark {
        Remark {
            id: format!("comment {}", self.id),
            author: self.author.name(),
            // Whoever may write to the repository may edit it, and the API does not say who did.
            editor: (self.updated_at > self.created_at).then(|| UNKNOWN_EDITOR.to_owned()),
            made_at: self.created_at,
            on,
            text: self.body,
            url: self.html_url,
        }
    }
}

impl CodeComment {
    /// The comments on one line are one conversation, whichever reviews they came with.
    fn thread(&self) -> (String, u32, u32) {
        (self.path.clone(), self.position, self.original_position)
    }

    fn into_remark(self) -> Remark {
        let line = [self.position, self.original_position].into_iter().find(|&line| line > 0);
        self.comment.into_remark(Subject::Code { path: self.path, line })
    }
}

impl Review {
    fn is_a_verdict(&self) -> bool {
        matches!(self.state, Verdict::Approved | Verdict::RequestChanges)
    }

    /// Whether this is a later verdict of the same reviewer.
    fn supersedes(&self, other: &Self) -> bool {
        self.is_a_verdict() && self.id > other.id && self.author.name() == other.author.name()
    }

    /// The API gives the text as it was submitted, whatever edit follows.
    fn to_remark(&self) -> Remark {
        Remark {
            id: format!("review {}", self.id),
            author: self.author.name(),
            editor: None,
            made_at: self.submitted_at,
            on: Subject::Review,
            text: self.body.clone(),
            url: self.html_url.clone(),
        }
    }
}

/// Whether some reviewer's last verdict asks for changes.
pub(super) fn requests_changes(reviews: &[Review]) -> bool {
    let verdicts = reviews.iter().filter(|review| review.is_a_verdict());
    let last: BTreeMap<_, _> = verdicts.map(|review| (review.author.name(), review)).collect();
    last.values().any(|review| review.state == Verdict::RequestChanges && !review.dismissed)
}

fn with_text(remarks: impl Iterator<Item = Remark>) -> Vec<Remark> {
    remarks.filter(|remark| !remark.text.trim().is_empty()).map(Remark::shortened).collect()
}

impl Gitea {
    /// Those on an issue, or in a pull request's conversation. They come oldest first, and all in one page.
    pub(super) fn comments(&self, repo: &RepoName, number: u32, on: &Subject) -> Result<Vec<Remark>, ApiError> {
        let comments: Vec<Comment> = self.get(&self.repo_url(repo, &["issues", &number.to_string(), "comments"])?)?;
        Ok(with_text(comments.into_iter().map(|comment| comment.into_remark(on.clone()))))
    }

    /// Those that have been submitted, oldest first.
    pub(super) fn reviews(&self, repo: &RepoName, pull: u32) -> Result<Vec<Review>, ApiError> {
        let url = self.repo_url(repo, &["pulls", &pull.to_string(), "reviews"])?;
        let (mut reviews, _) = self.list::<Review>(&url, &mut Cache::default())?;
        reviews.retain(|review| review.state != Verdict::None);
        reviews.sort_by_key(|review| review.id);
        Ok(reviews)
    }

    /// The ids of the reviews that somebody has dismissed. Gitea also marks a review so when its reviewer gives another
    /// verdict, and only the timeline tells the two apart.
    fn dismissed(&self, repo: &RepoName, pull: u32, reviews: &[Review]) -> Result<BTreeSet<i64>, ApiError> {
        let is_superseded = |review: &Review| reviews.iter().any(|later| later.supersedes(review));
        let marked = reviews.iter().filter(|review| review.dismissed);
        let mut events: Vec<Event> = Vec::new();
        if marked.clone().any(is_superseded) {
            // It is read whole, since a page of it counts only its own entries and may be empty before the end.
            events = self.get(&self.repo_url(repo, &["issues", &pull.to_string(), "timeline"])?)?;
        }
        let is_named = |review: &Review| {
            events.iter().any(|event| event.r#type == "dismiss_review" && event.review_id == review.id)
        };
        // A dismissal can take the reviewer's earlier reviews with it, and then names only the last.
        let goes_with_a_later =
            |review: &Review| reviews.iter().any(|later| later.supersedes(review) && is_named(later));
        let dismissed = marked.filter(|review| !is_superseded(review) || is_named(review) || goes_with_a_later(review));
        Ok(dismissed.map(|review| review.id).collect())
    }

    /// The text of the reviews that stand, and their comments in conversations that are not resolved.
    pub(super) fn review_remarks(
        &self,
        repo: &RepoName,
        pull: u32,
        reviews: &[Review],
    ) -> Result<Vec<Remark>, ApiError> {
        let dismissed = self.dismissed(repo, pull, reviews)?;
        let stands = |review: &Review| !dismissed.contains(&review.id);
        let (mut standing, mut resolved) = (Vec::new(), BTreeSet::new());
        for review in reviews.iter().filter(|review| review.comments_count > 0) {
            let url =
                self.repo_url(repo, &["pulls", &pull.to_string(), "reviews", &review.id.to_string(), "comments"])?;
            let comments: Vec<CodeComment> = self.get(&url)?;
            // Only the first comment of a conversation is marked.
            resolved.extend(comments.iter().filter(|comment| comment.resolver.is_some()).map(CodeComment::thread));
            standing.extend(comments.into_iter().filter(|_| stands(review)));
        }
        standing.retain(|comment| !resolved.contains(&comment.thread()));
        let texts = reviews.iter().filter(|review| stands(review) && review.state != Verdict::Approved);
        Ok(with_text(texts.map(Review::to_remark).chain(standing.into_iter().map(CodeComment::into_remark))))
    }
}
