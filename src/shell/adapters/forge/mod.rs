//! The service that holds the issues and the pull requests: GitHub or Gitea, over one HTTP client.
//!
//! A read is whole or it is an error, never a part. The token goes to the API's own origin and into no message.

mod api;
mod boards;
mod cache;
mod client;
mod error;
mod gitea;
mod github;
mod issues;
mod limits;
mod pages;
mod probe;

use std::sync::Arc;
use std::time::Duration;

pub use self::boards::{BoardOutcome, BoardRequest, SortedView};
pub use self::cache::Cache;
pub use self::error::ApiError;
pub use self::issues::{Repository, TokenKind, Viewer};
pub use self::probe::{Glance, Probe, Probed, Run};
use crate::core::forge::{ForgeKind, Limits};

/// Clones share the connections, the token and the limits.
pub type Forge = Arc<dyn api::Api>;

/// It sends nothing yet.
pub fn connect(kind: ForgeKind, api_base: &str, token: String, timeout: Duration, limits: Limits) -> Forge {
    let client = client::Client::new(kind, api_base, token, timeout, limits);
    match kind {
        ForgeKind::GitHub => Arc::new(github::GitHub(client)),
        ForgeKind::Gitea => Arc::new(gitea::Gitea::new(client)),
    }
}
