//! The outside world, one module for each part of it. An adapter holds no policy, and imports nothing from above.

pub mod agent;
pub mod config;
pub mod forge;
pub mod git;
pub mod host;
pub mod http;
pub mod os;
pub mod service_environment;
pub mod state;
pub mod store;
pub mod webhook;
