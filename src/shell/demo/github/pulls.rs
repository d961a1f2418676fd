//! The fake's answers to the client's queries about pull requests, checks and remarks.

use serde_json::{Value, json};

use super::graphql::{Batch, connection};
use super::world::{Fate, Issue, Job, Said, repo_id};

/// The variable that tells each question about a repository.
const SUBJECTS: [&str; 7] = ["branch", "issue", "pull", "checks", "base", "comments", "reviews"];

fn said(said: &Said) -> Value {
    let author = match said.author.strip_suffix("[bot]") {
        Some(login) => json!({ "__typename": "Bot", "login": login }),
        None => json!({ "__typename": "User", "login": said.author }),
    };
    json!({
        "id": said.id(), "url": said.url(), "body": said.text, "createdAt": said.at, "isMinimized": false,
        "author": author,
    })
}

fn counted<'a>(all: impl Iterator<Item = &'a Said>) -> Value {
    let ids: Vec<_> = all.map(Said::id).collect();
    json!({ "totalCount": ids.len(), "nodes": ids })
}

fn check_run(job: &Job) -> Value {
    json!({
        "__typename": "CheckRun", "id": format!("CR_{}", job.id), "databaseId": job.id, "name": job.name,
        "conclusion": job.conclusion.map(str::to_uppercase), "detailsUrl": job.url(),
        "checkSuite": {
            "app": { "slug": "github-actions" },
            "workflowRun": { "event": "pull_request", "workflow": { "name": Job::WORKFLOW } },
        },
    })
}

impl Batch<'_> {
    /// None for a question about something else.
    pub(super) fn about_work(&mut self, at: usize) -> Option<Value> {
        let world = self.world;
        if let Some(id) = self.text(at, "thread") {
            let thread = world.heads().flat_map(|head| &head.threads).find(|thread| thread.said.id() == id)?;
            return Some(
                json!({ "path": thread.path, "line": thread.line, "said": self.page(at, [said(&thread.said)]) }),
            );
        }
        if let Some(id) = self.text(at, "run") {
            let job = world.job(id.strip_prefix("CR_")?)?;
            let note = json!({ "path": ".github", "location": { "start": { "line": 1 } }, "message": "Exit code 1." });
            return Some(json!({ "summary": format!("{} failed", job.name), "annotations": { "nodes": [note] } }));
        }
        let (subject, value) = SUBJECTS.iter().find_map(|&name| Some((name, self.variable(at, name)?.clone())))?;
        let repo = world.find(&format!("{}/{}", self.text(at, "owner")?, self.text(at, "name")?))?;
        let issues = &world.repos[repo].issues;
        let mut answer = if subject == "branch" {
            let listed = issues.iter().filter_map(|(number, pull)| {
                let head = pull.head.as_ref().filter(|head| value == head.branch)?;
                let state =
                    [(Fate::Open, "OPEN"), (Fate::Merged, "MERGED")].into_iter().find(|(is, _)| *is == pull.fate);
                Some(json!({
                    "number": number, "state": state.map_or("CLOSED", |(_, name)| name), "headRefOid": head.sha,
                    "url": format!("https://github.com/{}/pull/{number}", world.repos[repo].name),
                    "headRepository": { "databaseId": head.fork.unwrap_or(repo_id(repo)) },
                    "createdAt": head.opened_at, "closedAt": head.opened_at,
                    "additions": 24, "deletions": 7, "changedFiles": 2,
                }))
            });
            json!({ "pullRequests": self.page(at, listed) })
        } else {
            let issue = issues.get(&u32::try_from(value.as_u64()?).ok()?);
            let here = issue.filter(|issue| !matches!(issue.fate, Fate::Deleted | Fate::Transferred(_)));
            match here.and_then(|issue| self.about_issue(at, subject, issue)) {
                Some(answer) => answer,
                None => return Some(self.refuse(at, &[], "NOT_FOUND", "Could not resolve to an issue.")),
            }
        };
        answer["databaseId"] = repo_id(repo).into();
        Some(answer)
    }

    fn about_issue(&mut self, at: usize, subject: &str, issue: &Issue) -> Option<Value> {
        Some(match (subject, &issue.head) {
            ("issue", _) => {
                self.fetches += 1;
                json!({ "issue": { "closed": issue.fate != Fate::Open, "comments": counted(issue.comments.iter()) } })
            }
            ("comments", _) => json!({ "on": { "said": self.page(at, issue.comments.iter().map(said)) } }),
            ("reviews", Some(head)) => {
                let asked =
                    head.reviews.iter().filter(|(state, _)| ["COMMENTED", "CHANGES_REQUESTED"].contains(&&**state));
                json!({ "on": { "said": self.page(at, asked.map(|(_, review)| said(review))) } })
            }
            ("pull", Some(head)) => {
                self.fetches += 3;
                let opinion = head.reviews.iter().rfind(|(state, _)| state != "COMMENTED");
                let opinion: Value = opinion.iter().map(|(state, _)| json!({ "state": state })).collect();
                let threads = head.threads.iter().map(|it| json!({ "id": it.said.id(), "isResolved": it.resolved }));
                json!({ "pullRequest": {
                    "headRefOid": head.sha, "baseRefName": "main", "isDraft": false,
                    "mergeable": if head.conflicting { "CONFLICTING" } else { "MERGEABLE" },
                    "latestOpinionatedReviews": { "nodes": opinion },
                    "comments": counted(issue.comments.iter()),
                    "reviews": counted(head.reviews.iter().map(|(_, review)| review)),
                    "reviewThreads": self.page(at, threads),
                } })
            }
            ("checks", Some(head)) => {
                let hidden = self.fine_grained;
                let contexts =
                    self.page(at, head.jobs.iter().map(|job| if hidden { Value::Null } else { check_run(job) }));
                let rollup =
                    (!head.jobs.is_empty()).then(|| json!({ "commit": { "oid": head.sha }, "contexts": contexts }));
                json!({ "pullRequest": { "headRefOid": head.sha, "statusCheckRollup": rollup } })
            }
            ("base", Some(head)) => {
                let rollup = json!({ "contexts": self.page(at, head.jobs_on_base.iter().map(check_run)) });
                json!({ "pullRequest": { "baseRef": { "target": { "statusCheckRollup": rollup } } } })
            }
            _ => return None,
        })
    }

    fn page(&mut self, at: usize, all: impl IntoIterator<Item = Value>) -> Value {
        self.fetches += 1;
        let start: usize = self.text(at, "after").and_then(|after| after.parse().ok()).unwrap_or(0);
        let rest: Vec<Value> = all.into_iter().skip(start).collect();
        let next = (rest.len() > 100).then_some(start + 100);
        connection(rest.into_iter().take(100), next)
    }
}
