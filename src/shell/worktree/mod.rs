//! An item's worktree: the checks before it is made, the steps that prepare it, and its removal.

pub mod blockers;
pub mod discard;
pub mod ownership;
pub mod stakes;
pub mod steps;
