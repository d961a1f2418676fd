//! Keeps the stored repositories, items and boards in step with the forge.

pub mod boards;
pub mod identity;
pub mod poll;
pub mod pulls;
pub mod sections;
