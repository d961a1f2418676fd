//! Finds and reads the file, checks what spans several keys, and reports every problem with its line.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use etcetera::base_strategy::{BaseStrategy, Xdg};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::rules::{self, forge_of, option_name};
use super::settings::Paths;
use super::value::{Problem, Value};
use super::{Config, TokenSource, keys, written};
use crate::core::agent::AgentKind;
use crate::core::forge::ForgeKind;
use crate::core::item::job::Place;
use crate::core::settings::Key;
use crate::core::text::{counted, one_line};
use crate::shell::adapters::os::files::read_past;
use crate::shell::error::{Error, Result};

const SIZE_LIMIT: usize = 1 << 20;
/// Beyond this many problems the file is something other than a configuration.
const LISTED: usize = 1000;

/// The directories that paths in the file are measured from.
pub struct BaseDirs {
    pub home: PathBuf,
    pub state_home: Option<PathBuf>,
}

impl Config {
    /// `$XDG_CONFIG_HOME/robot-army/config.toml`.
    pub fn default_file() -> Result<PathBuf> {
        Ok(xdg()?.config_dir().join("robot-army/config.toml"))
    }

    pub fn load(file: &Path) -> Result<Self> {
        load(file, &BaseDirs::from_environment()?)
    }
}

fn xdg() -> Result<Xdg> {
    Xdg::new().map_err(|_| Error::usage("cannot find your home directory").with_hint("set HOME"))
}

pub fn load(file: &Path, dirs: &BaseDirs) -> Result<Config> {
    let unreadable = |file: &Path, cause: io::Error| match cause.kind() {
        io::ErrorKind::NotFound => Error::usage(format!("there is no configuration at {}", file.display()))
            .with_hint("run `robot-army init` inside a clone, or name another file with --config"),
        _ => Error::usage(format!("cannot read the configuration {}: {cause}", file.display()))
            .with_hint("name a readable file with --config"),
    };
    let file = std::path::absolute(dirs.expand(file)).map_err(|cause| unreadable(file, cause))?;
    let bytes = read_past(&file, SIZE_LIMIT).map_err(|cause| unreadable(&file, cause))?;
    parse(&bytes, &file, dirs)
}

pub fn parse(bytes: &[u8], file: &Path, dirs: &BaseDirs) -> Result<Config> {
    if bytes.len() > SIZE_LIMIT {
        let message = format!("the configuration {} is larger than the limit of 1 MiB", file.display());
        return Err(Error::usage(message).with_hint("shorten it, or check that it is the file you meant"));
    }
    let text = str::from_utf8(bytes).map_err(|cause| {
        report(
            file,
            bytes,
            ForgeKind::default(),
            Vec::new(),
            vec![Problem::new(cause.valid_up_to(), "is not UTF-8; save the file as UTF-8")],
        )
    })?;
    // TOML keeps a CRLF inside a multi-line string, and a shell would take the CR for part of the command.
    let text = &text.replace("\r\n", "\n");
    let (document, errors) = DeTable::parse_recoverable(text);
    let document = Spanned::new(document.span(), DeValue::Table(document.into_inner()));
    let mut config = dirs.defaults();
    let mut problems = keys::read(&mut config, &document).err().unwrap_or_default();
    let forge = if document.get_ref().get("gitea").is_some() { ForgeKind::Gitea } else { ForgeKind::GitHub };
    problems.extend(wrong_forge(&config, &document, forge));
    (config.forge.kind, config.policy.forge) = (forge, forge);
    problems.extend(conflicts(&config, &document));
    // What seems to be missing may be on a line that could not be read.
    if errors.is_empty() {
        problems.extend(omissions(&document, forge));
    }
    if !errors.is_empty() || !problems.is_empty() {
        return Err(report(
            file,
            text.as_bytes(),
            forge,
            errors.iter().map(|error| syntax(error, text)).collect(),
            problems,
        ));
    }
    dirs.anchor(&mut config, file);
    let mut defaults = dirs.defaults();
    dirs.anchor(&mut defaults, file);
    config.written = written::keys_of(&document, |one_key| {
        let mut alone = dirs.defaults();
        let is_read = keys::read(&mut alone, one_key).is_ok();
        dirs.anchor(&mut alone, file);
        is_read && alone == defaults
    });
    // Their defaults depend on who reads the file, so they are compared as what they come to.
    let Paths { repo_root, worktree_root, state_dir } = &config.paths;
    for (name, path) in [("repo_root", repo_root), ("worktree_root", worktree_root), ("state_dir", state_dir)] {
        config
            .written
            .extend(path.to_str().map(|path| (Key::global("paths", name), toml::Value::from(path).to_string())));
    }
    Ok(config)
}

/// Uses the parser's message alone: its `Display` quotes the line, which may hold a secret.
fn syntax(error: &toml::de::Error, text: &str) -> Problem {
    let at = error.span().map_or(0, |span| span.start);
    Problem::new(at, format_args!("not valid TOML: {}{}", one_line(error.message()), advice(text, at)))
}

/// The fix for the slips that the parser's message does not explain.
fn advice(text: &str, at: usize) -> &'static str {
    /// Keeps the work bounded when one huge line has many errors.
    const REACH: usize = 200;
    let (before, after) = text.split_at(text.floor_char_boundary(at));
    let before = before[before.floor_char_boundary(before.len().saturating_sub(REACH))..].rsplit('\n').next();
    let after = after[..after.floor_char_boundary(REACH)].lines().next();
    let line = [before, after].map(Option::unwrap_or_default).concat();
    if line.contains(['“', '”', '‘', '’']) {
        "; use straight quotes (\")"
    } else if line.contains(|c: char| c.is_whitespace() && !c.is_ascii() || matches!(c, '\u{200b}' | '\u{feff}')) {
        "; the line holds a no-break or invisible space, so type it again"
    } else if line.trim_start().starts_with("[repos.") && !line.contains('"') {
        "; put the name in quotes: [repos.\"owner/name\"]"
    } else {
        ""
    }
}

fn entry<'a, 'i>(document: &'a Value<'i>, section: &str, key: &str) -> Option<&'a Value<'i>> {
    document.get_ref().get(section)?.get_ref().get(key)
}

/// One forge's client half works on the other, so an address that does not fit its section is refused.
fn wrong_forge(config: &Config, document: &Value, forge: ForgeKind) -> Option<Problem> {
    if let [Some(one), Some(other)] = ["github", "gitea"].map(|section| document.get_ref().get(section)) {
        let both = "both [github] and [gitea] are set; keep one, and give the other forge a configuration and a \
                    `state_dir` of its own";
        return Some(Problem::new(one.span().start.max(other.span().start), both));
    }
    let written = entry(document, forge.key(), "api_base").filter(|&written| rules::api_base(written).is_ok())?;
    let message = match forge {
        ForgeKind::GitHub => "ends in /api/v1, which is Gitea's API; call the section [gitea]",
        ForgeKind::Gitea => "is not Gitea's API; write https://HOST/api/v1",
    };
    let problem = Problem::new(written.span().start, message).under("api_base").under(forge.key());
    (forge_of(&config.forge.api_base) != forge).then_some(problem)
}

fn conflicts(config: &Config, document: &Value) -> Vec<Problem> {
    let (section, mut problems) = (config.forge.kind.key(), Vec::new());
    if let [Some(env), Some(file)] = ["token_env", "token_file"].map(|key| entry(document, section, key)) {
        let at = env.span().start.max(file.span().start);
        problems.push(Problem::new(at, "both token_env and token_file are set; keep one").under(section));
    }
    if let Some(args) = entry(document, "worker", "args")
        && config.agents[AgentKind::Claude].args.iter().any(|arg| option_name(arg) == "--model")
        && (config.agents[AgentKind::Claude].model.is_some() || config.repos.values().any(|repo| repo.model.is_some()))
    {
        let problem = Problem::new(args.span().start, "remove --model: the key `model` sets it");
        problems.push(problem.under("args").under("worker"));
    }
    let stranded = |agent: AgentKind, place: Place, at: usize| {
        let problem = format_args!("{agent} cannot run on Slurm; set `place = \"local\"`, or another `agent`");
        (place != Place::Local && !agent.runs_on_a_cluster()).then(|| Problem::new(at, problem))
    };
    let global = entry(document, "worker", "place")
        .and_then(|place| stranded(config.policy.agent, config.place, place.span().start));
    let sections = document.get_ref().get("repos").and_then(|repos| repos.get_ref().as_table()).into_iter().flatten();
    let own = sections.filter(|_| global.is_none()).filter_map(|(key, _)| {
        let name = key.get_ref().parse().ok()?;
        let problem = stranded(config.policy.for_repo(&name).agent, config.repo(&name).place, key.span().start)?;
        Some(problem.under(key.get_ref()).under("repos"))
    });
    problems.extend(own);
    problems.extend(global.map(|problem| problem.under("place").under("worker")));
    problems
}

fn omissions(document: &Value, forge: ForgeKind) -> Vec<Problem> {
    let (section, mut problems) = (forge.key(), Vec::new());
    let address = (forge == ForgeKind::Gitea).then_some(("api_base", "https://HOST/api/v1"));
    for (key, example) in [("author", "your-login")].into_iter().chain(address) {
        if entry(document, section, key).is_none() {
            let at = document.get_ref().get(section).map_or(0, |section| section.span().start);
            let problem = Problem::new(at, format_args!("is required; write {key} = {example:?} under [{section}]"));
            problems.push(problem.under(key).under(section));
        }
    }
    if let [Some(events), None, None] =
        ["events", "webhook_url", "command"].map(|key| entry(document, "notifications", key))
        && events.get_ref().as_array().is_some_and(|events| !events.is_empty())
    {
        let problem = Problem::new(events.span().start, "have nowhere to go; set webhook_url or command");
        problems.push(problem.under("events").under("notifications"));
    }
    problems
}

fn report(file: &Path, bytes: &[u8], forge: ForgeKind, syntax: Vec<Problem>, others: Vec<Problem>) -> Error {
    let ends: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at] == b'\n').collect();
    let numbered = |problem: Problem| (ends.partition_point(|&end| end < problem.at) + 1, problem);
    // Whatever follows the first syntax error of a line is the parser's guess.
    let mut broken = BTreeSet::new();
    let mut problems: Vec<_> = syntax.into_iter().map(numbered).filter(|(line, _)| broken.insert(*line)).collect();
    problems.extend(others.into_iter().map(numbered).filter(|(line, _)| !broken.contains(line)));
    problems.sort_by_key(|(_, problem)| problem.at);
    let mut lines = vec![format!("the configuration has {}", counted(problems.len(), "problem"))];
    lines.extend(
        problems
            .iter()
            .take(LISTED)
            .map(|(line, problem)| format!("{}:{line}: {}", file.display(), problem.describe(forge))),
    );
    if problems.len() > LISTED {
        lines.push(format!("and {} more", problems.len() - LISTED));
    }
    Error::usage(lines.join("\n  "))
}

impl BaseDirs {
    pub fn from_environment() -> Result<Self> {
        xdg().map(|xdg| Self { home: xdg.home_dir().to_owned(), state_home: xdg.state_dir() })
    }

    fn defaults(&self) -> Config {
        let mut config = Config::defaults();
        if let Some(state_home) = &self.state_home {
            config.paths.state_dir = state_home.join("robot-army");
        }
        config
    }

    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// Makes every path absolute, so that it means the same to the daemon and to a command run anywhere else.
    fn anchor(&self, config: &mut Config, file: &Path) {
        let directory = file.parent().unwrap_or(file);
        let absolute = |path: &Path| directory.join(self.expand(path)).components().collect::<PathBuf>();
        let is_bare = |program: &Path| !program.as_os_str().as_encoded_bytes().contains(&b'/');
        let Config { paths, repos, forge, agents, notifications, .. } = config;
        let mut all = vec![&mut paths.repo_root, &mut paths.worktree_root, &mut paths.state_dir];
        all.extend(repos.values_mut().filter_map(|repo| repo.path.as_mut()));
        all.extend(agents.values_mut().map(|agent| &mut agent.binary).filter(|program| !is_bare(program)));
        if let TokenSource::File(path) = &mut forge.token {
            all.push(path);
        }
        for path in all {
            *path = absolute(path);
        }
        if let Some([program, ..]) = notifications.command.as_deref_mut()
            && !is_bare(Path::new(program))
        {
            *program = absolute(Path::new(program)).to_string_lossy().into_owned();
        }
        config.file = file.to_owned();
    }
}
