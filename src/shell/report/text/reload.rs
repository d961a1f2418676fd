//! The preview of `reload`.

use super::{BOLD, Text, WAITING, cell, plain};
use crate::core::text::counted;
use crate::shell::report::{Reload, Report};

impl Report for Reload {
    fn text(&self, text: &mut Text) {
        let keys = |text: &mut Text, keys: &[String]| keys.iter().for_each(|key| text.line(2, [plain(key)]));
        text.section([cell(BOLD, format!("{} would change", counted(self.changed.len(), "key")))]);
        keys(text, &self.changed);
        if !self.needs_restart.is_empty() {
            let count = counted(self.needs_restart.len(), "key");
            text.section([cell(WAITING, format!("{count} cannot change without a restart of the daemon"))]);
            keys(text, &self.needs_restart);
        }
        if self.serve_needs_restart {
            text.section([cell(WAITING, "the web view keeps its address until `robot-army serve` is restarted")]);
        }
        if !self.changed.is_empty() {
            self.what_if.text(text);
        }
        if self.takes_other_issues {
            text.section([cell(WAITING, Self::OTHER_ISSUES)]);
        }
    }
}
