//! Finds each repository's project and reads its cards, in as few requests as GitHub allows.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::graphql::{Connection, Conversation, Cursor, Question, parse, withheld};
use super::{GitHub, KIND};
use crate::core::board::{BoardRead, Card, Linked, ProjectRef, Ungoverned, choose_project};
use crate::shell::adapters::forge::{ApiError, BoardOutcome, BoardRequest};

/// As with repositories, so many cost one point.
const BOARDS_PER_QUERY: usize = 5;

#[derive(Deserialize)]
pub(super) struct Project {
    pub id: String,
    title: String,
    url: String,
    closed: bool,
    field: Option<StatusField>,
}

#[derive(Deserialize)]
struct StatusField {
    #[serde(default)]
    options: Vec<Named>,
}

/// The name is absent where the value is of another type than the query asks about.
#[derive(Deserialize)]
pub(super) struct Named {
    pub name: Option<Arc<str>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Item {
    is_archived: bool,
    status: Option<Named>,
    content: Option<Content>,
}

/// Empty for a draft or a pull request.
#[derive(Deserialize)]
struct Content {
    number: Option<u32>,
    repository: Option<Home>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Home {
    database_id: Option<i64>,
}

impl Item {
    /// The repository id, issue number and column of a card that counts.
    fn placement(self) -> Option<(i64, u32, Arc<str>)> {
        let content = self.content.filter(|_| !self.is_archived)?;
        Some((content.repository?.database_id?, content.number?, self.status?.name?))
    }
}

/// One board's cards, as far as they have been read.
#[derive(Default)]
struct Cards {
    /// Only for the repositories that asked.
    by_repo: BTreeMap<i64, BTreeMap<u32, Card>>,
    position: u32,
    cursor: Cursor,
}

impl Cards {
    /// Takes in a page, and says whether another follows.
    fn add(&mut self, answer: &Value) -> Result<bool, ApiError> {
        let page: Connection<Item> = parse(&answer["items"])?;
        for (repo, number, column) in page.nodes.into_iter().flatten().filter_map(Item::placement) {
            if let Some(cards) = self.by_repo.get_mut(&repo) {
                // A card dragged between two requests comes twice, and the later sight is the newer.
                cards.insert(number, Card { column, position: self.position });
            }
            self.position += 1;
        }
        self.cursor.advance(page.page_info)
    }
}

pub(super) type Found = Result<Result<Project, Ungoverned>, ApiError>;

impl BoardRequest {
    pub(super) fn question(&self) -> Question {
        let (owner, name) = (("owner", self.repo.owner().into()), ("name", self.repo.name().into()));
        let (query, variables) = match &self.project {
            None => (include_str!("queries/linked.graphql"), vec![owner, name]),
            Some(ProjectRef { owner: None, number }) => {
                (include_str!("queries/numbered.graphql"), vec![owner, name, ("number", (*number).into())])
            }
            Some(ProjectRef { owner: Some(login), number }) => (
                include_str!("queries/addressed.graphql"),
                vec![("login", login.as_str().into()), ("number", (*number).into())],
            ),
        };
        Question { query, variables }
    }

    pub(super) fn project_in(&self, answer: &Value) -> Found {
        let project: Project = match &self.project {
            None => return linked_project(parse(&self.same_repository(answer)?["projectsV2"])?),
            Some(ProjectRef { owner: None, .. }) => parse(&self.same_repository(answer)?["owner"]["projectV2"])?,
            Some(ProjectRef { owner: Some(login), .. }) if answer.is_null() => {
                let cause = format!("GitHub has no user or organisation {login:?}; check `project`");
                return Err(ApiError::Refused(cause));
            }
            Some(ProjectRef { owner: Some(_), .. }) => parse(&answer["projectV2"])?,
        };
        Ok(if project.closed {
            Err(Ungoverned::Closed(format!("{:?} ({})", project.title, project.url)))
        } else {
            Ok(project)
        })
    }

    fn same_repository<'a>(&self, answer: &'a Value) -> Result<&'a Value, ApiError> {
        if parse::<i64>(&answer["databaseId"])? == self.repo_id {
            return Ok(answer);
        }
        let repo = &self.repo;
        Err(ApiError::Refused(format!("{repo} now names another repository than the one onboarded; onboard it again")))
    }
}

fn linked_project(page: Connection<Project>) -> Found {
    let mut projects: Vec<Project> = page.nodes.into_iter().collect::<Option<_>>().ok_or_else(withheld)?;
    let linked =
        |p: &Project| Linked { id: p.id.clone(), title: p.title.clone(), url: p.url.clone(), closed: p.closed };
    if page.page_info.has_next_page {
        return Err(ApiError::Malformed(KIND, "more than 100 projects are linked; choose one with `project`".into()));
    }
    Ok(choose_project(&projects.iter().map(linked).collect::<Vec<_>>()).and_then(|chosen| {
        projects.retain(|project| project.id == chosen.id);
        projects.pop().ok_or(Ungoverned::Unlinked)
    }))
}

impl GitHub {
    /// One outcome for each request, in the same order.
    pub fn boards(&self, wanted: &[BoardRequest]) -> Vec<BoardOutcome> {
        let mut conversation = Conversation::new(self);
        let mut found: Vec<Found> = Vec::new();
        for batch in wanted.chunks(BoardRequest::PER_QUERY) {
            let answers = conversation.ask(&batch.iter().map(BoardRequest::question).collect::<Vec<_>>());
            found.extend(batch.iter().zip(answers).map(|(request, answer)| request.project_in(&answer?)));
        }

        let mut unread: BTreeMap<String, Cards> = BTreeMap::new();
        for (request, found) in wanted.iter().zip(&found) {
            if let (true, Ok(Ok(project))) = (request.with_cards, found) {
                unread.entry(project.id.clone()).or_default().by_repo.insert(request.repo_id, BTreeMap::new());
            }
        }
        let read = read_cards(&mut conversation, unread.into_iter().collect());

        let outcome = |request: &BoardRequest, found: Found| {
            let Project { id, title, url, field, .. } = match found? {
                Ok(project) => project,
                Err(why) => return Ok(BoardOutcome::Ungoverned(why)),
            };
            let board = read.get(&id).filter(|_| request.with_cards).map(Result::as_ref).transpose();
            let board = board.map_err(ApiError::clone)?;
            Ok(BoardOutcome::Read(BoardRead {
                title,
                url,
                columns: field.into_iter().flat_map(|field| field.options).filter_map(|option| option.name).collect(),
                cards: board.and_then(|board| board.by_repo.get(&request.repo_id)).cloned(),
                paged: board.is_some_and(|board| board.cursor.after.is_some()),
            }))
        };
        let outcomes = wanted.iter().zip(found).map(|(request, found)| outcome(request, found));
        outcomes.map(|outcome| outcome.unwrap_or_else(BoardOutcome::Failed)).collect()
    }
}

/// Reads each board to its end. One with pages left takes its place in a later batch.
fn read_cards(
    conversation: &mut Conversation,
    mut unread: VecDeque<(String, Cards)>,
) -> BTreeMap<String, Result<Cards, ApiError>> {
    let mut read = BTreeMap::new();
    while !unread.is_empty() {
        let batch: Vec<_> = unread.drain(..unread.len().min(BOARDS_PER_QUERY)).collect();
        let question = |(id, cards): &(String, Cards)| Question {
            query: include_str!("queries/cards.graphql"),
            variables: vec![("board", id.as_str().into()), ("after", cards.cursor.after.clone().into())],
        };
        let answers = conversation.ask(&batch.iter().map(question).collect::<Vec<_>>());
        for ((id, mut cards), answer) in batch.into_iter().zip(answers) {
            match answer.and_then(|answer| cards.add(&answer)) {
                Ok(true) => unread.push_back((id, cards)),
                ended => {
                    read.insert(id, ended.map(|_| cards));
                }
            }
        }
    }
    read
}
