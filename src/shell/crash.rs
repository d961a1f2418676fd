//! Named points at which a test can abort the process. Without the feature `crash-points` they compile to nothing.

/// Aborts if `ROBOT_ARMY_CRASH_AT` names this point.
pub fn point(name: &str) {
    if cfg!(feature = "crash-points") && std::env::var_os("ROBOT_ARMY_CRASH_AT").is_some_and(|at| at == name) {
        std::process::abort();
    }
}
