//! GitHub: issues over REST, boards and pull requests over GraphQL.
//!
//! A read is whole or it is an error, never a part. The token goes to the API's own origin and into no message.

mod batch;
mod boards;
mod cache;
mod checks;
mod client;
mod error;
mod graphql;
mod issues;
mod job_log;
mod limits;
mod pages;
mod pulls;
mod remarks;
#[cfg(test)]
mod tests;
mod views;

pub use boards::{BoardOutcome, BoardRequest};
pub use cache::Cache;
pub use checks::Run;
pub use client::Client;
pub use error::ApiError;
pub use issues::{Repository, TokenKind, Viewer};
pub use pulls::{Glance, Probe, Probed};
