//! The shape of the source: what the core may name, and which way the imports of the shell point.

mod imports;
mod names;
mod purity;
