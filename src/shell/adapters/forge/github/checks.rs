//! The checks and statuses of a pull request's head, and why one failed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::batch::{Paged, part};
use super::{GitHub, KIND, too_long};
use crate::core::feedback::pull::{CheckFailure, CheckState, Log};
use crate::core::feedback::remark::shortened;
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::pages::with;
use crate::shell::adapters::forge::probe::{Run, fails_among, latest, linked};
use crate::shell::adapters::forge::{ApiError, Cache};

const ON_HEAD: &str = "/pullRequest/statusCheckRollup/contexts";
const ON_BASE: &str = "/pullRequest/baseRef/target/statusCheckRollup/contexts";
/// Of the workflow runs on one head, or the jobs of one run.
const MOST_PAGES: usize = 10;

impl Run {
    /// A workflow may run twice on one head, for the push and for the pull request.
    fn on_event(mut self, event: Option<&str>) -> Self {
        if let Some(event) = event.filter(|&event| event != "pull_request") {
            self.check.name = format!("{} ({event})", self.title);
        }
        self
    }

    fn of_context(node: &Value) -> Result<Self, ApiError> {
        let (text, id) = (|at: &str| node.pointer(at).and_then(Value::as_str), part::<String>(node, "/id")?);
        if node["__typename"] == "StatusContext" {
            let failure = linked(text("/targetUrl"), text("/description"));
            return Ok(Self::new(part(node, "/context")?, id, text("/state"), failure));
        }
        let group = text("/checkSuite/workflowRun/workflow/name").or(text("/checkSuite/app/name"));
        let title = format!("{} / {}", group.unwrap_or("check"), part::<String>(node, "/name")?);
        let run = format!("{id} {}", text("/completedAt").unwrap_or_default());
        Ok(Self {
            serial: part(node, "/databaseId").unwrap_or_default(),
            node: Some(id),
            has_log: text("/checkSuite/app/slug") == Some("github-actions"),
            ..Self::new(title, run, text("/conclusion"), linked(text("/detailsUrl"), None))
        }
        .on_event(text("/checkSuite/workflowRun/event")))
    }
}

/// None if some are withheld, which is how GitHub answers a token that may not read check runs.
fn contexts(answer: &Value, at: &str) -> Result<Option<Vec<Run>>, ApiError> {
    let nodes: Vec<Value> = part(answer, &format!("{at}/nodes"))?;
    if nodes.iter().any(Value::is_null) {
        return Ok(None);
    }
    Ok(Some(latest(nodes.iter().map(Run::of_context).collect::<Result<_, _>>()?)))
}

pub(super) fn ask(pull: u32) -> Paged {
    Paged::new(include_str!("queries/checks.graphql"), ("checks", json!(pull)), Some(ON_HEAD))
}

/// Interprets the answer to `ask`. None if the token may not read them.
pub(super) fn on_head(answer: Result<Value, ApiError>, head: &str) -> Result<Option<Vec<Run>>, ApiError> {
    let answer = match answer {
        Err(ApiError::Forbidden(..)) => return Ok(None),
        answer => answer?,
    };
    let (asked, rollup) =
        (part::<String>(&answer, "/pullRequest/headRefOid")?, &answer["pullRequest"]["statusCheckRollup"]);
    if asked != head {
        return Err(ApiError::changed(KIND));
    }
    // Just after a push, the rollup may still be that of the commit before.
    if rollup["commit"]["oid"] == head { contexts(&answer, ON_HEAD) } else { Ok(Some(Vec::new())) }
}

/// A workflow run, a job or a status, as REST gives it.
#[derive(Serialize, Deserialize)]
struct Entry {
    id: i64,
    #[serde(alias = "context")]
    name: String,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    #[serde(alias = "target_url")]
    html_url: Option<String>,
    description: Option<String>,
    event: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Entries {
    total_count: usize,
    #[serde(alias = "workflow_runs", alias = "jobs", alias = "statuses")]
    entries: Vec<Entry>,
}

impl Entry {
    fn run(&self, title: String) -> Run {
        let failure = linked(self.html_url.as_deref(), self.description.as_deref());
        Run { serial: self.id, ..Run::new(title, self.id.to_string(), self.conclusion.as_deref(), failure) }
    }
}

impl GitHub {
    fn entries(&self, url: &url::Url, cache: &mut Cache) -> Result<Vec<Entry>, ApiError> {
        let mut all = Vec::new();
        for page in 1..=MOST_PAGES {
            let url = with(url, &[("per_page", "100"), ("page", &page.to_string())]);
            let Entries { total_count, mut entries } = self.resource(url, cache)?;
            all.append(&mut entries);
            if all.len() >= total_count {
                return Ok(all);
            }
        }
        Err(too_long())
    }

    /// For a token that may not read check runs: the jobs of GitHub Actions and the statuses, and whether there are
    /// only statuses. Then it may not read the jobs either, or the checks which it was refused are some other program's.
    pub fn actions(&self, repo: &RepoName, head: &str, cache: &mut Cache) -> Result<(Vec<Run>, bool), ApiError> {
        let mut allowed = |tail: &[&str], query: &[(&str, &str)]| match self
            .entries(&with(&self.repo_url(repo, tail)?, query), cache)
        {
            Err(ApiError::Forbidden(..) | ApiError::NotFound(KIND)) => Ok(Vec::new()),
            entries => entries,
        };
        let (mut workflows, mut runs) = (allowed(&["actions", "runs"], &[("head_sha", head)])?, Vec::new());
        workflows.sort_by_key(|workflow| workflow.id);
        let newest: BTreeMap<_, _> = workflows.iter().map(|run| ((&run.name, &run.event), run)).collect();
        for workflow in newest.into_values() {
            let jobs = allowed(&["actions", "runs", &workflow.id.to_string(), "jobs"], &[])?;
            let of_job = |job: &Entry| Run { has_log: true, ..job.run(format!("{} / {}", workflow.name, job.name)) };
            // One that is queued, or that could not start, has no jobs.
            let alone = jobs.is_empty().then(|| workflow.run(workflow.name.clone()));
            runs.extend(jobs.iter().map(of_job).chain(alone).map(|run| run.on_event(workflow.event.as_deref())));
        }
        let only_statuses = runs.is_empty();
        runs.extend(allowed(&["commits", head, "status"], &[])?.iter().map(|status| status.run(status.name.clone())));
        Ok((latest(runs), only_statuses))
    }

    /// Fills in the failures as far as it can. Says for each whether asking again later could bring more.
    pub fn explain(&self, repo: &RepoName, pull: u32, failed: &mut [&mut Run]) -> Vec<bool> {
        let base = Paged::new(include_str!("queries/base.graphql"), ("base", json!(pull)), Some(ON_BASE)).within(repo);
        let nodes = failed.iter().filter_map(|run| run.node.as_ref());
        let runs = nodes.map(|node| Paged::new(include_str!("queries/run.graphql"), ("run", json!(node)), None));
        let mut answers = self.ask_all([base].into_iter().chain(runs).collect()).into_iter();
        let base = answers.next().and_then(|answer| contexts(&answer.ok()?, ON_BASE).ok()?).unwrap_or_default();
        // After one timeout, each further log would wait out another.
        let mut timed_out = false;
        let explain = |run: &mut &mut Run| {
            let details = run.node.as_ref().and_then(|_| answers.next());
            let CheckState::Failed(failure) = &mut run.check.state else { return false };
            failure.fails_on_base = fails_among(&base, &run.title);
            details.iter().flatten().for_each(|details| describe(failure, details));
            let log = run
                .has_log
                .then(|| if timed_out { Err(ApiError::TimedOut(KIND)) } else { self.job_log(repo, run.serial) });
            failure.log = match &log {
                None => Log::None,
                Some(Ok(end)) => Log::End(end.clone()),
                Some(Err(ApiError::Gone(KIND))) => Log::Unavailable("it has expired".into()),
                Some(Err(ApiError::NotFound(KIND))) => {
                    Log::Unavailable("GitHub has none, or the token may not read it".into())
                }
                Some(Err(error)) => Log::Unavailable(error.to_string()),
            };
            timed_out |= log == Some(Err(ApiError::TimedOut(KIND)));
            [details.and_then(Result::err), log.and_then(Result::err)].iter().flatten().any(ApiError::may_pass)
        };
        failed.iter_mut().map(explain).collect()
    }
}

fn describe(failure: &mut CheckFailure, run: &Value) {
    let said: Vec<&str> = ["title", "summary"].iter().filter_map(|key| run[key].as_str()).collect();
    failure.summary = shortened(said.join("\n").trim(), 16 << 10);
    let annotation = |note: &Value| {
        let (path, line, message) =
            (note["path"].as_str()?, &note["location"]["start"]["line"], note["message"].as_str()?);
        Some(shortened(&format!("{path}:{line}: {message}"), 1 << 10))
    };
    failure.annotations = run["annotations"]["nodes"].as_array().into_iter().flatten().filter_map(annotation).collect();
}
