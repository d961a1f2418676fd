//! The service that holds the issues and the pull requests.

pub mod github;
