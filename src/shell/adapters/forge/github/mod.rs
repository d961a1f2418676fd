//! GitHub: issues over REST, boards over GraphQL.
//!
//! A read is whole or it is an error, never a part. The token goes to the API's own origin and into no message.

mod boards;
mod cache;
mod client;
mod error;
mod graphql;
mod issues;
mod limits;
mod pages;
#[cfg(test)]
mod tests;
mod views;

pub use boards::{BoardOutcome, BoardRequest};
pub use cache::Cache;
pub use client::Client;
pub use error::ApiError;
pub use issues::{Repository, TokenKind, Viewer};
