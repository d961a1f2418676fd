//! What the user is told of, and how often.

pub mod burst;
pub mod event;
pub mod quote;
