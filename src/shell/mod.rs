//! Every effect that robot-army has.
//!
//! Imports point one way: surfaces, then operations and the daemon, then adapters, then the core.

pub mod age;
pub mod app;
pub mod blockers;
pub mod boards;
pub mod census;
pub mod claude;
pub mod cli;
pub mod config;
pub mod console;
pub mod crash;
pub mod daemon;
pub mod demo;
pub mod discard;
pub mod error;
pub mod git;
pub mod github;
pub mod host;
pub mod launch;
#[cfg(test)]
mod model;
#[cfg(test)]
mod noise;
pub mod observe;
pub mod ops;
pub mod processes;
pub mod programs;
pub mod reconcile;
pub mod report;
pub mod retire;
pub mod state;
pub mod steps;
pub mod store;
pub mod subprocess;
pub mod target;
pub mod web;
pub mod webhook;
pub mod whereabouts;
