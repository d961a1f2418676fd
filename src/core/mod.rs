//! Every judgement that robot-army makes: data in, data out.
//!
//! The files here say what runs next, `item` what follows from that, and `safety` what may be touched.
//! Nothing here does I/O, reads a clock or the environment, draws a random number or names `shell`.

pub mod agent;
pub mod board;
pub mod brakes;
pub mod budget;
pub mod capacity;
pub mod checkup;
pub mod decide;
pub mod feedback;
pub mod forge;
#[cfg(any(test, feature = "harness"))]
pub mod harness;
pub mod hours;
pub mod ids;
pub mod item;
pub mod notify;
pub mod order;
pub mod policy;
pub mod reason;
mod repo_queue;
pub mod safety;
pub mod serial;
pub mod settings;
pub mod snapshot;
#[cfg(test)]
mod tests;
pub mod text;
pub mod timesheet;
pub mod usage;
pub mod what_if;
