//! Every judgement that robot-army makes: data in, data out.
//!
//! Nothing here does I/O, reads a clock or the environment, draws a random number or names `shell`.

pub mod board;
pub mod ids;
pub mod issue;
pub mod policy;
pub mod text;
