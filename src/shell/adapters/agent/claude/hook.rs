//! The helper's side of a hook. It runs beside the session, and has nothing to go by but its input and its files.

use std::io;
use std::path::Path;

use super::settings::Hook;
use crate::shell::error::{Context, Result};

pub fn run(hook: Hook, _files: &Path) -> Result<()> {
    match hook {
        // With no verdict, the terminal's dialog decides.
        Hook::Request => io::copy(&mut io::stdin(), &mut io::sink()).map(drop).context("cannot read the request"),
    }
}
