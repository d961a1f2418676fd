//! The shape of the source: what the core may name, where a forge is named, and which way the imports of the shell point.

mod agents;
mod forges;
mod imports;
mod names;
mod purity;
mod systems;
