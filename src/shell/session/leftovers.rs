//! Finds and ends what a session started.
//!
//! While its pane lives, all of that is below the pane, which adopts orphans. Once the pane is gone, a mark in the
//! environment still tells.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use crate::core::item::leftovers::{Lineage, Role, started_by_session};
use crate::core::item::reconcile::Process;
use crate::shell::adapters::host::tmux::Host;
use crate::shell::adapters::os::process::{self, Listed};
use crate::shell::adapters::os::subprocess::{ATTEMPT_VARIABLE, SESSION_VARIABLE, WORKTREE_VARIABLE};
use crate::shell::adapters::store::SessionRow;

/// How long a process has to end after SIGTERM.
pub const GRACE: Duration = Duration::from_secs(5);

/// The session's live processes, apart from its pane and the caller.
pub fn find(session: &SessionRow) -> Vec<Process> {
    let Some(hosted) = session.hosted() else { return Vec::new() };
    below(&hosted.pane, hosted.worker.iter().chain(session.registered()), &session.attempt)
}

/// `pane` is whichever process has started the worker, and `workers` are those known to be the session's.
pub fn below<'a>(pane: &'a Process, workers: impl IntoIterator<Item = &'a Process>, attempt: &str) -> Vec<Process> {
    let roots: Vec<&Process> = [pane].into_iter().chain(workers).collect();
    // Nothing that is older than the pane can be its work.
    let listed: Vec<Listed> = process::started_since(pane).collect();
    let is_root = |one: &Listed| roots.contains(&&one.process);
    // What the session itself was given says nothing against a process that has inherited it.
    let is_new = |one: &Listed, name: &str| {
        let given = |value| listed.iter().any(|root| is_root(root) && root.variable(name) == Some(value));
        one.variable(name).is_some_and(|value| !given(value))
    };
    let role = |one: &Listed| {
        let marked = one.variable(SESSION_VARIABLE).map(|mark| mark == attempt);
        match marked {
            _ if is_root(one) => Role::Root,
            Some(false) => Role::Foreign,
            _ if is_new(one, ATTEMPT_VARIABLE) => Role::Foreign,
            _ if Host::is_server(&one.name, one.parent) => Role::Server,
            _ if is_new(one, Host::SERVER_VARIABLE) => {
                Role::InWindow { for_session: marked.is_some() && began_in_worktree(one) && !one.is_login_shell() }
            }
            Some(true) => Role::Marked,
            None => Role::Unmarked,
        }
    };
    let table: BTreeMap<u32, Lineage> =
        listed.iter().map(|one| (one.process.pid, Lineage { parent: one.parent, role: role(one) })).collect();
    let processes = listed.iter().map(|one| &one.process);
    let others = processes.filter(|&one| one != pane && one.pid != std::process::id());
    others.filter(|one| started_by_session(&table, one.pid)).cloned().collect()
}

fn began_in_worktree(one: &Listed) -> bool {
    let real = |name| Path::new(one.variable(name)?).canonicalize().ok();
    real("PWD").zip(real(WORKTREE_VARIABLE)).is_some_and(|(began, worktree)| began.starts_with(worktree))
}

/// Returns once they are gone, or have outlasted SIGKILL.
pub fn end(session: &SessionRow) {
    end_all(|| find(session));
}

pub fn end_all(find: impl Fn() -> Vec<Process>) {
    // A supervisor that is ended may have started its next program a moment before.
    for grace in [GRACE].into_iter().chain([Duration::from_millis(100); 9]) {
        let processes = find();
        if processes.is_empty() || !process::end(&processes, grace) {
            return;
        }
    }
}

/// For a session that is over. Its pane ends the leftovers, unless it was killed.
pub fn end_after_pane(session: &SessionRow) {
    if let Some(hosted) = session.hosted() {
        process::wait_until_gone(std::slice::from_ref(&hosted.pane), GRACE * 2);
        end(session);
    }
}
