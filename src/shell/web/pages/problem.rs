//! The page for a request that came to nothing, in the words that the command line would use.

use askama::Template;
use http::StatusCode;
use serde_json::json;

use super::{Frame, Visit, document};
use crate::core::ids::ItemId;
use crate::core::item::lifecycle::Verb;
use crate::shell::error::{Error, Kind};
use crate::shell::web::reply::{self, Reply};
use crate::shell::web::route::Fields;

pub struct Problem {
    pub status: StatusCode,
    pub error: Error,
    /// The page to return to.
    pub back: String,
    pub sent: Option<Box<Sent>>,
}

/// What a form about an item held, so that none of it has to be typed again.
pub struct Sent {
    pub item: ItemId,
    pub message: Option<String>,
    /// A relaunch that the gate refused, and that could wait for a slot instead.
    pub could_wait: Option<Verb>,
}

impl Problem {
    pub fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error, back: "/queue".to_owned(), sent: None }
    }

    /// For a look-up, where a refusal means that there is no such thing.
    pub fn missing(error: Error) -> Self {
        if error.kind == Kind::Refused { Self::new(StatusCode::NOT_FOUND, error) } else { error.into() }
    }

    fn heading(&self) -> &'static str {
        match self.status {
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

#[derive(Template)]
#[template(path = "sign_in.html", config = "src/shell/web/askama.toml")]
struct SignInPage<'a> {
    path: &'a str,
    query: Fields,
    wrong_token: bool,
}

/// Its form leads on to the page that was asked for. It holds no data.
pub fn sign_in(path: &str, query: &Fields, wrong_token: bool) -> Reply {
    reply::html(StatusCode::UNAUTHORIZED, &SignInPage { path, query: query.without("token"), wrong_token })
}

pub fn problem(visit: &Visit, problem: Problem) -> Reply {
    if visit.path.ends_with(".json") {
        let Error { message, hint, .. } = problem.error;
        return reply::json(problem.status, document(&json!({"error": message, "hint": hint})));
    }
    // What went wrong may be the very thing that the frame is read from.
    let Ok(frame) = Frame::gather(visit) else { return bare(&problem) };
    let frame = &frame.in_answer(&problem.back);
    reply::html(problem.status, &ProblemPage { frame, problem: &problem, path: visit.path })
}

/// Without the frame, and so without any data.
pub fn bare(problem: &Problem) -> Reply {
    reply::html(problem.status, &BarePage { problem })
}
