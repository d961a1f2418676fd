//! A GitHub on loopback, for the demo, the tests and the benchmarks.
//!
//! It serves what the client asks for and no more. This file owns what is the same for every request: faults, the
//! token, tags and accounting. Arranging something that does not exist is the caller's bug, and panics.

mod arrange;
mod graphql;
mod http;
mod rest;
mod world;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use http::Request;
use http::{Listener, Response};
use world::World;

const HOURLY_QUOTA: u32 = 5000;

/// Stops when dropped.
pub struct FakeGitHub {
    shared: Arc<Shared>,
    listener: Listener,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    faults_cleared: Condvar,
}

#[derive(Default)]
struct State {
    world: World,
    token: String,
    scopes: Option<String>,
    latency: Duration,
    faults: Vec<Fault>,
    /// How often the faults have been cleared, which ends the hangs begun before.
    clearings: u64,
    log: Vec<Request>,
    open: usize,
    usage: Usage,
}

/// What the requests so far have cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// A 304 is free.
    pub rest: u32,
    pub graphql_points: u32,
    pub max_concurrent: usize,
}

/// What happens to requests whose `METHOD target body` contains some text.
#[derive(Clone)]
pub struct Fault {
    matching: String,
    times: Option<u32>,
    hang: Duration,
    outcome: Outcome,
}

#[derive(Clone)]
enum Outcome {
    Usual,
    Answer(Response),
    Disconnect,
}

impl Fault {
    /// Applies until the faults are cleared, and does nothing until it is told what to do.
    pub fn on(matching: &str) -> Self {
        Self { matching: matching.into(), times: None, hang: Duration::ZERO, outcome: Outcome::Usual }
    }

    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }

    /// Waits this long first, or until the faults are cleared.
    pub fn hang(self, hang: Duration) -> Self {
        Self { hang, ..self }
    }

    pub fn answer(self, status: u16, headers: &[(&str, &str)], body: impl Into<Vec<u8>>) -> Self {
        let bare = Response { status, headers: Vec::new(), body: body.into() };
        let response = headers.iter().fold(bare, |response, (name, value)| response.with(name, value));
        Self { outcome: Outcome::Answer(response), ..self }
    }

    pub fn status(self, status: u16) -> Self {
        self.answer(status, &[], "")
    }

    /// Closes the connection without an answer.
    pub fn disconnect(self) -> Self {
        Self { outcome: Outcome::Disconnect, ..self }
    }
}

impl FakeGitHub {
    /// Whose token it is, and who opens issues unless another author is named.
    pub const LOGIN: &str = "octo";
    pub const TOKEN: &str = "loopback-token";

    pub fn start() -> io::Result<Self> {
        let shared = Arc::new(Shared::default());
        let serving = Arc::clone(&shared);
        let github = Self { shared, listener: Listener::start(move |request| serving.serve(request))? };
        github.set_token(Self::TOKEN);
        github.set_scopes(Some(&["repo", "read:project"]));
        Ok(github)
    }

    /// The `api_base`. Append `/api/v3` for the layout of Enterprise Server.
    pub fn url(&self) -> String {
        format!("http://{}", self.listener.address())
    }

    /// Revokes every other token.
    pub fn set_token(&self, token: &str) {
        self.shared.state().token = token.into();
    }

    /// None is a fine-grained token, which cannot read the boards here because they are a user's.
    pub fn set_scopes(&self, scopes: Option<&[&str]>) {
        self.shared.state().scopes = scopes.map(|scopes| scopes.join(", "));
    }

    pub fn set_latency(&self, latency: Duration) {
        self.shared.state().latency = latency;
    }

    /// The oldest fault that matches a request applies.
    pub fn fail(&self, fault: Fault) {
        self.shared.state().faults.push(fault);
    }

    pub fn clear_faults(&self) {
        let mut state = self.shared.state();
        state.faults.clear();
        state.clearings += 1;
        self.shared.faults_cleared.notify_all();
    }

    /// In order of arrival, including those not yet answered.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.state().log.clone()
    }

    /// How many have ever been opened.
    pub fn connections(&self) -> u32 {
        self.listener.accepted()
    }

    pub fn usage(&self) -> Usage {
        self.shared.state().usage
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        self.clear_faults();
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn serve(&self, request: &Request) -> Option<Response> {
        let mut state = self.state();
        state.log.push(request.clone());
        state.open += 1;
        state.usage.max_concurrent = state.usage.max_concurrent.max(state.open);
        let fault = state.take_fault(request).unwrap_or_else(|| Fault::on(""));
        let (latency, clearings) = (state.latency, state.clearings);
        drop(self.faults_cleared.wait_timeout_while(state, fault.hang, |state| state.clearings == clearings));
        std::thread::sleep(latency);

        let mut state = self.state();
        state.open -= 1;
        match fault.outcome {
            Outcome::Usual => Some(state.answer(request)),
            Outcome::Answer(response) => Some(response),
            Outcome::Disconnect => None,
        }
    }
}

impl State {
    fn take_fault(&mut self, request: &Request) -> Option<Fault> {
        let text = format!("{} {} {}", request.method, request.target, request.body);
        let fault = self.faults.iter_mut().find(|fault| fault.times != Some(0) && text.contains(&fault.matching))?;
        fault.times = fault.times.map(|times| times - 1);
        Some(fault.clone())
    }

    fn answer(&mut self, request: &Request) -> Response {
        if request.header("authorization") != Some(&format!("Bearer {}", self.token)) {
            return Response::error(401, "Bad credentials");
        }
        let (response, used) = if matches!(request.target.as_str(), "/graphql" | "/api/graphql") {
            let (response, points) = graphql::answer(&self.world, self.scopes.as_deref(), &request.body);
            self.usage.graphql_points += points;
            (response, self.usage.graphql_points)
        } else {
            let response = tagged(rest::answer(&mut self.world, request), request);
            self.usage.rest += u32::from(response.status != 304);
            (response, self.usage.rest)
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
    let unchanged = request.header("if-none-match") == Some(&tag);
    if unchanged { Response { status: 304, headers: Vec::new(), body: Vec::new() } } else { response }.with("etag", tag)
}
