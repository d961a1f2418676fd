//! What an item's session last said. It reads a transcript's end, so neither `status` nor a turn asks.

use super::census::Machine;
use crate::shell::adapters::store::ItemRow;
use crate::shell::app::InForce;

/// As the agent wrote it, so not yet safe to show. It is still there once the session and the worktree are gone.
pub fn last_message(in_force: &InForce, machine: &Machine, item: &ItemRow) -> Option<String> {
    let open = machine.session_of(item.id).map(|seen| (seen.session.agent, &seen.conversation));
    let (agent, conversation) = open.or_else(|| Some((item.agent, item.conversation.as_ref()?)))?;
    in_force.agents[agent].last_message(&in_force.transcript(agent, item, conversation)?)
}
