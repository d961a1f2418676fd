//! The service that holds the issues and the pull requests.

mod github;

pub use github::{
    ApiError, BoardOutcome, BoardRequest, Cache, Client as Forge, Glance, Probe, Probed, Repository, Run, TokenKind,
    Viewer,
};
