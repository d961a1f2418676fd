//! The files through which a hook that holds a request and the user's answer meet. They need only a shared directory.
//!
//! A hook locks `ID.request` for as long as it lives. `ID.answer` can be made only once: by the first answer, or by
//! the hook as it gives up. So an answer is for one run of the hook, and that run hears at most one. A hook that makes
//! way for a dialog leaves `ID.request` behind, since nothing else says which call that dialog is for.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::item::request::Answer;
use crate::shell::adapters::os::files::{create_file, replace_file};
use crate::shell::error::{Context, Result};

/// A hook outlives upgrades, so a field that is added here must be optional.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Asked {
    pub tool: String,
    pub input: Value,
    pub at: Timestamp,
    /// That of the session, or of the subagent that asks.
    pub transcript: PathBuf,
    #[serde(default)]
    pub by_a_subagent: bool,
    /// When its hook made way for the terminal's dialog.
    pub left_at: Option<Timestamp>,
}

/// The files of one request.
pub struct Held<'a> {
    /// How the path of each of the session's files begins.
    pub files: &'a Path,
    pub id: String,
}

impl<'a> Held<'a> {
    /// Every request that a hook of this session has made, and not withdrawn.
    pub fn all(files: &'a Path) -> impl Iterator<Item = Self> {
        let entries = files.parent().into_iter().flat_map(fs::read_dir).flatten().flatten();
        entries.filter_map(move |entry| {
            let name = entry.file_name().into_string().ok()?;
            let id = name.strip_prefix(files.file_name()?.to_str()?)?.strip_prefix('.')?.strip_suffix(".request")?;
            Some(Self { files, id: id.to_owned() })
        })
    }

    fn file(&self, kind: &str) -> PathBuf {
        self.files.with_added_extension(&self.id).with_added_extension(kind)
    }

    /// It is held until the file that is returned is closed.
    pub fn hold(&self, asked: &Asked) -> Result<File> {
        let failed = "cannot hold the request";
        let file = replace_file(&self.file("request"), &serde_json::to_vec(asked).context(failed)?)?;
        file.lock().context(failed).map(|()| file)
    }

    /// None once it has been answered, or its hook is gone.
    pub fn asked(&self) -> Option<Asked> {
        let file = File::open(self.file("request")).ok().filter(|_| !self.file("answer").exists())?;
        let is_held = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        is_held.then(|| serde_json::from_reader(io::BufReader::new(file)).ok())?
    }

    /// In place of withdrawing a request that is settled with no answer.
    pub fn leave(&self, asked: Asked) -> Result<()> {
        self.hold(&Asked { left_at: Some(Timestamp::now()), ..asked }).map(drop)
    }

    /// None unless its hook has left it to the terminal.
    pub fn left(&self) -> Option<Asked> {
        let asked: Asked = serde_json::from_slice(&fs::read(self.file("request")).ok()?).ok()?;
        asked.left_at.map(|_| asked)
    }

    /// False if it had been settled already. With no answer, the hook gives up.
    pub fn settle(&self, answer: Option<&Answer>) -> Result<bool> {
        create_file(&self.file("answer"), &serde_json::to_vec(&answer).context("cannot write the answer")?)
    }

    pub fn answer(&self) -> Option<Answer> {
        serde_json::from_slice(&fs::read(self.file("answer")).ok()?).ok()
    }

    /// The hook's last act.
    pub fn withdraw(&self) {
        let _ = fs::remove_file(self.file("request"));
    }

    pub fn is_withdrawn(&self) -> bool {
        !self.file("request").exists()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_open_while_its_hook_lives_and_is_settled_once() {
        let directory = tempfile::tempdir().unwrap();
        let (ours, theirs) = (directory.path().join("ours"), directory.path().join("theirs"));
        let asked = Asked::default();
        let open =
            |files| Held::all(files).filter(|held| held.asked().is_some()).map(|held| held.id).collect::<Vec<_>>();
        let [killed, held] = ["killed", "held"].map(|id| Held { files: &ours, id: id.into() });
        // Not merely closed, since a child that another test has just forked would go on holding it.
        killed.hold(&asked).unwrap().unlock().unwrap();
        let _lock = held.hold(&asked).unwrap();
        assert_eq!((open(&ours), open(&theirs)), (vec!["held".to_owned()], vec![]));

        let answers = [Some(&Answer::Deny(None)), Some(&Answer::Allow), None];
        assert_eq!(answers.map(|answer| held.settle(answer).unwrap()), [true, false, false]);
        assert_eq!((held.answer(), open(&ours)), (Some(Answer::Deny(None)), vec![]));
    }
}
