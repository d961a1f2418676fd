//! What tests the shell as a whole, and what the tests of its parts share.

pub mod fuzz;
mod model;
