//! One HTTP exchange with a forge: the token, the deadline, redirects, and what each status means.

use std::io::{self, BufReader, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{HeaderMap, HeaderValue, Response};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body, RequestBuilder};
use url::Url;

use super::ApiError;
use super::limits::{Api, OPEN_REQUESTS, Permit, Throttle, is_limit};
use crate::core::forge::{ForgeKind, Limits};
use crate::core::text::one_line;
use crate::shell::adapters::http::proxy_for;

const RESPONSE_MIB: u64 = 32;
const REDIRECTS: usize = 5;
/// Each idle connection keeps two of these, and ureq's own size is 128 KiB.
const BUFFER: usize = 16 * 1024;

/// Clones share the connections, the token and the limits.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

struct Shared {
    kind: ForgeKind,
    agent: Agent,
    /// The API's address, or why no request can be made.
    base: Result<Url, String>,
    token: RwLock<String>,
    refused: AtomicBool,
    timeout: Duration,
    throttle: Throttle,
}

#[derive(Clone, Copy)]
pub(super) enum Call<'a> {
    Get {
        etag: Option<&'a str>,
    },
    /// A GraphQL query, which only reads.
    Query {
        json: &'a str,
        timeout: Duration,
    },
    /// Must not happen twice.
    Write {
        json: &'a str,
    },
}

/// A response whose body has yet to be read. It counts as an open request until it is dropped.
pub(super) struct Reply<'a> {
    response: Response<Body>,
    permit: Permit<'a>,
    kind: ForgeKind,
}

impl Client {
    pub(super) fn new(kind: ForgeKind, api_base: &str, token: String, timeout: Duration, limits: Limits) -> Self {
        let base = Url::parse(api_base).ok().filter(|base| matches!(base.scheme(), "http" | "https"));
        let base = base.ok_or("`api_base` is not an HTTP address; correct it".into());
        let route = base.and_then(|base| Ok((proxy_for(&base)?, base)));
        let (proxy, base) = route.map_or_else(|why| (None, Err(why)), |(proxy, base)| (proxy, Ok(base)));
        let config = Agent::config_builder()
            .proxy(proxy)
            .user_agent(concat!("robot-army/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections_per_host(OPEN_REQUESTS)
            .input_buffer_size(BUFFER)
            .output_buffer_size(BUFFER)
            .max_response_header_size(BUFFER)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        let agent = config.build().new_agent();
        Self(Arc::new(Shared {
            kind,
            agent,
            base,
            token: RwLock::new(token),
            refused: AtomicBool::new(false),
            timeout,
            throttle: Throttle::new(kind, limits),
        }))
    }

    pub fn kind(&self) -> ForgeKind {
        self.0.kind
    }

    pub(super) fn unexpected(&self) -> ApiError {
        ApiError::unexpected(self.kind())
    }

    /// Says whether it is another than before.
    pub fn set_token(&self, token: &str) -> bool {
        let before =
            std::mem::replace(&mut *self.0.token.write().unwrap_or_else(PoisonError::into_inner), token.into());
        self.leave_limits_of(&before)
    }

    /// For the client that replaces `earlier`.
    pub fn succeed(&self, earlier: &Self) {
        self.leave_limits_of(&earlier.token());
    }

    /// Another token may have a quota of its own. If it has not, the first request finds that out.
    fn leave_limits_of(&self, earlier_token: &str) -> bool {
        let is_another = self.token() != earlier_token;
        if is_another {
            self.0.throttle.forget();
        }
        is_another
    }

    /// Whether, since this was last asked, the forge has refused something that another token might be allowed.
    pub fn take_refused(&self) -> bool {
        self.0.refused.swap(false, Ordering::Relaxed)
    }

    pub fn redact(&self, text: &str) -> String {
        let token = self.token();
        if token.is_empty() { text.to_owned() } else { text.replace(&token, "***") }
    }

    pub fn limits(&self) -> Limits {
        self.0.throttle.limits()
    }

    pub(super) fn token(&self) -> String {
        self.0.token.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(super) fn timeout(&self) -> Duration {
        self.0.timeout
    }

    /// Someone else's words, fit for an error message.
    pub(super) fn quote(&self, text: &str) -> String {
        self.redact(&one_line(text)).trim_end_matches('.').chars().take(300).collect()
    }

    fn base(&self) -> Result<&Url, ApiError> {
        self.0.base.as_ref().map_err(|why| ApiError::Refused(why.clone()))
    }

    /// The address of a resource. Each segment is escaped.
    pub(super) fn url<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Result<Url, ApiError> {
        let mut url = self.base()?.clone();
        url.path_segments_mut().expect("an HTTP address has a path").pop_if_empty().extend(segments);
        Ok(url)
    }

    /// Follows redirects, and turns every status but 2xx and 304 into an error.
    pub(super) fn send(&self, url: &Url, call: Call) -> Result<Reply<'_>, ApiError> {
        self.follow(url, call, |_| false)
    }

    fn follow(&self, url: &Url, call: Call, is_final: fn(u16) -> bool) -> Result<Reply<'_>, ApiError> {
        let mut url = url.clone();
        for _ in 0..=REDIRECTS {
            let mut reply = self.exchange(&url, call)?;
            match (reply.status(), call, self.kind()) {
                (200..=299 | 304, ..) => return Ok(reply),
                (status, ..) if is_final(status) => return Ok(reply),
                // After a rename Gitea answers a write with 301 too, and has not carried it out.
                (301..=303, Call::Get { .. }, _) | (307 | 308, ..) | (301, _, ForgeKind::Gitea) => {
                    let target = reply.header("location").and_then(|location| url.join(location).ok());
                    url = target.ok_or_else(|| self.unexpected())?;
                    reply.discard();
                }
                _ => return Err(self.refusal(reply)),
            }
        }
        Err(ApiError::Malformed(self.kind(), "it redirects without end; check `api_base`".into()))
    }

    /// Reads a file to which the API redirects. That address is a credential of its own: it is not sent the token, and
    /// no error quotes it.
    pub(super) fn download<T>(
        &self,
        url: &Url,
        read: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, ApiError> {
        let mut reply = self.follow(url, Call::Get { etag: None }, |status| status == 302)?;
        reply.answered();
        let failed = |error: ureq::Error| unanswered(self.kind(), &error, |_| "the download failed".into());
        if reply.status() != 302 {
            return read(&mut reply.response.body_mut().as_reader()).map_err(|error| failed(error.into()));
        }
        let target = reply.header("location").and_then(|location| url.join(location).ok());
        let target = target.filter(|target| [url.scheme(), "https"].contains(&target.scheme()));
        reply.discard();
        drop(reply);
        let request = self.0.agent.get(target.ok_or_else(|| self.unexpected())?.as_str()).config();
        let request = request.timeout_global(Some(self.timeout() * 2)).max_idle_age(Duration::ZERO).build();
        let mut response = request.call().map_err(failed)?;
        match response.status().as_u16() {
            200 => read(&mut response.body_mut().as_reader()).map_err(|error| failed(error.into())),
            404 | 410 => Err(ApiError::Gone(self.kind())),
            status => {
                Err(ApiError::Unreachable(self.kind(), format!("the download was answered with status {status}")))
            }
        }
    }

    fn exchange(&self, url: &Url, call: Call) -> Result<Reply<'_>, ApiError> {
        if url.origin() != self.base()?.origin() {
            let cause = "it points to another host, and the token is not sent there; check `api_base`";
            return Err(ApiError::Malformed(self.kind(), cause.into()));
        }
        let (api, timeout) = match call {
            Call::Query { timeout, .. } => (Api::Graphql, timeout),
            Call::Get { .. } | Call::Write { .. } => (Api::Rest, self.timeout()),
        };
        let permit = self.0.throttle.enter(api)?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", self.token())).map_err(|_| {
            ApiError::Refused("the token holds a line break or a control character; copy it again".into())
        })?;
        bearer.set_sensitive(true);
        let started = Instant::now();
        let attempt = |fresh: bool| {
            let left = timeout.saturating_sub(started.elapsed());
            match call {
                Call::Get { etag } => {
                    let request = self.prepare(self.0.agent.get(url.as_str()), &bearer, left, fresh);
                    etag.into_iter().fold(request, |request, etag| request.header("if-none-match", etag)).call()
                }
                Call::Query { json, .. } | Call::Write { json } => {
                    let request = self.prepare(self.0.agent.post(url.as_str()), &bearer, left, fresh);
                    request.content_type("application/json").send(json)
                }
            }
        };
        // The other end may have closed an idle connection. A read tries again; a write cannot, so it never uses one.
        let response = match call {
            Call::Write { .. } => attempt(true),
            Call::Get { .. } | Call::Query { .. } => {
                attempt(false).or_else(|error| if was_closed(&error) { attempt(true) } else { Err(error) })
            }
        };
        let response = response.map_err(|error| unanswered(self.kind(), &error, |cause| self.quote(cause)))?;
        Ok(Reply { response, permit, kind: self.kind() })
    }

    fn prepare<B>(
        &self,
        request: RequestBuilder<B>,
        bearer: &HeaderValue,
        timeout: Duration,
        fresh: bool,
    ) -> RequestBuilder<B> {
        let request = match self.kind() {
            ForgeKind::GitHub => {
                request.header("accept", "application/vnd.github+json").header("x-github-api-version", "2022-11-28")
            }
            ForgeKind::Gitea => request.header("accept", "application/json"),
        };
        let config = request.header("authorization", bearer).config().timeout_global(Some(timeout));
        if fresh { config.max_idle_age(Duration::ZERO) } else { config }.build()
    }

    fn refusal(&self, mut reply: Reply) -> ApiError {
        #[derive(Deserialize)]
        struct Explanation {
            message: String,
        }
        let status = reply.status();
        let message = reply.json().map_or("no reason given".into(), |said: Explanation| self.quote(&said.message));
        if status == 429 || (status == 403 && is_limit(reply.headers(), &message)) {
            return reply.limited();
        }
        self.0.refused.fetch_or(matches!(status, 401 | 403 | 404), Ordering::Relaxed);
        match status {
            401 => ApiError::Unauthorized(self.kind()),
            403 => ApiError::Forbidden(self.kind(), message),
            404 => ApiError::NotFound(self.kind()),
            // The same status as for a deleted issue, but these issues come back.
            410 if message.contains("disabled") => {
                ApiError::Refused("issues are disabled in the repository; turn them on in its settings".into())
            }
            410 => ApiError::Gone(self.kind()),
            500.. => ApiError::Unreachable(self.kind(), format!("it answered with status {status}")),
            _ => ApiError::Refused(format!(
                "{} refused the request ({status}): {message}; `robot-army doctor` checks the set-up",
                self.kind()
            )),
        }
    }
}

impl Reply<'_> {
    pub fn status(&self) -> u16 {
        self.response.status().as_u16()
    }

    fn headers(&self) -> &HeaderMap {
        self.response.headers()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers().get(name)?.to_str().ok()
    }

    /// Records that this reply is no rate limit, and the quota that is left.
    pub fn answered(&self) {
        self.permit.answered(self.headers());
    }

    /// Records that this reply is a rate limit, which stops every request to its API.
    pub fn limited(&self) -> ApiError {
        self.permit.limited(self.headers())
    }

    /// Parses as it reads, so that the fields nobody wants are never held in memory.
    pub fn json<T: DeserializeOwned>(&mut self) -> Result<T, ApiError> {
        // ureq's own limit counts bytes before they are decompressed.
        let mut body = self.response.body_mut().as_reader().take((RESPONSE_MIB << 20) + 1);
        let parsed = serde_json::from_reader(BufReader::new(&mut body));
        if body.limit() == 0 {
            return Err(ApiError::Malformed(
                self.kind,
                format!("it is larger than {RESPONSE_MIB} MiB; check `api_base`"),
            ));
        }
        parsed.map_err(|error| {
            if error.is_io() {
                unanswered(self.kind, &io::Error::from(error).into(), str::to_owned)
            } else {
                ApiError::unexpected(self.kind)
            }
        })
    }

    /// A connection is used again only once its body has been read. Failing to read it costs no more than that.
    fn discard(&mut self) {
        let _ = io::copy(&mut self.response.body_mut().as_reader().take(BUFFER as u64), &mut io::sink());
    }
}

fn was_closed(error: &ureq::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error, ureq::Error::Io(cause)
        if matches!(cause.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | UnexpectedEof))
}

fn unanswered(kind: ForgeKind, error: &ureq::Error, quote: impl Fn(&str) -> String) -> ApiError {
    ApiError::Unreachable(
        kind,
        match error {
            ureq::Error::Timeout(_) => return ApiError::TimedOut(kind),
            _ if was_closed(error) => "the connection was closed before the answer was complete".into(),
            ureq::Error::Io(cause) => quote(&cause.to_string()),
            other => quote(&other.to_string()),
        },
    )
}
