//! Which manager runs the daemon as a service here.

use std::env;
use std::io::IsTerminal;

use super::launchd;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Systemd,
    Launchd,
}

impl Manager {
    pub const HERE: Self = if cfg!(target_os = "macos") { Self::Launchd } else { Self::Systemd };
}

/// Some terminals pass the variable on from the service that started them.
pub fn runs_as_service() -> bool {
    let under_launchd = env::var_os("XPC_SERVICE_NAME").is_some_and(|name| name == launchd::LABEL);
    (under_launchd || env::var_os("INVOCATION_ID").is_some()) && !std::io::stderr().is_terminal()
}
