//! Handing text to a live session. Through its inbox no character is a command, and no key press answers a dialog.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

/// Success proves nothing: a session may drop a message in silence, and only its transcript says.
pub fn send(inbox: &Path, text: &str) -> io::Result<()> {
    let line = serde_json::json!({"type": "user", "message": {"role": "user", "content": text}});
    let mut socket = UnixStream::connect(inbox)?;
    socket.set_write_timeout(Some(Duration::from_secs(10)))?;
    socket.write_all(format!("{line}\n").as_bytes())
}
