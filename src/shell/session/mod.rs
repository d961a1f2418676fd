//! The sessions on this machine: counting them all, and starting, following and ending our own.

pub mod census;
pub mod launch;
pub mod observe;
pub mod reconcile;
pub mod retire;
