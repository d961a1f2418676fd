//! The helper's side of a hook. It runs beside the session, and has nothing to go by but its input and its files.

use std::path::Path;

use super::settings::Hook;
use super::{request_hook, status_line};
use crate::shell::adapters::agent::Terminal;
use crate::shell::error::Result;

pub fn run(hook: Hook, files: &Path, terminal: Option<Terminal>) -> Result<()> {
    match hook {
        Hook::Request => request_hook::run(files, terminal),
        Hook::StatusLine => status_line::record(files),
    }
}
