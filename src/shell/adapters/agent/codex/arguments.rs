//! Codex's command line: what it says, and which of the user's arguments would undo a launch.

/// The options that would undo what a launch sets up, and why.
const RESERVED: [(&[&str], &str); 6] = [
    (&["--cd", "-C", "--worktree"], "robot-army makes the worktree"),
    (&["--sandbox", "-s", "--yolo", "--dangerously-bypass-approvals-and-sandbox"], "sessions run in their sandbox"),
    (&["--ask-for-approval", "-a", "--approve-for-me", "--not-so-yolo", "--full-auto"], "sessions run unattended"),
    (&["--remote", "--cloud", "--env", "--no-daemon"], "a session works in its own terminal, and ends with it"),
    (&["--last", "--all", "--"], "robot-army chooses the conversation and its prompt"),
    (&["--help", "-h", "--version", "-V"], "Codex would exit at once"),
];
/// The same for the keys of `--config`. A value for a table replaces all that is in it.
const RESERVED_KEYS: [(&str, &str); 4] = [
    ("sandbox_workspace_write.network_access", "a session needs the network to push"),
    ("sandbox_workspace_write.exclude_slash_tmp", "robot-army sets that, to guard a clone in a temporary folder"),
    ("sandbox_workspace_write.exclude_tmpdir_env_var", "robot-army sets that, to guard a clone in a temporary folder"),
    ("sandbox_workspace_write", "it would replace what robot-army sets in that table; set one key, after a dot"),
];
/// The options whose value may be the next argument.
#[rustfmt::skip]
const WITH_A_VALUE: [&str; 20] = [
    "--add-dir", "--ask-for-approval", "-a", "--cd", "-C", "--config", "-c", "--disable", "--enable", "--env", "--image", "-i",
    "--local-provider", "--model", "-m", "--profile", "-p", "--remote", "--sandbox", "-s",
];

/// Each option with its value, and each other word.
pub struct Options<'a>(Vec<(&'a str, Option<&'a str>)>);

impl<'a> Options<'a> {
    pub fn of(arguments: &'a [String]) -> Self {
        let mut arguments = arguments.iter().map(String::as_str);
        let next = || {
            let (name, attached) = split(arguments.next()?);
            Some((name, attached.or_else(|| WITH_A_VALUE.contains(&name).then(|| arguments.next())?)))
        };
        Self(std::iter::from_fn(next).collect())
    }

    /// The first word that is no option, unless that can only be a prompt.
    pub fn command(&self) -> Option<&'a str> {
        self.0.iter().map(|&(name, _)| name).take_while(|&name| name != "--").find(|name| !name.starts_with('-'))
    }

    /// The first that cannot stay in `[codex] args`, and why.
    pub fn objection(&self, has_model: bool) -> Option<String> {
        self.0.iter().find_map(|&(name, value)| {
            let why = match (name, RESERVED.iter().find(|(names, _)| names.contains(&name))) {
                (_, Some((_, why))) => why,
                ("--model" | "-m", _) if has_model => "the key `model` sets it",
                ("--config" | "-c", _) => {
                    let key = value?.split('=').next()?.trim();
                    let (_, why) = RESERVED_KEYS.iter().find(|&&(reserved, _)| reserved == key)?;
                    return Some(format!("remove {name} {key} from `[codex] args`: {why}"));
                }
                _ if name.starts_with('-') => return None,
                _ => "it would be a command or a prompt; join a value to its option with =",
            };
            Some(format!("remove {name} from `[codex] args`: {why}"))
        })
    }

    /// The words that set a key or a feature, which every command takes.
    pub fn settings(&self) -> Vec<&'a str> {
        let settings = self.0.iter().filter(|(name, _)| ["--config", "-c", "--enable", "--disable"].contains(name));
        settings.filter_map(|&(name, value)| Some([name, value?])).flatten().collect()
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|&(given, _)| given == name)
    }

    pub fn values(&self, names: &[&str]) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(name, _)| names.contains(name)).filter_map(|&(_, value)| value)
    }
}

/// `--name=value`, `-n=value` and `-nvalue` each have a value.
fn split(argument: &str) -> (&str, Option<&str>) {
    match argument.split_at_checked(2) {
        Some(("--", _)) => argument.split_once('=').map_or((argument, None), |(name, value)| (name, Some(value))),
        Some((short, value)) if short.starts_with('-') && !value.is_empty() => {
            (short, Some(value.strip_prefix('=').unwrap_or(value)))
        }
        _ => (argument, None),
    }
}
