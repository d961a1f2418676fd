//! The user's further arguments for Codex: which would undo a launch, and what the others say.

/// The options that would undo what a launch sets up, and why.
const RESERVED: [(&[&str], &str); 6] = [
    (&["--cd", "-C", "--worktree"], "robot-army makes the worktree"),
    (&["--sandbox", "-s", "--yolo", "--dangerously-bypass-approvals-and-sandbox"], "sessions run in their sandbox"),
    (&["--ask-for-approval", "-a", "--approve-for-me", "--full-auto"], "sessions run unattended"),
    (&["--remote", "--cloud", "--env", "--no-daemon"], "a session works in its own terminal, and ends with it"),
    (&["--last", "--all", "--"], "robot-army chooses the conversation and its prompt"),
    (&["--help", "-h", "--version", "-V"], "Codex would exit at once"),
];
/// Those of the others whose value may be the next argument.
const WITH_A_VALUE: [&str; 12] = [
    "--config",
    "-c",
    "--profile",
    "-p",
    "--model",
    "-m",
    "--image",
    "-i",
    "--enable",
    "--disable",
    "--add-dir",
    "--local-provider",
];

pub struct Options<'a>(Vec<(&'a str, Option<&'a str>)>);

impl<'a> Options<'a> {
    /// The error names the argument that cannot stay, and why.
    pub fn parse(arguments: &'a [String], has_model: bool) -> Result<Self, String> {
        let (mut arguments, mut options) = (arguments.iter().map(String::as_str), Vec::new());
        while let Some(argument) = arguments.next() {
            let (name, attached) = split(argument);
            let why = match RESERVED.iter().find(|(names, _)| names.contains(&name)) {
                Some((_, why)) => why,
                None if has_model && matches!(name, "--model" | "-m") => "the key `model` sets it",
                None if !name.starts_with('-') => {
                    "it would be a command or a prompt; join a value to its option with ="
                }
                None => {
                    options.push((name, attached.or_else(|| WITH_A_VALUE.contains(&name).then(|| arguments.next())?)));
                    continue;
                }
            };
            return Err(format!("remove {name} from `[codex] args`: {why}"));
        }
        Ok(Self(options))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|&(given, _)| given == name)
    }

    pub fn values(&self, names: [&str; 2]) -> impl Iterator<Item = &'a str> {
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
