//! The page for a request that came to nothing, in the words that the command line would use.

use askama::Template;
use http::StatusCode;
use serde_json::json;

use super::{Frame, Visit, document};
use crate::core::item::lifecycle::Verb;
use crate::shell::error::{Error, Kind};
use crate::shell::web::reply::{self, Reply};

pub struct Problem {
    pub status: StatusCode,
    pub error: Error,
    /// The page to return to.
    pub back: String,
    pub waiting: Option<Box<Waiting>>,
}

/// A refused relaunch that could wait for a slot instead.
pub struct Waiting {
    pub verb: Verb,
    pub message: Option<String>,
}

impl Problem {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error, back: "/queue".to_owned(), waiting: None }
    }

    /// For a look-up, where a refusal means that there is no such thing.
    pub fn missing(error: Error) -> Self {
        if error.kind == Kind::Refused { Self::new(StatusCode::NOT_FOUND, error) } else { error.into() }
    }

    fn heading(&self) -> &'static str {
        match self.status {
            StatusCode::UNAUTHORIZED => "Sign in",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::CONFLICT | StatusCode::FORBIDDEN => "Refused",
            status if status.is_client_error() => "Not understood",
            _ => "That failed",
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let status = match error.kind {
            Kind::Refused => StatusCode::CONFLICT,
            Kind::Usage => StatusCode::BAD_REQUEST,
            Kind::Failed | Kind::Unusable | Kind::Unhealthy => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

#[derive(Template)]
#[template(path = "problem.html", config = "src/shell/web/askama.toml")]
struct ProblemPage<'a> {
    frame: &'a Frame,
    problem: &'a Problem,
    path: &'a str,
}

#[derive(Template)]
#[template(path = "bare.html", config = "src/shell/web/askama.toml")]
struct BarePage<'a> {
    problem: &'a Problem,
}

pub fn problem(visit: &Visit, problem: Problem) -> Reply {
    if visit.path.ends_with(".json") {
        let Error { message, hint, .. } = problem.error;
        return reply::json(problem.status, document(&json!({"error": message, "hint": hint})));
    }
    // What went wrong may be the very thing that the frame is read from.
    let Ok(frame) = Frame::gather(visit) else { return bare(&problem) };
    let frame = &Frame { here: problem.back.clone(), ..frame };
    reply::html(problem.status, &ProblemPage { frame, problem: &problem, path: visit.path })
}

/// Without the frame, and so without any data.
pub fn bare(problem: &Problem) -> Reply {
    reply::html(problem.status, &BarePage { problem })
}
