//! Every effect that robot-army has.
//!
//! Imports point one way: surfaces, then operations and the daemon, then adapters, then the core.

pub mod config;
pub mod demo;
pub mod error;
pub mod git;
pub mod github;
pub mod steps;
pub mod subprocess;
