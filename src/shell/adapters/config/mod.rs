//! The configuration file, `--set`, and where the token comes from.
//!
//! `keys` lists every key beside its rule, and both the file and `--set` go through that one list.
//! No error made here repeats a token, an `env` value or a URL that may hold a secret.

mod file;
mod forge;
mod keys;
mod overrides;
mod rules;
mod running;
mod settings;
mod templates;
#[cfg(test)]
mod tests;
mod token;
mod value;
mod written;

pub use forge::ForgeSettings;
pub use overrides::Overrides;
pub use settings::{Config, NotificationSettings, Step};
pub use templates::{example, starter};
pub use token::TokenSource;
