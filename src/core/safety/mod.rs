//! What may be launched in, removed or moved. Any doubt means no.

pub mod blocker;
pub mod cleanup;
pub mod fast_forward;
pub mod origin;
pub mod reflog;
pub mod remotes;
