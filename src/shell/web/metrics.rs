//! `/metrics`, in Prometheus's text format. What is not known has no sample, so it cannot be taken for zero.

use http::StatusCode;
use jiff::Timestamp;

use super::reply::{self, Reply};
use crate::core::item::activity::Doing;
use crate::core::reason::Gate;
use crate::core::usage::Tokens;
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::report::Status;
use crate::shell::session::observe;

pub fn reply(app: &App) -> Result<Reply> {
    let (status, limits, used, now) = observe::now(app, |tx, in_force, seen| {
        Ok((Status::of(tx, app, &in_force, &seen)?, seen.meta.limits, tx.usage_since(Timestamp::MIN)?, tx.now))
    })?;
    let capacity = &status.capacity;
    let terms = [
        ("ours", capacity.ours),
        ("others", capacity.others),
        ("simulated", Some(capacity.simulated)),
        ("in_flight", Some(capacity.in_flight)),
    ];
    let waiting = |gate: Gate| status.queue.iter().filter(|entry| entry.reason == Some(gate.code())).count();
    let reasons = Gate::RANKED.map(|gate| (gate.code(), Some(waiting(gate))));
    let needing = status.items.iter().filter(|item| item.doing == Some(Doing::NeedsYou)).count();
    let poll_age = status.last_poll.map(|time| now.duration_since(time.0).as_secs().max(0));
    let quotas = [("rest", limits.rest.remaining), ("graphql", limits.graphql.remaining)];
    let forge = app.config.forge.kind;
    let Tokens { input, output, cache_read, cache_write } = used.tokens;
    let tokens = [("input", input), ("output", output), ("cache_read", cache_read), ("cache_write", cache_write)];
    let tokens = tokens.map(|(kind, count)| (kind, Some(count)));
    let text = [
        gauge("daemon_running", "Whether a daemon is running.", Some(u8::from(status.daemon.running))),
        gauge("paused", "Whether dispatch is paused.", Some(u8::from(status.paused))),
        gauge("session_cap", "The cap in force.", Some(capacity.cap)),
        gauges("sessions", "Sessions that count against the cap.", "term", &terms),
        gauge("sessions_needing_you", "Sessions that wait for a person.", Some(needing)),
        gauge("queue_length", "Queued items.", Some(status.queue.len())),
        gauges("queue", "Queued items, by the reason they wait for.", "reason", &reasons),
        gauge("anomalies", "Anomalies that nobody has acknowledged.", Some(status.anomalies.len())),
        gauge("last_poll_age_seconds", &format!("Time since {forge} was last polled."), poll_age),
        gauges(
            &format!("{}_quota_remaining", forge.key()),
            &format!("What {forge} last said was left of its rate limit."),
            "api",
            &quotas,
        ),
        gauges("tokens", "Tokens that all sessions have used.", "kind", &tokens),
        gauge("cost_usd", "What all sessions have cost, by the agent's own figures.", used.cost.map(f64::from)),
    ];
    Ok(reply::new(StatusCode::OK, "text/plain; version=0.0.4; charset=utf-8", text.concat()))
}

fn family(name: &str, help: &str, samples: impl Iterator<Item = String>) -> String {
    let samples: String = samples.map(|sample| format!("robot_army_{name}{sample}\n")).collect();
    format!("# HELP robot_army_{name} {help}\n# TYPE robot_army_{name} gauge\n{samples}")
}

fn gauge(name: &str, help: &str, value: Option<impl std::fmt::Display>) -> String {
    family(name, help, value.into_iter().map(|value| format!(" {value}")))
}

fn gauges(name: &str, help: &str, label: &str, values: &[(&str, Option<impl std::fmt::Display>)]) -> String {
    let samples = values.iter().filter_map(|(key, value)| Some(format!("{{{label}=\"{key}\"}} {}", value.as_ref()?)));
    family(name, help, samples)
}
