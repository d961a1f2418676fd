//! A GitHub on loopback, for the demo, the tests and the benchmarks.
//!
//! It serves what the client asks for and no more. This file owns what is the same for every request: the token, tags
//! and the quota. Arranging something that does not exist is the caller's bug, and panics.

mod arrange;
mod graphql;
#[cfg(any(test, feature = "sandbox"))]
pub mod levers;
mod pulls;
mod rest;
pub mod server;
mod world;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use self::server::{Listener, Response, header};
use self::world::World;
use crate::shell::adapters::http::Request;

const HOURLY_QUOTA: u32 = 5000;

/// Stops when dropped.
pub struct FakeGitHub {
    shared: Arc<Shared>,
    listener: Listener,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    #[cfg(any(test, feature = "sandbox"))]
    traffic: levers::Traffic,
}

#[derive(Default)]
struct State {
    world: World,
    token: String,
    scopes: Option<String>,
    /// What has been used of the two quotas.
    rest: u32,
    graphql_points: u32,
}

impl FakeGitHub {
    /// Whose token it is, and who opens issues unless another author is named.
    pub const LOGIN: &str = "octo";
    pub const TOKEN: &str = "loopback-token";

    pub fn start() -> io::Result<Self> {
        let state = State { token: Self::TOKEN.into(), scopes: Some("repo, read:project".into()), ..State::default() };
        let shared = Arc::new(Shared::default());
        *shared.state() = state;
        Ok(Self { shared: Arc::clone(&shared), listener: Listener::start(move |stream| shared.converse(stream))? })
    }

    /// The `api_base`. Append `/api/v3` for the layout of Enterprise Server.
    pub fn url(&self) -> String {
        format!("http://{}", self.listener.address)
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    #[cfg(not(any(test, feature = "sandbox")))]
    fn converse(&self, stream: &std::net::TcpStream) -> io::Result<()> {
        server::converse(stream, |request| Some(self.state().answer(request)))
    }
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        if let Some(job) = request.uri().path().strip_prefix("/signed/") {
            return rest::log(&self.world, job, request);
        }
        if header(request, "authorization") != Some(&format!("Bearer {}", self.token)) {
            return Response::error(401, "Bad credentials");
        }
        let (response, used) = if matches!(request.uri().path(), "/graphql" | "/api/graphql") {
            let (response, points) = graphql::answer(&self.world, self.scopes.as_deref(), request.body());
            self.graphql_points += points;
            (response, self.graphql_points)
        } else {
            let response = tagged(rest::answer(&mut self.world, request), request);
            self.rest += u32::from(response.status != 304);
            (response, self.rest)
        };
        let response = response.with("x-ratelimit-remaining", HOURLY_QUOTA.saturating_sub(used));
        self.scopes.iter().fold(response, |response, scopes| response.with("x-oauth-scopes", scopes))
    }
}

/// As on GitHub, a tag covers the body but not `Link`, and a 304 carries no `Link`.
fn tagged(response: Response, request: &Request) -> Response {
    if response.status != 200 {
        return response;
    }
    let mut hasher = DefaultHasher::new();
    response.body.hash(&mut hasher);
    let tag = format!("W/\"{:x}\"", hasher.finish());
    let unchanged = header(request, "if-none-match") == Some(&tag);
    if unchanged { Response { status: 304, headers: Vec::new(), body: Vec::new() } } else { response }.with("etag", tag)
}
