//! Which forge is in use, and what is remembered of its API from one request to the next.
//!
//! Outside the adapters, only this file names a forge.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A board's address, to show in an error.
pub const EXAMPLE_BOARD: &str = "https://github.com/users/LOGIN/projects/3";

/// It displays as the forge's name. The default is that of whatever was stored without one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    /// github.com, or an Enterprise Server.
    #[default]
    GitHub,
    /// Gitea, or Forgejo, which has its API.
    Gitea,
}

impl ForgeKind {
    /// Its section of the configuration, and its name in the log and the metrics.
    pub(crate) fn key(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::Gitea => "gitea",
        }
    }

    pub(crate) fn has_boards(self) -> bool {
        self == Self::GitHub
    }

    pub(crate) fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub rest: Quota,
    pub graphql: Quota,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// None until the forge has said, which some never do.
    pub remaining: Option<u32>,
    pub blocked_until: Option<Timestamp>,
}

/// A tag, and all that a 304 for it does not repeat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Page {
    pub etag: String,
    pub next: Option<String>,
    /// The fields that are used, as JSON. Never an issue's body.
    pub body: String,
}
