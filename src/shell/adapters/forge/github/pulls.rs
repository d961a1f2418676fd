//! The probe, as a few questions in a batch. Its answer holds no text that anyone wrote.

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::batch::{Nodes, Paged, part};
use super::{GitHub, KIND, checks};
use crate::core::feedback::pull::Reading;
use crate::core::feedback::watch::Found;
use crate::core::item::issue::{PullRequest, PullSize, PullState};
use crate::shell::adapters::forge::ApiError;
use crate::shell::adapters::forge::probe::{Glance, Probe, Probed, Source};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    number: u32,
    state: String,
    url: String,
    head_ref_oid: String,
    /// Null once a fork is deleted.
    head_repository: Value,
    created_at: Timestamp,
    closed_at: Option<Timestamp>,
    additions: u32,
    deletions: u32,
    changed_files: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Pull {
    head_ref_oid: String,
    base_ref_name: String,
    is_draft: bool,
    mergeable: String,
    latest_opinionated_reviews: Nodes<Value>,
    comments: Value,
    reviews: Value,
    review_threads: Nodes<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Thread {
    id: String,
    is_resolved: bool,
}

impl Probe {
    /// The issue comes first: once it is seen closed, the merge that closed it is seen too.
    fn questions(&self) -> impl Iterator<Item = Paged> {
        let issue = Paged::new(include_str!("queries/issue.graphql"), ("issue", json!(self.issue)), None);
        let branches = self.branches.iter().map(|branch| {
            Paged::new(include_str!("queries/branch.graphql"), ("branch", json!(branch)), Some("/pullRequests"))
        });
        let open = self.open.into_iter().flat_map(|number| {
            let threads = Some("/pullRequest/reviewThreads");
            [Paged::new(include_str!("queries/pull.graphql"), ("pull", json!(number)), threads), checks::ask(number)]
        });
        [issue].into_iter().chain(branches).chain(open).map(|question| question.within(&self.repo))
    }

    fn interpret(&self, mut next: impl FnMut() -> Result<Value, ApiError>) -> Probed {
        let issue = next().and_then(|answer| self.ours(answer));
        let listed: Vec<_> =
            self.branches.iter().map(|branch| listed(branch, self.head_repo_id, &self.ours(next()?)?)).collect();
        let open = self.open.map(|number| (number, next(), next()));
        Probed {
            pulls: listed.into_iter().collect::<Result<Vec<_>, _>>().map(|lists| lists.concat()),
            issue_closed: issue.as_ref().is_ok_and(|answer| answer["issue"]["closed"] == true),
            rest: self.glance(issue, open),
        }
    }

    fn ours(&self, answer: Value) -> Result<Value, ApiError> {
        self.check_repo(part(&answer, "/databaseId")?).map(|()| answer)
    }

    fn glance(&self, issue: Answer, open: Option<(u32, Answer, Answer)>) -> Result<Glance, ApiError> {
        let (mut glance, mut digest) = (Glance::default(), Sha256::new());
        let mut note = |list: &Value, source: Source| {
            digest.update(format!("{source:?}{list}"));
            glance.sources.extend((part::<u32>(list, "/totalCount")? > 0).then_some(source));
            Ok::<(), ApiError>(())
        };
        match issue {
            // Deleted or transferred, which the poll of its repository deals with.
            Err(ApiError::NotFound(KIND)) => {}
            issue => note(&issue?["issue"]["comments"], Source::Issue(self.issue))?,
        }
        if let Some((number, pull, checks)) = open {
            let pull: Pull = part(&pull?, "/pullRequest")?;
            note(&pull.comments, Source::PullRequest(number))?;
            note(&pull.reviews, Source::Reviews(number))?;
            for thread in pull.review_threads.nodes.into_iter().filter(|thread| !thread.is_resolved) {
                digest.update(&thread.id);
                glance.sources.push(Source::Thread(thread.id));
            }
            glance.runs = checks::on_head(checks, &pull.head_ref_oid)?;
            let opinions = &pull.latest_opinionated_reviews.nodes;
            glance.reading = Some(Reading {
                head: pull.head_ref_oid,
                base: pull.base_ref_name,
                draft: pull.is_draft,
                mergeable: match pull.mergeable.as_str() {
                    "MERGEABLE" => Some(true),
                    "CONFLICTING" => Some(false),
                    _ => None,
                },
                changes_requested: opinions.iter().any(|review| review["state"] == "CHANGES_REQUESTED"),
                checks: None,
                only_statuses: false,
            });
        }
        Ok(Glance { digest: hex::encode(digest.finalize()), ..glance })
    }
}

type Answer = Result<Value, ApiError>;

fn listed(branch: &str, head_repo_id: i64, answer: &Value) -> Result<Vec<Found>, ApiError> {
    let convert = |pull: Listed| {
        let state = match pull.state.as_str() {
            "OPEN" => PullState::Open,
            "MERGED" => PullState::Merged,
            _ => PullState::Closed,
        };
        let size = Some(PullSize { additions: pull.additions, deletions: pull.deletions, files: pull.changed_files });
        Found {
            pull: PullRequest { number: pull.number, state, head_sha: pull.head_ref_oid, url: pull.url, size },
            branch: branch.to_owned(),
            opened_at: pull.created_at,
            closed_at: pull.closed_at.filter(|_| state != PullState::Open),
        }
    };
    let all: Vec<Listed> = part(answer, "/pullRequests/nodes")?;
    Ok(all.into_iter().filter(|pull| pull.head_repository["databaseId"] == head_repo_id).map(convert).collect())
}

impl GitHub {
    /// One result for each, in order.
    pub fn probe(&self, probes: &[&Probe]) -> Vec<Probed> {
        let mut answers = self.ask_all(probes.iter().flat_map(|probe| probe.questions()).collect()).into_iter();
        probes.iter().map(|probe| probe.interpret(|| answers.next().expect("each question has an answer"))).collect()
    }
}
