//! Which of the terminal's variables a service needs, and which of those may be written into its unit.

use crate::shell::adapters::agent::claude::CONFIG_VARIABLE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Treatment {
    Record,
    /// The service may need it, but it may be a secret, and anyone can read a unit.
    Withhold,
    Ignore,
}

const PLAIN: &[&str] = &[
    "PATH",
    "LANG",
    CONFIG_VARIABLE,
    "CODEX_HOME",
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_DIRS",
    "XDG_CONFIG_HOME",
    "XDG_DATA_DIRS",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "GH_CONFIG_DIR",
    "GH_HOST",
    "NO_PROXY",
    "no_proxy",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_DIR",
    "SSL_CERT_FILE",
    "CLAUDE_CODE_CERT_STORE",
    // These three name files.
    "CLAUDE_CODE_CLIENT_CERT",
    "CLAUDE_CODE_CLIENT_KEY",
    "GOOGLE_APPLICATION_CREDENTIALS",
];
const PROXIES: [&str; 3] = ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY"];
const SECRETS: &[&str] = &["CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", "CLAUDE_CODE_OAUTH_TOKEN", "CODEX_API_KEY"];
/// How the names of a model provider's variables begin. One that is not known to be harmless counts as a secret.
const PROVIDERS: [&str; 8] =
    ["ANTHROPIC_", "OPENAI_", "AWS_", "AZURE_", "CLOUD_ML_", "CLOUDSDK_", "GCLOUD_", "GOOGLE_CLOUD_"];
const HARMLESS_ENDINGS: &[&str] = &[
    "_BUNDLE",
    "_CONFIG",
    "_FILE",
    "_LOCATION",
    "_MODEL",
    "_PROFILE",
    "_PROJECT",
    "_PROJECT_ID",
    "_REGION",
    "_RESOURCE",
];
const PROVIDER_SWITCHES: [&str; 2] = ["CLAUDE_CODE_USE_", "VERTEX_REGION_"];

pub fn treatment(name: &str, value: &str) -> Treatment {
    let begins = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let is_proxy = PROXIES.iter().any(|proxy| name.eq_ignore_ascii_case(proxy));
    let is_switch = begins(&PROVIDER_SWITCHES) || (name.starts_with("CLAUDE_CODE_SKIP_") && name.ends_with("_AUTH"));
    let harmless = if is_proxy || (begins(&PROVIDERS) && name.contains("_URL")) {
        // A user's name alone may be a token, and so may a query.
        !value.contains(['@', '?'])
    } else if PLAIN.contains(&name) || is_switch {
        // Some tools take a key itself where its file's name belongs.
        !value.starts_with(['{', '-'])
    } else if begins(&PROVIDERS) || SECRETS.contains(&name) {
        HARMLESS_ENDINGS.iter().any(|ending| name.ends_with(ending))
    } else {
        return Treatment::Ignore;
    };
    if harmless { Treatment::Record } else { Treatment::Withhold }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_known_to_be_no_secret_is_recorded() {
        let all = |expected, variables: &[&str]| {
            for (name, value) in variables.iter().map(|variable| variable.split_once('=').unwrap()) {
                assert_eq!(treatment(name, value), expected, "{name}={value}");
            }
        };
        all(Treatment::Record, &["https_proxy=http://proxy:3128", "no_proxy=a, b", "SSL_CERT_FILE=/ca.pem"]);
        all(Treatment::Record, &["CLAUDE_CODE_USE_VERTEX=1", "ANTHROPIC_MODEL=opus@2025", "AWS_REGION=eu-west-1"]);
        all(Treatment::Record, &["ANTHROPIC_BASE_URL=https://gateway/v1", "XDG_CONFIG_HOME=/home/a@corp/c"]);
        all(
            Treatment::Withhold,
            &["HTTPS_PROXY=http://me:pw@proxy", "all_proxy=me:pw@proxy:1080", "CLAUDE_CODE_OAUTH_TOKEN=t"],
        );
        all(Treatment::Withhold, &["ANTHROPIC_BASE_URL=https://gateway?key=k", "ANTHROPIC_CUSTOM_HEADERS=X: k"]);
        all(Treatment::Withhold, &["AWS_SECRET_ACCESS_KEY=k", "AWS_NEW=k", "GOOGLE_APPLICATION_CREDENTIALS={}"]);
        all(Treatment::Record, &["CODEX_HOME=/codex", "SLURM_CONF=/slurm.conf"]);
        all(Treatment::Withhold, &["OPENAI_API_KEY=k"]);
        all(Treatment::Ignore, &["XDG_SESSION_ID=3", "CLAUDE_CODE_SESSION_ID=s", "EDITOR=vi"]);
    }
}
