//! From an open pull request to one that can be merged: where it stands, and what its session is told of that.

pub mod pull;
pub mod remark;
