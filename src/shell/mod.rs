//! Every effect that robot-army has. `tests/structure` holds the imports between these modules to one direction.

pub mod adapters;
pub mod app;
pub mod cli;
pub mod daemon;
pub mod demo;
pub mod error;
pub mod ops;
pub mod report;
pub mod session;
#[cfg(test)]
#[path = "../../tests/shell/mod.rs"]
mod tests;
pub mod tracker;
pub mod web;
pub mod worktree;
