//! The facts that belong to the whole machine.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Tx;
use super::column::{json_columns, values};
use crate::core::agent::PerAgent;
use crate::core::forge::{ForgeKind, Limits};
use crate::core::item::activity::SignIn;
use crate::core::item::backoff::Strikes;
use crate::core::usage::Allowances;
use crate::shell::error::Result;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Meta {
    pub paused_since: Option<Timestamp>,
    #[serde(flatten)]
    pub accounts: PerAgent<AccountRow>,
    pub last_poll: Option<Timestamp>,
    #[serde(rename = "github")]
    pub limits: Limits,
    /// Of the decisions of the last recorded pass.
    pub pass_digest: Option<String>,
    /// The id of the last log record that notifications have considered.
    pub notified_through: i64,
}

/// What is known of one agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AccountRow {
    pub usage_limit_until: Option<Timestamp>,
    #[serde(skip_serializing_if = "SignIn::is_untried")]
    pub sign_in: SignIn,
    #[serde(skip_serializing_if = "Allowances::is_empty")]
    pub allowances: Allowances,
    /// Workers that exited before registering.
    pub strikes: Strikes,
}

impl Meta {
    /// Every agent gets a try now.
    pub fn end_waits(&mut self) {
        self.accounts.values_mut().for_each(|account| account.strikes.end_wait());
    }
}

json_columns!(Meta, ForgeKind);

impl Tx<'_> {
    pub fn meta(&self) -> Result<Meta> {
        Ok(self.value("SELECT value FROM meta WHERE key = 'machine'", [])?.unwrap_or_default())
    }

    /// Writes only if `change` changed something.
    pub fn update_meta<T>(&self, change: impl FnOnce(&mut Meta) -> T) -> Result<T> {
        let before = self.meta()?;
        let mut meta = before.clone();
        let value = change(&mut meta);
        if meta != before {
            self.execute("INSERT OR REPLACE INTO meta VALUES ('machine', ?)", values![meta])?;
        }
        Ok(value)
    }
}
