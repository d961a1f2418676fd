//! What tests the shell as a whole, and what the tests of its parts share. It is compiled into the library, whose
//! private items it needs.

pub mod fuzz;
mod model;
