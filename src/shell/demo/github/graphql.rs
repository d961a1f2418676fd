//! The fake's GraphQL endpoint, and its answers to the client's board queries.
//!
//! It does not parse GraphQL: it tells each question in a batch by its variables. `tests/graphql` checks the query
//! texts against GitHub's schema.

use serde_json::{Map, Value, json};

use super::server::Response;
use super::world::{Board, Card, Fate, World, repo_id};

pub(super) struct Batch<'a> {
    pub world: &'a World,
    posted: Value,
    pub fine_grained: bool,
    errors: Vec<Value>,
    /// One for each connection under each parent. GitHub charges a point for a hundred.
    pub fetches: u32,
}

/// The response, and its cost in points.
pub(super) fn answer(world: &World, scopes: Option<&str>, body: &[u8]) -> (Response, u32) {
    let Ok(posted) = serde_json::from_slice(body) else { return (Response::error(400, "Problems parsing JSON"), 0) };
    if scopes.is_some_and(|scopes| !scopes.contains("project")) && String::from_utf8_lossy(body).contains("ProjectV2") {
        let error = json!({ "type": "INSUFFICIENT_SCOPES", "message": "Your token lacks the required scopes." });
        return (Response::json(200, &json!({ "errors": [error] })), 1);
    }
    let mut batch = Batch { world, posted, fine_grained: scopes.is_none(), errors: Vec::new(), fetches: 0 };
    let data: Map<_, _> = (0..).map_while(|at| Some((format!("answer_{at}"), batch.answer(at)?))).collect();
    let mut answer = json!({ "data": data });
    if !batch.errors.is_empty() {
        answer["errors"] = batch.errors.into();
    }
    (Response::json(200, &answer), ((batch.fetches + 50) / 100).max(1))
}

pub(super) fn connection(nodes: impl Iterator<Item = Value>, next: Option<usize>) -> Value {
    let cursor = next.map(|next| next.to_string());
    json!({ "nodes": nodes.collect::<Value>(), "pageInfo": { "hasNextPage": next.is_some(), "endCursor": cursor } })
}

impl Batch<'_> {
    pub(super) fn variable(&self, at: usize, name: &str) -> Option<&Value> {
        self.posted["variables"].get(format!("{name}_{at}"))
    }

    pub(super) fn text(&self, at: usize, name: &str) -> Option<String> {
        self.variable(at, name)?.as_str().map(str::to_owned)
    }

    pub(super) fn refuse(&mut self, at: usize, path: &[&str], kind: &str, message: &str) -> Value {
        let alias = format!("answer_{at}");
        self.errors.push(json!({ "type": kind, "message": message, "path": ([&[alias.as_str()], path].concat()) }));
        Value::Null
    }

    /// None past the last question.
    fn answer(&mut self, at: usize) -> Option<Value> {
        if let Some(answer) = self.about_work(at) {
            return Some(answer);
        }
        let world = self.world;
        if let Some(id) = self.text(at, "board") {
            let board = id.strip_prefix("PVT_").and_then(|index| world.boards.get(index.parse::<usize>().ok()?));
            return Some(match board {
                Some(board) if self.variable(at, "after").is_some() => self.items(at, board),
                Some(board) => self.views(board),
                None => self.refuse(at, &[], "NOT_FOUND", "Could not resolve to a node."),
            });
        }
        if let Some(login) = self.text(at, "login") {
            return Some(self.owned(at, &login));
        }
        let name = format!("{}/{}", self.text(at, "owner")?, self.text(at, "name")?);
        let Some(repo) = world.find(&name) else {
            let message = format!("Could not resolve to a Repository with the name '{name}'.");
            return Some(self.refuse(at, &[], "NOT_FOUND", &message));
        };
        if self.variable(at, "number").is_some() {
            return Some(json!({ "databaseId": repo_id(repo), "owner": self.owned(at, world.repos[repo].owner()) }));
        }
        self.fetches += 1;
        let linked = (0..world.boards.len()).filter(|&index| world.boards[index].linked.contains(&repo));
        let projects = connection(linked.map(|index| self.project(at, index)), None);
        Some(json!({ "databaseId": repo_id(repo), "projectsV2": projects }))
    }

    fn owned(&mut self, at: usize, owner: &str) -> Value {
        let number = self.variable(at, "number").and_then(Value::as_u64).unwrap_or_default() as usize;
        let owns = |&index: &usize| self.world.boards.get(index).is_some_and(|b| b.owner.eq_ignore_ascii_case(owner));
        let missing = format!("Could not resolve to a ProjectV2 with the number {number}.");
        let project = match number.checked_sub(1).filter(owns) {
            Some(index) => self.project(at, index),
            None => self.refuse(at, &["projectV2"], "NOT_FOUND", &missing),
        };
        json!({ "projectV2": project })
    }

    fn project(&mut self, at: usize, index: usize) -> Value {
        if self.fine_grained {
            return self.refuse(at, &["projectV2"], "FORBIDDEN", "Resource not accessible by personal access token");
        }
        let Board { owner, title, closed, columns, .. } = &self.world.boards[index];
        let field = if columns.is_empty() {
            self.refuse(at, &["projectV2", "field"], "NOT_FOUND", "Could not resolve to a field with the name Status.")
        } else {
            json!({ "options": columns.iter().map(|name| json!({ "name": name })).collect::<Value>() })
        };
        let url = format!("https://github.com/users/{owner}/projects/{}", index + 1);
        json!({ "id": format!("PVT_{index}"), "title": title, "url": url, "closed": closed, "field": field })
    }

    fn items(&mut self, at: usize, board: &Board) -> Value {
        self.fetches += 1;
        let start: usize = self.text(at, "after").and_then(|after| after.parse().ok()).unwrap_or(0);
        let field = self.text(at, "field");
        let item = |card: &Card| {
            let (repo, number) = card.issue;
            let issue = self.world.issue(card.issue);
            let content = match (issue.fate, &issue.head) {
                (Fate::Deleted | Fate::Transferred(_), _) => Value::Null,
                (_, Some(_)) => json!({}),
                (_, None) => json!({ "number": number, "repository": { "databaseId": repo_id(repo) } }),
            };
            let value = field.as_ref().filter(|&field| card.filled.contains(field)).map(|_| json!({}));
            json!({ "isArchived": card.archived, "status": { "name": card.column }, "content": content, "value": value })
        };
        let next = Some(start.saturating_add(100)).filter(|&next| next < board.cards.len());
        json!({ "items": connection(board.cards.iter().skip(start).take(100).map(item), next) })
    }

    fn views(&mut self, board: &Board) -> Value {
        self.fetches += 101;
        let view = |(name, field): &(String, String)| {
            let sorts = connection([json!({ "field": { "name": field } })].into_iter(), None);
            json!({ "name": name, "sortByFields": sorts })
        };
        json!({ "views": connection(board.sorted_views.iter().map(view), None) })
    }
}
