//! The sessions on this machine: counting them all, and starting, following and ending our own.

pub mod census;
pub mod deliver;
pub mod followed;
mod job;
pub mod launch;
mod leftovers;
pub mod messages;
pub mod observe;
pub mod reconcile;
pub mod requests;
pub mod retire;
pub mod said;
mod seen;
pub mod usage;
