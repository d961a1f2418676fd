//! Whether Codex would get as far as its prompt: it is there, its arguments fit, and it is signed in.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use toml::{Table, Value};

use super::arguments::Options;
use super::{CodexHome, HOME_VARIABLE};
use crate::shell::adapters::agent::AgentSettings;
use crate::shell::adapters::os::subprocess;

const DEADLINE: Duration = Duration::from_secs(15);
const SYSTEM_FILE: &str = "/etc/codex/config.toml";

/// Its layers, by rising precedence.
pub struct Configuration(Vec<Table>);

/// The error is the problem, with its fix.
pub fn check(home: &CodexHome, settings: &AgentSettings) -> Result<Configuration, String> {
    let program = settings.program().map_err(|error| error.to_string())?;
    let options = Options::of(&settings.args);
    let run = |arguments: &[&str]| {
        let mut command = Command::new(&program);
        subprocess::run(command.args(arguments).env_clear().envs(home.environment()).envs(&settings.env), DEADLINE).ok()
    };
    let refused = |words: &str| format!("Codex refuses `[codex] args` ({words}); mend them");
    // It reads the arguments before it comes to the last one, and exits with 2 if it does not know one.
    let refusal = || {
        let arguments: Vec<&str> = settings.args.iter().map(String::as_str).chain(["--help"]).collect();
        let done =
            (!settings.args.is_empty()).then(|| run(&arguments))?.filter(|done| done.status.code() == Some(2))?;
        String::from_utf8_lossy(&done.stderr).lines().next().map(refused)
    };
    // It checks the names of settings and features before any command, and this one needs no configuration.
    let unknown_name = || {
        let given = options.settings();
        let done = (!given.is_empty()).then(|| run(&[&given[..], &["completion"]].concat()))??;
        let said = String::from_utf8_lossy(&done.stderr);
        said.lines().find(|line| !done.status.success() && line.starts_with("Error: ")).map(refused)
    };
    options.objection(settings.model.is_some()).or_else(refusal).or_else(unknown_name).map_or(Ok(()), Err)?;
    // Without the file, the login may still be in the system's key ring. One that does not answer is given its chance.
    let is_signed_out = || {
        !home.0.join("auth.json").is_file()
            && run(&["login", "status"]).is_some_and(|done| done.status.code() == Some(1))
    };
    if settings.env.contains_key(HOME_VARIABLE) {
        return Err(format!(
            "sessions with {HOME_VARIABLE} in their `env` could not be followed; set it for robot-army itself"
        ));
    }
    let configuration = Configuration::read(home, &options)?;
    let provider = configuration.text(&["model_provider"]).unwrap_or("openai");
    let of_provider = |key| configuration.get(&["model_providers", provider, key]);
    let needs_login =
        provider == "openai" || of_provider("requires_openai_auth").and_then(Value::as_bool) == Some(true);
    let is_set =
        |name: &str| settings.env.get(name).cloned().or_else(|| env::var(name).ok()).is_some_and(|key| !key.is_empty());
    match of_provider("env_key").and_then(Value::as_str) {
        _ if options.has("--oss") => {}
        Some(name) if !is_set(name) => {
            return Err(format!(
                "Codex cannot sign in to its model provider {provider:?} without {name}; set it for robot-army, or in the repository's `env`"
            ));
        }
        None if needs_login && is_signed_out() => {
            return Err(format!("Codex is not signed in; run `{} login`", settings.binary.display()));
        }
        _ => {}
    }
    Ok(configuration)
}

impl Configuration {
    pub fn read(home: &CodexHome, options: &Options) -> Result<Self, String> {
        let profile = options.values(&["--profile", "-p"]).map(|name| home.0.join(format!("{name}.config.toml")));
        let files = [PathBuf::from(SYSTEM_FILE), home.0.join("config.toml")].into_iter().chain(profile);
        // A value that is not TOML is a string.
        let given = options.values(&["--config", "-c"]).filter_map(|setting| {
            let (key, value) = setting.split_once('=')?;
            setting.parse().or_else(|_| format!("{key} = {}", Value::from(value)).parse()).ok()
        });
        files.map(|file| layer(&file)).chain(given.map(Ok)).collect::<Result<_, _>>().map(Self)
    }

    fn get(&self, path: &[&str]) -> Option<&Value> {
        let (first, rest) = path.split_first()?;
        self.0.iter().rev().find_map(|layer| rest.iter().try_fold(layer.get(*first)?, |value, key| value.get(key)))
    }

    fn text(&self, path: &[&str]) -> Option<&str> {
        self.get(path)?.as_str()
    }

    /// A trusted parent folder does not count, and a clone's worktrees inherit its trust.
    pub fn trusts(&self, clone: &Path) -> bool {
        self.text(&["projects", &clone.to_string_lossy(), "trust_level"]) == Some("trusted")
    }

    pub fn projects(&self) -> impl Iterator<Item = &Path> {
        self.0.iter().filter_map(|layer| layer.get("projects")?.as_table()).flat_map(Table::keys).map(Path::new)
    }

    pub fn runs_hooks(&self) -> bool {
        self.get(&["features", "hooks"]).and_then(Value::as_bool) != Some(false)
    }

    pub fn trusts_hook(&self, key: &str) -> bool {
        self.get(&["hooks", "state", key, "trusted_hash"]).is_some()
    }
}

fn layer(file: &Path) -> Result<Table, String> {
    let text = match fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Table::new()),
        read => read.map_err(|error| format!("cannot read {} ({error}); check its permissions", file.display()))?,
    };
    // The message alone: the error would quote the line, which may hold a secret.
    text.parse().map_err(|error: toml::de::Error| {
        format!("{} is malformed ({}); run `codex` to see where", file.display(), error.message())
    })
}
