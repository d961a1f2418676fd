//! Every judgement that robot-army makes: data in, data out.
//!
//! Nothing here does I/O, reads a clock or the environment, draws a random number or names `shell`.

pub mod activity;
pub mod backoff;
pub mod blocker;
pub mod board;
pub mod burst;
pub mod capacity;
pub mod cleanup;
pub mod decide;
pub mod event;
pub mod fast_forward;
#[cfg(any(test, feature = "harness"))]
pub mod harness;
pub mod ids;
pub mod issue;
mod lane;
pub mod lifecycle;
pub mod naming;
pub mod order;
pub mod origin;
pub mod policy;
pub mod pool;
pub mod prompt;
pub mod reason;
pub mod reconcile;
pub mod serial;
pub mod snapshot;
pub mod stop;
#[cfg(test)]
mod tests;
pub mod text;
pub mod what_if;
