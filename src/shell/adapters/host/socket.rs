//! Gets back the socket of a running tmux server after its file was deleted, as by a cleaner of `/tmp`.

use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Signal;

use crate::core::item::reconcile::{Life, Process};
use crate::shell::adapters::os::process;

/// Whether a process of this name and parent is a tmux server. On macOS it cannot rename itself, and differs from a
/// client by having left its parent.
pub fn is_server(name: &str, parent: u32) -> bool {
    name == "tmux: server" || (name == "tmux" && parent == 1)
}

/// Does nothing if the socket is there, or if no server was started on it.
pub fn restore(socket: &Path) {
    let Some(directory) = socket.parent().filter(|_| !is_there(socket)) else { return };
    // One at a time: a second signal would replace the new socket under the first caller's client.
    let Ok(turn) = File::open(directory).and_then(|turn| turn.lock().map(|()| turn)) else { return };
    let is_ours = |server: &Process| {
        let arguments = process::arguments(server);
        arguments.windows(2).any(|pair| pair[0] == "-S" && pair[1] == socket.as_os_str())
            && process::sees_same_directory(server, directory)
    };
    let server = process::matching(is_server).filter(is_ours).max_by_key(|server| server.started);
    // A server that is just starting is about to make its socket anyway.
    if let Some(server) = server.filter(|server| !appears(socket, server, Duration::from_millis(200))) {
        process::signal(&server, Signal::USR1);
        appears(socket, &server, Duration::from_secs(5));
    }
    // Closing alone would leave it held by a child that another thread has forked and not yet replaced.
    let _ = turn.unlock();
}

fn is_there(socket: &Path) -> bool {
    fs::metadata(socket).is_ok_and(|file| file.file_type().is_socket())
}

fn appears(socket: &Path, server: &Process, limit: Duration) -> bool {
    let began = Instant::now();
    while !is_there(socket) && began.elapsed() < limit && process::life(server) == Life::Alive {
        thread::sleep(Duration::from_millis(5));
    }
    is_there(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_is_told_from_a_client_whether_or_not_it_can_rename_itself() {
        let found = [("tmux: server", 70), ("tmux", 1), ("tmux: client", 1), ("tmux", 70), ("sh", 1)];
        assert_eq!(found.map(|(name, parent)| is_server(name, parent)), [true, true, false, false, false]);
    }
}
