//! Several questions in one GraphQL request, each with an answer or an error of its own.
//!
//! A file in `queries/` is a whole query with one root field. A batch repeats it with `_N` replaced by a position.
//! Values travel only as variables.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::{GitHub, KIND, unexpected};
use crate::shell::adapters::forge::ApiError;
use crate::shell::adapters::forge::client::Call;
use crate::shell::adapters::forge::limits::names_a_limit;

const FRAGMENTS: [(&str, &str); 3] = [
    ("...Board", include_str!("queries/board.graphql")),
    ("...Comments", include_str!("queries/said.graphql")),
    ("...Context", include_str!("queries/rollup.graphql")),
];
/// 50,000 cards.
const MOST_PAGES: usize = 500;
const TOKEN_FIX: &str = "use a classic token with the `read:project` scope, since a fine-grained token cannot read \
    a user's projects and needs the Projects permission for an organisation's; or set `project_ordering = false`";

/// What the questions are about, which decides the advice in an error.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Topic {
    Boards,
    Pulls,
}

#[derive(Clone)]
pub(super) struct Question {
    pub query: &'static str,
    pub variables: Vec<(&'static str, Value)>,
}

#[derive(Deserialize)]
struct Envelope {
    data: Option<Map<String, Value>>,
    errors: Option<Vec<Problem>>,
    message: Option<String>,
}

#[derive(Deserialize)]
struct Problem {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(default)]
    message: String,
    path: Option<Vec<Value>>,
}

impl Problem {
    fn is_limit(&self) -> bool {
        matches!(self.kind.as_deref(), Some("RATE_LIMITED" | "RATE_LIMIT"))
            || (self.path.is_none() && names_a_limit(&self.message))
    }

    /// An error that names no answer concerns them all.
    fn spoils(&self, alias: &str) -> bool {
        let path: Vec<_> = self.path.iter().flatten().filter_map(Value::as_str).collect();
        match (self.kind.as_deref(), &path[..]) {
            // A board without a Status field, and a card that the token may not see, are answers.
            (Some("NOT_FOUND"), [_, .., "field"]) | (Some("NOT_FOUND" | "FORBIDDEN"), [_, .., "content"]) => false,
            (_, [first, ..]) if first.starts_with("answer_") => *first == alias,
            _ => true,
        }
    }

    fn explain(&self, client: &GitHub, topic: Topic) -> ApiError {
        let said = client.quote(&self.message);
        match self.kind.as_deref() {
            // The rest of this message is a time and a request id, new at each attempt.
            kind if kind == Some("RESOURCE_LIMITS_EXCEEDED") || said.starts_with("Something went wrong") => {
                ApiError::Unreachable(KIND, "it failed to run the query".into())
            }
            Some("INSUFFICIENT_SCOPES" | "FORBIDDEN") if topic == Topic::Pulls => ApiError::Forbidden(KIND, said),
            Some("NOT_FOUND") if topic == Topic::Pulls => ApiError::NotFound(KIND),
            _ if topic == Topic::Pulls => {
                ApiError::Refused(format!("the query failed: {said}; `robot-army doctor` checks the set-up"))
            }
            Some("INSUFFICIENT_SCOPES") => ApiError::Refused(
                "the token lacks the `read:project` scope; add it (`gh auth refresh -s read:project`), or set \
                 `project_ordering = false`"
                    .into(),
            ),
            Some("FORBIDDEN") => ApiError::Refused(format!("the token may not read the project ({said}); {TOKEN_FIX}")),
            Some("NOT_FOUND") => ApiError::Refused(format!(
                "not found on GitHub ({said}); check `project`, and that the token has access to it"
            )),
            _ => ApiError::Refused(format!("the board query failed: {said}; `robot-army doctor` checks the set-up")),
        }
    }
}

/// A null where a project should be, which is how GitHub sometimes refuses one.
pub(super) fn withheld() -> ApiError {
    ApiError::Refused(format!("GitHub returned null for the project; check `project`, and {TOKEN_FIX}"))
}

pub(super) fn parse<T: DeserializeOwned>(value: &Value) -> Result<T, ApiError> {
    if value.is_null() {
        return Err(withheld());
    }
    T::deserialize(value).map_err(|_| unexpected())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Connection<T> {
    pub page_info: PageInfo,
    pub nodes: Vec<Option<T>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct PageInfo {
    pub has_next_page: bool,
    end_cursor: Option<String>,
}

/// How far a board's cards have been read.
#[derive(Default)]
pub(super) struct Cursor {
    pub after: Option<String>,
    passed: BTreeSet<String>,
}

impl Cursor {
    /// Moves past a page, and says whether another follows.
    pub fn advance(&mut self, page: PageInfo) -> Result<bool, ApiError> {
        if !page.has_next_page {
            return Ok(false);
        }
        self.after = Some(page.end_cursor.filter(|end| self.passed.insert(end.clone())).ok_or_else(|| {
            ApiError::Malformed(KIND, "the board's pages never end; check `api_base` and any proxy".into())
        })?);
        if self.passed.len() >= MOST_PAGES {
            let cause = "the board has more than 50,000 cards, which is the limit; archive some";
            return Err(ApiError::Malformed(KIND, cause.into()));
        }
        Ok(true)
    }
}

/// A run of requests whose failures may take one request timeout between them. After that nothing more is sent.
pub(super) struct Conversation<'a> {
    client: &'a GitHub,
    topic: Topic,
    patience: Duration,
    ended_by: Option<ApiError>,
}

impl<'a> Conversation<'a> {
    pub fn new(client: &'a GitHub) -> Self {
        Self::about(client, Topic::Boards)
    }

    pub fn about(client: &'a GitHub, topic: Topic) -> Self {
        Self { client, topic, patience: client.timeout(), ended_by: None }
    }

    /// One request, and one result for each question.
    pub fn ask(&mut self, questions: &[Question]) -> Vec<Result<Value, ApiError>> {
        let mut envelope = self.ended_by.clone().map_or_else(|| self.request(questions), Err);
        let answer = |position| {
            let Envelope { data, errors, .. } = envelope.as_mut().map_err(|error| error.clone())?;
            let alias = format!("answer_{position}");
            if let Some(problem) = errors.iter().flatten().find(|problem| problem.spoils(&alias)) {
                return Err(problem.explain(self.client, self.topic));
            }
            data.as_mut().and_then(|data| data.remove(&alias)).ok_or_else(unexpected)
        };
        (0..questions.len()).map(answer).collect()
    }

    pub fn ask_one(&mut self, question: Question) -> Result<Value, ApiError> {
        self.ask(&[question]).remove(0)
    }

    fn request(&mut self, questions: &[Question]) -> Result<Envelope, ApiError> {
        let started = Instant::now();
        self.post(&compose(questions).to_string()).inspect_err(|error| {
            self.patience = self.patience.saturating_sub(started.elapsed());
            // Not quite zero: a socket may time out a little early, and a request given only the rest would fail.
            if self.patience < self.client.timeout() / 10 || *error == ApiError::Unauthorized(KIND) {
                self.ended_by = Some(error.clone());
            }
        })
    }

    fn post(&self, json: &str) -> Result<Envelope, ApiError> {
        let mut url = self.client.url(["graphql"])?;
        if let Some(host) = url.path().strip_suffix("/api/v3/graphql") {
            url.set_path(&format!("{host}/api/graphql"));
        }
        let mut reply =
            self.client.send(&url, Call::Query { json, timeout: self.patience }).map_err(|error| match error {
                ApiError::NotFound(KIND) | ApiError::Gone(KIND) if self.topic == Topic::Pulls => ApiError::Refused(
                    "there is no GraphQL API at `api_base`; check it, and that any proxy passes /graphql".into(),
                ),
                error => error,
            })?;
        let envelope: Envelope = reply.json()?;
        if envelope.errors.iter().flatten().any(Problem::is_limit) || envelope.message.iter().any(|m| names_a_limit(m))
        {
            return Err(reply.limited());
        }
        reply.answered();
        Ok(envelope)
    }
}

fn compose(questions: &[Question]) -> Value {
    let (mut declarations, mut fields, mut variables) = (Vec::new(), String::new(), Map::new());
    for (position, question) in questions.iter().enumerate() {
        let text = question.query.replace("_N", &format!("_{position}"));
        let parts = text.trim().strip_prefix("query(").and_then(|text| text.strip_suffix('}')?.split_once(") {"));
        let (declared, field) = parts.expect("every query has the form `query(…) {…}`");
        declarations.push(declared.to_owned());
        fields.push_str(field);
        variables.extend(question.variables.iter().map(|(name, value)| (format!("{name}_{position}"), value.clone())));
    }
    // An unused fragment is an error.
    let fragments: String = FRAGMENTS.iter().filter(|(used, _)| fields.contains(used)).map(|(_, text)| *text).collect();
    json!({ "query": format!("query({}) {{{fields}}}\n{fragments}", declarations.join(", ")), "variables": variables })
}
