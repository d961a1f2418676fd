//! What is remembered of the forge's API from one request to the next.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub rest: Quota,
    pub graphql: Quota,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Quota {
    /// None until GitHub has said. Enterprise Server may never say.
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
