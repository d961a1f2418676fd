//! Every key: its section, its rule and where its value goes.

use std::collections::BTreeMap;
use std::time::Duration;

use strum::VariantArray;

use super::rules;
use super::settings::{Config, RepoSection, Step};
use super::token::written_token;
use super::value::{
    Checked, Value, all, argument, choice, count, duration, expected, flag, line, list, number, quoted, refuse,
    refuse_naming, seconds, table, under,
};
use crate::core::agent::AgentKind::{self, Claude, Codex};
use crate::core::forge::ForgeKind;
use crate::core::ids::RepoName;
use crate::core::item::job::Place;
use crate::core::notify::event::EventKind;
use crate::core::policy::{EffectLevel, Feedback, Order, RepoOverrides};

type Keys<T> = [(&'static str, fn(&mut T, &Value) -> Checked<()>)];

/// Rows of `"key" => what to do with its value`.
macro_rules! keys {
    (|$target:ident, $value:ident| $($name:literal => $set:expr,)*) => {
        &[$(($name, |$target, $value| {
            $set;
            Ok(())
        })),*]
    };
}

/// Stands for the section of whichever forge is in use.
const FORGE: &str = "the forge";
/// Sections that are suggested only to someone who has nearly typed one.
const UNUSUAL: [&str; 2] = ["codex", "slurm"];
const REPO_HEADING: &str = "repos.\"owner/name\"";
const STEP_TIMEOUT: Duration = Duration::from_secs(300);

#[rustfmt::skip]
const SECTIONS: &[(&str, &Keys<Config>)] = &[
    (FORGE, keys! { |c, v|
        "author" => c.policy.author = rules::author(v)?,
        "label" => c.policy.label = rules::label(v)?.into(),
        "api_base" => c.forge.api_base = rules::api_base(v)?,
        "timeout_seconds" => c.forge.timeout = duration(v)?,
        "token_env" => c.forge.token = rules::token_env(v)?,
        "token_file" => c.forge.token = rules::token_file(v)?,
    }),
    ("paths", keys! { |c, v|
        "repo_root" => c.paths.repo_root = rules::path(v)?,
        "worktree_root" => c.paths.worktree_root = rules::path(v)?,
        "state_dir" => c.paths.state_dir = rules::path(v)?,
    }),
    ("daemon", keys! { |c, v|
        "max_concurrent_sessions" => c.policy.max_concurrent_sessions = count(v)?,
        "poll_seconds" => c.daemon.poll = duration(v)?,
        "confirm_timeout_seconds" => c.daemon.confirm_timeout = duration(v)?,
        "retire_idle_seconds" => c.policy.retire_idle_seconds = seconds(v)?,
        "effect_level" => c.daemon.effect_level = choice(v, &EffectLevel::ALL, EffectLevel::name)?,
        "replay_max_mib" => c.daemon.replay_max_bytes = u64::from(count(v)?) << 20,
    }),
    ("dispatch", keys! { |c, v|
        "order" => c.policy.order = choice(v, &Order::ALL, Order::name)?,
        "default_repo_max_sessions" => c.policy.default_repo_max_sessions = count(v)?,
        "wait_for_merge" => c.policy.wait_for_merge = flag(v)?,
        "project_ordering" => c.policy.project_ordering = flag(v)?,
        "respect_dependencies" => c.policy.respect_dependencies = flag(v)?,
        "respect_usage_limit" => c.policy.respect_usage_limit = flag(v)?,
        "release_idle_seconds" => c.policy.release_idle_seconds = Some(seconds(v)?),
        "nudge_idle_seconds" => c.policy.nudge_idle_seconds = Some(seconds(v)?),
        "release_stuck_seconds" => c.policy.release_stuck_seconds = Some(seconds(v)?),
        "hours" => c.policy.hours = rules::hours(v)?,
    }),
    ("budget", keys! { |c, v|
        "daily_usd" => c.policy.budget.daily_usd = Some(rules::dollars(v)?),
        "usage_percent" => c.policy.budget.usage_percent = Some(number(v, 1..=100)?),
        "item_usd" => c.policy.budget.item_usd = Some(rules::dollars(v)?),
    }),
    ("feedback", keys! { |c, v|
        "deliver" => c.policy.feedback.deliver = feedback(v)?,
        "trust" => c.policy.feedback.trust = list(v, rules::author)?,
        "max_rounds" => c.policy.feedback.max_rounds = count(v)?,
    }),
    ("worker", keys! { |c, v|
        "binary" => c.agents[Claude].binary = rules::path(v)?,
        "permission_mode" => c.permission_mode = rules::permission_mode(v)?,
        "args" => c.agents[Claude].args = list(v, rules::worker_arg)?,
        "model" => c.agents[Claude].model = Some(rules::model(v)?),
        "agent" => c.policy.agent = choice(v, &AgentKind::ALL, AgentKind::key)?,
        "place" => c.place = choice(v, Place::VARIANTS, Into::into)?,
    }),
    // An argument that would undo a launch is found when one is due, so that it holds no other agent's items.
    ("codex", keys! { |c, v|
        "binary" => c.agents[Codex].binary = rules::path(v)?,
        "args" => c.agents[Codex].args = list(v, |v| argument(v).map(str::to_owned))?,
        "model" => c.agents[Codex].model = Some(rules::model(v)?),
    }),
    ("slurm", keys! { |c, v|
        "args" => c.slurm_args = list(v, rules::slurm_arg)?,
    }),
    ("hooks", keys! { |c, v|
        "post_create" => c.post_create = list(v, step)?,
    }),
    ("cleanup", keys! { |c, v|
        "on_issue_close" => c.cleanup_on_issue_close = flag(v)?,
    }),
    ("notifications", keys! { |c, v|
        "events" => c.notifications.events = list(v, |v| choice(v, EventKind::VARIANTS, EventKind::name))?,
        "max_per_cycle" => c.notifications.max_per_cycle = count(v)?,
        "webhook_url" => c.notifications.webhook_url = Some(rules::webhook_url(v)?),
        "command" => c.notifications.command = Some(rules::command(v)?),
    }),
    ("web", keys! { |c, v|
        "bind" => c.web.bind = rules::bind(v)?,
        "port" => c.web.port = number(v, 0..=u16::MAX)?,
        "allowed_hosts" => c.web.allowed_hosts = list(v, rules::host_name)?,
    }),
];

struct Repo {
    policy: RepoOverrides,
    launch: RepoSection,
}

const REPO: &Keys<Repo> = keys! { |r, v|
    "path" => r.launch.path = Some(rules::path(v)?),
    "base_branch" => r.launch.base_branch = Some(rules::branch(v)?),
    "remote" => r.launch.remote = Some(rules::remote(v)?),
    "push_remote" => r.launch.push_remote = Some(rules::remote(v)?),
    "max_sessions" => r.policy.max_sessions = Some(count(v)?),
    "priority" => r.policy.priority = Some(number(v, i32::MIN..=i32::MAX)?),
    "wait_for_merge" => r.policy.wait_for_merge = Some(flag(v)?),
    "project_ordering" => r.policy.project_ordering = Some(flag(v)?),
    "project" => r.policy.project = Some(rules::project(v)?),
    "project_column" => r.policy.project_column = Some(line(v)?.to_owned()),
    "respect_dependencies" => r.policy.respect_dependencies = Some(flag(v)?),
    "release_idle_seconds" => r.policy.release_idle_seconds = Some(seconds(v)?),
    "nudge_idle_seconds" => r.policy.nudge_idle_seconds = Some(seconds(v)?),
    "release_stuck_seconds" => r.policy.release_stuck_seconds = Some(seconds(v)?),
    "feedback" => r.policy.feedback = Some(feedback(v)?),
    "agent" => r.policy.agent = Some(choice(v, &AgentKind::ALL, AgentKind::key)?),
    "place" => r.launch.place = Some(choice(v, Place::VARIANTS, Into::into)?),
    "permission_mode" => r.launch.permission_mode = Some(rules::permission_mode(v)?),
    "model" => r.launch.model = Some(rules::model(v)?),
    "post_create" => r.launch.post_create = Some(list(v, step)?),
    "env" => r.launch.env = rules::env(v)?,
};

#[derive(Default)]
struct StepParts {
    actions: Vec<Step>,
    timeout: Option<Duration>,
}

const STEP: &Keys<StepParts> = keys! { |s, v|
    "run" => s.actions.push(Step::Run { command: rules::script(v)?, timeout: STEP_TIMEOUT }),
    "copy" => s.actions.push(Step::Copy(rules::inside_clone(v)?)),
    "link" => s.actions.push(Step::Link(rules::inside_clone(v)?)),
    "timeout" => s.timeout = Some(duration(v)?),
};

fn sections(forge: ForgeKind) -> impl Iterator<Item = (&'static str, &'static Keys<Config>)> {
    SECTIONS.iter().map(move |&(section, keys)| (if section == FORGE { forge.key() } else { section }, keys))
}

/// Every key, after the heading of its section.
pub fn known(forge: ForgeKind) -> impl Iterator<Item = (&'static str, &'static str)> {
    let global = sections(forge).flat_map(|(section, keys)| keys.iter().map(move |&(key, _)| (section, key)));
    global.chain(REPO.iter().map(|&(key, _)| (REPO_HEADING, key)))
}

pub fn is_repo_key(name: &str) -> bool {
    REPO.iter().any(|&(key, _)| key == name)
}

/// Lays what a document says over `config`.
pub fn read(config: &mut Config, document: &Value) -> Checked<()> {
    let each = table(document)?.iter().map(|(key, value)| {
        let name = &**key.get_ref();
        let checked =
            match ForgeKind::VARIANTS.iter().flat_map(|&forge| sections(forge)).find(|(section, _)| *section == name) {
                Some((_, keys)) => fill(config, keys, value),
                None if name == "repos" => repos(config, value),
                None => {
                    let (name, is_section) = (name.to_owned(), value.get_ref().is_table());
                    refuse_naming(key, move |forge| {
                        let is_meant = |section: &&str| {
                            !UNUSUAL.contains(section) || strsim::osa_distance(section, &name.to_lowercase()) <= 1
                        };
                        let here = sections(forge).map(|(section, _)| section).filter(is_meant).chain(["repos"]);
                        unknown(&name, is_section, &here.collect::<Vec<_>>(), forge)
                    })
                }
            };
        under(name, checked)
    });
    all(each).map(drop)
}

fn fill<T>(target: &mut T, keys: &Keys<T>, section: &Value) -> Checked<()> {
    let entries = table(section)?.iter().map(|(key, value)| {
        let name = &**key.get_ref();
        let checked = match keys.iter().find(|(known, _)| *known == name) {
            Some((_, set)) => set(target, value),
            None => {
                let (name, is_section) = (name.to_owned(), value.get_ref().is_table());
                let here: Vec<_> = keys.iter().map(|&(known, _)| known).collect();
                refuse_naming(key, move |forge| unknown(&name, is_section, &here, forge))
            }
        };
        under(name, checked)
    });
    all(entries).map(drop)
}

fn repos(config: &mut Config, sections: &Value) -> Checked<()> {
    let mut sections: Vec<_> = table(sections)?.iter().collect();
    // In the file's order, so that of two spellings the later is the one reported.
    sections.sort_by_key(|(key, _)| key.span().start);
    let mut spellings = BTreeMap::new();
    let each = sections.into_iter().map(|(key, section)| {
        let spelling = &**key.get_ref();
        let name = spelling.parse::<RepoName>().ok();
        let named = match name.clone().map(|name| spellings.insert(name, spelling)) {
            None => refuse(key, format_args!("is not a repository's name; write [{REPO_HEADING}]")),
            Some(Some(twin)) => refuse(key, format_args!("differs only in case from {}; merge the two", quoted(twin))),
            Some(None) => Ok(()),
        };
        let policy = name.as_ref().and_then(|name| config.policy.repos.get(name)).cloned().unwrap_or_default();
        let mut repo = Repo { policy, launch: RepoSection::default() };
        let filled = fill(&mut repo, REPO, section);
        if let Some(name) = name {
            // A section that says nothing about policy leaves the policy as it was.
            if repo.policy != RepoOverrides::default() {
                config.policy.repos.insert(name.clone(), repo.policy);
            }
            config.repos.insert(name, repo.launch);
        }
        under(spelling, all([named, filled]))
    });
    all(each).map(drop)
}

fn feedback(value: &Value) -> Checked<Vec<Feedback>> {
    list(value, |kind| choice(kind, Feedback::VARIANTS, Into::into))
}

fn step(value: &Value) -> Checked<Step> {
    const FORMS: &str = r#"{ run = "command" }, { copy = "path" } or { link = "path" }"#;
    if !value.get_ref().is_table() {
        return expected(value, FORMS);
    }
    let mut parts = StepParts::default();
    fill(&mut parts, STEP, value)?;
    match (&parts.actions[..], parts.timeout) {
        ([only], None) => Ok(only.clone()),
        ([Step::Run { command, .. }], Some(timeout)) => Ok(Step::Run { command: command.clone(), timeout }),
        ([_], Some(_)) => refuse(value, "only a `run` step has a `timeout`; remove it"),
        _ => refuse(value, format_args!("a step does exactly one thing; write {FORMS}")),
    }
}

/// What to say of a key that is not among those allowed `here`.
fn unknown(name: &str, is_section: bool, here: &[&str], forge: ForgeKind) -> String {
    /// The Jaro-Winkler similarity below which two names have little to do with each other.
    const ALIKE: f64 = 0.85;
    // No key is this long, and comparing takes time.
    let name = name.chars().take(64).collect::<String>().to_lowercase();
    if name == "token" || name.ends_with("_token") {
        return written_token(forge);
    }
    let likeness = |key: &str| strsim::jaro_winkler(&name, key);
    let scored = here.iter().map(|&key| (likeness(key), key));
    let (best, nearest) = scored.max_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default();
    let elsewhere = known(forge)
        .map(|(section, key)| (likeness(key), section, key))
        .filter(|&(score, ..)| score > best && (score == 1.0 || score >= ALIKE && !is_section))
        .min_by(|a, b| b.0.total_cmp(&a.0));
    let plausible = best >= ALIKE || nearest.split('_').next() == name.split('_').next();
    let advice = match (plausible, elsewhere) {
        (true, None) => format!("did you mean `{nearest}`?"),
        (true, Some((_, section, key))) => format!("did you mean `{nearest}`, or `{key}` under [{section}]?"),
        (false, Some((_, section, key))) => format!("did you mean `{key}` under [{section}]?"),
        (false, None) => format!("the nearest is `{nearest}`, of {}", here.join(", ")),
    };
    format!("unknown key; {advice}")
}
