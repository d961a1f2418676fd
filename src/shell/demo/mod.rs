//! The sandbox behind `robot-army demo`, which the tests reuse.

pub mod github;
pub mod sandbox;
pub mod stand_in;
