//! Finds the forge's token, and recognises one that was written where it should not be.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use url::Url;

use crate::core::forge::ForgeKind;
use crate::shell::adapters::http::is_loopback;
use crate::shell::adapters::os::files::read_past;
use crate::shell::adapters::os::service;
use crate::shell::adapters::os::subprocess::{self, RunError};
use crate::shell::error::{Error, Result};

pub const GITEA_VARIABLE: &str = "GITEA_TOKEN";

const PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"];
const SHORTEST: usize = 40;
const LONGEST: usize = 4096;
/// gh may be waiting for a locked keyring.
const GH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TokenSource {
    Env(String),
    File(PathBuf),
    /// The forge's usual variables, and then for GitHub `gh auth token`.
    Default,
}

impl TokenSource {
    /// The token, fit for a header. A source that the configuration names has no fallback.
    pub fn resolve(&self, forge: ForgeKind, api_base: &str) -> Result<String> {
        self.resolve_in(forge, api_base, |name| std::env::var_os(name), Command::new("gh"))
    }

    fn resolve_in(
        &self,
        forge: ForgeKind,
        api_base: &str,
        variable: impl Fn(&str) -> Option<OsString>,
        gh: Command,
    ) -> Result<String> {
        let from_variable = |name: &str| clean(&variable(name).unwrap_or_default().into_vec(), name, forge);
        match self {
            Self::Env(name) => from_variable(name)?.ok_or_else(|| {
                absent(forge, format!("{name}, which token_env names, is not set or is empty"),
                    "export it, or remove token_env",
                )
            }),
            Self::File(path) => {
                let origin = format!("the token_file {}", path.display());
                let unfit =
                    |why: String| absent(forge, format!("{origin} {why}"), "put the token there, or remove token_file");
                let bytes = read_past(path, LONGEST).map_err(|cause| unfit(format!("cannot be read: {cause}")))?;
                clean(&bytes, &origin, forge)?.ok_or_else(|| unfit("is empty".to_owned()))
            }
            Self::Default if forge == ForgeKind::Gitea => from_variable(GITEA_VARIABLE)?.ok_or_else(|| {
                let fix = "make one under Settings > Applications and export it, or set token_env or token_file under [gitea]";
                absent(forge, format!("{GITEA_VARIABLE} is not set"), fix)
            }),
            Self::Default => gh_variables(api_base)
                .iter()
                .find_map(|name| from_variable(name).transpose())
                .unwrap_or_else(|| from_gh(gh, api_base)),
        }
    }
}

/// Those in which the forge's own tools look for a token, in the order in which they are tried.
pub fn variables(forge: ForgeKind) -> &'static [&'static str] {
    match forge {
        ForgeKind::GitHub => &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GH_TOKEN", "GITHUB_TOKEN"],
        ForgeKind::Gitea => &[GITEA_VARIABLE],
    }
}

/// An Enterprise Server's token never goes to github.com.
fn gh_variables(api_base: &str) -> &'static [&'static str] {
    let on_github_com =
        Url::parse(api_base).is_ok_and(|url| matches!(url.host_str(), Some("api.github.com" | "github.com")));
    &variables(ForgeKind::GitHub)[if on_github_com { 2 } else { 0 }..]
}

fn absent(forge: ForgeKind, cause: String, fix: &str) -> Error {
    Error::usage(format!("no {forge} token: {cause}")).with_hint(fix)
}

pub fn written_token(forge: ForgeKind) -> String {
    format!(
        "a token must not be written into the configuration; remove it, and name its variable with token_env or its \
         file with token_file, under [{}]",
        forge.key()
    )
}

fn from_gh(mut gh: Command, api_base: &str) -> Result<String> {
    gh.args(["auth", "token"]);
    if let Some(host) = gh_host(api_base) {
        gh.args(["--hostname", &host]);
    }
    // What gh printed is never repeated: it may be the token.
    let outcome = subprocess::run(&mut gh, GH_TIMEOUT);
    // A keyring is locked from boot until its owner logs in, and a service is not restarted after a usage error.
    // gh does not always tell a locked keyring from an empty one, so a service takes any refusal for one that passes.
    let may_pass = match &outcome {
        Ok(done) => {
            let said = String::from_utf8_lossy(&done.stderr).to_lowercase();
            let signs = ["keyring", "locked", "unlock", "dbus", "freedesktop", "secret service"];
            service::runs_as_service() || signs.iter().any(|sign| said.contains(sign))
        }
        Err(RunError::TimedOut { .. }) => true,
        Err(RunError::Io(cause)) => cause.kind() != std::io::ErrorKind::NotFound && service::runs_as_service(),
    };
    let why = match outcome {
        Ok(done) if done.status.success() => {
            match clean(&done.stdout, "the output of `gh auth token`", ForgeKind::GitHub)? {
                Some(token) => return Ok(token),
                None => "printed nothing".to_owned(),
            }
        }
        Ok(done) => format!("failed ({})", done.status),
        Err(RunError::TimedOut { .. }) => "timed out".to_owned(),
        Err(cause @ RunError::Io(_)) => cause.to_string(),
    };
    if may_pass {
        return Err(Error::failed(format!(
            "no GitHub token yet: `gh auth token` {why}, and its keyring may be locked"
        ))
        .with_hint("unlock it, run `gh auth login`, or set token_env or token_file under [github]"));
    }
    Err(absent(
        ForgeKind::GitHub,
        format!("none of {} is set, and `gh auth token` {why}", gh_variables(api_base).join(", ")),
        "run `gh auth login`, export GH_TOKEN, or set token_env or token_file under [github]",
    ))
}

/// The host as gh knows it, so that one server is never sent another's token. gh has no login for a local proxy.
pub fn gh_host(api_base: &str) -> Option<String> {
    let url = Url::parse(api_base).ok().filter(|url| !is_loopback(url))?;
    let host = url.authority();
    let site = host.strip_prefix("api.").filter(|site| *site == "github.com" || site.ends_with(".ghe.com"));
    Some(site.unwrap_or(host).to_owned())
}

/// The token without what an editor or a shell put around it. None if that leaves nothing.
fn clean(bytes: &[u8], origin: &str, forge: ForgeKind) -> Result<Option<String>> {
    let text = String::from_utf8_lossy(bytes);
    let token = text.trim_start_matches('\u{feff}').trim();
    if bytes.len() > LONGEST || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        let fix = "it must be the token alone: one short line of ASCII, with no spaces";
        return Err(Error::usage(format!("{origin} does not hold a {forge} token")).with_hint(fix));
    }
    Ok((!token.is_empty()).then(|| token.to_owned()))
}

/// The loose test, for a key where a token is an easy mistake. Older tokens are forty hexadecimal digits.
pub fn starts_like_token(text: &str) -> bool {
    has_prefix(text) || text.len() == SHORTEST && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The strict test, for any text at all.
pub fn holds_token(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word.len() >= SHORTEST && has_prefix(word))
}

fn has_prefix(text: &str) -> bool {
    PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::adapters::config::rules::forge_of;
    use crate::shell::error::Kind;

    const GITHUB: &str = "https://api.github.com";

    /// `gh` is played by a shell script.
    fn resolve(source: &TokenSource, api_base: &str, variables: &[(&str, &str)], gh: &str) -> Result<String> {
        let mut command = Command::new("sh");
        command.args(["-c", gh, "gh"]);
        let variable = |name: &str| variables.iter().find(|(set, _)| *set == name).map(|(_, value)| value.into());
        source.resolve_in(forge_of(api_base), api_base, variable, command)
    }

    #[test]
    fn the_default_takes_the_first_source_that_is_not_empty() {
        let found = |variables| resolve(&TokenSource::Default, GITHUB, variables, "echo third").unwrap();
        assert_eq!(found(&[("GH_TOKEN", "first\r\n"), ("GITHUB_TOKEN", "second")]), "first");
        assert_eq!(found(&[("GH_TOKEN", " "), ("GITHUB_TOKEN", "second")]), "second");
        assert_eq!(found(&[("GITHUB_TOKEN", "")]), "third");
    }

    #[test]
    fn the_enterprise_variables_come_first_on_another_host_and_never_go_to_github_com() {
        let all = [("GH_ENTERPRISE_TOKEN", "a"), ("GITHUB_ENTERPRISE_TOKEN", "b"), ("GH_TOKEN", "c")];
        let found = |api_base, variables| resolve(&TokenSource::Default, api_base, variables, "echo d").unwrap();
        assert_eq!([0, 1, 2].map(|skipped| found("https://git.example/api/v3", &all[skipped..])), ["a", "b", "c"]);
        assert_eq!([found(GITHUB, &all), found(GITHUB, &all[..2])], ["c", "d"]);
    }

    #[test]
    fn gh_is_asked_for_the_token_of_the_configured_server() {
        for (api_base, arguments) in [
            (GITHUB, "auth,token,--hostname,github.com"),
            ("https://git.example:8443/api/v3", "auth,token,--hostname,git.example:8443"),
            ("https://api.example/api/v3", "auth,token,--hostname,api.example"),
            ("https://api.corp.ghe.com", "auth,token,--hostname,corp.ghe.com"),
            ("http://127.0.0.1:9", "auth,token"),
        ] {
            assert_eq!(resolve(&TokenSource::Default, api_base, &[], r#"IFS=,; echo "$*""#).unwrap(), arguments);
        }
    }

    #[test]
    fn when_gh_has_no_token_the_error_gives_the_fix_and_none_of_its_output() {
        let missing =
            TokenSource::Default.resolve_in(ForgeKind::GitHub, GITHUB, |_| None, Command::new("/nonexistent/gh"));
        let with = |gh| resolve(&TokenSource::Default, GITHUB, &[], gh);
        for result in [missing, with("echo secret; echo secret >&2; exit 1"), with("true")] {
            let error = result.unwrap_err();
            assert_eq!(error.kind, Kind::Usage);
            assert!(error.to_string().contains("gh auth login") && !error.to_string().contains("secret"), "{error}");
        }
    }

    #[test]
    fn neither_forge_is_sent_the_token_of_the_other() {
        let found = |api_base, variables| resolve(&TokenSource::Default, api_base, variables, "echo c");
        let (gitea, both) = ("https://git.example/api/v1", [("GITEA_TOKEN", "a"), ("GH_TOKEN", "b")]);
        assert_eq!([found(gitea, &both), found(GITHUB, &both[..1])].map(Result::unwrap), ["a", "c"]);
        assert_eq!(found(gitea, &both[1..]).unwrap_err().message, "no Gitea token: GITEA_TOKEN is not set");
    }

    #[test]
    fn a_named_variable_has_no_fallback() {
        let source = TokenSource::Env("MINE".to_owned());
        assert_eq!(resolve(&source, GITHUB, &[("MINE", "a"), ("GH_TOKEN", "b")], "echo c").unwrap(), "a");
        assert!(resolve(&source, GITHUB, &[("GH_TOKEN", "b")], "echo c").unwrap_err().message.contains("MINE"));
    }

    #[test]
    fn a_file_must_hold_one_token_that_fits_a_header() {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("token");
        let source = TokenSource::File(path.clone());
        assert!(source.resolve(ForgeKind::GitHub, GITHUB).unwrap_err().message.contains("cannot be read"));
        let holding = |text: &str| {
            std::fs::write(&path, text).unwrap();
            source.resolve(ForgeKind::GitHub, GITHUB).map_err(|error| error.to_string())
        };
        assert_eq!(holding("\u{feff}secret\r\n").unwrap(), "secret");
        assert!(holding("\n").unwrap_err().contains("is empty"));
        for text in ["secret\r\nX-Other: 1", "Bearer secret", "secret\u{e9}", &"secret".repeat(1000)] {
            let error = holding(text).unwrap_err();
            assert!(error.contains("does not hold a GitHub token") && !error.contains("secret"), "{error}");
        }
    }
}
