//! The forge's section: how robot-army reaches the forge, and how a session does.

use std::collections::BTreeMap;
use std::env;
use std::process::Command;
use std::time::Duration;

use super::rules::{forge_of, parse_api_base};
use super::token::{GITEA_VARIABLE, TokenSource, gh_host, variables};
use crate::core::forge::ForgeKind::{self, GitHub, Gitea};
use crate::core::forge::Limits;
use crate::core::ids::RepoName;
use crate::shell::adapters::forge::{self, Forge};
use crate::shell::adapters::os::subprocess::{self, RunError};
use crate::shell::error::{Error, Result};

const GH_DEADLINE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ForgeSettings {
    pub kind: ForgeKind,
    /// Without a trailing slash.
    pub api_base: String,
    pub timeout: Duration,
    pub token: TokenSource,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        let api_base = "https://api.github.com".to_owned();
        Self { kind: GitHub, api_base, timeout: Duration::from_secs(20), token: TokenSource::Default }
    }
}

impl ForgeSettings {
    /// The defaults for whichever forge has its API at this address, if the token can safely be sent there.
    pub fn at(api_base: &str) -> Result<Self> {
        let api_base =
            parse_api_base(api_base).map_err(|cause| Error::usage(format!("the API's address {}", cause(GitHub))))?;
        Ok(Self { kind: forge_of(&api_base), api_base, ..Self::default() })
    }

    /// Adds to a failure that the address may be the cause, if it is in no form that a forge uses.
    pub fn suspecting_the_address(&self, error: Error) -> Error {
        if self.kind == Gitea || self.api_base.ends_with("/api/v3") || self.api_base.contains("://api.") {
            return error;
        }
        Error::new(error.kind, &error).with_hint(format!(
            "{} may not be the API, whose address usually ends in /api/v3 or /api/v1",
            self.api_base
        ))
    }

    pub fn find_token(&self) -> Result<String> {
        self.token.resolve(self.kind, &self.api_base)
    }

    pub fn connect(&self, limits: Limits) -> Result<Forge> {
        Ok(forge::connect(self.kind, &self.api_base, self.find_token()?, self.timeout, limits))
    }

    /// Whether robot-army, or a session's tools, may take the token from this variable.
    pub fn is_token_variable(&self, name: &str) -> bool {
        variables(self.kind).contains(&name) || matches!(&self.token, TokenSource::Env(named) if named == name)
    }

    /// How a process that lacks the shell's variables gets a token. None if it has one already.
    pub fn token_without_variables(&self) -> Option<&'static str> {
        match (&self.token, self.kind) {
            (TokenSource::File(_), _) => None,
            (_, GitHub) => Some("set `token_file`, or sign in with `gh auth login`"),
            (_, Gitea) => Some("set `token_file`"),
        }
    }

    /// Aims a session's gh at the repository. Left to itself, gh prefers a remote named `upstream` to `origin`. It takes
    /// a name with no host to be on `GH_HOST`.
    pub fn session_variable(&self, repo: &RepoName) -> Option<(&'static str, String)> {
        let host = gh_host(&self.api_base).filter(|host| host != "github.com" || env::var_os("GH_HOST").is_some());
        (self.kind == GitHub)
            .then(|| ("GH_REPO", host.map_or_else(|| repo.to_string(), |host| format!("{host}/{repo}"))))
    }

    /// For the prompt. None for GitHub, where an agent reaches for gh by itself.
    pub fn how_to_open_a_pull_request(&self, repo: &RepoName) -> Option<String> {
        let (api, variable) = (&self.api_base, self.session_token());
        (self.kind == Gitea).then(|| {
            format!(
                "Use Gitea's API: POST JSON with `head`, `base`, `title` and `body` to {api}/repos/{repo}/pulls, with the \
                 header `Authorization: token ${variable}`, and never print that variable. If it is not set, use \
                 `tea pulls create`."
            )
        })
    }

    /// The variable in which a session on Gitea may find a token. It inherits that, and is handed none.
    fn session_token(&self) -> &str {
        if let TokenSource::Env(name) = &self.token { name } else { GITEA_VARIABLE }
    }

    /// What a session opens its pull request with, and why that would work or not. `envs` are the repositories' own.
    pub fn check_pull_request_tool(&self, envs: &[BTreeMap<String, String>]) -> (&'static str, Result<String, String>) {
        if self.kind == GitHub {
            return ("gh", self.check_gh());
        }
        let name = self.session_token();
        let everywhere = !envs.is_empty() && envs.iter().all(|env| env.contains_key(name));
        let found = if everywhere || env::var_os(name).is_some_and(|token| !token.is_empty()) {
            Ok(format!("{name} is set"))
        } else if which::which("tea").is_ok() {
            Ok("tea is installed, and uses its own login".to_owned())
        } else {
            Err(format!("{name} is not set; export it, or install tea and run `tea login add`"))
        };
        ("sessions' token", found)
    }

    /// gh has a sign-in of its own.
    fn check_gh(&self) -> Result<String, String> {
        let host = gh_host(&self.api_base).map(|host| format!(" --hostname {host}")).unwrap_or_default();
        let asked = format!("auth status{host}");
        // What gh printed is not repeated: it shows part of the token.
        Err(match subprocess::run(Command::new("gh").args(asked.split(' ')), GH_DEADLINE) {
            Ok(done) if done.status.success() => return Ok("it is signed in".to_owned()),
            Ok(_) => format!("`gh {asked}` fails; run `gh auth login{host}`"),
            Err(RunError::TimedOut { .. }) => {
                format!("`gh {asked}` timed out; check the network, and unlock the keyring")
            }
            Err(cause @ RunError::Io(_)) => format!("gh {cause}; install it, and run `gh auth login{host}`"),
        })
    }

    /// What feedback lacks on this forge.
    pub fn shortcomings(&self) -> Option<&'static str> {
        (self.kind == Gitea).then_some(
            "a failed check reaches its session without a log, a conflict in a draft goes unseen, and an edited comment \
             is not passed on",
        )
    }

    /// Why a repository's issues may have no dependencies, and the fix.
    pub fn without_dependencies(&self) -> &'static str {
        match self.kind {
            GitHub => "the server has no issue dependencies, as Enterprise Server 3.17 and 3.18 have none; upgrade it",
            Gitea => "issue dependencies are turned off; turn them on in the repository's settings",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gh_is_aimed_at_an_enterprise_repository_with_its_host_and_at_no_other_forge() {
        let aim = |api| Some(ForgeSettings::at(api).unwrap().session_variable(&"octo/app".parse().unwrap())?.1);
        assert_eq!(aim("https://git.example/api/v3").unwrap(), "git.example/octo/app");
        assert_eq!(aim("https://api.corp.ghe.com").unwrap(), "corp.ghe.com/octo/app");
        assert_eq!(aim("https://git.example/api/v1/"), None);
    }
}
