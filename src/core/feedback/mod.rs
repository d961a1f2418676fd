//! From an open pull request to one that can be merged: where it stands, and what its session is told of that.

pub mod followed;
pub mod message;
pub mod piece;
pub mod pull;
pub mod remark;
pub mod step;
pub mod watch;
pub mod wording;
