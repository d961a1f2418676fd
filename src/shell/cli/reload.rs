//! `reload`: the preview, the question, and then the reload of just what was shown.

use super::args::Global;
use crate::shell::adapters::os::{console, wrap};
use crate::shell::app::App;
use crate::shell::error::Result;
use crate::shell::ops::reload;
use crate::shell::report::Reload;
use crate::shell::report::text::Text;

pub fn run(global: &Global, app: &App, whole: bool) -> Result<()> {
    let preview = Reload::gather(app)?;
    if !global.json {
        global.show_list(&preview, whole)?;
    } else if !global.yes {
        console::write(Text::within(wrap::columns(std::io::stderr()), &preview, whole));
    }
    let message = if preview.changed.is_empty() {
        "there is nothing to reload".to_owned()
    } else {
        global.confirm("Reload?")?;
        reload::reload(app, &preview.fingerprint)?
    };
    if global.json { global.show(&Reload { message: Some(message), ..preview }) } else { global.done(Ok(message)) }
}
