//! Why a request gave no answer that can be used.

use jiff::Timestamp;

use crate::core::text::instant;

/// Each is one printable line with a cause and a fix. It reads the same at every attempt, so it is reported once.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("GitHub rejected the token (401); it has expired or was revoked: replace it, or run `gh auth login`")]
    Unauthorized,
    #[error("GitHub's rate limit is reached; requests resume at {}", instant(*until))]
    RateLimited { until: Timestamp },
    /// Also what GitHub says of anything the token may not see, so it proves nothing.
    #[error("not found on GitHub (404); check the name, and that the token has access to the repository")]
    NotFound,
    #[error("deleted on GitHub (410); open a new issue in its place")]
    Gone,
    #[error("GitHub denied access (403): {0}; check the token's permissions for the repository")]
    Forbidden(String),
    #[error("GitHub is unreachable: the request timed out; check the network and `api_base`")]
    TimedOut,
    /// No connection, or a server error.
    #[error("GitHub is unreachable: {0}; check the network and `api_base`")]
    Unreachable(String),
    /// An answer that is not what was asked for, or is past a limit.
    #[error("GitHub's answer cannot be used: {0}")]
    Malformed(String),
    /// Any other refusal, with its own cause and fix.
    #[error("{0}")]
    Refused(String),
}

impl ApiError {
    pub fn is_timeout(&self) -> bool {
        *self == Self::TimedOut
    }

    pub fn changed() -> Self {
        Self::Malformed("the pull request changed while it was read; the next poll reads it again".into())
    }

    pub(super) fn too_long() -> Self {
        Self::Malformed("a list of checks or comments has too many pages; check `api_base` and any proxy".into())
    }

    /// The parser's own words are left out: they quote the answer, and differ from one attempt to the next.
    pub(super) fn unexpected() -> Self {
        Self::Malformed("it is not the expected JSON; check `api_base` and any proxy in between".into())
    }
}
