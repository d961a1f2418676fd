//! Many questions about pull requests, each read to its last page, in as few requests as GitHub can answer in time.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::graphql::{Conversation, Question, Topic};
use super::{GitHub, KIND, too_long, unexpected};
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::ApiError;

/// The probes of 25 items.
const LARGEST_BATCH: usize = 100;
/// The probe of one.
const SMALLEST_BATCH: usize = 4;
const MOST_PAGES: usize = 100;
/// How many request timeouts the failures of one call may take between them.
const TIMEOUTS: u32 = 3;

pub(super) struct Paged {
    pub question: Question,
    /// A JSON pointer to the connection that `$after` pages, if the query has one.
    pub connection: Option<&'static str>,
}

impl Paged {
    pub fn new(query: &'static str, subject: (&'static str, Value), connection: Option<&'static str>) -> Self {
        Self { question: Question { query, variables: vec![subject] }, connection }
    }

    pub fn within(mut self, repo: &RepoName) -> Self {
        self.question.variables.extend([("owner", json!(repo.owner())), ("name", json!(repo.name()))]);
        self
    }

    /// Adds a page to those before it, and says whether another follows.
    fn take(&mut self, mut page: Value, whole: &mut Value) -> Result<bool, ApiError> {
        let head = "/pullRequest/headRefOid";
        if !whole.is_null() && whole.pointer(head) != page.pointer(head) {
            return Err(ApiError::changed(KIND));
        }
        let info = self.connection.and_then(|at| page.pointer(at)).map(|connection| connection["pageInfo"].clone());
        if whole.is_null() {
            *whole = page;
        } else {
            let at = format!("{}/nodes", self.connection.unwrap_or_default());
            let [all, more] = [whole, &mut page].map(|answer| answer.pointer_mut(&at).and_then(Value::as_array_mut));
            all.zip(more).map(|(all, more)| all.append(more)).ok_or_else(unexpected)?;
        }
        let Some(info) = info.filter(|info| info["hasNextPage"] == true) else { return Ok(false) };
        self.question.variables.retain(|(name, _)| *name != "after");
        self.question.variables.push(("after", info["endCursor"].clone()));
        Ok(true)
    }
}

/// A null among them fails the read, since it stands for something that could not be read.
#[derive(Deserialize)]
pub(super) struct Nodes<T> {
    pub nodes: Vec<T>,
}

/// The part of an answer at a JSON pointer.
pub(super) fn part<T: DeserializeOwned>(answer: &Value, at: &str) -> Result<T, ApiError> {
    answer.pointer(at).and_then(|part| T::deserialize(part).ok()).ok_or_else(unexpected)
}

impl GitHub {
    /// One result for each question. A request that may have been too large is halved and sent again.
    pub(super) fn ask_all(&self, mut asked: Vec<Paged>) -> Vec<Result<Value, ApiError>> {
        let mut answers = vec![Ok(Value::Null); asked.len()];
        let mut waiting: VecDeque<(usize, usize)> = (0..asked.len()).map(|index| (index, 1)).collect();
        let (mut size, mut wasted, mut just_gave_up) = (LARGEST_BATCH, Duration::ZERO, false);
        while !waiting.is_empty() {
            let (count, started) = (size.min(waiting.len()), Instant::now());
            let batch: Vec<_> = waiting.iter().take(count).map(|&(index, _)| asked[index].question.clone()).collect();
            let pages = Conversation::about(self, Topic::Pulls).ask(&batch);
            let overloaded = pages.iter().all(|page| {
                matches!(page, Err(ApiError::TimedOut(KIND) | ApiError::Unreachable(..) | ApiError::Malformed(..)))
            });
            if overloaded {
                wasted += started.elapsed();
                // Two small requests in a row are an outage, and not one pull request that is too much for GitHub.
                if just_gave_up || wasted >= self.timeout() * TIMEOUTS {
                    waiting.iter().for_each(|&(index, _)| answers[index] = pages[0].clone());
                    break;
                }
                if count > SMALLEST_BATCH {
                    size = count.div_ceil(2).max(SMALLEST_BATCH);
                    continue;
                }
            }
            just_gave_up = overloaded;
            for (page, (index, number)) in pages.into_iter().zip(waiting.drain(..count).collect::<Vec<_>>()) {
                let Ok(whole) = &mut answers[index] else { continue };
                match page.and_then(|page| asked[index].take(page, whole)) {
                    Ok(false) => {}
                    Ok(true) if number < MOST_PAGES => waiting.push_back((index, number + 1)),
                    Ok(true) => answers[index] = Err(too_long()),
                    Err(error) => answers[index] = Err(error),
                }
            }
        }
        answers
    }
}
