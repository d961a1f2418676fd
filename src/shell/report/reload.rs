//! The preview of a reload: the keys that differ, and what `what-if` says of them.

use serde::Serialize;

use super::WhatIf;
use crate::core::what_if::Supposition;
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::ops::reload;
use crate::shell::session::observe;

#[derive(Debug, Serialize)]
pub struct Reload {
    pub changed: Vec<String>,
    pub needs_restart: Vec<String>,
    /// Whether the address of the web view is among the changes, which a running `serve` keeps.
    pub serve_needs_restart: bool,
    /// Whether the poll that follows may start issues that the preview lacks, and fail some that it has.
    pub takes_other_issues: bool,
    /// Of the file that this was made from.
    pub fingerprint: String,
    #[serde(flatten)]
    pub what_if: WhatIf,
    /// What came of it. Null in a preview.
    pub message: Option<String>,
}

impl Reload {
    pub const OTHER_ISSUES: &str = "This counts only the issues that are already tracked. The reload polls at once, and \
        every open issue with the new `label` and `author` may then start, while those without them will not.";

    pub fn gather(app: &App) -> Result<Self> {
        let (policy, difference) = reload::plan(app)?;
        let what_if = observe::now(app, |_, _, seen| {
            let repos = seen.snapshot.repos.iter().filter(|repo| difference.changes_the_preparation(&repo.name));
            let ended =
                repos.map(|repo| Some(repo.name.clone())).chain(difference.changes_the_worker().then_some(None));
            Ok(WhatIf::of(&seen.snapshot, policy, &ended.map(Supposition::EndBackoff).collect::<Vec<_>>()))
        })?;
        let [changed, needs_restart] = difference.names();
        let serve_needs_restart =
            difference.reloadable.iter().any(|key| key.is("web", "bind") || key.is("web", "port"));
        let (takes_other_issues, fingerprint) = (difference.changes_the_issues(), app.config.fingerprint());
        Ok(Self {
            changed,
            needs_restart,
            serve_needs_restart,
            takes_other_issues,
            fingerprint,
            what_if,
            message: None,
        })
    }
}
