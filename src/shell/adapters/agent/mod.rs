//! The coding agent that runs in a session.

pub mod claude;
pub mod figures;
pub mod processes;
