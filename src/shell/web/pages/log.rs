//! `/log`: a filtered page of records, newest first.

use std::collections::BTreeSet;
use std::fmt::Display;

use askama::Template;
use http::StatusCode;
use serde::Serialize;

use super::{Frame, Problem, Visit};
use crate::shell::adapters::store::{LogFilter, Tx};
use crate::shell::error::{Error, Kind, Result};
use crate::shell::ops::age::ago;
use crate::shell::ops::target::{Repository, Target};
use crate::shell::report::LogRecord;
use crate::shell::web::reply::{self, Reply};
use crate::shell::web::route::Fields;

const ROWS: u32 = 100;

#[derive(Default, Serialize)]
pub struct Excerpt {
    records: Vec<LogRecord>,
    /// The `before` that gives the next page; null on the last.
    older: Option<i64>,
}

#[derive(Template)]
#[template(path = "log.html", config = "src/shell/web/askama.toml")]
struct LogPage<'a> {
    frame: &'a Frame,
    query: &'a Fields,
    excerpt: Excerpt,
    /// What is wrong with the filters, which stay as they were typed.
    mistake: Option<Error>,
}

fn field<T, E: Display>(query: &Fields, name: &str, parse: impl Fn(&str) -> Result<T, E>) -> Result<Option<T>> {
    let parsed = query.get(name).map(|text| parse(text.trim())).transpose();
    parsed.map_err(|problem| Error::usage(format!("`{name}`: {problem}")))
}

/// A name that means nothing, or two things, is a mistake in the filter.
fn as_mistake(error: Error) -> Error {
    if error.kind == Kind::Refused { Error { kind: Kind::Usage, ..error } } else { error }
}

impl Excerpt {
    pub fn of(tx: &Tx, visit: &Visit) -> Result<Self> {
        let query = &visit.query;
        let item = match field(query, "item", str::parse)? {
            None => None,
            Some(Target::Id(id)) => Some(id),
            Some(issue) => Some(issue.resolve(tx, &visit.app.in_force()?).map_err(as_mistake)?.id),
        };
        let repo = match field(query, "repo", str::parse)? {
            None => None,
            Some(Repository::Full(name)) => Some(name),
            Some(short) => Some(short.resolve(tx).map_err(as_mistake)?),
        };
        let filter = LogFilter {
            item,
            repo,
            action: query.get("action").map(|action| action.trim().trim_end_matches('.').to_lowercase()),
            before: field(query, "before", |id| id.parse().map_err(|_| "expected a record's id"))?,
            ..LogFilter::default()
        };
        // The age cuts the page short here. Finding where it begins in the store would read the whole of it.
        let since = field(query, "since", |age| ago(&with_unit(age)))?;
        let mut rows = tx.newest_records(&filter, ROWS + 1)?;
        rows.retain(|row| since.is_none_or(|since| row.time >= since));
        let more = rows.len() > ROWS as usize;
        rows.truncate(ROWS as usize);
        let older = rows.last().filter(|_| more).map(|last| last.id);
        Ok(Self { records: rows.into_iter().map(LogRecord::from).collect(), older })
    }
}

/// A bare number is hours.
fn with_unit(age: &str) -> String {
    if age.parse::<u32>().is_ok() { format!("{age}h") } else { age.to_owned() }
}

pub fn page(visit: &Visit) -> Result<Reply, Problem> {
    let (frame, found) = Frame::with(visit, |tx, _, _| Ok(Excerpt::of(tx, visit)))?;
    let (status, excerpt, mistake) = match found {
        Ok(excerpt) => (StatusCode::OK, excerpt, None),
        Err(error) if error.kind == Kind::Usage => (StatusCode::BAD_REQUEST, Excerpt::default(), Some(error)),
        Err(error) => return Err(error.into()),
    };
    Ok(reply::html(status, &LogPage { frame: &frame, query: &visit.query, excerpt, mistake }))
}

impl LogPage<'_> {
    fn asked(&self, name: &str) -> &str {
        self.query.get(name).unwrap_or_default()
    }

    fn actions(&self) -> BTreeSet<&str> {
        self.excerpt.records.iter().map(|record| record.action.as_str()).collect()
    }
}
