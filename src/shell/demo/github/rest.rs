//! The fake's REST routes, with GitHub's redirects and paging.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use url::form_urlencoded;

use super::FakeGitHub;
use super::server::{Response, header};
use super::world::{Fate, Issue, IssueKey, Job, Said, World, repo_id};
use crate::shell::adapters::http::Request;

/// Issues are opened a second apart from here on, so that their order never depends on the clock.
const FIRST_OPENED: Timestamp = Timestamp::constant(1_750_000_000, 0);

struct Route<'a> {
    world: &'a mut World,
    request: &'a Request,
    /// The API's address, as the client wrote it.
    base: String,
    query: BTreeMap<String, String>,
}

fn not_found() -> Response {
    Response::error(404, "Not Found")
}

fn counted(key: &str, entries: impl Iterator<Item = Value>) -> Response {
    let entries: Vec<_> = entries.collect();
    Response::json(200, &json!({ "total_count": entries.len(), key: entries }))
}

/// Where a job's log is redirected to. Like GitHub's storage, it refuses a token.
pub(super) fn log(world: &World, job: &str, request: &Request) -> Response {
    let Some(job) = world.job(job).filter(|_| header(request, "authorization").is_none()) else { return not_found() };
    let stamped: String = job.log.lines().map(|line| format!("{FIRST_OPENED:.7} {line}\n")).collect();
    Response { status: 200, headers: Vec::new(), body: stamped.into() }
}

pub(super) fn answer(world: &mut World, request: &Request) -> Response {
    let (path, query) = (request.uri().path(), request.uri().query().unwrap_or_default());
    let (prefix, path) = path.strip_prefix("/api/v3").map_or(("", path), |path| ("/api/v3", path));
    let base = format!("http://{}{prefix}", header(request, "host").unwrap_or_default());
    let query = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
    Route { world, request, base, query }.answer(&path.split('/').skip(1).collect::<Vec<_>>()).unwrap_or_else(not_found)
}

impl Route<'_> {
    fn answer(&mut self, path: &[&str]) -> Option<Response> {
        match path {
            ["user"] => Some(Response::json(200, &json!({ "login": FakeGitHub::LOGIN }))),
            ["repositories", id, tail @ ..] => {
                let repo = (0..self.world.repos.len()).find(|&repo| id.parse() == Ok(repo_id(repo)))?;
                self.in_repo(repo, tail)
            }
            ["repos", owner, name, tail @ ..] => {
                let name = format!("{owner}/{name}");
                let repo = self.world.find(&name)?;
                if self.world.repos[repo].name.eq_ignore_ascii_case(&name) {
                    self.in_repo(repo, tail)
                } else {
                    Some(self.redirect(repo, tail))
                }
            }
            _ => None,
        }
    }

    fn in_repo(&mut self, index: usize, tail: &[&str]) -> Option<Response> {
        let repo = &self.world.repos[index];
        let newest_first = repo.issues.iter().rev().map(|(&number, issue)| ((index, number), issue));
        match tail {
            [] => {
                let described = json!({
                    "id": repo_id(index), "full_name": repo.name, "default_branch": repo.default_branch,
                    "has_issues": true, "archived": repo.archived,
                    "parent": repo.parent.as_ref().map(|name| json!({ "full_name": name })),
                });
                Some(Response::json(200, &described))
            }
            ["labels"] if self.request.method() == "POST" => {
                let posted: Value = serde_json::from_slice(self.request.body()).ok()?;
                let name = posted["name"].as_str()?;
                self.world.repos[index].labels.insert(name.to_lowercase());
                Some(Response::json(201, &posted))
            }
            ["labels", name] => {
                let name = repo.labels.get(&percent_decode_str(name).decode_utf8_lossy().to_lowercase())?;
                Some(Response::json(200, &json!({ "name": name })))
            }
            ["issues"] => {
                let label = self.query.get("labels")?.to_lowercase();
                let listed = |issue: &Issue| {
                    issue.fate == Fate::Open && issue.labels.iter().any(|own| own.to_lowercase() == label)
                };
                let keys = newest_first.filter(|(_, issue)| listed(issue)).map(|(key, _)| key);
                Some(self.page(index, tail, keys.collect(), Self::issue))
            }
            // Only asked to learn whether the token may.
            ["pulls"] => Some(Response::json(200, &json!([]))),
            // A pull request's checks are one workflow run, which has its number.
            ["actions", "runs"] => {
                let sha = self.query.get("head_sha")?;
                let ran = newest_first
                    .filter(|(_, pull)| pull.head.iter().any(|head| head.sha == *sha && !head.jobs.is_empty()));
                Some(counted("workflow_runs", ran.map(|((_, id), _)| json!({ "id": id, "name": Job::WORKFLOW }))))
            }
            ["actions", "runs", number, "jobs"] => {
                let jobs = repo.issues.get(&number.parse().ok()?)?.head.as_ref()?.jobs.iter();
                let show = |job: &Job| json!({ "id": job.id, "name": job.name, "conclusion": job.conclusion, "html_url": job.url() });
                Some(counted("jobs", jobs.map(show)))
            }
            ["actions", "jobs", job, "logs"] => {
                Some(Response::error(302, "Found").with("location", format!("/signed/{job}?sig=secret")))
            }
            ["commits", _, "status"] => Some(counted("statuses", std::iter::empty())),
            ["issues", number, ..] => self.in_issue((index, number.parse().ok()?), tail),
            _ => None,
        }
    }

    fn in_issue(&mut self, key @ (index, number): IssueKey, tail: &[&str]) -> Option<Response> {
        let repo = &mut self.world.repos[index];
        let issue = repo.issues.get_mut(&number)?;
        Some(match (issue.fate, self.request.method().as_str(), &tail[2..]) {
            (Fate::Deleted, ..) => Response::error(410, "This issue was deleted"),
            (Fate::Transferred((repo, number)), _, rest) => {
                self.redirect(repo, &[&["issues", &number.to_string()], rest].concat())
            }
            (_, "GET", []) => Response::json(200, &self.issue(key)),
            (_, "GET", ["dependencies", "blocked_by"]) if !self.world.lacks_dependencies => {
                let blockers = issue.blockers.clone();
                self.page(index, tail, blockers, Self::issue)
            }
            (_, "GET", ["comments"]) => {
                let show = |said: &Said| {
                    json!({
                        "node_id": said.id(), "html_url": said.url(), "body": said.text, "created_at": said.at,
                        "user": { "login": said.author },
                    })
                };
                Response::json(200, &issue.comments.iter().map(show).collect())
            }
            (_, "POST", ["comments"]) if repo.archived => {
                Response::error(403, "Repository was archived so is read-only.")
            }
            (_, "POST", ["comments"]) => {
                let posted: Value = serde_json::from_slice(self.request.body()).ok()?;
                let said = self.world.say(FakeGitHub::LOGIN, posted["body"].as_str()?);
                self.world.repos[index].issues.get_mut(&number)?.comments.push(said);
                Response::json(201, &posted)
            }
            _ => return None,
        })
    }

    fn address(&self, repo: usize, tail: &[&str], query: &BTreeMap<String, String>) -> String {
        let path = [&["repositories", &repo_id(repo).to_string()], tail].concat().join("/");
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        format!("{}/{path}?{query}", self.base).trim_end_matches('?').into()
    }

    fn redirect(&self, repo: usize, tail: &[&str]) -> Response {
        let status = if self.request.method() == "GET" { 301 } else { 307 };
        Response::error(status, "Moved Permanently").with("location", self.address(repo, tail, &self.query))
    }

    fn page(&self, repo: usize, tail: &[&str], mut all: Vec<IssueKey>, show: fn(&Self, IssueKey) -> Value) -> Response {
        let number = |name: &str| self.query.get(name).and_then(|text| text.parse::<usize>().ok()).filter(|&n| n > 0);
        let (size, page) = (number("per_page").unwrap_or(30).min(100), number("page").unwrap_or(1));
        // GitHub's own links carry a cursor, and only they reach this far.
        if page.saturating_mul(size) >= 10_000 && !self.query.contains_key("after") {
            return Response::error(422, "Pagination with the page parameter is not supported for large datasets");
        }
        if self.query.get("direction").is_some_and(|direction| direction == "asc") {
            all.reverse();
        }
        let rest = all.get(number("after").unwrap_or((page - 1).saturating_mul(size))..).unwrap_or_default();
        let response = Response::json(200, &rest.iter().take(size).map(|&key| show(self, key)).collect());
        if rest.len() <= size {
            return response;
        }
        let mut query = self.query.clone();
        query.insert("page".into(), page.saturating_add(1).to_string());
        query.insert("after".into(), (all.len() - rest.len() + size).to_string());
        response.with("link", format!("<{}>; rel=\"next\"", self.address(repo, tail, &query)))
    }

    fn issue(&self, key @ (repo, number): IssueKey) -> Value {
        let issue = self.world.issue(key);
        let open_dependencies = issue.blockers.iter().filter(|&&blocker| self.world.issue(blocker).fate == Fate::Open);
        json!({
            "id": 5_000_000_000 + issue.serial,
            "number": number,
            "repository_url": format!("{}/repos/{}", self.base, self.world.repos[repo].name),
            "title": issue.title,
            "body": Some(&issue.body).filter(|body| !body.is_empty()),
            "user": { "login": issue.author },
            "labels": issue.labels.iter().map(|name| json!({ "name": name })).collect::<Value>(),
            "created_at": FIRST_OPENED + SignedDuration::from_secs(issue.first_serial.unwrap_or(issue.serial)),
            "state_reason": issue.not_planned.then_some("not_planned"),
            "state": state(issue),
            "comments": issue.comments.len(),
            "issue_dependencies_summary": (!self.world.lacks_dependencies).then(|| json!({ "blocked_by": open_dependencies.count() })),
            "pull_request": issue.head.as_ref().map(|_| json!({})),
        })
    }
}

fn state(issue: &Issue) -> &'static str {
    if issue.fate == Fate::Open { "open" } else { "closed" }
}
