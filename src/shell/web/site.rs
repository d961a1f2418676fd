//! From a request to its reply: the guards in their order, and then the page or the action.

use std::sync::Arc;

use http::header::{ALLOW, CACHE_CONTROL, REFERRER_POLICY, SET_COOKIE, WWW_AUTHENTICATE};
use http::{Method, StatusCode};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::guard::{self, Caller};
use super::pages::{self, Problem, Visit};
use super::repeats::Repeats;
use super::reply::{self, Reply, With};
use super::route::{Fields, Route};
use super::secret::Secret;
use super::{actions, metrics};
use crate::shell::adapters::config::Config;
use crate::shell::adapters::http::Request;
use crate::shell::adapters::store::Source;
use crate::shell::app::App;
use crate::shell::error::Error;

/// They hold no data, and the sign-in page needs them, so they are served to anyone.
const ASSETS: [(&str, &str, &str); 3] = [
    (
        "/assets/style.css",
        "text/css; charset=utf-8",
        concat!(include_str!("assets/style.css"), include_str!("assets/report.css")),
    ),
    ("/assets/live.js", "text/javascript; charset=utf-8", include_str!("assets/live.js")),
    ("/assets/icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

pub struct Site {
    /// As it was at the start. Each request reads the file again.
    pub config: Arc<Config>,
    pub secret: Secret,
    pub repeats: Repeats,
}

impl Site {
    pub fn answer(&self, request: &Request) -> Reply {
        let (path, reads) = (request.uri().path(), matches!(*request.method(), Method::GET | Method::HEAD));
        if let Some(&(_, content_type, body)) = ASSETS.iter().find(|asset| reads && asset.0 == path) {
            return reply::new(StatusCode::OK, content_type, body.to_owned()).with(CACHE_CONTROL, "max-age=300");
        }
        let config = Config::current(&self.config.file);
        if !guard::host_is_ours(request, &config.as_ref().unwrap_or(&self.config).web.allowed_hosts) {
            let error = Error::refused("this server does not answer to that host name")
                .with_hint("use `localhost` or an IP address, or add the name to `[web] allowed_hosts`");
            return turn_away(StatusCode::FORBIDDEN, error);
        }
        let (route, query) =
            (Route::of(path, reads), Fields::parse(request.uri().query().unwrap_or_default().as_bytes()));
        let wanted = if matches!(route, Some(Route::Page(_) | Route::Json(_) | Route::Metrics)) { path } else { "/" };
        let given = query.get("token").filter(|_| reads);
        let caller = match given {
            Some(given) if self.secret.is_in(given) => {
                let signed_in = reply::see_other(&query.address(wanted), "signed in");
                return signed_in.with(SET_COOKIE, &self.secret.set_cookie());
            }
            _ => guard::caller(request, &self.secret),
        };
        let Some(caller) = caller else {
            let page = pages::sign_in(wanted, &query, given.is_some());
            return page.with(REFERRER_POLICY, "no-referrer").with(WWW_AUTHENTICATE, "Bearer");
        };
        if !reads && guard::is_cross_origin(request) {
            let error = Error::refused("this request came from another origin, so nothing was done")
                .with_hint("use the buttons on robot-army's own pages. A proxy must pass `Host` on unchanged");
            return turn_away(StatusCode::FORBIDDEN, error);
        }
        let open = if reads { App::look } else { App::open };
        match config.and_then(|config| open(Arc::new(config), Source::Web)) {
            Ok(app) => self.admit(request, route, Visit { app: &app, path, query, caller, said: None }),
            Err(error) => turn_away(StatusCode::INTERNAL_SERVER_ERROR, error),
        }
    }

    fn admit(&self, request: &Request, route: Option<Route>, mut visit: Visit) -> Reply {
        let wrong_method = |visit: &Visit, allowed: &str| {
            let error = Error::usage(format!("this address takes only {allowed}, so nothing was done"));
            pages::problem(visit, Problem::new(StatusCode::METHOD_NOT_ALLOWED, error)).with(ALLOW, allowed)
        };
        let answered = match (route, request.method()) {
            (None, _) => Err(Problem::new(StatusCode::NOT_FOUND, Error::usage("there is no such page"))),
            (Some(Route::Action(action)), &Method::POST) => {
                let form = [request.body(), &b"&"[..], request.uri().query().unwrap_or_default().as_bytes()].concat();
                actions::post(&visit, &self.repeats, &action, &Fields::parse(&form))
                    .map(|reply| self.pass_on(reply, visit.caller))
            }
            (Some(Route::Draft(id)), &Method::POST) => {
                pages::item_page(&visit, id, Fields::parse(request.body()).message())
            }
            (Some(Route::Action(_) | Route::Draft(_)), _) => Ok(wrong_method(&visit, "POST")),
            (Some(Route::Page(page)), &Method::GET | &Method::HEAD) => {
                let said = guard::cookies(request, &self.said_cookie()).next().map(str::to_owned);
                visit.said = said.map(|said| percent_decode_str(&said).decode_utf8_lossy().into_owned());
                pages::html(&visit, page).map(|reply| match visit.said {
                    Some(_) => reply.with(SET_COOKIE, &self.say("", 0)),
                    None => reply,
                })
            }
            (Some(Route::Json(page)), &Method::GET | &Method::HEAD) => pages::json(&visit, page),
            (Some(Route::Metrics), &Method::GET | &Method::HEAD) => metrics::reply(visit.app).map_err(Problem::from),
            (Some(_), _) => Ok(wrong_method(&visit, "GET, HEAD")),
        };
        answered.unwrap_or_else(|problem| pages::problem(&visit, problem))
    }

    /// A browser does not show a redirect's body, so what the action said rides to the next page in a cookie.
    fn pass_on(&self, reply: Reply, caller: Caller) -> Reply {
        if caller != Caller::Browser || reply.status() != StatusCode::SEE_OTHER {
            return reply;
        }
        let said: String = reply.body().trim().chars().take(1000).collect();
        reply.with(SET_COOKIE, &self.say(&said, 10))
    }

    fn said_cookie(&self) -> String {
        format!("{}-said", self.secret.cookie_name)
    }

    fn say(&self, said: &str, seconds: u32) -> String {
        let (name, value) = (self.said_cookie(), utf8_percent_encode(said, NON_ALPHANUMERIC));
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Strict")
    }
}

/// A page with no data on it. Its address may hold the token, so it names itself to nobody.
fn turn_away(status: StatusCode, error: Error) -> Reply {
    pages::bare(&Problem::new(status, error)).with(REFERRER_POLICY, "no-referrer")
}
