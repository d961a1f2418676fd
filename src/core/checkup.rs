//! What `doctor` has found.

use std::fmt::Display;

use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Checkup {
    pub checks: Vec<CheckResult>,
}

#[derive(Debug, Serialize)]
pub struct CheckResult {
    pub name: String,
    pub status: CheckStatus,
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Ok,
    Warn,
    Fail,
}

impl Checkup {
    pub fn note(&mut self, name: impl Display, status: CheckStatus, detail: impl Display) {
        self.checks.push(CheckResult { name: name.to_string(), status, detail: detail.to_string() });
    }

    pub fn ok(&mut self, name: impl Display, detail: impl Display) {
        self.note(name, CheckStatus::Ok, detail);
    }

    /// Notes a failure, and passes a success on.
    pub fn require<T>(&mut self, name: impl Display, result: Result<T, impl Display>) -> Option<T> {
        result.map_err(|error| self.note(name, CheckStatus::Fail, error)).ok()
    }

    pub fn check(&mut self, name: &str, result: Result<impl Display, impl Display>) {
        if let Some(detail) = self.require(name, result) {
            self.ok(name, detail);
        }
    }

    /// An agent's files are internal to it, and may change with any release of its.
    pub fn unknown_form(&mut self, agent: &str, file: &dyn Display) {
        let detail = format!(
            "{file} is not in a form that this robot-army knows, so what {agent} does and uses may go unseen; \
             upgrade robot-army, or go back to an earlier {agent}"
        );
        self.note("agent's files", CheckStatus::Warn, detail);
    }

    pub fn has_failures(&self) -> bool {
        self.checks.iter().any(|check| check.status == CheckStatus::Fail)
    }
}
