//! What the user should know that is not a reason and needs no acknowledging.

use std::collections::BTreeMap;

use crate::core::agent::AgentKind;
use crate::core::ids::IssueRef;
use crate::core::item::issue::PullState;
use crate::core::item::lifecycle::{Situation, State};
use crate::core::item::withheld::Hindrance;
use crate::core::reason::Setback;
use crate::core::snapshot::Census;
use crate::core::text::instant;
use crate::shell::adapters::agent::Agents;
use crate::shell::adapters::store::Tx;
use crate::shell::app::{App, InForce};
use crate::shell::error::{Error, Result};
use crate::shell::session::observe::Observation;
use crate::shell::tracker::sections;

pub fn gather(tx: &Tx, app: &App, in_force: &InForce, seen: &Observation) -> Result<Vec<String>> {
    let mut notices = about_the_file(app, in_force);
    notices.extend(about_the_daemon(in_force, seen));
    match &seen.snapshot.census {
        Census::Registry { .. } => {}
        Census::Degraded { .. } => notices.extend(seen.machine.degraded.iter().map(|&agent| {
            format!(
                "the session count is degraded: {} is missing or unreadable, so processes are counted by name, and the \
             machine may look full until the registry is repaired. {agent} creates it when a session starts",
                in_force.agents[agent].registry().unwrap_or_default().display()
            )
        })),
        Census::Unobservable { cause } => {
            notices.push(format!("nothing starts, since sessions cannot be counted: {cause}"))
        }
    }
    for (agent, account) in seen.snapshot.accounts.iter() {
        notices.extend(account.signed_out_since.map(|since| Setback::SignedOut { agent, since }.to_string()));
    }
    for (api, quota) in [("REST", &seen.meta.limits.rest), ("GraphQL", &seen.meta.limits.graphql)] {
        if let Some(until) = quota.blocked_until.filter(|&until| until > seen.snapshot.now) {
            notices.push(format!(
                "{}'s {api} rate limit is reached; no request is made before {}",
                in_force.policy.forge,
                instant(until)
            ));
        }
    }
    let mut failing: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for repo in &seen.repos {
        if let Some(failure) = &repo.poll_failure {
            failing.entry(&failure.cause).or_default().push(repo.name.as_str());
        }
    }
    notices.extend(failing.into_iter().map(|(cause, repos)| format!("polling {} fails: {cause}", some_of(&repos))));
    notices.extend(about_unread_pulls(tx)?);
    for item in &seen.unqueued {
        let (pulls, id, name) = (seen.pulls.get(&item.id).map_or(&[][..], Vec::as_slice), item.id, item.name());
        let with = |state| pulls.iter().rfind(|pull| pull.state == state).map(|pull| pull.number);
        notices.extend(match (with(PullState::Open), with(PullState::Merged), with(PullState::Closed)) {
            (None, Some(number), _) => Some(format!(
                "pull request #{number} of {name} is merged but the issue is still open; close it to finish item {id}"
            )),
            (None, None, Some(number)) => Some(format!(
                "pull request #{number} of {name} was closed unmerged; see what is left with `robot-army show {id}`"
            )),
            _ => None,
        });
    }
    notices.extend(sections::unmatched(&app.config, &seen.repos));
    notices.extend(withheld(seen).map(|(_, why)| why));
    let lacking = seen.repos.iter().filter(|repo| {
        repo.onboarded && repo.lacks_dependencies && in_force.policy.for_repo(&repo.name).respect_dependencies
    });
    let lacking: Vec<&str> = lacking.map(|repo| repo.name.as_str()).collect();
    notices.extend((!lacking.is_empty()).then(|| {
        format!(
            "`respect_dependencies` holds nothing back in {}: {}, or turn the setting off",
            some_of(&lacking),
            app.config.forge.without_dependencies()
        )
    }));
    Ok(notices)
}

fn about_unread_pulls(tx: &Tx) -> Result<Vec<String>> {
    let mut unread: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for (issue, cause) in tx.pull_troubles()? {
        unread.entry(cause).or_default().push(issue.to_string());
    }
    let notice = |(cause, issues): (String, Vec<String>)| {
        let issues = some_of(&issues.iter().map(String::as_str).collect::<Vec<_>>());
        format!("the pull requests and comments of {issues} cannot be read in full: {cause}")
    };
    Ok(unread.into_iter().map(notice).collect())
}

/// The labelled issues that the last polls did not queue, and why, as far as that still holds.
pub fn withheld(seen: &Observation) -> impl Iterator<Item = (IssueRef, String)> {
    let all = seen.repos.iter().filter(|repo| repo.onboarded);
    all.flat_map(|repo| repo.withheld.iter().map(move |withheld| (repo, withheld))).filter_map(|(repo, withheld)| {
        let unqueued = seen.unqueued.iter().find(|item| item.id == withheld.item);
        let queued = || seen.snapshot.queued().any(|(_, item)| item.id == withheld.item);
        let slot = seen.machine.session_of(withheld.item).map(|open| open.session.slot());
        let situation = match withheld.cause {
            _ if unqueued.is_some() || queued() => {
                let waiting = Situation { state: State::Ready, slot, kept: false, waiting_relaunch: true };
                (withheld.cause != Hindrance::Reopened)
                    .then(|| unqueued.map_or(waiting, |item| item.situation(slot)))?
            }
            Hindrance::TransferredFrom(_) | Hindrance::PerhapsTransferredFrom(_) if slot.is_none() => return None,
            _ => Situation { state: State::Done, slot, kept: false, waiting_relaunch: false },
        };
        let name = IssueRef { repo: repo.name.clone(), number: withheld.issue };
        let why = withheld.explain(&name, situation);
        Some((name, why))
    })
}

pub fn some_of(names: &[&str]) -> String {
    const NAMED: usize = 10;
    match names.split_at_checked(NAMED) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// For a file that is broken or missing, while the daemon's settings stand in for it.
pub fn broken_file(problem: &Error) -> String {
    format!(
        "the configuration file cannot be used, so the daemon's settings stand until it is mended: {}",
        problem.message
    )
}

fn about_the_file(app: &App, in_force: &InForce) -> Vec<String> {
    const RELOAD: &str = "`robot-army reload` applies the file";
    let (enforced, configured) = (in_force.policy.max_concurrent_sessions, app.config.policy.max_concurrent_sessions);
    let (level, own_level) = (in_force.level.name(), app.config.daemon.effect_level.name());
    let mut difference = app.difference(in_force);
    // These two have notices of their own.
    difference.reloadable.retain(|key| !key.is("daemon", "max_concurrent_sessions"));
    difference.needs_restart.retain(|key| !key.is("daemon", "effect_level"));
    let [reloadable, needs_restart] = difference.names().map(|keys| (!keys.is_empty()).then(|| keys.join(", ")));
    let mismatch =
        |keys, fix| format!("SETTINGS MISMATCH: the configuration file differs from the daemon in {keys}; {fix}");
    let notices = [
        app.config.problem.as_ref().map(broken_file),
        (enforced != configured).then(|| {
            format!(
                "SESSION CAP MISMATCH: the daemon enforces a cap of {enforced}, and the configuration file has \
                 max_concurrent_sessions = {configured}; {RELOAD}"
            )
        }),
        reloadable.map(|keys| mismatch(keys, RELOAD)),
        needs_restart.map(|keys| mismatch(keys, "that needs a restart of the daemon")),
        (level != own_level).then(|| {
            format!(
                "the daemon runs at daemon.effect_level {level}, and the configuration file has {own_level}, so verbs \
                 that launch are refused; another level needs a restart of the daemon"
            )
        }),
    ];
    notices.into_iter().flatten().collect()
}

fn about_the_daemon(in_force: &InForce, seen: &Observation) -> Vec<String> {
    let Some(heartbeat) = in_force.daemon.as_ref().and_then(|daemon| daemon.heartbeat.as_ref()) else {
        return Vec::new();
    };
    let notices = [
        Agents::from_environment()
            .is_ok_and(|own| own[AgentKind::default()].registry().as_ref() != Some(&heartbeat.registry))
            .then(|| {
                format!(
                    "the daemon counts sessions in {}, which is not the registry here",
                    heartbeat.registry.display()
                )
            }),
        heartbeat.trouble.as_ref().map(|trouble| format!("the daemon is held up: {trouble}")),
        heartbeat.is_stale(seen.snapshot.now).then(|| {
            format!(
                "the daemon (pid {}) has shown no sign of life since {}; check that its disk has room, or restart it",
                heartbeat.pid,
                instant(heartbeat.time)
            )
        }),
    ];
    notices.into_iter().flatten().collect()
}
