//! Which of the machine's processes a session started, and so end with it. Any doubt means that it did not.

use std::collections::BTreeMap;

/// What the process table says about one process, seen from one session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lineage {
    pub parent: u32,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The session's pane, its worker or its agent.
    Root,
    /// It has inherited the session's mark.
    Marked,
    /// Nothing but its ancestors can tell whose it is.
    Unmarked,
    /// It bears the mark of another session or launch.
    Foreign,
    /// A terminal server. Whoever started it, anyone may open a window in it, and every window inherits its mark.
    Server,
    /// It runs in, or came from, a window of a terminal server.
    InWindow {
        /// It bears the session's mark, began in the session's worktree, and is not a shell to type into.
        for_session: bool,
    },
}

/// A line of parents that is longer than this was misread, while its pids were being reused.
const DEEPEST: usize = 256;

pub fn started_by_session(table: &BTreeMap<u32, Lineage>, pid: u32) -> bool {
    let ancestry = std::iter::successors(table.get(&pid), |process| table.get(&process.parent));
    let roles: Vec<Role> = ancestry.take(DEEPEST).map(|process| process.role).collect();
    let root = roles.iter().position(|&role| role == Role::Root);
    let mut below_root = &roles[..root.unwrap_or(roles.len())];
    if root.is_none() {
        // Above the eldest that bears the mark is only whoever adopted it.
        let marked = |role: &Role| matches!(role, Role::Marked | Role::Server | Role::InWindow { for_session: true });
        let Some(eldest) = roles.iter().rposition(marked) else { return false };
        below_root = &roles[..=eldest];
    }
    match below_root.iter().position(|&role| role == Role::Server) {
        _ if below_root.contains(&Role::Foreign) => false,
        Some(server) => below_root[..server].last() == Some(&Role::InWindow { for_session: true }),
        // An orphan of a window no longer shows whose window that was.
        None => !below_root.iter().any(|role| matches!(role, Role::InWindow { .. })),
    }
}
