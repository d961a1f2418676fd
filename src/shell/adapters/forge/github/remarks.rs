//! What people have written on an issue and a pull request.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::GitHub;
use super::batch::{Paged, part};
use crate::core::feedback::remark::{Remark, Subject, UNKNOWN_EDITOR};
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::issues::Account;
use crate::shell::adapters::forge::probe::Source;
use crate::shell::adapters::forge::{ApiError, Cache};

/// GitHub's name for a deleted account.
const GHOST: &str = "ghost";

#[derive(Deserialize)]
struct Actor {
    #[serde(rename = "__typename")]
    kind: String,
    login: String,
}

impl Actor {
    /// As REST spells it, so that no person can pass for the bot of the same name.
    fn name(self) -> String {
        if self.kind == "Bot" { format!("{}[bot]", self.login) } else { self.login }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Said {
    id: String,
    url: String,
    body: String,
    created_at: Timestamp,
    published_at: Option<Timestamp>,
    last_edited_at: Option<Timestamp>,
    is_minimized: bool,
    author: Option<Actor>,
    editor: Option<Actor>,
    /// Of a comment in a thread.
    #[serde(default)]
    pull_request_review: Value,
}

impl Said {
    fn into_remark(self, on: &Subject) -> Option<Remark> {
        let withdrawn = matches!(self.pull_request_review["state"].as_str(), Some("PENDING" | "DISMISSED"));
        let author = self.author.map(Actor::name);
        let editor = self.editor.map(Actor::name).or(self.last_edited_at.map(|_| GHOST.to_owned()));
        (!withdrawn && !self.is_minimized && !self.body.trim().is_empty()).then(|| Remark {
            id: self.id,
            editor: editor.filter(|editor| Some(editor) != author.as_ref()),
            author,
            made_at: self.published_at.unwrap_or(self.created_at),
            on: on.clone(),
            text: self.body,
            url: self.url,
        })
    }
}

impl Source {
    fn question(&self, repo: &RepoName) -> Paged {
        let (query, subject) = match self {
            Self::Issue(number) | Self::PullRequest(number) => {
                (include_str!("queries/comments.graphql"), ("comments", json!(number)))
            }
            Self::Reviews(number) => (include_str!("queries/reviews.graphql"), ("reviews", json!(number))),
            Self::Thread(id) => {
                return Paged::new(include_str!("queries/thread.graphql"), ("thread", json!(id)), Some("/said"));
            }
        };
        Paged::new(query, subject, Some("/on/said")).within(repo)
    }

    fn remarks(&self, answer: &Value) -> Result<Vec<Remark>, ApiError> {
        let (holder, on) = match self {
            Self::Issue(_) => (&answer["on"], Subject::Issue),
            Self::PullRequest(_) => (&answer["on"], Subject::PullRequest),
            Self::Reviews(_) => (&answer["on"], Subject::Review),
            Self::Thread(_) => {
                let line = part(answer, "/line").or_else(|_| part(answer, "/originalLine")).ok();
                (answer, Subject::Code { path: part(answer, "/path")?, line })
            }
        };
        let said: Vec<Said> = part(holder, "/said/nodes")?;
        Ok(said.into_iter().filter_map(|said| said.into_remark(&on)).map(Remark::shortened).collect())
    }
}

#[derive(Serialize, Deserialize)]
struct RestComment {
    node_id: String,
    html_url: String,
    body: String,
    created_at: Timestamp,
    updated_at: Option<Timestamp>,
    user: Option<Account>,
}

impl GitHub {
    /// For each entry all of its remarks, oldest first, or an error.
    pub(super) fn read_sources(&self, wanted: &[(&RepoName, &[Source])]) -> Vec<Result<Vec<Remark>, ApiError>> {
        let questions = wanted.iter().flat_map(|(repo, sources)| sources.iter().map(|source| source.question(repo)));
        let mut answers = self.ask_all(questions.collect()).into_iter();
        let gather = |(_, sources): &(_, &[Source])| {
            let lists: Vec<_> = sources.iter().zip(&mut answers).map(|(source, said)| source.remarks(&said?)).collect();
            let mut remarks = lists.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
            remarks.sort_by_key(|remark| remark.made_at);
            Ok(remarks)
        };
        wanted.iter().map(gather).collect()
    }

    /// An issue's comments, oldest first. A launch does not wait for GraphQL to come back: it then asks REST, which
    /// says neither who edited a comment nor whether it is hidden.
    pub fn issue_remarks(&self, repo: &RepoName, number: u32) -> Result<Vec<Remark>, ApiError> {
        self.read_sources(&[(repo, &[Source::Issue(number)])]).remove(0).or_else(|_| {
            let url = self.repo_url(repo, &["issues", &number.to_string(), "comments"])?;
            let convert = |comment: RestComment| Remark {
                id: comment.node_id,
                author: comment.user.map(|user| user.login).filter(|login| login != GHOST),
                editor: (comment.updated_at > Some(comment.created_at)).then(|| UNKNOWN_EDITOR.to_owned()),
                made_at: comment.created_at,
                on: Subject::Issue,
                text: comment.body,
                url: comment.html_url,
            };
            Ok(self.list(&url, &mut Cache::default())?.0.into_iter().map(convert).map(Remark::shortened).collect())
        })
    }
}
