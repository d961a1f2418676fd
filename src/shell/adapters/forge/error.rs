//! Why a request gave no answer that can be used.

use jiff::Timestamp;

use crate::core::forge::ForgeKind::{self, GitHub, Gitea};
use crate::core::text::instant;

/// Each is one printable line with a cause and a fix. It reads the same at every attempt, so it is reported once.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ApiError {
    #[error("{0} rejected the token (401); it has expired or was revoked: {fix}", fix = match .0 {
        GitHub => "replace it, or run `gh auth login`",
        Gitea => "replace it with a new one from Settings > Applications",
    })]
    Unauthorized(ForgeKind),
    #[error("{forge}'s rate limit is reached; requests resume at {}", instant(*until))]
    RateLimited { forge: ForgeKind, until: Timestamp },
    /// Also what a forge says of anything the token may not see, so it proves nothing.
    #[error("not found on {0} (404); check {what}, and that the token has access to the repository", what = match .0 {
        GitHub => "the name",
        Gitea => "the name and `api_base`",
    })]
    NotFound(ForgeKind),
    #[error("{}; open a new issue in its place", match .0 {
        GitHub => "deleted on GitHub (410)",
        Gitea => "Gitea has no such issue, so it was deleted or never opened",
    })]
    Gone(ForgeKind),
    #[error("{0} denied access (403): {1}; {fix}", fix = match .0 {
        GitHub => "check the token's permissions for the repository",
        Gitea => "use a token with the scopes write:issue, write:repository and read:user",
    })]
    Forbidden(ForgeKind, String),
    #[error("{0} is unreachable: the request timed out; check the network and `api_base`")]
    TimedOut(ForgeKind),
    /// No connection, or a server error.
    #[error("{0} is unreachable: {1}; check the network and `api_base`")]
    Unreachable(ForgeKind, String),
    /// An answer that is not what was asked for, or is past a limit.
    #[error("{0}'s answer cannot be used: {1}")]
    Malformed(ForgeKind, String),
    /// Any other refusal, with its own cause and fix.
    #[error("{0}")]
    Refused(String),
}

impl ApiError {
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::TimedOut(_))
    }

    /// Whether the same request may succeed at the next poll.
    pub(super) fn may_pass(&self) -> bool {
        matches!(self, Self::TimedOut(_) | Self::Unreachable(..) | Self::RateLimited { .. })
    }

    pub fn changed(forge: ForgeKind) -> Self {
        Self::Malformed(forge, "the pull request changed while it was read; the next poll reads it again".into())
    }

    /// The parser's own words are left out: they quote the answer, and differ from one attempt to the next.
    pub(super) fn unexpected(forge: ForgeKind) -> Self {
        Self::Malformed(forge, "it is not the expected JSON; check `api_base` and any proxy in between".into())
    }
}
