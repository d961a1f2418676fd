//! What follows once an issue is an item: its states, its launches and its sessions.

pub mod activity;
pub mod backoff;
pub mod issue;
pub mod job;
pub mod leftovers;
pub mod lifecycle;
pub mod naming;
pub mod outlook;
pub mod poll;
pub mod prompt;
pub mod prospect;
pub mod reconcile;
pub mod request;
pub mod stop;
pub mod withheld;
