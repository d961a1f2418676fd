//! One pass: observe, decide and claim, inside one transaction. And what is remembered of it.

use std::collections::BTreeMap;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::core::capacity::{Capacity, Count, Sight};
use crate::core::decide::{Decision, decide};
use crate::core::item::issue::has_label;
use crate::core::item::lifecycle::State;
use crate::core::timesheet::Timesheet;
use crate::core::what_if::{Outcome, outcomes};
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{About, AnomalyKind, Load, RecordedPass, Tx};
use crate::shell::app::{App, InForce};
use crate::shell::error::Result;
use crate::shell::session::census::Machine;
use crate::shell::session::launch::{self, Attempt};
use crate::shell::session::observe::observe;
use crate::shell::worktree::blockers::Rechecked;

pub struct Pass {
    pub attempts: Vec<Attempt>,
    /// Some dispatch could not be claimed yet, because another command was at its item.
    pub incomplete: bool,
    pub record: RecordedPass,
}

pub fn run(tx: &Tx, app: &App, in_force: &InForce, machine: Machine) -> Result<Pass> {
    let snapshot = observe(tx, in_force, machine, &Rechecked::new())?.snapshot;
    let decisions = decide(&snapshot);
    let (mut attempts, mut incomplete) = (Vec::new(), false);
    for decision in &decisions {
        if let Decision::Dispatch(id) = decision {
            let attempt = launch::claim(tx, &app.state, tx.item(*id)?, in_force, false)?;
            incomplete |= attempt.is_none();
            attempts.extend(attempt);
        }
    }
    if !attempts.is_empty() {
        crash::point("launch.before_claim");
    }
    Ok(Pass { attempts, incomplete, record: RecordedPass { outcomes: outcomes(&decisions), snapshot } })
}

/// Called once the launches are on their way, since compressing a long queue takes time.
pub fn remember(app: &App, pass: &RecordedPass) -> Result<()> {
    let digest = digest(&pass.outcomes);
    let data = (app.store.read(|tx| tx.meta())?.pass_digest != digest).then(|| pass.compress());
    let mut reasons: BTreeMap<String, usize> = BTreeMap::new();
    for reason in pass.outcomes.iter().filter_map(|(_, reason)| reason.clone()) {
        *reasons.entry(reason).or_default() += 1;
    }
    let Capacity { cap, count: Count { ours, others, simulated, in_flight, .. }, sight } = Capacity::of(&pass.snapshot);
    let Timesheet { spells, working, idle } = Timesheet::of(&pass.snapshot, &pass.outcomes);
    app.store.write(|tx| {
        if let Some(data) = data {
            let starts: Vec<_> =
                pass.outcomes.iter().filter(|(_, reason)| reason.is_none()).map(|(id, _)| id).collect();
            tx.log("dispatch.pass", About::Machine, json!({"starts": starts, "waiting": reasons}))?;
            tx.record_pass(pass.snapshot.now, data, app.config.daemon.replay_max_bytes)?;
            tx.update_meta(|meta| meta.pass_digest = digest)?;
        }
        let blind = if let Sight::Unobservable(cause) = &sight { Some(&**cause) } else { None };
        tx.track(AnomalyKind::CapacityUnobservable, About::Machine, blind)?;
        tx.record_spells(&spells)?;
        tx.record_load(Load { cap, ours, others, simulated, in_flight, working, idle, reasons })
    })
}

/// None for an empty queue.
fn digest(outcomes: &[Outcome]) -> Option<String> {
    let mut digest = Sha256::new();
    for (item, reason) in outcomes {
        digest.update(item.0.to_le_bytes());
        digest.update(reason.as_deref().unwrap_or_default());
    }
    (!outcomes.is_empty()).then(|| hex::encode(digest.finalize()))
}

/// At start, one record names the queued items that a changed `label` setting has stranded.
pub fn warn_of_unlabelled(tx: &Tx, in_force: &InForce) -> Result<()> {
    let label = &in_force.policy.label;
    let queued = tx.live_items()?.into_iter().filter(|item| {
        item.state == State::Ready && item.relaunch.is_none() && item.simulated == in_force.level.rehearses()
    });
    let mut items: Vec<_> = queued.filter(|item| !has_label(&item.labels, label)).map(|item| item.id).collect();
    items.sort_unstable();
    if items.is_empty() {
        return Ok(());
    }
    tx.log("daemon.label_warning", About::Machine, json!({"label": label, "count": items.len(), "items": items}))
}
