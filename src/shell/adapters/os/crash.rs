//! Named points at which a test can kill the process. Without the feature `crash-points` they compile to nothing.

use std::path::Path;
use std::{env, fs};

use rustix::process::{Signal, getpid, kill_process};

/// Dies if the directory `ROBOT_ARMY_CRASH_AT` holds a file of this name.
///
/// The file is removed first. So a point fires once, in whichever process reaches it, and the test can see that it did.
pub fn point(name: &str) {
    let armed = |directory| fs::remove_file(Path::new(&directory).join(name)).is_ok();
    if cfg!(feature = "crash-points") && env::var_os("ROBOT_ARMY_CRASH_AT").is_some_and(armed) {
        // Unlike an abort, this dumps no core.
        let _ = kill_process(getpid(), Signal::KILL);
    }
}
