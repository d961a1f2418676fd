//! What an item's session last said. It reads a transcript's end, so neither `status` nor a turn asks.

use std::path::PathBuf;

use super::census::Machine;
use crate::shell::adapters::agent::claude::transcript;
use crate::shell::adapters::store::ItemRow;
use crate::shell::app::InForce;

/// As the agent wrote it, so not yet safe to show. It is still there once the session and the worktree are gone.
pub fn last_message(in_force: &InForce, machine: &Machine, item: &ItemRow) -> Option<String> {
    transcript::last_message(&transcript_of(in_force, machine, item)?)
}

fn transcript_of(in_force: &InForce, machine: &Machine, item: &ItemRow) -> Option<PathBuf> {
    let conversation = machine.session_of(item.id).map(|seen| &seen.conversation).or(item.conversation.as_ref())?;
    in_force.claude.transcript(&item.worktree.clone().unwrap_or_default(), conversation)
}
