//! The one comment that a confirmed launch leaves on its issue.

use serde_json::json;

use crate::core::feedback::remark::OWN_MARK;
use crate::shell::adapters::forge::Forge;
use crate::shell::adapters::os::crash;
use crate::shell::adapters::store::{SessionRow, Tx};
use crate::shell::app::App;
use crate::shell::error::Result;

/// Marks them as posted before they are: posting cannot be repeated safely, and none is better than two.
pub fn take_due_comments(tx: &Tx) -> Result<Vec<SessionRow>> {
    let due = tx.sessions_owing_a_comment()?;
    due.iter().try_for_each(|session| tx.save(&SessionRow { comment_due: false, ..session.clone() }))?;
    Ok(due)
}

/// A comment that fails is logged, and fails nothing.
pub fn post_comment(app: &App, forge: &Forge, session: &SessionRow) -> Result<()> {
    let item = app.store.read(|tx| tx.item(session.item))?;
    let body = format!(
        "robot-army started a {} session for this issue.\n\n\
         - Host: `{}`\n- Session: `{}`\n- Branch: `{}`\n\n\
         Join it on that host with `robot-army attach {}`.\n\n{OWN_MARK}",
        session.agent,
        rustix::system::uname().nodename().to_string_lossy(),
        session.conversation,
        item.branch.as_deref().unwrap_or_default(),
        item.id,
    );
    crash::point("launch.before_comment");
    let failure = forge.comment(&item.repo, item.issue, &body).err().map(|error| error.to_string());
    crash::point("launch.after_comment");
    let outcome = if failure.is_some() { "failed" } else { "ok" };
    let action = format!("{}.comment", forge.kind().key());
    app.store.write(|tx| tx.log_outcome(&action, outcome, item.about(), json!({"reason": failure})))
}
