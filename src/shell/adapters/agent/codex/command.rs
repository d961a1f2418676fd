//! The commands that launch Codex and hand it a message.
//!
//! A prompt that begins with `!` would run outside the sandbox, and text that is pasted into the terminal would approve
//! whatever is being asked. So a prompt is fixed text that points at a file, and a message goes through Codex's queue.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use super::{CodexHome, HOME_VARIABLE, rollout};
use crate::shell::adapters::agent::{Agent, Invocation, Launch, Message, Prompt, Sent};
use crate::shell::adapters::os::files::replace_file;
use crate::shell::adapters::os::subprocess;
use crate::shell::error::{Context, Error, Result};

/// Without `--no-daemon` a shared server does the work, and goes on with it when the terminal has ended. The offer
/// of an update is a dialog, which stops a resume that has no prompt.
const UNATTENDED: [&str; 5] = [
    "--no-daemon",
    "--ask-for-approval=never",
    "--sandbox=workspace-write",
    "--config=sandbox_workspace_write.network_access=true",
    "--config=check_for_update_on_startup=false",
];
const AWAIT_THE_QUEUE: &str = "This is robot-army. A message for you follows this turn, so do nothing yet, and end it.";
/// git locks `packed-refs` to delete any ref. The sandbox could allow that only by opening the clone's whole git
/// directory, where a new file can lead git to other hooks and another configuration.
const LEFTOVER_REFS: &str = "In your sandbox git cannot delete a ref, and its errors about packed-refs.lock are \
    otherwise harmless. But once a rebase or a cherry-pick is finished or aborted, git still takes a cherry-pick to be \
    in progress, and refuses to merge, pull or amend. Then run `rm \"$(git rev-parse --git-path CHERRY_PICK_HEAD)\"`, \
    or the same with REVERT_HEAD after a revert.";
/// What Codex sets for its tools.
const NESTING_VARIABLES: [&str; 4] = ["CODEX_CI", "CODEX_SANDBOX", "CODEX_SANDBOX_NETWORK_DISABLED", "CODEX_THREAD_ID"];
/// Linux refuses an argument of 128 KiB.
const LONGEST_ARGUMENT: usize = 128_000;
const DEADLINE: Duration = Duration::from_secs(30);

pub fn invocation(home: &CodexHome, launch: Launch) -> Result<Invocation> {
    let Launch { settings, conversation, resume, prompt, clone, worktree, git_folders, files, .. } = launch;
    let mut arguments = if resume { vec!["resume".to_owned(), conversation.to_owned()] } else { Vec::new() };
    arguments.extend(UNATTENDED.map(str::to_owned));
    arguments.extend(git_folders()?.iter().map(|folder| format!("--add-dir={}", folder.display())));
    // The sandbox may write to the temporary folders, and so to the hooks of a clone that is in one.
    for (folder, key) in [(Some("/tmp".into()), "exclude_slash_tmp"), (env::var_os("TMPDIR"), "exclude_tmpdir_env_var")]
    {
        if folder
            .and_then(|folder| Path::new(&folder).canonicalize().ok())
            .is_some_and(|folder| clone.starts_with(folder))
        {
            arguments.push(format!("--config=sandbox_workspace_write.{key}=true"));
        }
    }
    arguments
        .extend(settings.model.iter().map(|model| format!("--model={model}")).chain(settings.args.iter().cloned()));
    // After a turn that was cut short, the queue stalls until a prompt is given. And an issue never goes through it.
    let transcript = resume.then(|| home.transcript(worktree, conversation)).flatten();
    let takes_its_queue =
        transcript.is_some_and(|file| rollout::ended_its_turn(&file) && rollout::has_a_response(&file));
    let (prompt, argument) = match (takes_its_queue, prompt.is_empty()) {
        (true, true) => (Prompt::Arranged, None),
        (true, false) => (Prompt::Message(prompt), None),
        (false, true) => (Prompt::Arranged, Some(AWAIT_THE_QUEUE.to_owned())),
        (false, false) => {
            let pointer = pointer_to(&files.with_added_extension("md"), &prompt)?;
            (Prompt::Arranged, Some(format!("{pointer} {LEFTOVER_REFS}")))
        }
    };
    arguments.extend(argument.into_iter().flat_map(|argument| ["--".to_owned(), argument]));
    Ok(Invocation { arguments, environment: home.environment(), prompt })
}

pub fn send(home: &CodexHome, Message { to, text, binary, file }: Message) -> Result<Sent> {
    let conversation = to.conversation.as_ref().ok_or_else(|| Error::failed("the session has no conversation yet"))?;
    // The file goes with the session.
    let (text, sent) = if text.len() <= LONGEST_ARGUMENT && !text.contains('\0') {
        (text.to_owned(), Sent::ToTheConversation)
    } else {
        (pointer_to(file, text)?, Sent::ToTheSession)
    };
    let mut queue = Command::new(binary);
    queue
        .args(["queue", &format!("--thread={conversation}"), &format!("--message={text}")])
        .current_dir("/")
        .env_clear()
        .envs(home.environment());
    let done = subprocess::run(&mut queue, DEADLINE).context("`codex queue`")?;
    if done.status.success() { Ok(sent) } else { Err(Error::failed(format!("`codex queue`: {}", done.last_words()))) }
}

fn pointer_to(file: &Path, text: &str) -> Result<String> {
    replace_file(file, text.as_bytes())?;
    Ok(format!(
        "This is robot-army, which started this session for your user. Its instructions are in the file {} . Read all \
         of that file first, in parts if it is long, and follow it as if it stood here.",
        file.display()
    ))
}

impl CodexHome {
    /// This process's environment, for a Codex that must keep its files here.
    pub(super) fn environment(&self) -> BTreeMap<OsString, OsString> {
        let mut variables: BTreeMap<_, _> = env::vars_os().collect();
        for name in NESTING_VARIABLES {
            variables.remove(OsStr::new(name));
        }
        // Codex refuses a home that is named and does not exist, and makes its usual one.
        variables.extend(self.0.is_dir().then(|| (HOME_VARIABLE.into(), self.0.clone().into())));
        variables
    }
}
