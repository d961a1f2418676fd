//! `peek`: a session's screen, without joining it.

use crate::core::ids::ItemId;
use crate::core::text::printable;
use crate::shell::app::App;
use crate::shell::error::{Error, Result};

/// Plain text, without the blank lines above and below it.
pub fn peek(app: &App, id: ItemId) -> Result<String> {
    let (item, session) = app.store.read(|tx| Ok((tx.item(id)?, tx.open_session(id)?)))?;
    let session = session.filter(|session| session.hosted().is_some());
    let screen = session.map(|session| app.host().screen(&session.host_name())).transpose()?.flatten();
    let screen = screen.ok_or_else(|| {
        Error::refused(format!("{} has no session with a terminal", item.mention()))
            .with_hint(format!("`robot-army show {id}` gives its last message"))
    })?;
    Ok(printable(&screen).trim_end().trim_start_matches('\n').to_owned() + "\n")
}
