//! One run of the `git` program: its environment, its deadline and the sentence for its failure.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{GitError, Result, cannot};
use crate::core::item::backoff::Failure;
use crate::core::safety::origin::without_credentials;
use crate::core::text::last_lines;
use crate::shell::adapters::os::subprocess::{self, ATTEMPT_VARIABLE, Finished, RunError};

/// Generous, since a checkout may download large files and run hooks.
const LOCAL_LIMIT: Duration = Duration::from_secs(600);

/// Inherited from a hook or an alias, these would point git at another repository or change what a path means.
pub const REDIRECTING_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// No background process is left behind, and no cache is believed over the files themselves.
const SETTINGS: &[&str] = &["gc.auto=0", "maintenance.auto=false", "core.fsmonitor=false"];

/// Why git failed, as far as its standard error tells.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Trouble {
    FullDisk,
    /// Another git holds a lock, or a partial clone could not download an object.
    Busy,
    NoSuchRemoteBranch,
    /// A ref cannot be made, since its name is a folder of another or the reverse.
    RefInTheWay,
    /// The branch that was to be made is there already.
    AlreadyExists,
    NoRepository,
    NoWorkingTree,
    Unknown,
}

/// How git words each cause. The first that matches counts.
const SIGNS: &[(Trouble, &[&str])] = &[
    // A checkout says only that it could not write.
    (Trouble::FullDisk, &["No space left on device", "Disk quota exceeded", "error: unable to write file"]),
    (
        Trouble::Busy,
        &[".lock': File exists", "could not lock config file", "cannot lock references", "from promisor remote"],
    ),
    (Trouble::NoSuchRemoteBranch, &["couldn't find remote ref"]),
    (Trouble::RefInTheWay, &["exists; cannot create"]),
    (Trouble::AlreadyExists, &["fatal: a branch named '", "fatal: A branch named '"]),
    (Trouble::NoRepository, &["fatal: not a git repository"]),
    (Trouble::NoWorkingTree, &["not a git repository", "invalid gitfile format", "must be run in a work tree"]),
];

/// A git that ran to its end and failed.
pub(super) struct Refusal {
    pub cause: Trouble,
    /// Whether it names a worktree's registration.
    pub blames_worktree: bool,
    pub failure: Failure,
}

impl From<Refusal> for GitError {
    fn from(Refusal { cause, failure, .. }: Refusal) -> Self {
        if matches!(cause, Trouble::FullDisk | Trouble::Busy) {
            Self::Passing(failure.to_string())
        } else {
            Self::Failed(failure)
        }
    }
}

/// Makes calls in one repository.
pub(super) type Caller<'a> = &'a dyn Fn(&[&str]) -> Call;

pub(super) struct Call {
    command: Command,
    dir: PathBuf,
    args: Vec<OsString>,
    step: String,
    input: Vec<u8>,
    network_limit: Option<Duration>,
}

impl Call {
    pub fn new(dir: &Path, args: &[&str]) -> Self {
        let mut command = Command::new("git");
        command.arg("-C").arg(dir).arg("--no-optional-locks");
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        for variable in REDIRECTING_VARIABLES {
            command.env_remove(variable);
        }
        command.env("GIT_TERMINAL_PROMPT", "0").env("LC_ALL", "C");
        // A directory that has lost its `.git` must not be taken for part of a repository above it.
        if let Some(parent) = dir.canonicalize().ok().as_deref().and_then(Path::parent) {
            command.env("GIT_CEILING_DIRECTORIES", parent);
        }
        #[cfg(test)]
        super::tests::isolate(&mut command);
        let words = args.iter().take(2).take_while(|word| word.starts_with(char::is_alphabetic));
        let step = words.fold("git".to_owned(), |step, word| format!("{step} {word}"));
        let args = args.iter().map(Into::into).collect();
        Self { command, dir: dir.to_owned(), args, step, input: Vec::new(), network_limit: None }
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.args.push(arg.as_ref().to_owned());
        self
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn for_attempt(mut self, attempt: Option<&str>) -> Self {
        self.command.envs(attempt.map(|attempt| (ATTEMPT_VARIABLE, attempt)));
        self
    }

    pub fn searching_upwards(mut self) -> Self {
        self.command.env_remove("GIT_CEILING_DIRECTORIES");
        self
    }

    /// Uses this repository, with the call's directory as its working tree whatever the repository says.
    pub fn with_git_dir(self, git_dir: &Path) -> Self {
        self.env("GIT_DIR", git_dir).env("GIT_WORK_TREE", ".")
    }

    pub fn input(self, input: Vec<u8>) -> Self {
        Self { input, ..self }
    }

    /// It may talk to the remote, so running out of time is a passing fault.
    pub fn over_network(self, limit: Duration) -> Self {
        Self { network_limit: Some(limit), ..self }
    }

    /// The outer error is a git that could not be run or did not end.
    pub fn outcome(mut self) -> Result<Result<Vec<u8>, Refusal>> {
        let done = self.finish()?;
        Ok(if done.status.success() { Ok(done.stdout) } else { Err(self.refusal(&done)) })
    }

    pub fn bytes(self) -> Result<Vec<u8>> {
        Ok(self.outcome()??)
    }

    pub fn run(self) -> Result<()> {
        self.bytes().map(drop)
    }

    pub fn line(self) -> Result<String> {
        Ok(text(self.bytes()?.trim_ascii_end()))
    }

    pub fn lines(self) -> Result<Vec<String>> {
        Ok(text(&self.bytes()?).lines().map(str::to_owned).collect())
    }

    /// For the questions that git answers with exit code 1 when there is no such thing.
    pub fn optional_line(mut self) -> Result<Option<String>> {
        let done = self.finish()?;
        match done.status.code() {
            Some(0) => Ok(Some(text(done.stdout.trim_ascii_end()))),
            Some(1) => Ok(None),
            _ => Err(self.refusal(&done).into()),
        }
    }

    pub fn number<T: std::str::FromStr>(self) -> Result<T> {
        let step = self.step.clone();
        let line = self.line()?;
        line.parse().map_err(|_| GitError::failed(format!("{step} printed {line:?} in place of a number")))
    }

    /// The existing path that it prints, made canonical.
    pub fn path(self) -> Result<PathBuf> {
        Ok(self.path_or_refusal()??)
    }

    /// None if the directory is not the top of a working tree.
    pub fn path_if_repository(self) -> Result<Option<PathBuf>> {
        match self.path_or_refusal()? {
            Err(Refusal { cause: Trouble::NoRepository | Trouble::NoWorkingTree, .. }) => Ok(None),
            path => Ok(Some(path?)),
        }
    }

    fn path_or_refusal(self) -> Result<Result<PathBuf, Refusal>> {
        let dir = self.dir.clone();
        match self.outcome()?.map(|bytes| dir.join(path_of(bytes.strip_suffix(b"\n").unwrap_or(&bytes)))) {
            Ok(path) => path.canonicalize().map(Ok).map_err(cannot("find", &path)),
            refused => Ok(refused),
        }
    }

    /// The output of a command that was given `-z`.
    pub fn records(self) -> Result<Vec<Vec<u8>>> {
        Ok(self.bytes()?.split(|&byte| byte == 0).filter(|record| !record.is_empty()).map(<[u8]>::to_vec).collect())
    }

    fn finish(&mut self) -> Result<Finished> {
        let limit = self.network_limit.unwrap_or(LOCAL_LIMIT);
        subprocess::run_with_input(self.command.args(&self.args), &self.input, limit).map_err(|error| {
            let may_pass = matches!(error, RunError::TimedOut { .. }) && self.network_limit.is_some();
            let Failure { what, output } = error.failure();
            let failure = Failure::new(format!("{} {what}", self.step), scrubbed(&output));
            if may_pass { GitError::Passing(failure.to_string()) } else { GitError::Failed(failure) }
        })
    }

    fn refusal(&self, done: &Finished) -> Refusal {
        let said = scrubbed(&text(&done.stderr));
        let ending = done.status.code().map_or_else(|| done.status.to_string(), |code| format!("exit code {code}"));

        let known = SIGNS.iter().find(|(_, signs)| signs.iter().any(|sign| said.contains(sign)));
        let cause = known.map_or(Trouble::Unknown, |&(cause, _)| cause);
        let mut failure = Failure::new(format!("{} failed with {ending}", self.step), last_lines(&said));
        if cause == Trouble::FullDisk {
            failure.output = format!("{}; check that the disk has room", failure.output.trim_end_matches('.'));
        }
        Refusal { cause, blames_worktree: said.contains("worktrees/"), failure }
    }
}

pub(super) fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub(super) fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn scrubbed(output: &str) -> String {
    output.split_inclusive(char::is_whitespace).map(without_credentials).collect()
}
