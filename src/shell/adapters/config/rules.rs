//! The rule for each setting that is more than a plain type.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr};
use std::path::{Component, Path, PathBuf};

use toml::de::DeValue;
use url::{Host, Url};

use super::TokenSource;
use super::token::{GITEA_VARIABLE, starts_like_token, written_token};
use super::value::{
    Checked, Value, all, argument, choice, expected, line, list, number, quoted, refuse, refuse_naming, string, table,
    under,
};
use crate::core::board::ProjectRef;
use crate::core::budget::Usd;
use crate::core::forge::ForgeKind;
use crate::core::hours::Span;
use crate::core::safety::remotes::Remote;
use crate::shell::adapters::host::slurm;
use crate::shell::adapters::http::is_loopback;

const PERMISSION_MODES: [&str; 7] =
    ["auto", "manual", "default", "acceptEdits", "dontAsk", "bypassPermissions", "plan"];

/// Options of the worker that would undo what a launch sets up, and why.
const RESERVED_OPTIONS: [(&[&str], &str); 6] = [
    (&["--session-id", "--resume", "-r", "--continue", "-c", "--fork-session"], "robot-army chooses the session"),
    (&["--print", "-p"], "sessions are interactive"),
    (&["--name", "-n"], "robot-army names the session"),
    (&["--worktree", "-w"], "robot-army makes the worktree"),
    (&["--permission-mode"], "the key `permission_mode` sets it"),
    (&["--settings"], "robot-army passes settings of its own, and yours can go in Claude Code's settings.json"),
];

pub fn author(value: &Value) -> Checked<String> {
    let login = line(value)?.trim();
    if login.trim_end_matches("[bot]").bytes().all(|b| b.is_ascii_alphanumeric() || b"-_.".contains(&b)) {
        return Ok(login.to_owned());
    }
    let login = quoted(login);
    refuse_naming(value, move |forge| format!("{login} is not a {forge} login; write one login, without @"))
}

/// A list, or one span by itself.
pub fn hours(value: &Value) -> Checked<Vec<Span>> {
    const EXAMPLE: &str = r#"write each span as a string of its own, such as ["22:00-07:00", "sat,sun 00:00-24:00"]"#;
    let span = |value: &Value| match value.get_ref().as_str() {
        Some(text) => text.parse().or_else(|bad| refuse(value, format_args!("{} {bad}; {EXAMPLE}", quoted(text)))),
        None => refuse(value, EXAMPLE),
    };
    if value.get_ref().is_array() { list(value, span) } else { Ok(vec![span(value)?]) }
}

pub fn dollars(value: &Value) -> Checked<Usd> {
    const MOST: u32 = 1_000_000;
    let dollars = match value.get_ref() {
        DeValue::Float(float) => float.as_str().parse().unwrap_or(f64::NAN),
        DeValue::Integer(_) => number(value, i32::MIN..=i32::MAX).map_or(f64::NAN, f64::from),
        _ => return expected(value, "a number of dollars, such as 12.50, without quotes or a sign"),
    };
    if (0.01..=MOST.into()).contains(&dollars) {
        return Ok(dollars.into());
    }
    refuse(value, format_args!("must be at least 0.01 and at most {MOST}; leave the key out for no limit"))
}

pub fn label<'a>(value: &'a Value) -> Checked<&'a str> {
    match line(value)?.trim() {
        label if label.contains(',') => {
            refuse_naming(value, |forge| format!("{forge} reads a comma as two labels; use a label without one"))
        }
        label => Ok(label),
    }
}

pub fn api_base(value: &Value) -> Checked<String> {
    parse_api_base(line(value)?).or_else(|cause| refuse_naming(value, move |forge| cause(forge).to_owned()))
}

/// The API's address without a trailing slash, if the token can safely be sent there.
pub fn parse_api_base(text: &str) -> Result<String, fn(ForgeKind) -> &'static str> {
    let Some(url) = web_url(text) else {
        return Err(|forge| match forge {
            ForgeKind::GitHub => "is not a web address; write https://api.github.com or https://HOST/api/v3",
            ForgeKind::Gitea => "is not a web address; write https://HOST/api/v1",
        });
    };
    if !url.username().is_empty() || url.password().is_some() {
        Err(|_| "holds credentials; remove them, and name the token with token_env or token_file")
    } else if url.query().is_some() || url.fragment().is_some() {
        Err(|_| "has a query or a fragment; remove everything from the ? or # on")
    } else if url.scheme() == "http" && !is_loopback(&url) {
        Err(|_| "would send the token unencrypted; use https (plain http is for loopback only)")
    } else if url.domain() == Some("github.com") {
        Err(|_| "is GitHub's web site; its API is https://api.github.com")
    } else {
        Ok(url.as_str().trim_end_matches('/').to_owned())
    }
}

pub fn forge_of(api_base: &str) -> ForgeKind {
    if api_base.ends_with("/api/v1") { ForgeKind::Gitea } else { ForgeKind::GitHub }
}

fn web_url(text: &str) -> Option<Url> {
    Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}

pub fn webhook_url(value: &Value) -> Checked<String> {
    web_url(line(value)?)
        .map_or_else(|| refuse(value, "is not a web address; write https://HOST/PATH"), |url| Ok(url.into()))
}

pub fn token_env(value: &Value) -> Checked<TokenSource> {
    match line(value)? {
        name if starts_like_token(name) => refuse_naming(value, written_token),
        name if is_variable(name) => Ok(TokenSource::Env(name.to_owned())),
        _ => refuse_naming(value, |forge| {
            let example = if forge == ForgeKind::Gitea { GITEA_VARIABLE } else { "GH_TOKEN" };
            format!("is not the name of a variable; write the name alone, such as {example:?}")
        }),
    }
}

pub fn token_file(value: &Value) -> Checked<TokenSource> {
    match line(value)? {
        text if starts_like_token(text) && !text.contains(['.', '/']) => refuse_naming(value, written_token),
        _ => path(value).map(TokenSource::File),
    }
}

fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// A path as it was written. What a shell would expand and we do not is refused, lest it become a directory's name.
pub fn path(value: &Value) -> Checked<PathBuf> {
    match line(value)? {
        text if text.starts_with('$') => {
            refuse(value, "variables are not expanded; start with ~/ or write the full path")
        }
        text if text.starts_with('~') && !Path::new(text).starts_with("~") => {
            refuse(value, "only your own home is expanded; start with ~/ or write the full path")
        }
        text if text.trim() != text => refuse(value, "starts or ends with a space; remove it"),
        text => Ok(text.into()),
    }
}

pub fn inside_clone(value: &Value) -> Checked<PathBuf> {
    let text = line(value)?;
    let path: PathBuf = Path::new(text).components().filter(|part| *part != Component::CurDir).collect();
    let plain = |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    if path.file_name().is_some() && !path.starts_with("~") && path.components().all(plain) {
        return Ok(path);
    }
    refuse(value, format_args!("{} is not inside the clone; write a relative path without .. or .git", quoted(text)))
}

pub fn script(value: &Value) -> Checked<String> {
    match argument(value)? {
        text if text.trim().is_empty() => refuse(value, "is empty; give it a shell command"),
        text => Ok(text.to_owned()),
    }
}

pub fn permission_mode(value: &Value) -> Checked<&'static str> {
    choice(value, &PERMISSION_MODES, |mode| mode)
}

pub fn model(value: &Value) -> Checked<String> {
    match line(value)?.trim() {
        name if name.starts_with('-') => refuse(value, "would be read as an option; write the model's name alone"),
        name => Ok(name.to_owned()),
    }
}

/// `--model` for both `--model` and `--model=opus`.
pub fn option_name(argument: &str) -> &str {
    argument.split_once('=').map_or(argument, |(name, _)| name)
}

pub fn worker_arg(value: &Value) -> Checked<String> {
    unreserved(value, &RESERVED_OPTIONS, option_name)
}

pub fn slurm_arg(value: &Value) -> Checked<String> {
    // A short option may run into its value, as in `-N2`.
    unreserved(value, &slurm::RESERVED_OPTIONS, |text| match text.get(..2) {
        Some(short) if short.starts_with('-') && short != "--" => short,
        _ => option_name(text),
    })
}

fn unreserved(value: &Value, reserved: &[(&[&str], &str)], name: fn(&str) -> &str) -> Checked<String> {
    let text = argument(value)?;
    let option = name(text);
    match reserved.iter().find(|(options, _)| options.contains(&option)) {
        Some((_, why)) => refuse(value, format_args!("remove {option}: {why}")),
        None => Ok(text.to_owned()),
    }
}

pub fn command(value: &Value) -> Checked<Vec<String>> {
    let words = list(value, |word| argument(word).map(str::to_owned))?;
    if words.first().is_some_and(|program| !program.trim().is_empty()) {
        return Ok(words);
    }
    refuse(value, "names no program; write [\"program\", \"argument\"]")
}

pub fn bind(value: &Value) -> Checked<IpAddr> {
    match line(value)?.trim() {
        name if name.eq_ignore_ascii_case("localhost") => Ok(Ipv4Addr::LOCALHOST.into()),
        text => text.trim_matches(['[', ']']).parse().or_else(|_| {
            refuse(
                value,
                format_args!("{} is not an IP address; write one without a port, such as 127.0.0.1", quoted(text)),
            )
        }),
    }
}

pub fn host_name(value: &Value) -> Checked<String> {
    let text = line(value)?.trim();
    match Host::parse(text) {
        Ok(host) if !text.contains(['*', ',']) => Ok(host.to_string()),
        _ => refuse(value, format_args!("{} is not a host's name; write one, with no scheme, port or *", quoted(text))),
    }
}

pub fn branch(value: &Value) -> Checked<String> {
    match line(value)? {
        name if git2::Branch::name_is_valid(name) == Ok(true) && !name.starts_with('-') => Ok(name.to_owned()),
        name => refuse(value, format_args!("{} is not a branch's name; write one such as \"main\"", quoted(name))),
    }
}

pub fn remote(value: &Value) -> Checked<Remote> {
    match line(value)? {
        name if git2::Remote::is_valid_name(name) && !name.starts_with('-') => Ok(Remote(name.to_owned())),
        // Not repeated: it may be a URL with a password.
        _ => refuse(value, "is not a remote's name; write one that `git remote` lists, such as \"upstream\""),
    }
}

pub fn project(value: &Value) -> Checked<ProjectRef> {
    if value.get_ref().is_integer() {
        Ok(ProjectRef { owner: None, number: number(value, 1..=i32::MAX)?.unsigned_abs() })
    } else if value.get_ref().is_str() {
        line(value)?.parse().or_else(|cause| refuse(value, cause))
    } else {
        expected(value, "a project's number or URL")
    }
}

pub fn env(value: &Value) -> Checked<BTreeMap<String, String>> {
    let pairs = table(value)?.iter().map(|(key, value)| match &**key.get_ref() {
        name @ "CLAUDE_CONFIG_DIR" => {
            under(name, refuse(key, "sessions started with it could not be counted; set it for robot-army itself"))
        }
        name if is_variable(name) => Ok((name.to_owned(), under(name, string(value))?.to_owned())),
        // Not repeated: it may be a whole NAME=secret.
        _ => refuse(key, "a variable's name is letters, digits and _, and does not start with a digit"),
    });
    Ok(all(pairs)?.into_iter().collect())
}
