//! A form that is sent twice acts once, and both get the same answer. A browser shows only the second.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use sha2::{Digest, Sha256};

use crate::shell::error::Result;

const REMEMBERED: usize = 64;

type Submission = ([u8; 32], Arc<OnceLock<Result<String>>>);

#[derive(Default)]
pub struct Repeats(Mutex<VecDeque<Submission>>);

impl Repeats {
    /// A repeat waits for the first. One that came to nothing is forgotten, so that it can be tried again.
    pub fn once(&self, form: &str, act: impl FnOnce() -> Result<String>) -> Result<String> {
        let key: [u8; 32] = Sha256::digest(form).into();
        let outcome = {
            let mut recent = self.recent();
            let known = recent.iter().find(|(known, _)| *known == key).map(|(_, outcome)| outcome.clone());
            known.unwrap_or_else(|| {
                recent.truncate(REMEMBERED - 1);
                recent.push_front((key, Arc::default()));
                recent[0].1.clone()
            })
        };
        outcome.get_or_init(act).clone().inspect_err(|_| self.recent().retain(|(known, _)| *known != key))
    }

    fn recent(&self) -> MutexGuard<'_, VecDeque<Submission>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::error::Error;

    #[test]
    fn a_success_is_repeated_and_a_failure_is_tried_again() {
        let repeats = Repeats::default();
        let answer = |form, word: &str| repeats.once(form, || Ok(word.to_owned())).unwrap();
        assert!(repeats.once("a", || Err(Error::refused("not yet"))).is_err());
        assert_eq!([answer("a", "first"), answer("a", "second"), answer("b", "third")], ["first", "first", "third"]);
    }
}
